// The exports of pack.wit, made from a pack. `loopx-build` puts them in the bundle.

import { log } from "loopx:pack/host@1.1.0";
import * as z from "zod";

import type { Proposal } from "./action.ts";
import { Context, type ContextJson } from "./context.ts";
import { Failure } from "./failure.ts";
import { beginCall } from "./globals.ts";
import { Pack } from "./pack.ts";
import type { Todo } from "./records.ts";
import type { Submission } from "./replies.ts";
import type { StoredRow } from "./rows.ts";
import { stringify } from "./wire.ts";

/** The failure code that the host reports as `pack_panicked`. */
const EXCEPTION_CODE = "loopx_exception";
/** How much of an exception's text, and how many frames, go in the error. The log has more. */
const MAX_MESSAGE = 500;
const MAX_FRAMES = 8;

/** The place in the author's files of each line of the bundle. `loopx-build` defines it. */
declare const loopxAuthorLines: Record<string, string | undefined>;

// The default of 10 can be used up inside a library, short of the author's own frames.
Object.assign(Error, { stackTraceLimit: 64 });

interface WitReply {
  body: string;
  proposals: Proposal[];
}

interface Exports {
  manifest: () => string;
  detect: (context: string) => string | null;
  command: (name: string, given: string, context: string) => WitReply;
  step: (context: string) => WitReply;
  validate: (submission: string, context: string) => WitReply;
  view: (context: string) => string;
  migrate: (collection: string, rows: string) => string;
}

export function componentExports(pack: unknown): Exports {
  if (!(pack instanceof Pack)) throw new TypeError("the default export must be a Pack");
  const { handlers, options } = pack as Pack;
  const manifest = stringify(pack.manifest());
  const anySettings = z.unknown();

  function call<T>(
    context: string,
    run: (cx: Context<unknown>, todo: Todo) => T,
    settings: z.ZodType = options.settings ?? anySettings,
  ): T {
    const json = JSON.parse(context) as ContextJson;
    // The host gives a todo to `step` and `validate`, and only they use it.
    const todo = json.todo as Todo;
    return guarded(json.seed, () => run(new Context(json, options.name, settings), todo));
  }

  function migrate(collection: string, row: StoredRow): string {
    const { schema_version: schema } = row;
    const own = handlers.migrations.filter((it) => it.collection === collection);
    const migration = own.find((it) => it.schema === schema);
    if (!migration) throw new TypeError(`there is no migration from \`${String(schema)}\``);
    return migration.run(row);
  }

  return {
    manifest: () => manifest,
    detect: (context) =>
      call(
        context,
        (cx) => {
          const signals = handlers.detect?.(cx);
          return signals ? stringify(synchronous(signals)) : null;
        },
        anySettings,
      ),
    command: (name, given, context) =>
      call(context, (cx) => {
        const run = handlers.commands.get(name);
        if (!run) throw new TypeError(`there is no command \`${name}\``);
        return toReply(run(JSON.parse(given), cx), ["output", "card"]);
      }),
    step: (context) =>
      call(context, (cx, todo) => toReply(handlers.step?.(todo, cx) ?? {}, ["candidate"])),
    validate: (submission, context) =>
      call(context, (cx, todo) => {
        const reply = handlers.validate?.(todo, JSON.parse(submission) as Submission, cx);
        return toReply(reply ?? {}, ["candidate"]);
      }),
    view: (context) => call(context, (cx) => stringify(synchronous(handlers.view?.(cx) ?? {}))),
    migrate: (collection, rows) =>
      guarded(0, () => {
        const stored = JSON.parse(rows) as StoredRow[];
        return `[${stored.map((row) => migrate(collection, row)).join(",")}]`;
      }),
  };
}

/** Runs an export, and turns whatever it throws into the WIT's `failure`. */
function guarded<T>(seed: number, run: () => T): T {
  beginCall(seed);
  try {
    return run();
  } catch (error) {
    // eslint-disable-next-line @typescript-eslint/only-throw-error -- the WIT's `failure`
    throw toFailure(error);
  }
}

/** A promise would be written as `{}`, and pass for an empty answer. */
function synchronous<T>(answer: T): T {
  if (answer instanceof Promise) throw new TypeError("a pack's functions cannot be async");
  return answer;
}

/** TypeScript lets a returned object have further fields, which the host would ignore. */
function toReply(reply: { proposals?: Proposal[] }, fields: string[]): WitReply {
  const { proposals = [], ...body } = synchronous(reply);
  const unknown = Object.keys(body).find((field) => !fields.includes(field));
  if (unknown !== undefined) {
    throw new TypeError(`a reply holds ${fields.join(", ")} and proposals, but no \`${unknown}\``);
  }
  return { body: stringify(body), proposals };
}

function toFailure(error: unknown): { code: string; message: string; hint: string } {
  // A lone surrogate cannot cross the WIT.
  if (error instanceof Failure) {
    const { code, message, hint } = error;
    return { code, message: message.toWellFormed(), hint: hint.toWellFormed() };
  }
  const [text, frames] = [String(error).toWellFormed(), authorFrames(error)];
  log([text, ...frames.map((frame) => `    ${frame}`)].join("\n"));
  const summary = [text.slice(0, MAX_MESSAGE).toWellFormed(), ...frames.slice(0, MAX_FRAMES)];
  return { code: EXCEPTION_CODE, message: summary.join(", "), hint: "" };
}

/** The frames that are in the author's files, innermost first: `at parse (src/pack.ts:7)`. */
function authorFrames(error: unknown): string[] {
  const stack = error instanceof Error ? (error.stack ?? "") : "";
  return [...stack.matchAll(/at (.+) \(.*:(\d+):\d+\)/g)].flatMap(([, name = "", line = ""]) => {
    const place = loopxAuthorLines[line];
    return place === undefined ? [] : [`at ${name} (${place})`];
  });
}
