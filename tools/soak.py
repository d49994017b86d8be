#!/usr/bin/env python3
"""Kills concurrent agents at random moments, then audits what survived.

docs/testing.md describes the method.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from soak_audit import audit, sabotage
from soak_world import ADDRESS, JOBS, SLOTS, Reply, World, expect

MAX_TURNS = 50


class Agent:
    """Does one piece of work after another, and repeats each command that is killed."""

    def __init__(self, world: World, name: str, seed: int) -> None:
        self.world, self.name, self.serial = world, name, 0
        self.random = random.Random(f"{seed}/{name}")
        self.flow = ""

    def work(self) -> None:
        flows = [self.turns, self.rows, self.launches, self.deliveries, self.requests]
        flows.append(self.revocations)
        self.random.shuffle(flows)
        try:
            while self.world.kills.total() < self.world.wanted_kills:
                for flow in flows:
                    self.flow = flow.__name__
                    flow()
        finally:
            self.world.wanted_kills = 0

    def new_name(self) -> str:
        self.serial += 1
        return f"{self.name}-{self.serial}"

    def attempt(self, line: str, *codes: str) -> Reply | None:
        world, verb = self.world, f"{self.flow}: {' '.join(line.split()[:2])}"
        # Kills fall anywhere in the time that this verb usually takes, or just after it.
        usual = world.seconds.get(verb, 0.0)
        doomed = (
            world.kills.total() < world.wanted_kills and self.random.random() < 0.75
        )
        line += "" if "--as-owner" in line else f" --agent-id {self.name}"
        started = time.monotonic()
        reply = world.run(line, self.random.uniform(0, 1.2 * usual) if doomed else None)
        with world.lock:
            if reply is None:
                world.kills[verb] += 1
            elif not (doomed and usual) and not reply.get("turn", {}).get("replayed"):
                took = time.monotonic() - started
                world.seconds[verb] = 0.7 * (usual or took) + 0.3 * took
        return reply and expect(reply, line, *codes)

    def insist(self, line: str, *codes: str) -> Reply:
        while (reply := self.attempt(line, *codes)) is None:
            pass
        return reply

    def add_todo(self, goal: str, flags: str) -> str:
        added = self.insist(f"todo add --goal-id {goal} --text Work {flags}")
        todo: str = added["todo"]["todo_id"]
        self.world.todos[todo] = goal
        return todo

    def run_until(self, kind: str, todo: str, flags: str = "") -> str:
        """A turn whose executor was cut off fails, and a new one is needed."""
        for _ in range(MAX_TURNS):
            line = f"turn run --todo-id {todo} --turn-id {self.new_name()} {flags}"
            turn = self.insist(line, "turn_failed")["turn"]
            if turn["result_kind"] == kind:
                return str(turn["turn_id"])
            if turn["result_kind"] != "host_failure":
                break
        raise RuntimeError(f"{todo} did not reach {kind}: {turn}")

    def approve(self, goal: str, todo: str) -> str:
        gates = self.world.ok(f"gate list --goal-id {goal} --decided 0")["gates"]
        (gate,) = (gate["gate_id"] for gate in gates if gate.get("todo_id") == todo)
        self.insist(f"gate approve --gate-id {gate} --as-owner", "illegal_transition")
        return str(gate)

    def turns(self) -> None:
        todo = self.add_todo("work", "--validation-command true")
        turn = self.run_until("validated_completion", todo, "--executor writer")
        if self.random.random() < 0.5:
            self.insist(f"turn undo --turn-id {turn} --as-owner", "illegal_transition")
            self.world.undos[todo] += 1
            if (self.world.root / "out" / todo).exists():
                raise RuntimeError(f"the undo of {turn} left files behind")
            turn = self.run_until("validated_completion", todo, "--executor writer")
        self.world.last_turns[todo] = turn

    def rows(self) -> None:
        for _ in range(3):
            key = self.new_name()
            if self.attempt(f"misbehaving put --goal-id work --key {key}"):
                self.world.rows.add(key)
            reply = self.attempt("misbehaving increment --goal-id work", "conflict")
            if reply is None or reply["ok"]:
                self.world.increments.append(reply is not None)

    def launches(self) -> None:
        todo = self.add_todo("launch", f"--pack misbehaving --input jobs={JOBS}")
        self.run_until("user_action_required", todo)
        self.approve("launch", todo)
        self.run_until("validated_completion", todo)

    def revocations(self) -> None:
        line = f"todo add --goal-id revoke --text Work --pack misbehaving --input jobs={JOBS}"
        todo = self.insist(line)["todo"]["todo_id"]
        self.run_until("user_action_required", todo)
        gate = self.approve("revoke", todo)
        # Another agent's turn may resume this one, and so be first to end the todo.
        refusals = "turn_failed", "conflict", "illegal_transition"
        if self.random.random() < 0.75:
            self.attempt(f"turn run --todo-id {todo}", *refusals)
        self.insist(f"gate revoke --gate-id {gate} --as-owner", "illegal_transition")
        writes = self.world.ok("job list --goal-id revoke --limit 200")["jobs"]
        with self.world.lock:
            self.world.revocations += 1
            self.world.left_in_time |= {
                write["effect_ref"]
                for write in writes
                if write["gate_id"] == gate
                and write["state"] not in ("pending", "cancelled")
            }
        self.insist(f"turn run --todo-id {todo}", *refusals, "not_runnable")
        self.insist(f"todo supersede --todo-id {todo}", *refusals)

    def deliveries(self) -> None:
        path = f"out/{self.new_name()}.md"
        todo = self.add_todo("deliver", f"--pack document_delivery --input path={path}")
        self.run_until("validated_progress", todo, "--executor writer")
        self.approve("deliver", todo)
        self.run_until("validated_completion", todo)

    def requests(self) -> None:
        name = self.new_name()
        words = f"--operation-id {name} --purpose Review --brief brief-{name}"
        sent = self.insist(f"inbox request --goal-id work --to {ADDRESS} {words}")
        self.world.requests[f"brief-{name}"] = self.name, sent["request"]["request_id"]
        self.insist("conversation run --conversation-id helper", "turn_failed")
        # A failed request stays open, and a sender may have only so many.
        inbox = self.insist("inbox list --goal-id work --limit 0")
        for request in inbox["sent"]:
            line = f"--goal-id work --request-id {request['request_id']}"
            if request["state"] == "answered":
                self.insist(f"inbox read {line}")
            elif request["state"] == "failed" and "was stopped" in request["reason"]:
                self.world.cancelled.add(request["request_id"])
                self.insist(f"inbox cancel {line}")


def recover(world: World) -> None:
    for goal in [*SLOTS, "revoke"]:
        world.ok(f"turn resume --goal-id {goal}")
    line = "conversation run --conversation-id helper"
    expect(world.run(line) or {}, line, "turn_failed")
    active = ("queued", "running")
    for _ in range(600):
        jobs = world.ok("job poll --goal-id launch")["jobs"]
        jobs += world.ok("job poll --goal-id revoke")["jobs"]
        if not any(job["job_state"] in active for job in jobs):
            break
        time.sleep(0.1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loopx", type=Path, required=True, help="the binary")
    parser.add_argument("--pack", type=Path, required=True, help="misbehaving.wasm")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--agents", type=int, default=4)
    options = parser.parse_args()

    home = Path(tempfile.mkdtemp(prefix="loopx-soak-"))
    print(f"Seed {options.seed}, in {home}, which is kept on failure.", flush=True)
    world = World(options.loopx.resolve(), home, options.kills)
    names = [f"a{number}" for number in range(options.agents)]
    world.set_up(options.pack, names)
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(Agent.work, (Agent(world, name, options.seed) for name in names)))
    recover(world)

    for verb, count in sorted(world.kills.items()):
        print(f"{count:5} {verb}")
    print(
        f"{world.kills.total()} kills. Acknowledged: {len(world.todos)} todos,",
        f"{len(world.rows)} rows, {sum(world.increments)} increments,",
        f"{world.revocations} revocations, {world.undos.total()} undos,",
        f"{len(world.requests)} requests. Seen outside: {len(world.lines('jobs'))} jobs,",
        f"{len(list((world.seen / 'outbox').iterdir()))} documents.",
    )
    faults = audit(world) or sabotage(world)
    print("\n".join(faults) or "Nothing was lost, charged twice or repeated.")
    if not faults:
        shutil.rmtree(home)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
