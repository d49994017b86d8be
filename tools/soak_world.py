"""The project of a soak, and how its commands are run and killed."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path
from typing import Any

Reply = dict[str, Any]

# Slots that one finished todo costs, by goal.
SLOTS = {"work": 1, "launch": 1, "deliver": 2}
JOBS = 2
ADDRESS = "conversation:helper@1"

# Each effect leaves its trace in ../seen, where loopx never looks.
WRITER = """
import hashlib, json, os, sys
turn = json.load(sys.stdin)
open("../seen/executors", "a").write(turn["turn_id"] + "\\n")
result = {"result_kind": "validated_completion"}
# Each todo's files land together or not at all.
for part in range(6 if turn["goal_id"] == "work" else 0):
    os.makedirs(f"out/{turn['todo_id']}", exist_ok=True)
    open(f"out/{turn['todo_id']}/{part}", "w").write(turn["turn_id"])
if path := turn.get("input", {}).get("path"):
    open(f"{path}.{os.getpid()}", "w").write(path)
    os.replace(f"{path}.{os.getpid()}", path)
    result["data"] = {"path": path, "digest": hashlib.sha256(path.encode()).hexdigest()}
print(json.dumps(result))
"""
RECEIVER = """
import json, re, sys
open("../seen/receiver", "a").write(re.search(r"brief-[\\w-]+", sys.stdin.read())[0] + "\\n")
print(json.dumps({"decision": "adopt", "conclusion": "Agreed"}))
"""


def registry(agents: list[str], outbox: Path) -> Reply:
    def goal(name: str, pack: str, actions: str, *providers: str) -> Reply:
        entry = {"enabled": True, "autonomy": "delivery", "providers": providers}
        return {
            "id": name,
            "agents": agents,
            "read_scope": ["out/**"],
            "write_scope": ["out/**"],
            "domain_packs": {pack: entry | {"allowed_actions": actions.split()}},
        }

    job = ["sh", "-c", 'echo "$LOOPX_JOB_ID" >> ../seen/jobs']
    spare = ["sh", "-c", 'echo "$LOOPX_JOB_ID" >> ../seen/spare']
    sending = "record_draft request_approval deliver_document"
    return {
        "goals": [
            goal("work", "misbehaving", "write_note"),
            goal("launch", "misbehaving", "ask operate", "jobs"),
            goal("revoke", "misbehaving", "ask operate", "spare"),
            goal("deliver", "document_delivery", sending, "outbox"),
        ],
        "providers": {
            "jobs": {"kind": "process", "operations": {"launch": {"command": job}}},
            "spare": {"kind": "process", "operations": {"launch": {"command": spare}}},
            "outbox": {"kind": "directory", "path": str(outbox)},
        },
        "executors": {
            "writer": {"command": [sys.executable, "-Sc", WRITER]},
            "receiver": {"command": [sys.executable, "-Sc", RECEIVER]},
        },
    }


class World:
    """The project, the kills so far, and all that loopx has acknowledged."""

    def __init__(self, binary: Path, home: Path, wanted_kills: int) -> None:
        self.binary, self.wanted_kills = binary, wanted_kills
        self.root, self.seen = home / "project", home / "seen"
        self.env = os.environ | {"XDG_STATE_HOME": str(home / "state")}
        self.lock = threading.Lock()
        self.kills: Counter[str] = Counter()
        self.seconds: dict[str, float] = {}
        self.todos: dict[str, str] = {}
        self.rows: set[str] = set()
        self.increments: list[bool] = []
        self.requests: dict[str, tuple[str, str]] = {}
        self.cancelled: set[str] = set()
        self.revocations = 0
        # For each todo of the goal `work`: how often it was undone, and its last validated turn.
        self.undos: Counter[str] = Counter()
        self.last_turns: dict[str, str] = {}
        # The writes that had left, or were leaving, when their grants were revoked.
        self.left_in_time: set[str] = set()

    def run(self, line: str, kill_after: float | None = None) -> Reply | None:
        """None if the kill hit it while it was alive."""
        argv = [str(self.binary), "--format", "json", *line.split()]
        with subprocess.Popen(
            argv, cwd=self.root, env=self.env, stdout=subprocess.PIPE
        ) as process:
            try:
                output, _ = process.communicate(timeout=kill_after or 600)
            except subprocess.TimeoutExpired:
                process.kill()
                output, _ = process.communicate()
        if kill_after and process.returncode == -signal.SIGKILL:
            return None
        if process.returncode not in (0, 1):
            raise RuntimeError(f"`{line}` ended with {process.returncode}: {output!r}")
        return dict(json.loads(output))

    def ok(self, line: str) -> Reply:
        return expect(self.run(line) or {}, line)

    def set_up(self, pack: Path, agents: list[str]) -> None:
        for folder in (self.root / "out", self.seen / "outbox"):
            folder.mkdir(parents=True)
        shutil.copy(pack, self.root / "pack.wasm")
        self.ok("init")
        self.ok("pack add pack.wasm --as-owner")
        pin = self.ok("pack inspect misbehaving")["sha256"]
        settings = registry(agents, self.seen / "outbox")
        settings["packs"] = {"misbehaving": {"source": "pack.wasm", "sha256": pin}}
        (self.root / ".loopx/registry.yaml").write_text(json.dumps(settings))
        for name in settings["providers"] | settings["executors"]:
            self.ok(f"provider install {name} --as-owner")
            self.ok(f"provider enable {name} --as-owner")
        self.ok("status --goal-id deliver")
        bind = "--conversation-id helper --thread-id t1 --executor receiver"
        self.ok(f"conversation add {bind} --as-owner")
        for agent in agents:
            route = f"--from work/{agent} --to {ADDRESS}"
            self.ok(f"conversation grant {route} --as-owner")

    def lines(self, name: str) -> list[str]:
        path = self.seen / name
        return path.read_text().splitlines() if path.exists() else []


def expect(reply: Reply, line: str, *codes: str) -> Reply:
    if not reply.get("ok") and reply.get("error_code") not in codes:
        raise RuntimeError(f"`{line}` gave {reply}")
    return reply
