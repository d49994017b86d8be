"""An `exec` provider for a batch system whose queue is a folder.

A job is a subfolder named by its effect_ref. The system's workers read `job.json`
there, honour a file `cancel`, and write `exit_code` and the job's artifacts.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def submit(spool: Path, request: Json) -> None:
    """The rename is atomic and fails for a job that exists, so a repeat is harmless."""
    draft = Path(tempfile.mkdtemp(prefix=".", dir=spool))
    (draft / "job.json").write_text(json.dumps({"command": request["command"]}))
    job = spool / request["effect_ref"]
    try:
        draft.rename(job)
    except OSError:
        shutil.rmtree(draft)
        if not job.is_dir():
            raise


def poll(job: Path, artifacts: dict[str, str]) -> Json:
    ended = job / "exit_code"
    exit_code = int(ended.read_text()) if ended.exists() else None
    if not job.is_dir():
        state = "unknown"
    elif exit_code is not None:
        state = "succeeded" if exit_code == 0 else "failed"
    else:
        state = "stopped" if (job / "cancel").exists() else "queued"
    return {
        "result": "ok",
        "state": state,
        "exit_code": exit_code,
        "workspace_created": job.is_dir(),
        "artifacts": [name for name in artifacts if (job / artifacts[name]).is_file()],
    }


def read(job: Path, request: Json) -> Json:
    if request["operation"] == "poll":
        return poll(job, request["artifacts"])
    artifact = job / request["artifacts"][request["artifact"]]
    if artifact.is_symlink() or not artifact.is_file():
        return {"result": "failed", "reason": "no_such_artifact"}
    shutil.copyfile(artifact, request["output"])
    return {"result": "ok"}


def answer(spool: Path, request: Json) -> Json:
    step = request["request"]
    if step == "probe":
        return {"result": "ok", "missing": [] if spool.is_dir() else ["spool_folder"]}
    if not spool.is_dir():
        # Without the folder, nobody can say whether an earlier write happened.
        result = "unknown" if step == "look_up" else "failed"
        return {"result": result, "reason": "no_spool_folder"}
    if step == "preflight":
        return {"result": "ok"}

    operation = request["operation"]
    subject = spool / (request["job"] or {}).get("job_id", "")
    if step == "read":
        return read(subject, request)
    if step == "write" and operation in ("stop", "restart"):
        (subject / "cancel").touch()
    if step == "write" and operation != "stop":
        submit(spool, request)
    # A write ends with the same question that a look-up asks.
    proof = subject / "cancel" if operation == "stop" else spool / request["effect_ref"]
    return {"result": "ok" if proof.exists() else "absent"}


if __name__ == "__main__":
    json.dump(answer(Path(sys.argv[1]), json.load(sys.stdin)), sys.stdout)
