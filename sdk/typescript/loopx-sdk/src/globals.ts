// Gives QuickJS what a pack expects of its globals. It is loaded before the pack's own modules.

import { log } from "loopx:pack/host@1.1.0";
import { config } from "zod";

function show(value: unknown): string {
  // eslint-disable-next-line @typescript-eslint/no-base-to-string -- it is no plain object
  if (typeof value !== "object" || value instanceof Error) return String(value);
  try {
    return JSON.stringify(value);
  } catch {
    return "[an object that JSON cannot hold]";
  }
}

let isInCall = false;

function write(...values: unknown[]): void {
  // The top level of a pack runs during the build, where there is no host.
  if (isInCall) log(values.map(show).join(" "));
}

globalThis.console = { debug: write, log: write, info: write, warn: write, error: write };

// Every call is a fresh instance, so a parser that zod compiled would be compiled each time.
config({ jitless: true });

// QuickJS seeds its own generator during the build, so every call would draw the same numbers.
// This one is a 64-bit linear congruential generator, with Knuth's constants.
let state = 0n;

function draw(): number {
  state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
  return Number(state >> 11n) / 2 ** 53;
}

Math.random = draw;

/** Turns the log on, and seeds `Math.random`. */
export function beginCall(seed: number): void {
  isInCall = true;
  state = BigInt(seed);
  // Folding the high bits in keeps near seeds from giving evenly spaced numbers.
  draw();
  state ^= state >> 32n;
}
