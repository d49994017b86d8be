// JSON to the host, and reads from it.

import { redact as hostRedact } from "loopx:pack/host@1.1.0";
import * as z from "zod";

import { Failure } from "./failure.ts";

const MAX_PAGE = 1000;

/** Like `JSON.stringify`, but throws where that would write `null` or `{}` in place of a value. */
export function stringify(value: unknown): string {
  return JSON.stringify(value, (key, item: unknown) => {
    if (typeof item === "number" && !Number.isFinite(item)) {
      throw new TypeError(`\`${key}\` is ${String(item)}, which JSON cannot hold`);
    }
    if (item instanceof Map || item instanceof Set || item instanceof Iterator) {
      throw new TypeError(`\`${key}\` is a Map, a Set or an iterator; give an array or an object`);
    }
    return item;
  });
}

/** The JSON Schema of what `schema` accepts, in which a field with a default may be left out. */
export function jsonSchema(schema: z.ZodType): z.core.JSONSchema.JSONSchema {
  return z.toJSONSchema(schema, {
    io: "input",
    // The host has no `pattern`. zod checks it whenever the SDK reads or writes the value.
    override: ({ jsonSchema }) => {
      for (const part of [jsonSchema, ...(jsonSchema.allOf ?? [])]) delete part.pattern;
    },
  });
}

/** Each field that zod refused and why, on one line. */
export function describeIssues(error: z.ZodError, name = (path: string) => path): string {
  return error.issues.map((issue) => `${name(issue.path.join("."))}: ${issue.message}`).join("; ");
}

/**
 * The text with each private path, link and credential replaced by `redacted:` and a digest. The
 * host denies a whole reply that would store one, so pass text from outside through this first.
 */
export function redact(text: string): string {
  return hostRedact(text.toWellFormed());
}

/** Calls an import. The host's refusal becomes a {@link Failure}. */
export function read<T>(call: () => T): T {
  try {
    return call();
  } catch (error) {
    if (!(error instanceof Error && "payload" in error)) throw error;
    const hint = "A pack reads only its own state, its file arguments and `read_scope`.";
    throw new Failure("read_refused", error.message, hint);
  }
}

/** The items of a query, fetched a page at a time. */
export function* pages(
  list: (query: string) => { items: string[]; next: string | null },
  query: object,
  limit = Infinity,
): Generator<unknown, void> {
  let after: string | null = null;
  for (let left = limit; left > 0;) {
    const request = stringify({ ...query, after, limit: Math.min(left, MAX_PAGE) });
    const page = read(() => list(request));
    for (const item of page.items) yield JSON.parse(item);
    if (page.next === null) return;
    after = page.next;
    left -= page.items.length;
  }
}
