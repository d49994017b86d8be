"""Compares what loopx acknowledged during a soak with what is there afterwards."""

import json
import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing

from soak_world import JOBS, SLOTS, World


def repeated(traces: list[str]) -> list[str]:
    return [trace for trace, count in Counter(traces).items() if count > 1]


def audit_todos(world: World) -> Iterator[str]:
    for goal, slots in SLOTS.items():
        mine = {todo for todo, its_goal in world.todos.items() if its_goal == goal}
        todos = world.ok(f"todo list --goal-id {goal} --ended 100000")["todos"]
        done = {todo["todo_id"] for todo in todos if todo["status"] == "done"}
        if done != mine:
            yield f"lost: the done todos of {goal} differ in {done ^ mine}"
        quota = world.ok(f"quota status --goal-id {goal}")["quota"]
        spent = slots * len(mine) + sum(world.undos[todo] for todo in mine)
        if (quota["spent_slots"], quota["reserved_slots"]) != (spent, 0):
            yield f"charged: {len(mine)} todos of {goal} cost {quota}"


def audit_files(world: World) -> Iterator[str]:
    for todo, turn in world.last_turns.items():
        found = [file.read_text() for file in (world.root / "out" / todo).glob("*")]
        if found != [turn] * 6:
            yield f"torn: {todo} was done by {turn}, and its files are of {found}"


def audit_rows(world: World) -> Iterator[str]:
    stored = world.ok("misbehaving read --goal-id work")["rows"]
    values = {row["key"]: row["value"] for row in stored}
    if missing := world.rows - values.keys():
        yield f"lost: the rows {missing}"
    counter, least = values.get("counter", 0), sum(world.increments)
    if not least <= counter <= len(world.increments):
        yield f"lost: the counter is {counter}, after {least} acknowledged increments"
    ledger = world.root / ".loopx/domain-state/work/misbehaving/notes.jsonl"
    lines = [json.loads(line) for line in ledger.read_text().splitlines()]
    if [(row["key"], row["value"]) for row in lines] != list(values.items()):
        yield "lost: the ledger file is not what the store has"


def audit_effects(world: World) -> Iterator[str]:
    todos, jobs = Counter(world.todos.values()), world.lines("jobs")
    receipts = world.ok("job list --goal-id launch --limit 100000")["jobs"]
    if sorted(jobs) != sorted(receipt["job_id"] or "" for receipt in receipts):
        yield f"repeated: {len(jobs)} jobs ran, for {len(receipts)} receipts"
    if len(jobs) != JOBS * todos["launch"]:
        yield f"repeated: {len(jobs)} jobs ran, for {todos['launch']} todos"
    documents = [path.read_text() for path in (world.seen / "outbox").iterdir()]
    if repeated(documents) or len(documents) != todos["deliver"]:
        yield f"repeated: {len(documents)} documents arrived, for {todos['deliver']} todos"
    for name in ("executors", "receiver"):
        if twice := repeated(world.lines(name)):
            yield f"repeated: the {name} got {twice} more than once"


def audit_revocations(world: World) -> Iterator[str]:
    jobs = world.lines("spare")
    if late := set(jobs) - world.left_in_time:
        yield f"revoked: the jobs {late} ran after their grants had ended"
    if twice := repeated(jobs):
        yield f"repeated: the jobs {twice} ran more than once"


def audit_requests(world: World) -> Iterator[str]:
    show = "conversation show --conversation-id helper --limit 100000 --as-owner"
    requests = world.ok(show)["requests"]
    stored = sorted((request["brief"], request["request_id"]) for request in requests)
    if stored != sorted((brief, name) for brief, (_, name) in world.requests.items()):
        yield f"lost: {len(world.requests)} requests were accepted, and {len(stored)} are stored"
    for request in requests:
        # A request whose executor was cut off fails, and waits for the owner.
        cut_off = "was stopped" in request.get("reason", "")
        cut_off |= request["request_id"] in world.cancelled
        answered = request["conclusion"] and request["brief"] in world.lines("receiver")
        if not answered and not cut_off:
            yield f"lost: the answer to {request}"


def audit(world: World) -> list[str]:
    parts = (audit_todos, audit_rows, audit_effects, audit_revocations, audit_requests)
    faults = [fault for part in (audit_files, *parts) for fault in part(world)]
    checks = (world.run("doctor") or {})["checks"]
    return faults + [f"doctor: {c}" for c in checks if c["status"] == "failed"]


def sabotage(world: World) -> list[str]:
    """Does each kind of harm to the audited project, and names those that go unnoticed."""

    def sql(statement: str) -> None:
        with closing(sqlite3.connect(world.root / ".loopx/state.db")) as store, store:
            store.execute(statement)

    def again(name: str) -> None:
        traces = world.lines(name) + ["trace"]
        (world.seen / name).write_text("\n".join(traces + traces[:1]))

    document = next((world.seen / "outbox").iterdir())
    spend = "INSERT INTO spends SELECT 'again', goal_id, at FROM spends LIMIT 1"
    harms: dict[str, Callable[[], object]] = {
        "charged:": lambda: sql(spend),
        "torn:": lambda: next((world.root / "out").glob("todo-*/0")).unlink(),
        "jobs ran": lambda: again("jobs"),
        "revoked:": lambda: again("spare"),
        "the executors got": lambda: again("executors"),
        "the receiver got": lambda: again("receiver"),
        "documents arrived": lambda: shutil.copy(document, f"{document}.again"),
        "the done todos": lambda: sql("DELETE FROM records WHERE kind = 'todo'"),
        "were accepted": lambda: sql("DELETE FROM records WHERE kind = 'request'"),
        "lost: the rows": lambda: sql("DELETE FROM domain_rows"),
        "doctor:": lambda: sql("DELETE FROM meta"),
    }
    for harm in harms.values():
        harm()
    found = "\n".join(audit(world))
    return [f"the audit is blind to `{words}`" for words in harms if words not in found]
