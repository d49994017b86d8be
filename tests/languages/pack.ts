// Uses every part of the TypeScript SDK. app.py is its twin, and both run scenarios/.

import { Failure, file, oneFlagOf, Pack, redact, ref, token } from "loopx-sdk";
import * as z from "zod";

const pack = new Pack({
  name: "probe",
  version: "1.0.0",
  description: "Uses every part of the SDK.",
  settings: z.object({ scale: z.object({ factor: z.number() }).default({ factor: 1 }) }),
  needs: {
    providers: [
      { name: "outbox", operations: ["deliver"], description: "Where files go.", optional: true },
    ],
    paths: [{ glob: "*.txt", description: "What it reads." }],
  },
});

const runs = pack.rows({
  collection: "runs",
  schema: "run_v1",
  shape: z.object({ arm: z.string(), rate: z.number(), score: z.number() }),
  key: ["arm", "rate"],
  indexes: { by_score: ["arm", "score"] },
});
const oldRuns = pack.rows({
  collection: "runs",
  schema: "run_v0",
  shape: z.object({ arm: z.string(), rate: z.number() }),
  key: ["arm", "rate"],
});

const trials = pack.migration({
  schema: "trial",
  shape: z.object({ arm: z.string() }),
  to: runs,
  migrate: ({ arm }) => ({ arm, rate: 1, score: 0 }),
});
pack.migration({
  schema: "draft",
  shape: z.object({ name: z.string() }),
  to: trials,
  migrate: ({ name }) => ({ arm: name }),
});

const save = pack.action("save", {
  description: "Save runs",
  writes: [runs, oldRuns],
  deletes: [runs],
});
const plan = pack.action("plan", {
  description: "Plan work",
  effects: ["suggest", "record_result", "open_gate", "draft_todo", "move_todo"],
});
const send = pack.action("send", { description: "Send a file", calls: ["deliver"] });

pack.command("echo-all", {
  description: "Repeats its arguments.",
  arguments: {
    name: token().describe("A word."),
    note: z.string().max(12).optional(),
    source: ref().default("none"),
    count: z.int().default(3),
    seeds: z.array(z.int()).default([1]),
    loud: z.boolean().default(false),
    color: z.enum(["red", "green"]).default("red"),
    direction: oneFlagOf(["up", "down"]).optional(),
  },
  run: (given, cx) => ({
    output: { note: null, direction: null, ...given, factor: cx.settings.scale.factor },
  }),
});

pack.command("fill", {
  description: "Stores runs.",
  arguments: { arm: token(), count: z.int() },
  run: ({ arm, count }) => ({
    proposals: Array.from({ length: count }, (_, rate) =>
      save.put(runs, { arm, rate, score: -rate }),
    ),
  }),
});

pack.command("forget", {
  description: "Deletes a run.",
  arguments: { arm: token(), rate: z.int() },
  run: (key) => ({
    output: { note: redact("Was in /home/ada/runs") },
    proposals: [save.delete(runs, key)],
  }),
});

pack.command("query", {
  description: "Reads runs.",
  run: () => {
    const query = { by: "by_score", equal: ["a"], descending: true, limit: 2 } as const;
    const output = {
      counts: [runs.count(), runs.count(query), oldRuns.count()],
      read: [runs.list().length, runs.list({ limit: 1001 }).length, runs.list({ limit: 0 }).length],
      best: runs.list(query).map((run) => run.rate),
      found: runs.get({ arm: "a", rate: 2 }) ?? null,
      other_kind: runs.get({ arm: "old", rate: 0.5 }) ?? null,
    };
    return { output };
  },
});

pack.command("read", {
  description: "Reads a file.",
  arguments: { path: z.string() },
  run: ({ path }, cx) => {
    const opened = cx.openFile(path);
    const [text, digest] = [opened.text(), opened.digest()];
    return { output: { text, digest, size: opened.size, found: cx.findFiles("*.txt") } };
  },
});

pack.command("measure", {
  description: "Counts a file's characters.",
  arguments: { content: file() },
  run: ({ content }) => ({ output: { characters: content.text().length } }),
});

pack.command("plan", {
  description: "Proposes one of each kind.",
  run: (_, cx) => ({
    output: { allowed: [cx.allows(plan), cx.allows(send)] },
    proposals: [
      plan.suggest("Look again"),
      plan.recordResult({
        terminal_state: "done",
        outcome_classification: "outcome_progress",
        summary: "Planned",
      }),
      plan.draftTodo({ key: "next/1", text: "Go on", priority: "P1", input: { seed: 7 } }),
      plan.moveTodo({ move: "defer", todo_id: "todo-1", until: { after_seconds: 60 } }),
      plan.moveTodo({ move: "complete", todo_id: "todo-2", evidence: "run-7" }),
    ],
  }),
});

pack.command("send", {
  description: "Asks to send a file, then sends it.",
  arguments: { content: file() },
  run: ({ content }, cx) => {
    const [receipt] = cx.receipts();
    if (receipt) return { output: { state: receipt.state, target: receipt.target } };
    const [gate] = cx.gates({ key_prefix: "send" });
    const route = { provider: "outbox", target: cx.providers[0]?.targets[0] ?? "", content };
    if (gate?.status === "approved") {
      const call = send.call({ ...route, operation: "deliver", key: "send" });
      return { output: { name: gate.grant?.content?.name }, proposals: [call] };
    }
    const grant = { ...route, operations: ["deliver" as const], uses: 1, valid_seconds: 86_400 };
    return { proposals: [plan.openGate({ key: "send", question: "Send it?", grant })] };
  },
});

pack.command("draw", {
  description: "Draws a random number.",
  run: () => ({ output: { number: Math.random() } }),
});

function explode(): never {
  throw new RangeError("the fuse was short");
}

pack.command("fail", {
  description: "Goes wrong.",
  arguments: { how: z.enum(["exception", "refusal", "nan", "set", "reply"]) },
  run: ({ how }) => {
    console.log("about to fail");
    if (how === "exception") explode();
    if (how === "refusal") throw new Failure("too_late", "it is too late", "Come earlier.");
    if (how === "reply") return { output: {}, verdict: "pass" };
    return { output: { value: how === "nan" ? NaN : new Set([1]) } };
  },
});

pack.detect((cx) =>
  cx.goal?.id === "test" ? { confidence: "low", reason_codes: ["named_test"] } : undefined,
);

pack.step((todo, cx) => {
  const state = cx.observation("state")?.job?.state;
  if (state === undefined) return {};
  const summary = `${todo.text}: ${state}`;
  return { candidate: { result_kind: "wait", summary, resume: { after_seconds: 5 } } };
});

pack.validate((todo, { candidate, receipt }) => {
  const summary = `${String(todo.input?.topic)} by ${receipt.executor.named ?? "nobody"}`;
  return { candidate: { ...candidate, summary } };
});

pack.view((cx) => ({
  lanes: [{ name: "drafts", count: cx.todos({ key_prefix: "next/" }).length }],
  handoff: { now: cx.now },
  card: {
    title: "Probe",
    blocks: [
      { type: "text", text: "Hello" },
      { type: "facts", facts: [{ label: "Runs", value: "0" }] },
      { type: "table", title: "Table", columns: ["a"], rows: [["1"]] },
      {
        type: "intervals",
        title: "Gain",
        intervals: [{ label: "a", estimate: 0.5, low: 0.25, high: 0.75 }],
        marks: [{ label: "none", value: 0 }],
      },
      {
        type: "lines",
        title: "Loss",
        x_label: "step",
        y_label: "loss",
        series: [{ label: "a", points: [[1, 0.5]] }],
      },
    ],
  },
}));

export default pack;
