"""A generator: reads its todo, writes a draft, and prints where it is."""

import hashlib
import json
import sys
from pathlib import Path

DRAFT = "out/report.md"


def main() -> None:
    turn = json.load(sys.stdin)
    report = (
        f"# {turn['text']}\n\nWritten for the goal: {turn['objective']}.\n".encode()
    )
    Path(DRAFT).parent.mkdir(exist_ok=True)
    Path(DRAFT).write_bytes(report)
    candidate = {
        "result_kind": "validated_progress",
        "summary": "Wrote the report",
        "data": {"path": DRAFT, "digest": hashlib.sha256(report).hexdigest()},
    }
    print(json.dumps(candidate))


if __name__ == "__main__":
    main()
