import * as z from "zod";

import { Action, type ActionOptions } from "./action.ts";
import { declareArguments, parseArguments } from "./arguments.ts";
import type { Context } from "./context.ts";
import type { Todo } from "./records.ts";
import type { Reply, Signals, Submission, TurnReply, View } from "./replies.ts";
import { type Declaration, declareCollections, Rows, type RowsOptions } from "./rows.ts";
import { jsonSchema } from "./wire.ts";

export interface PackOptions<Settings> {
  /** In snake case. The command line spells it with dashes. */
  name: string;
  version: string;
  description: string;
  /**
   * A `z.object` of the pack's own keys in its registry entry. Give each a default, because a
   * pack that is not enabled gets no settings.
   */
  settings?: z.ZodObject & z.ZodType<Settings>;
}

export interface CommandOptions<Shape extends z.ZodRawShape, Settings> {
  description: string;
  /** By their names in snake case: `task_id` is the flag `--task-id`. */
  arguments?: Shape;
  run: (args: z.output<z.ZodObject<Shape>>, cx: Context<Settings>) => Reply;
}

/** The functions behind the component's exports. */
interface Handlers<Settings> {
  commands: Map<string, (given: unknown, cx: Context<Settings>) => Reply>;
  step?: (todo: Todo, cx: Context<Settings>) => TurnReply;
  validate?: (todo: Todo, submission: Submission, cx: Context<Settings>) => TurnReply;
  view?: (cx: Context<Settings>) => View;
  detect?: (cx: Context<unknown>) => Signals | undefined;
}

/**
 * A pack. Declare everything at the top level of a module, which runs once, during the build.
 * Each call then starts from a fresh copy, and must give the same answer for the same input.
 */
export class Pack<Settings = unknown> {
  /** @internal */
  readonly options: PackOptions<Settings>;
  /** @internal */
  readonly handlers: Handlers<Settings> = { commands: new Map() };
  readonly #commands: object[] = [];
  readonly #rows: Declaration[] = [];
  readonly #actions: Action[] = [];

  constructor(options: PackOptions<Settings>) {
    this.options = options;
  }

  /** Declares a kind of row. Keep declaring an old kind for as long as its rows are stored. */
  rows<Row, Key extends keyof Row & string, Index extends string = never>(
    options: RowsOptions<Row, Key, Index>,
  ): Rows<Row, Key, Index> {
    const rows = new Rows(options);
    this.#rows.push(rows.declare());
    return rows;
  }

  /** Declares an action, whose methods make proposals. The name is in snake case. */
  action(name: string, options: ActionOptions): Action {
    const action = new Action(name, options);
    this.#actions.push(action);
    return action;
  }

  /** Declares `loopx PACK NAME`. The name is in lower case, with dashes. */
  command<Shape extends z.ZodRawShape = Record<string, never>>(
    name: string,
    options: CommandOptions<Shape, Settings>,
  ): void {
    const { description, run } = options;
    const shape = z.object(options.arguments);
    this.#commands.push({ name, description, arguments: declareArguments(name, shape) });
    this.handlers.commands.set(name, (given, cx) => run(parseArguments(shape, given), cx));
  }

  /** Takes one step on a todo of the pack. By default the caller's executor does the work. */
  step(handler: Required<Handlers<Settings>>["step"]): void {
    this.handlers.step = handler;
  }

  /** Judges what an executor made of a todo of the pack. By default the pack has no opinion. */
  validate(handler: Required<Handlers<Settings>>["validate"]): void {
    this.handlers.validate = handler;
  }

  /** Gives what `status`, `handoff` and the dashboard show. By default, nothing. */
  view(handler: Required<Handlers<Settings>>["view"]): void {
    this.handlers.view = handler;
  }

  /** Says whether a goal looks like the pack's domain. It is asked of packs that are disabled. */
  detect(handler: Required<Handlers<Settings>>["detect"]): void {
    this.handlers.detect = handler;
  }

  /** The pack's manifest, as the host reads it. */
  manifest(): object {
    const { name, version, description, settings } = this.options;
    return {
      schema_version: "pack_manifest_v0",
      name,
      version,
      description,
      settings: settings && jsonSchema(settings),
      commands: this.#commands,
      collections: declareCollections(this.#rows),
      actions: this.#actions.map((action) => action.declare()),
    };
  }
}
