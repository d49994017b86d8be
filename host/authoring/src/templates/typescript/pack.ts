import { Pack, token } from "loopx-sdk";
import * as z from "zod";

const pack = new Pack({
  name: "pack_name",
  version: "0.1.0",
  description: "Checks measurements against a limit.",
  settings: z.object({
    limit: z.number().default(100).describe("Values from here on fail."),
  }),
});

const checks = pack.rows({
  collection: "checks",
  schema: "check_v0",
  shape: z.object({ name: z.string(), value: z.number(), verdict: z.enum(["pass", "fail"]) }),
  key: ["name"],
});

const record = pack.action("record_check", { description: "Record a verdict", writes: [checks] });

pack.command("check", {
  description: "Judges a measurement, and records the verdict.",
  arguments: {
    name: token().describe("What was measured."),
    value: z.number().describe("The measurement."),
  },
  run: ({ name, value }, cx) => {
    const verdict = value < cx.settings.limit ? "pass" : "fail";
    return { output: { verdict }, proposals: [record.put(checks, { name, value, verdict })] };
  },
});

pack.command("count", {
  description: "Counts the recorded checks.",
  run: () => ({ output: { checks: checks.count() } }),
});

export default pack;
