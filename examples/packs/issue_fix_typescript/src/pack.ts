// Follows issues from patching, through local tests, to CI review.

import type { File, Proposal, Reply } from "loopx-sdk";
import { Failure, file, oneFlagOf, Pack, ref, token } from "loopx-sdk";
import * as z from "zod";

const Stage = z.enum(["patching", "local_tests", "ci_review", "ready_to_merge"]);
const Fix = z.object({
  issue: z.string(),
  title: z.string(),
  stage: Stage,
  patch: z.string().nullable().default(null).describe("The SHA-256 of the latest patch."),
  evidence: z.string().nullable().default(null).describe("Of the latest check of that patch."),
});
type Fix = z.infer<typeof Fix>;

const pack = new Pack({
  name: "issue_fix",
  version: "0.1.0",
  description: "Follows issues from patching to CI review.",
  settings: z.object({
    max_changed_lines: z
      .int()
      .nonnegative()
      .nullish()
      .describe("The most lines that one patch may add and remove."),
  }),
});

const fixes = pack.rows({
  collection: "fixes",
  schema: "issue_fix_v0",
  shape: Fix,
  key: ["issue"],
  indexes: { by_stage: ["stage"] },
});

const track = pack.action("track_fix", { description: "Record how far a fix is", writes: [fixes] });
const plan = pack.action("plan_rework", {
  description: "Draft a todo when a check fails",
  effects: ["draft_todo", "move_todo"],
});

pack.command("track", {
  description: "Starts to follow an issue.",
  arguments: {
    issue: token().describe("The issue's id, such as GH-42."),
    title: z.string().describe("What is wrong."),
  },
  run: ({ issue, title }) => {
    const fix = fixes.get({ issue }) ?? { issue, stage: "patching", patch: null, evidence: null };
    return save({ ...fix, title });
  },
});

pack.command("patch", {
  description: "Records a patch, which then waits for local tests.",
  arguments: {
    issue: token().describe("The issue that it fixes."),
    diff: file().describe("The output of `git diff`."),
  },
  run: ({ issue, diff }, cx) => {
    checkSize(diff, cx.settings.max_changed_lines ?? Infinity);
    const withdrawn = (cx.allows(plan) ? cx.todos({ key_prefix: `${issue}/` }) : [])
      .filter((todo) => todo.status === "draft")
      .map(({ todo_id }) =>
        plan.moveTodo({ move: "supersede", todo_id, reason: "A new patch came" }),
      );
    const patch = diff.digest();
    return save({ ...tracked(issue), stage: "local_tests", patch, evidence: null }, withdrawn);
  },
});

pack.command("check", {
  description: "Records the check that a patch waits for: local tests first, then CI.",
  arguments: {
    issue: token().describe("The issue whose patch was checked."),
    outcome: oneFlagOf(["passed", "failed"]).describe("How the check ended."),
    evidence: ref().describe("Where to see it, such as a CI run's id."),
  },
  run: ({ issue, outcome, evidence }, cx) => {
    const fix = tracked(issue);
    if (fix.stage !== "local_tests" && fix.stage !== "ci_review") {
      throw Failure.invalid(`${issue} waits for no check`, "Record a patch first.");
    }
    if (outcome === "passed") {
      const stage = fix.stage === "local_tests" ? "ci_review" : "ready_to_merge";
      return save({ ...fix, stage, evidence });
    }
    const rework = plan.draftTodo({
      key: `${issue}/${fix.patch ?? ""}`,
      text: `Rework the patch for ${issue}: see ${evidence}`,
    });
    return save({ ...fix, stage: "patching", evidence }, cx.allows(plan) ? [rework] : []);
  },
});

pack.view(() => ({
  lanes: Stage.options.map((name) => {
    const query = { by: "by_stage", equal: [name], limit: 5 } as const;
    return { name, count: fixes.count(query), items: fixes.list(query).map((fix) => fix.issue) };
  }),
}));

function save(fix: Fix, others: Proposal[] = []): Reply {
  return { output: fix, proposals: [track.put(fixes, fix), ...others] };
}

function tracked(issue: string): Fix {
  const fix = fixes.get({ issue });
  if (fix) return fix;
  throw Failure.invalid(`${issue} is not tracked`, "Run `loopx issue-fix track` with --goal-id.");
}

/** The first byte of each line, as a character. A diff need not be UTF-8. */
function* lineStarts(diff: File): Generator<string> {
  let isAtStart = true;
  for (const chunk of diff.chunks()) {
    for (const byte of chunk) {
      if (isAtStart) yield String.fromCharCode(byte);
      isAtStart = byte === 0x0a;
    }
  }
}

function checkSize(diff: File, most: number): void {
  // Before a file's first hunk, `---` and `+++` name the file.
  let [isInHunk, changed] = [false, 0];
  for (const start of lineStarts(diff)) {
    if (start === "@" || start === "d") isInHunk = start === "@";
    else if (isInHunk && (start === "+" || start === "-")) changed += 1;
  }
  if (changed === 0) throw Failure.invalid(`${diff.name} changes no line`, "Pass a `git diff`.");
  if (changed > most) {
    throw Failure.invalid(
      `${diff.name} changes ${changed} lines, and \`max_changed_lines\` is ${most}`,
      "Split the patch.",
    );
  }
}

export default pack;
