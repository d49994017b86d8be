// The `host` interface of pack.wit, as componentize-qjs binds it. An `err` is thrown as an Error.
declare module "loopx:pack/host@1.1.0" {
  interface Page {
    items: string[];
    next: string | null;
  }
  export function getRow(collection: string, key: string): string | null;
  export function countRows(collection: string, query: string): bigint;
  export function listRows(collection: string, query: string): Page;
  export function listRecords(kind: string, query: string): Page;
  export function findFiles(pattern: string): string[];
  export function openFile(path: string): { handle: number; name: string; size: bigint };
  export function readFile(handle: number, offset: bigint, length: number): Uint8Array;
  export function digestFile(handle: number): string;
  export function log(message: string): void;
  export function redact(text: string): string;
}

/** Writes to the pack's log, of which the host keeps the end. */
// eslint-disable-next-line no-var -- only a `var` is a property of `globalThis`
declare var console: Record<
  "debug" | "log" | "info" | "warn" | "error",
  (...values: unknown[]) => void
>;
