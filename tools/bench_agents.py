"""Times many agents over MCP, and bare SQLite commits with the store's settings."""

import json
import selectors
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO, Any

Message = dict[str, Any]


def bare_commits_per_second(folder: Path, commits: int) -> float:
    """One writer, which waits for nobody, adds one small row in each transaction."""
    with closing(sqlite3.connect(folder / "bare.db", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("CREATE TABLE IF NOT EXISTS rows (body TEXT)")
        start = time.perf_counter()
        for _ in range(commits):
            db.execute("INSERT INTO rows VALUES (?)", ["x" * 200])
        return commits / (time.perf_counter() - start)


def calls_on(todo_ids: list[str]) -> Iterator[Message]:
    for todo_id in todo_ids:
        for more in ({"action": "claim"}, {"action": "complete", "evidence": "run-1"}):
            yield {"name": "todo", "arguments": {"todo_id": todo_id, **more}}


def send(stdin: IO[bytes], method: str, **fields: object) -> None:
    message = {"jsonrpc": "2.0", "method": method, **fields}
    stdin.write(json.dumps(message).encode() + b"\n")
    stdin.flush()


def calls_per_second(
    binary: str, root: Path, env: dict[str, str], todo_ids: list[str], agents: int
) -> float:
    """Each agent has its own server, and claims and completes its share of the todos."""
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "bench", "version": "1"},
    }
    with ExitStack() as servers, selectors.DefaultSelector() as waiting:
        for number in range(agents):
            argv, pipe = [binary, "mcp", "--agent-id", f"a{number}"], subprocess.PIPE
            server = subprocess.Popen(argv, cwd=root, env=env, stdin=pipe, stdout=pipe)
            stdin, stdout = servers.enter_context(server).stdin, server.stdout
            assert stdin and stdout
            send(stdin, "initialize", id=0, params=hello)
            stdout.readline()
            send(stdin, "notifications/initialized")
            work = calls_on(todo_ids[number::agents])
            waiting.register(stdout, selectors.EVENT_READ, (stdin, stdout, work))

        start = time.perf_counter()
        for key in waiting.get_map().values():
            send(key.data[0], "tools/call", id=1, params=next(key.data[2]))
        while waiting.get_map():
            for key, _ in waiting.select():
                stdin, stdout, work = key.data
                reply = json.loads(stdout.readline())
                if "result" not in reply or reply["result"]["isError"]:
                    sys.exit(f"a call failed: {reply}")
                if call := next(work, None):
                    send(stdin, "tools/call", id=reply["id"] + 1, params=call)
                else:
                    waiting.unregister(stdout)
        return 2 * len(todo_ids) / (time.perf_counter() - start)
