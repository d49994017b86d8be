#!/usr/bin/env node
// Bundles a pack with esbuild, and makes it a component that holds the QuickJS engine.

import { writeFile } from "node:fs/promises";
import { SourceMap } from "node:module";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

import { componentize } from "componentize-qjs";
import { build } from "esbuild";

/**
 * Bundles the pack with the component's exports.
 * @param {string} entry The module whose default export is the pack.
 */
async function bundle(entry) {
  /** @param {string} name */
  const sdk = (name) => JSON.stringify(fileURLToPath(new URL(`src/${name}`, import.meta.url)));
  const contents = `
    import ${sdk("globals.ts")};
    import { componentExports } from ${sdk("component.ts")};
    import pack from ${JSON.stringify(`./${entry}`)};
    export const { manifest, detect, command, step, validate, view, migrate } =
      componentExports(pack);
  `;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: process.cwd() },
    bundle: true,
    external: ["loopx:*"],
    format: "esm",
    platform: "neutral",
    mainFields: ["module", "main"],
    target: "es2023",
    outfile: "pack.js",
    sourcemap: "external",
    sourcesContent: false,
    write: false,
  });
  /** @param {string} end */
  const output = (end) => outputFiles.find((file) => file.path.endsWith(end))?.text ?? "";
  return { code: output(".js"), map: output(".map") };
}

/**
 * For each line of the bundle that the author wrote, its place: `{"120": "src/pack.ts:7"}`.
 * @param {string} code
 * @param {string} map
 */
function authorLines(code, map) {
  // eslint-disable-next-line @typescript-eslint/no-unsafe-argument -- esbuild wrote it
  const sourceMap = new SourceMap(JSON.parse(map));
  /** @type {Record<number, string>} */
  const places = {};
  code.split("\n").forEach((text, line) => {
    const entry = sourceMap.findEntry(line, text.search(/\S|$/));
    if (!("originalSource" in entry) || entry.generatedLine !== line) return;
    if (/(^|\/)node_modules\/|^sdk\/|^<stdin>/.test(entry.originalSource)) return;
    places[line + 1] = `${entry.originalSource}:${String(entry.originalLine + 1)}`;
  });
  return places;
}

async function main() {
  const { values } = parseArgs({
    options: {
      entry: { type: "string", default: "src/pack.ts" },
      wit: { type: "string", default: "wit" },
      output: { type: "string", default: "pack.wasm" },
    },
  });
  const { code, map } = await bundle(values.entry);
  const places = authorLines(code, map);
  // The table shares the bundle's first line, so that no line moves.
  const jsSource = `globalThis.loopxAuthorLines = ${JSON.stringify(places)};${code}`;
  try {
    const options = { witPath: values.wit, world: "migrating-pack", jsSource, sync: true };
    const { component } = await componentize(options);
    await writeFile(values.output, component);
  } catch (error) {
    // The pack's top level runs in `componentize`. Of its stack, keep the author's frames.
    const message = String(error)
      .replace(/^.*module evaluation: /, "The pack's top level threw ")
      .replace(/\n +at (.*) \(.*:(\d+):\d+\)/g, (_, name, line) => {
        const place = places[Number(line)];
        return place ? `\n    at ${String(name)} (${place})` : "";
      });
    throw new Error(message, { cause: error });
  }
}

try {
  await main();
} catch (error) {
  // esbuild has printed its own errors.
  if (error instanceof Error && !("errors" in error)) process.stderr.write(`${error.message}\n`);
  process.exitCode = 1;
}
