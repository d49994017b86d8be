#!/usr/bin/env python3
"""Follows pages of the manual, each in an empty folder, and compares what they show.

A block opened with `file=PATH` after its language is saved as that file. In a `console`
block, a line that starts with `$ ` is a command, and the lines below it are its output.
`...` stands for any text, and alone on a line for any lines. A command that shows no
output only has to succeed. One that shows `error (` has to fail.
"""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
# Whether this line appears depends on what ran before.
FIRST_USE = re.compile(r"^Compiling pack .*\n", re.MULTILINE)
PAGE_SECONDS = 300


@dataclass
class Step:
    line: int
    command: str
    shown: str = ""


def steps_of(page: str) -> list[Step]:
    steps = []
    for block in BLOCK.finditer(page):
        language, file, body = block.groups()
        line = page.count("\n", 0, block.start(3)) + 1
        if file:
            steps.append(Step(line, f"printf %s {shlex.quote(body)} >{file}"))
        elif language == "console":
            for found in COMMAND.finditer(body):
                offset = body.count("\n", 0, found.start())
                steps.append(Step(line + offset, found[1], found[2]))
    return steps


def matches(shown: str, printed: str) -> bool:
    pattern = "".join(
        r"(?:.*\n)*"
        if line == "..."
        else ".*".join(map(re.escape, line.split("..."))) + r" *\n"
        for line in shown.rstrip().splitlines()
    )
    return re.fullmatch(pattern, printed.rstrip() + "\n") is not None


def new_user(home: Path, loopx: Path, cache: Path) -> dict[str, str]:
    """Sets up the home that the manual assumes, and gives that user's environment."""
    (home / "bin").mkdir(parents=True)
    (home / "bin/loopx").symlink_to(loopx)
    (home / "loopx").symlink_to(CHECKOUT)
    (home / ".gitconfig").write_text("[user]\nname = Reader\nemail = r@example.com\n")
    switches = {k: v for k, v in os.environ.items() if k.startswith("LOOPX_TEST_")}
    return switches | {
        "HOME": str(home),
        "PATH": f"{home}/bin:/usr/bin:/bin",
        "XDG_CACHE_HOME": str(cache),
    }


def run(steps: list[Step], scratch: Path, env: dict[str, str]) -> None:
    """Runs the steps in one shell. Step N leaves `N.out` and `N.status` in `scratch`."""
    script = "set -o pipefail\n"
    for number, step in enumerate(steps):
        stem = shlex.quote(str(scratch / str(number)))
        script += f"{{ {step.command}\n}} >{stem}.out 2>&1; echo $? >{stem}.status\n"
    (scratch / "project").mkdir()
    with subprocess.Popen(
        ["bash", "-c", script],
        cwd=scratch / "project",
        env=env,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        with suppress(subprocess.TimeoutExpired):
            shell.wait(PAGE_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


def fault_of(step: Step, stem: Path) -> str | None:
    if not stem.with_suffix(".status").exists():
        return "It did not finish."
    status = int(stem.with_suffix(".status").read_text())
    printed = FIRST_USE.sub("", stem.with_suffix(".out").read_text())
    if (status != 0) != step.shown.startswith("error ("):
        return f"It exited with {status}, and printed:\n{printed}"
    if step.shown.strip() and not matches(step.shown, printed):
        return f"The page shows:\n{step.shown}\nIt printed:\n{printed}"
    return None


def follow(page: Path, loopx: Path, cache: Path) -> bool:
    steps = steps_of(page.read_text())
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        run(steps, scratch, new_user(scratch / "home", loopx, cache))
        for number, step in enumerate(steps):
            if fault := fault_of(step, scratch / str(number)):
                print(f"{page}:{step.line}: $ {step.command}\n{fault}")
                return False
    print(f"{page}: {len(steps)} steps passed")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loopx", type=Path, required=True, help="the binary")
    parser.add_argument("pages", type=Path, nargs="+")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        loopx = args.loopx.resolve(strict=True)
        passed = [follow(page, loopx, Path(cache)) for page in args.pages]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
