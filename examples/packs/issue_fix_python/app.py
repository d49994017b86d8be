"""Follows issues from patching, through local tests, to CI review."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, get_args

from loopx_sdk import (
    Context,
    Failure,
    File,
    Lane,
    Pack,
    Proposal,
    Ref,
    Reply,
    Switch,
    Token,
    View,
)

Stage = Literal["patching", "local_tests", "ci_review", "ready_to_merge"]
AFTER_PASSING: dict[Stage, Stage] = {
    "local_tests": "ci_review",
    "ci_review": "ready_to_merge",
}


@dataclass
class Settings:
    max_changed_lines: Annotated[
        int | None, "The most lines that one patch may add and remove."
    ] = None


@dataclass
class Fix:
    issue: str
    title: str
    stage: Stage
    patch: Annotated[str | None, "The SHA-256 of the latest patch."] = None
    evidence: Annotated[str | None, "Of the latest check of that patch."] = None


pack = Pack(
    "issue_fix", "0.1.0", "Follows issues from patching to CI review.", Settings
)
fixes = pack.rows(
    Fix,
    collection="fixes",
    schema="issue_fix_v0",
    key=["issue"],
    indexes={"by_stage": ["stage"]},
)
track_fix = pack.action("track_fix", "Record how far a fix is", writes=[fixes])
plan = pack.action(
    "plan_rework",
    "Draft a todo when a check fails",
    effects=["draft_todo", "move_todo"],
)


@pack.command
def track(
    cx: Context[Settings],
    issue: Annotated[Token, "The issue's id, such as GH-42."],
    title: Annotated[str, "What is wrong."],
) -> Reply:
    """Starts to follow an issue."""
    fix = fixes.get(issue=issue) or Fix(issue, title, "patching")
    return save(replace(fix, title=title))


@pack.command
def patch(
    cx: Context[Settings],
    issue: Annotated[Token, "The issue that it fixes."],
    diff: Annotated[File, "The output of `git diff`."],
) -> Reply:
    """Records a patch, which then waits for local tests."""
    check_size(diff, cx.settings.max_changed_lines)
    withdrawn = [
        plan.supersede_todo(todo.todo_id, "A new patch came")
        for todo in (cx.todos(key_prefix=f"{issue}/") if cx.allows(plan) else [])
        if todo.status == "draft"
    ]
    fix = Fix(issue, tracked(issue).title, "local_tests", patch=diff.digest())
    return save(fix, withdrawn)


@pack.command
def check(
    cx: Context[Settings],
    issue: Annotated[Token, "The issue whose patch was checked."],
    outcome: Annotated[Switch[Literal["passed", "failed"]], "How the check ended."],
    evidence: Annotated[Ref, "Where to see it, such as a CI run's id."],
) -> Reply:
    """Records the check that a patch waits for: local tests first, then CI."""
    fix = replace(tracked(issue), evidence=evidence)
    if fix.stage not in AFTER_PASSING:
        raise Failure.invalid(f"{issue} waits for no check", "Record a patch first.")
    if outcome == "passed":
        return save(replace(fix, stage=AFTER_PASSING[fix.stage]))
    text = f"Rework the patch for {issue}: see {evidence}"
    rework = plan.draft_todo(f"{issue}/{fix.patch or ''}", text)
    return save(replace(fix, stage="patching"), [rework] if cx.allows(plan) else [])


@pack.view
def view(cx: Context[Settings]) -> View:
    lanes = []
    for stage in get_args(Stage):
        issues = [fix.issue for fix in fixes.find("by_stage", [stage], limit=5)]
        lanes.append(Lane(stage, fixes.count("by_stage", [stage]), issues))
    return View(lanes)


def save(fix: Fix, others: Sequence[Proposal] = ()) -> Reply:
    return Reply(fix, proposals=[track_fix.put(fixes, fix), *others])


def tracked(issue: str) -> Fix:
    if fix := fixes.get(issue=issue):
        return fix
    hint = "Run `loopx issue-fix track` with --goal-id."
    raise Failure.invalid(f"{issue} is not tracked", hint)


def check_size(diff: File, most: int | None) -> None:
    # Before a file's first hunk, `---` and `+++` name the file.
    in_hunk, changed = False, 0
    for line in diff.open():
        if line.startswith((b"@", b"d")):
            in_hunk = line.startswith(b"@")
        elif in_hunk and line.startswith((b"+", b"-")):
            changed += 1
    if changed == 0:
        raise Failure.invalid(f"{diff.name} changes no line", "Pass a `git diff`.")
    if most is not None and changed > most:
        message = (
            f"{diff.name} changes {changed} lines, and `max_changed_lines` is {most}"
        )
        raise Failure.invalid(message, "Split the patch.")


WitWorld = pack.export()
