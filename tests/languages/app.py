"""Uses every part of the Python SDK. pack.ts is its twin, and both run scenarios/."""

import math
import random
from dataclasses import dataclass, replace
from enum import Enum
from typing import Annotated, Literal, NoReturn, cast

from loopx_sdk import (
    Candidate,
    Card,
    Context,
    Failure,
    File,
    GrantRequest,
    Lane,
    MaxLength,
    Pack,
    Ref,
    Reply,
    Resume,
    Signals,
    Submission,
    Switch,
    Todo,
    Token,
    TurnReply,
    View,
    cards,
    redact,
)


@dataclass(frozen=True)
class Scale:
    factor: float


@dataclass
class Settings:
    scale: Scale = Scale(1)


@dataclass
class Run:
    arm: str
    rate: float
    score: float


@dataclass
class OldRun:
    arm: str
    rate: float


@dataclass
class Draft:
    name: str


@dataclass
class Trial:
    arm: str


class Color(Enum):
    RED = "red"
    GREEN = "green"


pack = Pack("probe", "1.0.0", "Uses every part of the SDK.", Settings)
runs = pack.rows(
    Run,
    collection="runs",
    schema="run_v1",
    key=["arm", "rate"],
    indexes={"by_score": ["arm", "score"]},
)
old_runs = pack.rows(OldRun, collection="runs", schema="run_v0", key=["arm", "rate"])
trials = pack.migration(Trial, lambda it: Run(it.arm, 1, 0), schema="trial", to=runs)
pack.migration(Draft, lambda it: Trial(it.name), schema="draft", to=trials)
pack.needs_provider(["deliver"], "Where files go.", name="outbox", optional=True)
pack.needs_path("*.txt", "What it reads.")
save = pack.action("save", "Save runs", writes=[runs, old_runs], deletes=[runs])
plan = pack.action(
    "plan",
    "Plan work",
    effects=["suggest", "record_result", "open_gate", "draft_todo", "move_todo"],
)
send = pack.action("send", "Send a file", calls=["deliver"])


@pack.command
def echo_all(
    cx: Context[Settings],
    name: Annotated[Token, "A word."],
    note: Annotated[str, MaxLength(12)] | None = None,
    source: Ref = "none",
    count: int = 3,
    seeds: list[int] = [1],  # noqa: B006 - each call is a fresh instance
    loud: bool = False,
    color: Color = Color.RED,
    direction: Switch[Literal["up", "down"]] | None = None,
) -> Reply:
    """Repeats its arguments."""
    assert isinstance(color, Color)
    given = {key: value for key, value in locals().items() if key != "cx"}
    return Reply(given | {"factor": cx.settings.scale.factor})


@pack.command
def fill(cx: Context[Settings], arm: Token, count: int) -> Reply:
    """Stores runs."""
    rows = [Run(arm, rate, -rate) for rate in range(count)]
    return Reply(proposals=[save.put(runs, row) for row in rows])


@pack.command
def forget(cx: Context[Settings], arm: Token, rate: int) -> Reply:
    """Deletes a run."""
    output = {"note": redact("Was in /home/ada/runs")}
    return Reply(output, proposals=[save.delete(runs, arm=arm, rate=rate)])


@pack.command
def query(cx: Context[Settings]) -> Reply:
    """Reads runs."""
    best = runs.find("by_score", ["a"], descending=True, limit=2)
    output = {
        "counts": [runs.count(), runs.count("by_score", ["a"]), old_runs.count()],
        "read": [len(list(runs.find(limit=limit))) for limit in (None, 1001, 0)],
        "best": [run.rate for run in best],
        "found": runs.get(arm="a", rate=2.0),
        "other_kind": runs.get(arm="old", rate=0.5),
    }
    return Reply(output)


@pack.command
def read(cx: Context[Settings], path: str) -> Reply:
    """Reads a file."""
    file = cx.open_file(path)
    facts = {"text": file.text(), "digest": file.digest(), "size": file.size}
    return Reply(facts | {"found": cx.find_files("*.txt")})


@pack.command
def measure(cx: Context[Settings], content: File) -> Reply:
    """Counts a file's characters."""
    return Reply({"characters": len(content.text())})


@pack.command
def plan_(cx: Context[Settings]) -> Reply:
    """Proposes one of each kind."""
    proposals = [
        plan.suggest("Look again"),
        plan.record_result("done", "outcome_progress", "Planned"),
        plan.draft_todo("next/1", "Go on", priority="P1", input={"seed": 7}),
        plan.defer_todo("todo-1", Resume(after_seconds=60)),
        plan.complete_todo("todo-2", "run-7"),
    ]
    return Reply({"allowed": [cx.allows(plan), cx.allows(send)]}, proposals=proposals)


@pack.command
def send_(cx: Context[Settings], content: File) -> Reply:
    """Asks to send a file, then sends it."""
    for receipt in cx.receipts():
        return Reply({"state": receipt.state, "target": receipt.target})
    target = cx.providers[0].targets[0]
    for gate in cx.gates(key_prefix="send"):
        if gate.status == "approved" and gate.grant and gate.grant.content:
            call = send.call(
                "outbox", "deliver", "send", target=target, content=content
            )
            return Reply({"name": gate.grant.content.name}, proposals=[call])
    grant = GrantRequest("outbox", ["deliver"], target, content=content)
    return Reply(proposals=[plan.open_gate("send", "Send it?", grant=grant)])


@pack.command
def draw(cx: Context[Settings]) -> Reply:
    """Draws a random number."""
    return Reply({"number": random.random()})


def explode() -> NoReturn:
    raise ValueError("the fuse was short")


@pack.command
def fail(
    cx: Context[Settings], how: Literal["exception", "refusal", "nan", "set", "reply"]
) -> Reply:
    """Goes wrong."""
    print("about to fail")
    if how == "exception":
        explode()
    if how == "refusal":
        raise Failure("too_late", "it is too late", "Come earlier.")
    if how == "reply":
        return cast(Reply, {"verdict": "pass"})
    return Reply({"value": math.nan if how == "nan" else {1}})


@pack.detect
def detect(cx: Context[None]) -> Signals | None:
    return Signals("low", ["named_test"]) if cx.goal and cx.goal.id == "test" else None


@pack.step
def step(cx: Context[Settings], todo: Todo) -> TurnReply:
    seen = cx.observation("state")
    if seen is None or seen.job is None:
        return TurnReply()
    summary = f"{todo.text}: {seen.job.state}"
    return TurnReply(Candidate("wait", summary, resume=Resume(after_seconds=5)))


@pack.validate
def validate(cx: Context[Settings], todo: Todo, submission: Submission) -> TurnReply:
    summary = f"{todo.input['topic']} by {submission.receipt.executor['named']}"
    return TurnReply(replace(submission.candidate, summary=summary))


@pack.view
def view(cx: Context[Settings]) -> View:
    gain = cards.Interval("a", 0.5, 0.25, 0.75)
    card = Card(
        "Probe",
        [
            cards.Text("Hello"),
            cards.Facts([cards.Fact("Runs", "0")]),
            cards.Table("Table", ["a"], [["1"]]),
            cards.Intervals("Gain", [gain], [cards.Mark("none", 0)]),
            cards.Lines("Loss", "step", "loss", [cards.Series("a", [(1, 0.5)])]),
        ],
    )
    drafts = Lane("drafts", len(cx.todos(key_prefix="next/")))
    return View([drafts], card, {"now": cx.now})


WitWorld = pack.export()
