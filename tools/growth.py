#!/usr/bin/env python3
"""Measures everyday commands in a project of the usual size, and in one ten times as large."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

GOALS, OPEN_TODOS, TURNS, ROWS = 10, 30, 30, 2000
COMMANDS = [
    "status --goal-id g0",
    "handoff --goal-id g0",
    "hints --goal-id g0",
    "quota should-run --goal-id g0",
    "todo list --goal-id g0",
    "todo add --goal-id g0 --text More --validation-command true",
    "turn run --goal-id g0 -- true",
    "misbehaving put --goal-id g0 --key new{n}",
    "misbehaving put --goal-id g0 --key k0 --value v{n}",
    "goal list",
    "log --goal-id g0",
    "doctor",
    "state export --file ../{n}.backup",
    "state import --file ../{n}.backup",
]


def measure(binary: Path, root: Path, line: str) -> tuple[float, float]:
    """Milliseconds of processor time, which a busy machine disturbs least, and peak MiB."""
    argv = [str(binary), "--as-owner", *line.split()]
    with subprocess.Popen(argv, cwd=root, stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"`{line}` failed")
    return (used.ru_utime + used.ru_stime) * 1000, used.ru_maxrss / 1024


def at_scale(binary: Path, pack: Path, scale: int) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as home:
        root = Path(home, "project")
        (root / ".loopx").mkdir(parents=True)
        goals = "".join(f"  - id: g{n}\n" for n in range(GOALS * scale))
        (root / ".loopx/registry.yaml").write_text(f"goals:\n{goals}")
        shutil.copy(pack, root / "pack.wasm")
        with Path(home, "rows").open("w") as rows:
            for n in range(ROWS * scale):
                print(
                    json.dumps({"schema_version": "note_v0", "key": f"k{n}"}), file=rows
                )
        add = "todo add --text Work --validation-command true --goal-id"
        for line in [
            "pack add pack.wasm",
            "pack enable misbehaving --goal-id g0 --autonomy advisory --allow write_note",
            "state import --goal-id g0 --pack misbehaving --file ../rows",
            *[f"{add} g0", "turn run --goal-id g0 -- true"] * (TURNS * scale),
            *[f"{add} g0"] * (OPEN_TODOS * scale),
            *[f"{add} g{n}" for n in range(GOALS * scale)],
        ]:
            measure(binary, root, line)
        return [
            min(measure(binary, root, line.format(n=n)) for n in range(3))
            for line in COMMANDS
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loopx", type=Path, required=True, help="the binary")
    parser.add_argument("--pack", type=Path, required=True, help="misbehaving.wasm")
    options = parser.parse_args()
    usual, large = (at_scale(options.loopx.resolve(), options.pack, n) for n in (1, 10))
    for line, (ms, mib), (more_ms, more_mib) in zip(COMMANDS, usual, large):
        time = f"{ms:.0f} → {more_ms:.0f} ms | {more_ms / ms:.1f}"
        print(f"| `{line}` | {time} | {mib:.0f} → {more_mib:.0f} MiB |")


if __name__ == "__main__":
    main()
