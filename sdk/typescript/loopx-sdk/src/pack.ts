import * as z from "zod";

import { Action, type ActionOptions } from "./action.ts";
import { declareArguments, parseArguments } from "./arguments.ts";
import type { Context } from "./context.ts";
import type { Operation, Todo } from "./records.ts";
import type { Reply, Signals, Submission, TurnReply, View } from "./replies.ts";
import type { Declaration, Migration, RowsOptions, StoredRow } from "./rows.ts";
import { declareCollections, Rows } from "./rows.ts";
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
  needs?: Needs;
}

/**
 * What the owner must supply. It allows nothing. The host shows what is missing, and holds the
 * pack's todos back until all that is not optional is there.
 */
export interface Needs {
  /** Without a `name`, any provider that offers the operations will do. */
  providers?: { name?: string; operations: Operation[]; description: string; optional?: boolean }[];
  /** Project files, which `read_scope` must cover. */
  paths?: { glob: string; description: string; optional?: boolean }[];
}

/** A kind of row that an earlier version of the pack wrote. */
export interface MigrationOptions<Old, New> {
  /** Its `schema_version`. */
  schema: string;
  shape: z.ZodObject & z.ZodType<Old>;
  /** The kind that it becomes, from `pack.rows` or from another `pack.migration`. */
  to: RowKind<New>;
  /** It can read no state and no files. */
  migrate: (row: Old) => NoInfer<New>;
}

interface RowKind<Row> {
  collection: string;
  encode(row: Row): string;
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
  migrations: Migration[];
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
  readonly handlers: Handlers<Settings> = { commands: new Map(), migrations: [] };
  readonly #commands: object[] = [];
  readonly #rows: Declaration[] = [];
  readonly #actions: Action[] = [];

  constructor(options: PackOptions<Settings>) {
    this.options = options;
  }

  /** Declares a kind of row. */
  rows<Row, Key extends keyof Row & string, Index extends string = never>(
    options: RowsOptions<Row, Key, Index>,
  ): Rows<Row, Key, Index> {
    const rows = new Rows(options);
    this.#rows.push(rows.declare());
    return rows;
  }

  /** Declares an older kind of row. In an upgrade, the host rewrites all such rows or none. */
  migration<Old, New>({ schema, shape, to, migrate }: MigrationOptions<Old, New>): RowKind<Old> {
    const { collection } = to;
    const old = new Rows<Old, never, never>({ collection, schema, shape, key: [] });
    const run = (row: StoredRow) => to.encode(migrate(old.decode(row)));
    this.handlers.migrations.push({ collection, schema, run });
    return old;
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
    const { name, version, description, settings, needs } = this.options;
    return {
      schema_version: "pack_manifest_v0",
      name,
      version,
      description,
      settings: settings && jsonSchema(settings),
      commands: this.#commands,
      collections: declareCollections(this.#rows, this.handlers.migrations),
      needs,
      actions: this.#actions.map((action) => action.declare()),
    };
  }
}
