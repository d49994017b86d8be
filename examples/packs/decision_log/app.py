"""A loopx pack that keeps a goal's decisions. It uses only the WIT."""

# componentize-py bundles only the modules that are imported at the top level.
import json
from typing import Any

import wit_world
from componentize_py_types import Err
from wit_world.imports import host, types

COLLECTION = "decisions"
SCHEMA = "decision_v0"
ACTION = "record_decision"
SHOWN = 20

MANIFEST = {
    "schema_version": "pack_manifest_v0",
    "name": "decision_log",
    "version": "0.1.0",
    "description": "Keeps what was decided in a goal.",
    "commands": [
        {
            "name": "record",
            "description": "Records a decision, in place of any on its topic.",
            "arguments": [
                {
                    "name": "topic",
                    "type": "token",
                    "required": True,
                    "description": "What it is about.",
                },
                {
                    "name": "decision",
                    "type": "text",
                    "required": True,
                    "description": "What was decided.",
                },
            ],
        },
        {"name": "list", "description": "Lists the latest decisions."},
    ],
    "collections": [
        {
            "name": COLLECTION,
            "schemas": [
                {
                    "id": SCHEMA,
                    "key": [{"name": "topic", "pointer": "/topic"}],
                    "schema": {
                        "type": "object",
                        "required": ["topic", "decision", "decided_at"],
                        "properties": {
                            "topic": {"type": "string"},
                            "decision": {"type": "string"},
                            "decided_at": {"type": "string"},
                        },
                    },
                }
            ],
            "indexes": [{"name": "by_time", "fields": ["/decided_at"]}],
        }
    ],
    "actions": [
        {
            "name": ACTION,
            "description": "Record a decision",
            "effects": ["put_row"],
            "collections": [COLLECTION],
        }
    ],
}


def latest() -> list[dict[str, str]]:
    query = {"index": "by_time", "descending": True, "limit": SHOWN}
    try:
        page = host.list_rows(COLLECTION, json.dumps(query))
    except Err as refusal:
        hint = "Name a goal in which the pack is enabled, with --goal-id."
        raise Err(types.Failure("read_refused", refusal.value, hint)) from None
    return [json.loads(item) for item in page.items]


def card(rows: list[dict[str, str]]) -> dict[str, Any]:
    facts = [{"label": row["topic"], "value": row["decision"]} for row in rows]
    return {"title": "Decisions", "blocks": [{"type": "facts", "facts": facts}]}


class WitWorld(wit_world.WitWorld):
    def manifest(self) -> str:
        return json.dumps(MANIFEST)

    def detect(self, context: str) -> str | None:
        return None

    def command(self, name: str, arguments: str, context: str) -> types.Reply:
        if name == "list":
            rows = latest()
            body = {"output": {"decisions": rows}, "card": card(rows)}
            return types.Reply(json.dumps(body), [])
        now = json.loads(context)["now"]
        row = {"schema_version": SCHEMA, **json.loads(arguments), "decided_at": now}
        put = types.Effect_PutRow(types.Row(COLLECTION, json.dumps(row)))
        return types.Reply(json.dumps({"output": row}), [types.Proposal(ACTION, put)])

    # With no candidate, the caller's executor works and the todo's validation decides.
    def step(self, context: str) -> types.Reply:
        return types.Reply("{}", [])

    def validate(self, submission: str, context: str) -> types.Reply:
        return types.Reply("{}", [])

    def view(self, context: str) -> str:
        rows = latest()
        return json.dumps({"card": card(rows)} if rows else {})
