// A command's arguments: from a zod shape to the manifest, and from the host's JSON to values.

import * as z from "zod";

import { Failure } from "./failure.ts";
import { File } from "./file.ts";
import { describeIssues, jsonSchema } from "./wire.ts";

type Schema = z.core.JSONSchema.JSONSchema;

/** One public-safe word. A plain `z.string()` takes several words. */
export function token(): z.ZodString {
  return z.string().meta({ format: "token" });
}

/** Words. What is not public-safe arrives as `redacted:` and a digest. */
export function ref(): z.ZodString {
  return z.string().meta({ format: "ref" });
}

/** A path, which the pack gets as an open {@link File}. */
export function file(): z.ZodType<File> {
  return z
    .object({ handle: z.int(), name: z.string(), size: z.int(), external: z.boolean().optional() })
    .meta({ format: "file" })
    .transform((facts) => new File(facts));
}

/** One of `choices`, each a flag of its own: `lower_is_better` is `--lower-is-better`. */
export function oneFlagOf<const T extends readonly string[]>(choices: T): z.ZodType<T[number]> {
  return z.enum(choices).meta({ format: "switch" });
}

/** The manifest's list of arguments. */
export function declareArguments(command: string, shape: z.ZodObject): object[] {
  const { properties = {}, required = [] } = jsonSchema(shape);
  return Object.entries(properties as Record<string, Schema>).map(([name, field]) => {
    const many = field.type === "array";
    const item = many ? (field.items as Schema) : field;
    const type = typeOf(item);
    if (type === undefined || (type === "flag" && field.default === true)) {
      throw new TypeError(
        `\`${name}\` of command \`${command}\` cannot be an argument. Use a string, a number, ` +
          "an enum, a file, an array of one of these, or a boolean that is false by default.",
      );
    }
    return {
      name,
      type,
      description: field.description,
      required: many ? Boolean(field.minItems) : type !== "flag" && required.includes(name),
      many,
      default: type === "flag" ? undefined : field.default,
      choices: item.enum,
      max_length: item.maxLength,
    };
  });
}

function typeOf({ format, type, enum: choices }: Schema): string | undefined {
  if (format && ["token", "ref", "file", "switch"].includes(format)) return format;
  if (type === "string") return choices ? "choice" : "text";
  if (type === "boolean") return "flag";
  return (type === "integer" || type === "number") && !choices ? type : undefined;
}

/** Checks what the host does not, such as a number's bounds. */
export function parseArguments<T>(shape: z.ZodType<T>, given: unknown): T {
  const parsed = shape.safeParse(given);
  if (parsed.success) return parsed.data;
  const flag = (path: string) => `--${path.replace(/\..*/, "").replaceAll("_", "-")}`;
  throw Failure.invalid(describeIssues(parsed.error, flag), "See the command's --help.");
}
