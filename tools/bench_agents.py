"""Times many agents over MCP."""

import json
import selectors
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

Message = dict[str, Any]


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
