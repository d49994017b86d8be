/**
 * Write loopx packs in TypeScript.
 *
 * A pack is a deterministic function in a WebAssembly sandbox. It can read a little and propose;
 * only the host acts. Make a {@link Pack}, declare its rows, actions and commands on it, and make
 * it the default export of `src/pack.ts`. Schemas are written with zod.
 *
 * @packageDocumentation
 */

// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- it declares a WIT import
/// <reference path="./host.d.ts" />

export type { Action, ActionOptions, Proposal } from "./action.ts";
export { file, oneFlagOf, ref, token } from "./arguments.ts";
export type { Context, RecordQuery } from "./context.ts";
export type * from "./effects.ts";
export { Failure } from "./failure.ts";
export type { File } from "./file.ts";
export { Pack } from "./pack.ts";
export type { CommandOptions, MigrationOptions, Needs, PackOptions } from "./pack.ts";
export type * from "./records.ts";
export type * from "./replies.ts";
export type { RowQuery, Rows, RowsOptions } from "./rows.ts";
export { redact } from "./wire.ts";
