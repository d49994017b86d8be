import { digestFile, readFile } from "loopx:pack/host@1.1.0";

import { Failure } from "./failure.ts";
import { read } from "./wire.ts";

/** Each read is a call to the host, so reads are large. */
const CHUNK = 256 * 1024;
/** How many bytes one call of `String.fromCharCode` is given. */
const BATCH = 8192;

/** A file as the host describes it. */
export interface FileFacts {
  handle: number;
  name: string;
  size: number;
  external?: boolean | undefined;
}

/**
 * A file that the pack may read: an argument, one inside `read_scope`, or one that a provider
 * fetched. It is valid for one call. Each read counts against `limits.read_mib`.
 */
export class File {
  /** @internal */
  readonly handle: number;
  /** A path relative to the project, or the bare name of a file outside it. */
  readonly name: string;
  /** In bytes. */
  readonly size: number;
  /** Whether it lies outside the project or is a pipe. */
  readonly external: boolean;

  constructor({ handle, name, size, external = false }: FileFacts) {
    this.handle = handle;
    this.name = name;
    this.size = size;
    this.external = external;
  }

  /** The SHA-256 of the whole file, in lower-case hex. The host computes it. */
  digest(): string {
    return read(() => digestFile(this.handle));
  }

  /** Its bytes, a piece at a time. */
  *chunks(): Generator<Uint8Array, void> {
    for (let offset = 0n; ;) {
      const chunk = read(() => readFile(this.handle, offset, CHUNK));
      if (chunk.length === 0) return;
      offset += BigInt(chunk.length);
      yield chunk;
    }
  }

  /** The whole file, which must be UTF-8. A byte order mark is dropped. */
  text(): string {
    // One character a byte. `apply` takes a fraction of the fuel that spreading would.
    const pieces: string[] = [];
    for (const chunk of this.chunks()) {
      for (let start = 0; start < chunk.length; start += BATCH) {
        const bytes = chunk.subarray(start, start + BATCH);
        pieces.push(String.fromCharCode.apply(null, bytes as unknown as number[]));
      }
    }
    try {
      // QuickJS has no `TextDecoder`. `decodeURIComponent` is its strict UTF-8 decoder.
      // eslint-disable-next-line @typescript-eslint/no-deprecated -- it escapes byte by byte
      const text = decodeURIComponent(escape(pieces.join("")));
      return text.startsWith("\ufeff") ? text.slice(1) : text;
    } catch (error) {
      if (!(error instanceof URIError)) throw error;
      throw Failure.invalid(`${this.name} is not UTF-8 text`, "Save it as UTF-8.");
    }
  }
}
