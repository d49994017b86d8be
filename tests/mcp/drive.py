"""An agent takes a goal from its first todo to a recorded result, through the official MCP client."""

import asyncio
import json
import os
import subprocess
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters

LOOPX = os.path.abspath(os.environ["LOOPX"])
REGISTRY = """\
validators:
  trained: {command: [test, -s, runs/wide/seed3.csv]}
executors:
  reviewer: {command: [echo, '{"decision":"adopt","conclusion":"Ship it"}']}
goals:
  - id: ranker
    agents: [a1]
    read_scope: ["runs/**"]
    write_scope: ["runs/**"]
    quota: {slots: 1, window_hours: 24}
"""
PACK = """\
    domain_packs:
      ml_experiment:
        enabled: true
        autonomy: advisory
        allowed_actions: [ingest_metrics, classify_results]
        board: {primary_metric: auc, direction: higher_is_better, min_seeds: 3}
"""
SET_UP = [
    "provider install trained",
    "provider enable trained",
    "provider install reviewer",
    "provider enable reviewer",
    "conversation add --conversation-id review --thread-id t1 --executor reviewer",
    "conversation grant --from ranker/a1 --to conversation:review",
]


def train(root):
    for arm, scores in {
        "baseline": [0.701, 0.699, 0.702],
        "wide": [0.752, 0.748, 0.751],
    }.items():
        (root / "runs" / arm).mkdir(parents=True)
        for seed, auc in enumerate(scores, 1):
            (root / f"runs/{arm}/seed{seed}.csv").write_text(f"step,auc\n1,{auc}\n")


async def drive(root, mode):
    registry = root / ".loopx/registry.yaml"
    registry.parent.mkdir(parents=True)
    registry.write_text(REGISTRY)
    env = {**os.environ, "XDG_STATE_HOME": str(root.parent / "state")}
    changed = asyncio.Event()

    def owner(line):
        argv = [LOOPX, "--as-owner", *line.split()]
        subprocess.run(argv, cwd=root, env=env, check=True, stdout=subprocess.DEVNULL)

    async def notice(message):
        if "ToolListChanged" in type(message).__name__:
            changed.set()

    async def call(tool, refusal=None, **arguments):
        result = await client.call_tool(tool, arguments)
        reply = json.loads(result.content[0].text)
        assert reply.get("error_code") == refusal, (tool, reply)
        assert bool(result.is_error) == bool(refusal) == bool(reply.get("hint")), reply
        return reply

    async def tools():
        return {tool.name: tool for tool in (await client.list_tools()).tools}

    for line in SET_UP:
        owner(line)
    argv = ["mcp", "--agent-id", "a1"]
    server = StdioServerParameters(command=LOOPX, args=argv, cwd=root, env=env)
    async with Client(server, mode=mode, message_handler=notice) as client:
        assert not any("__" in name for name in await tools())
        check = {"validation": "code_tests", "validator": "trained"}
        await call("todo", action="add", text="Train the wide model", **check)
        assert (await call("quota_should_run"))["should_run"]
        turn = (await call("turn_begin"))["turn"]["turn_id"]
        train(root)
        done = await call("turn_submit", turn_id=turn, summary="Trained three seeds")
        assert done["turn"]["result_kind"] == "validated_completion", done
        assert not (await call("quota_should_run"))["should_run"]

        ingest = {"goal_id": "ranker", "experiment_id": "width"}
        described = await call("pack", pack="ml_experiment", command="ingest")
        properties = described["schema"]["properties"]
        assert set(ingest) < set(properties) and "ledger_path" not in properties
        files = sorted(str(f.relative_to(root)) for f in root.glob("runs/*/*.csv"))
        denial = await call(
            "pack",
            "pack_disabled",
            pack="ml_experiment",
            command="ingest",
            arguments={**ingest, "file": files},
        )
        assert "loopx pack enable" in denial["hint"], denial

        registry.write_text(REGISTRY + PACK)
        if mode == "legacy":
            await changed.wait()
        else:
            async with client.listen(tools_list_changed=True) as changes:
                await anext(aiter(changes))
        assert "ml_experiment__ingest" in await tools()
        outside = [".loopx/registry.yaml"]
        await call("ml_experiment__ingest", "out_of_scope", file=outside, **ingest)
        await call("ml_experiment__ingest", "usage", ledger_path="x.jsonl", **ingest)
        await call("ml_experiment__ingest", file=files, **ingest)
        compared = await call("ml_experiment__compare", goal_id="ranker")
        assert compared["proposals"]["verdict"] == "admitted", compared
        ledgers = root.glob(".loopx/domain-state/ranker/ml_experiment/*.jsonl")
        assert any("improved" in ledger.read_text() for ledger in ledgers), compared

        found = (await call("inbox", action="discover"))["recipients"]
        words = {"purpose": "Review the result", "brief": "The wide model won."}
        to = found[0]["address"]
        sent = await call("inbox", action="request", to=to, operation_id="r1", **words)
        await call("conversation_run", conversation_id="review")
        request_id = sent["request"]["request_id"]
        read = await call("inbox", action="read", request_id=request_id)
        assert read["request"]["conclusion"]["text"] == "Ship it", read

        await call("gate_open", question="May the wide model ship?")
        assert "May the wide model ship?" in json.dumps(await call("status"))
        assert "May the wide model ship?" in json.dumps(await call("handoff"))
        print(f"{mode}: the goal ran under protocol {client.protocol_version}")


for lifecycle in ["legacy", "auto"]:
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(asyncio.wait_for(drive(Path(home) / "project", lifecycle), 900))
