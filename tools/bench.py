"""Times loopx beside Taskwarrior and LoopX, and prints Markdown tables. `tools/bench` sets it up."""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from bench_agents import calls_per_second
from bench_sqlite import bare_commits_per_second, bare_write_seconds

REGISTRY = """\
goals:
  - id: g
    objective: Write the report
    domain_packs:
      ml_experiment:
        enabled: {enabled}
        autonomy: advisory
        allowed_actions: [classify_results]
"""
LEDGER = ".loopx/domain-state/g/ml_experiment/ledger.jsonl"
WINDOWS = "--train-window 20270101-20270301 --eval-window 20270301-20270308"
PREVIEW = (
    f"ml-experiment preview --experiment-id e --primary-metric auc {WINDOWS} "
    "--baseline-value 0.5 --candidate-value 0.6 --guardrail-status clean "
    "--hypothesis-id h --mechanism-family width --route wide"
)
# The least that LoopX accepts as an executor's result.
PEER_EXECUTOR = """\
import json, sys
print(json.dumps({
    "schema_version": "loopx_turn_result_v0", "turn_key": json.load(sys.stdin)["turn_key"],
    "result_kind": "validated_progress", "completed_phases": ["host_execute", "typed_result"],
    "classification": "progress", "recommended_action": "Go on", "next_action": "Go on",
    "summary": "Worked", "delivery_batch_scale": "implementation",
    "delivery_outcome": "outcome_progress", "vision_unchanged_reason": "Same",
}))
"""
NUMBERS = count()

# Gives the next command line to time. What it does itself is not timed.
Work = Callable[["Project"], str]


@dataclass
class Project:
    binary: str
    root: Path
    env: dict[str, str]
    is_peer: bool

    def run(self, line: str, wrapper: tuple[str, ...] = ()) -> tuple[float, Any]:
        """The seconds that the whole process took, and its reply."""
        is_task = self.binary == "task"
        flags = [] if is_task else ["--format", "json"]
        argv = [*wrapper, self.binary, *flags, *shlex.split(line)]
        start = time.perf_counter()
        done = subprocess.run(
            argv, cwd=self.root, env=self.env, capture_output=True, check=False
        )
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            sys.exit(f"{argv} failed: {(done.stdout + done.stderr)[:2000]!r}")
        reply = {"ok": True} if is_task else json.loads(done.stdout)
        if not reply["ok"]:
            sys.exit(f"{argv} failed: {reply}")
        return seconds, reply

    def peak_mib(self, line: str) -> float:
        # A child of this process would start with this process's peak.
        with tempfile.NamedTemporaryFile("r") as report:
            self.run(line, ("/usr/bin/time", "-f", "%M", "-o", report.name))
            return int(report.read()) / 1024

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)


def result(task: str, value: float = 0.6, goal: str = "--goal-id g") -> str:
    return (
        f"ml-experiment volc-result-ledger {goal} --experiment-id e --task-id {task} "
        f"--task-name n --state Completed {WINDOWS} --code-ref c --model-name m "
        f"--baseline-value 0.5 --candidate-value {value} --guardrail-status clean"
    )


def new_row(_: Project) -> str:
    return result(f"new{next(NUMBERS)}")


def oldest_row(_: Project) -> str:
    return result("task0", 1 + next(NUMBERS) / 7)


def status(project: Project) -> str:
    return "next" if project.binary == "task" else "status"


def add_todo(project: Project) -> str:
    if project.binary == "task":
        return f"add 'Write part {next(NUMBERS)}'"
    own = "--role agent" if project.is_peer else "--validation-command true"
    return f"todo add --goal-id g --text 'Write part {next(NUMBERS)}' {own}"


def claim_todo(project: Project) -> str:
    added = project.run(add_todo(project))[1]
    todo_id = added["todo"]["todo_id"]
    own = f"--claimed-by a1 --task-lease-idempotency-key k{next(NUMBERS)}"
    line = f"todo claim --goal-id g --todo-id {todo_id} --agent-id a1"
    return f"{line} {own}" if project.is_peer else line


def turn(project: Project) -> str:
    if not project.is_peer:
        project.run(add_todo(project))
        return "turn run --agent-id a1 -- true"
    executor = shlex.quote(json.dumps([sys.executable, "-S", "-c", PEER_EXECUTOR]))
    return (
        "turn run-once --goal-id g --agent-id a1 --project . --host generic-cli --execute "
        f"--turn-instance-id t{next(NUMBERS)} --host-command-json {executor} "
        "--validation-command-json '[\"true\"]'"
    )


@dataclass
class Bench:
    ours: str
    peer: str
    scratch: Path
    rounds: int

    def project(self, is_peer: bool = False) -> Project:
        # LoopX keeps goals by id under the home folder, so its projects cannot share one.
        home = tempfile.mkdtemp(dir=self.scratch) if is_peer else str(self.scratch)
        env = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home}
        root = Path(tempfile.mkdtemp(dir=self.scratch))
        binary = self.peer if is_peer else self.ours
        return Project(binary, root, {**env, "LOOPX_USAGE_PING": "0"}, is_peer)

    def with_ledger(self, rows: int, is_peer: bool = False) -> Project:
        project = self.project(is_peer)
        if not is_peer:
            project.write(".loopx/registry.yaml", REGISTRY.format(enabled="true"))
        project.run(result("TASK", goal="--ledger-path line.jsonl"))
        line = (project.root / "line.jsonl").read_text()
        lines = (line.replace("TASK", f"task{number}") for number in range(rows))
        project.write(LEDGER, "".join(lines))
        if not is_peer:
            project.run("state import --pack ml_experiment --as-owner")
        os.sync()
        return project

    def with_todos(self, is_peer: bool = False) -> Project:
        project = self.project(is_peer)
        if is_peer:
            project.run("bootstrap --goal-id g --objective 'Write the report'")
            project.run("configure-goal --goal-id g --registered-agent a1 --execute")
        else:
            project.write(".loopx/registry.yaml", REGISTRY.format(enabled="false"))
        for _ in range(5):
            project.run(add_todo(project))
        return project

    def with_tasks(self, tasks: int) -> Project:
        root = Path(tempfile.mkdtemp(dir=self.scratch))
        project = Project(
            "task", root, {**self.project().env, "HOME": str(root)}, False
        )
        project.write(".taskrc", f"data.location={root}\nnews.version=2.6.0\n")
        parts = [
            {"description": f"Part {n}", "status": "pending"} for n in range(tasks)
        ]
        project.write("tasks.json", json.dumps(parts))
        project.run("import tasks.json")
        os.sync()
        return project

    def with_backlog(
        self, todos: int, check: str = "--validation-command true"
    ) -> Project:
        project = self.project()
        project.write(".loopx/registry.yaml", "goals:\n  - id: g\n")
        project.write("backlog.md", "".join(f"- [ ] Part {n}\n" for n in range(todos)))
        project.run(f"todo import --file backlog.md {check}")
        os.sync()
        return project

    def with_files(self, files: int, isolation: str = "") -> Project:
        project = self.project()
        goal = f"goals:\n  - id: g\n    write_scope: [out]\n    {isolation}\n"
        project.write(".loopx/registry.yaml", goal)
        for number in range(files):
            project.write(f"src/{number // 500}/{number}.txt", "")
        os.sync()
        return project

    def row(self, name: str, work: Work, *sides: Project) -> None:
        """Medians of `rounds` runs each, taken in turn after one that warms the caches."""
        for side in sides:
            side.run(work(side))
        peaks = [side.peak_mib(work(side)) for side in sides]
        runs = [[side.run(work(side))[0] for side in sides] for _ in range(self.rounds)]
        medians = [statistics.median(times) * 1000 for times in zip(*runs)]
        cells = [f"{ms:.1f} ms, {mib:.0f} MiB" for ms, mib in zip(medians, peaks)]
        ratio = medians[0] / medians[1]
        show(name, *cells, f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}")

    def against_taskwarrior(self) -> None:
        show("Work", "loopx", "Taskwarrior", "Ratio", heading=True)
        for todos in (5, 10_000):
            projects = self.with_backlog(todos), self.with_tasks(todos)
            self.row(f"`status` and `task next`, {todos:,} todos", status, *projects)
            self.row(f"`todo add` and `task add`, {todos:,} todos", add_todo, *projects)
        tasks = self.with_tasks(5)
        runs = [
            (bare_write_seconds(tasks.root), tasks.run(add_todo(tasks))[0])
            for _ in range(self.rounds)
        ]
        bare, theirs = (statistics.median(times) * 1000 for times in zip(*runs))
        cells = f"{bare:.1f} ms", f"{theirs:.1f} ms", f"{bare / theirs:.2f}"
        show("A bare durable write and `task add`, 5 todos", *cells)

    def agents(self) -> None:
        agents, todos, runs = 64, 1_920, []
        for _ in range(3):
            project = self.with_backlog(todos, "--validation external_evidence")
            project.run("status")
            root, ids = project.root, [f"todo-{n + 1}" for n in range(todos)]
            ours = calls_per_second(self.ours, root, project.env, ids, agents)
            bare = [bare_commits_per_second(root, 2 * todos, n) for n in (1, agents)]
            runs.append([ours, *bare])
        calls, *commits = map(statistics.median, zip(*runs))
        show("Work", "Calls a second", "Bare commits a second", "Ratio", heading=True)
        for writers, rate in zip((1, agents), commits):
            cells = f"{calls:.0f}", f"{rate:.0f}", f"{calls / rate:.2f}"
            show(f"{agents} agents over MCP, and {writers} bare writer(s)", *cells)

    def against_peer(self) -> None:
        show("Work", "LoopX 2.1.1", "loopx", "Times faster", heading=True)
        self.row("`preview`", lambda _: PREVIEW, self.project(True), self.project())
        ledgers = self.with_ledger(10_000, True), self.with_ledger(10_000)
        self.row("A new row in a 10,000-row ledger", new_row, *ledgers)
        self.row("Changing its oldest row", oldest_row, *ledgers)
        for name, work in [
            ("`status`", status),
            ("`todo add`", add_todo),
            ("`todo claim`", claim_todo),
            ("A trivial turn", turn),
        ]:
            self.row(name, work, self.with_todos(True), self.with_todos())

    def growth(self) -> None:
        show("Work", "100,000 rows", "10,000 rows", "Ratio", heading=True)
        ledgers = self.with_ledger(100_000), self.with_ledger(10_000)
        self.row("A new row", new_row, *ledgers)
        self.row("`status` with the ML card", status, *ledgers)

    def backlog(self) -> None:
        show("Work", "10,000 open todos", "10 open todos", "Ratio", heading=True)
        projects = self.with_backlog(10_000), self.with_backlog(10)
        for name, work in [
            ("A trivial turn", turn),
            ("`status`", status),
            ("`quota should-run`", lambda _: "quota should-run"),
            ("`todo add`", add_todo),
        ]:
            self.row(name, work, *projects)

    def isolation(self) -> None:
        show("A trivial turn", "First", "Second", "Ratio", heading=True)
        small, in_place = self.with_files(10), self.with_files(10, "isolation: none")
        self.row("Isolated, and in place", turn, small, in_place)
        self.row("Among 200,000 files, and 10", turn, self.with_files(200_000), small)

    def idle_worker(self) -> None:
        project, seconds = self.with_backlog(10_000), 30
        project.run("gate open --question 'Go on?'")
        argv, quiet = [self.ours, "work"], subprocess.DEVNULL
        with subprocess.Popen(
            argv, cwd=project.root, env=project.env, stdout=quiet, stderr=quiet
        ) as worker:
            time.sleep(2)
            before = processor_seconds(worker.pid)
            time.sleep(seconds)
            share = (processor_seconds(worker.pid) - before) / seconds
            memory = Path(f"/proc/{worker.pid}/status").read_text()
            worker.terminate()
        peak = int(memory.split("VmHWM:")[1].split()[0]) / 1024
        show("Work", "Of one core", "Memory", heading=True)
        show("An idle worker", f"{share:.1%}", f"{peak:.0f} MiB")

    def calls(self, call_cost: str, component: str) -> None:
        project = self.with_ledger(1)
        argv = [call_cost, component, str(project.root)]
        cost = json.loads(subprocess.check_output(argv, env=project.env))
        show("Work", "loopx", "Bare wasmtime", "Ratio", heading=True)
        for name, kind in [
            ("A pack call and its policy check", "judged"),
            ("The same, with its output read and cleaned", "reported"),
        ]:
            cells = [f"{cost[side]:.0f} µs" for side in (kind, "bare")]
            show(name, *cells, f"{cost[kind] / cost['bare']:.2f}")
        firsts = []
        for _ in range(self.rounds):
            project.env["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=self.scratch)
            firsts.append(project.run(PREVIEW)[0])
        show("The first call ever", f"{statistics.median(firsts):.2f} s", "", "")


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def show(*cells: str, heading: bool = False) -> None:
    line = f"| {' | '.join(cells)} |"
    print(f"\n{line}\n|{' --- |' * len(cells)}" if heading else line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("loopx", "peer", "call_cost", "component"):
        parser.add_argument(name)
    parser.add_argument("--rounds", type=int, default=21)
    parts = ["taskwarrior", "agents", "peer", "growth", "turns", "calls"]
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="loopx-bench-") as scratch:
        # A copy, as an install makes. The file that the linker wrote is slower to map.
        installed = shutil.copy(given.loopx, scratch)
        bench = Bench(installed, given.peer, Path(scratch), given.rounds)
        try:
            if given.only in (None, "taskwarrior"):
                bench.against_taskwarrior()
            if given.only in (None, "agents"):
                bench.agents()
            if given.only in (None, "peer"):
                bench.against_peer()
            if given.only in (None, "growth"):
                bench.growth()
            if given.only in (None, "turns"):
                bench.backlog()
                bench.isolation()
                bench.idle_worker()
            if given.only in (None, "calls"):
                bench.calls(given.call_cost, given.component)
        finally:
            # LoopX leaves a Node process, whose arguments name the scratch folder.
            subprocess.run(["pkill", "-f", scratch], check=False)


if __name__ == "__main__":
    main()
