"""A git repository with loopx in it, and an empty home."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from model import Json

LOOPX = Path(os.environ["LOOPX"]).resolve()
TIMEOUT_SECONDS = 120


class ProjectTest(unittest.TestCase):
    def setUp(self) -> None:
        # Not in /tmp, which every sandbox leaves writable, and which Codex refuses as a home.
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self.root, self.home = scratch / "project", scratch / "home"
        self.root.mkdir()
        self.home.mkdir()
        self.env = {
            "HOME": str(self.home),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            # Not the default, so that a client which drops variables is noticed.
            "XDG_STATE_HOME": str(self.home / "state"),
        }
        self.execute("git", "init", "--quiet")
        self.loopx("init")

    def write(self, files: dict[str, str], folder: Path | None = None) -> None:
        for name, text in files.items():
            path = (folder or self.root) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def commit(self) -> None:
        self.execute("git", "add", "--all")
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        self.execute("git", *identity, "commit", "--quiet", "--message", "Start")

    def execute(self, *argv: str, stdin: str = "", status: int = 0) -> str:
        done = subprocess.run(
            argv,
            cwd=self.root,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        if done.returncode != status:
            logs = "\n".join(
                log.read_text() for log in self.root.glob(".loopx/**/*.log")
            )
            self.fail(f"{argv}: {done.returncode}\n{done.stdout}{done.stderr}{logs}")
        return done.stdout

    def loopx(self, words: str, *argv: str, stdin: str = "", status: int = 0) -> Json:
        """Runs loopx with the words, and then with the arguments that may hold spaces."""
        command = [str(LOOPX), "--format", "json", *words.split(), *argv]
        reply: Json = json.loads(self.execute(*command, stdin=stdin, status=status))
        return reply

    def add_goal(self) -> None:
        self.loopx(
            "goal add --as-owner --goal-id shop --write-scope src/** --agent a1",
            "--objective",
            "Open the shop",
        )
