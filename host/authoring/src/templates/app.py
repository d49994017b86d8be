"""A loopx pack that checks measurements against a limit."""

# componentize-py bundles only the modules that are imported at the top level.
import json

import wit_world
from wit_world.imports import host, types

MANIFEST = {
    "schema_version": "pack_manifest_v0",
    "name": "pack_name",
    "version": "0.1.0",
    "description": "Checks measurements against a limit.",
    "settings": {"type": "object", "properties": {"limit": {"type": "number"}}},
    "commands": [
        {
            "name": "check",
            "description": "Judges a measurement, and records the verdict.",
            "arguments": [
                {"name": "name", "type": "token", "required": True},
                {"name": "value", "type": "number", "required": True},
            ],
        },
        {"name": "count", "description": "Counts the recorded checks."},
    ],
    "collections": [
        {
            "name": "checks",
            "schemas": [
                {
                    "id": "check_v0",
                    "key": [{"name": "name", "pointer": "/name"}],
                    "schema": {"type": "object", "required": ["name", "verdict"]},
                }
            ],
        }
    ],
    "actions": [
        {"name": "record_check", "effects": ["put_row"], "collections": ["checks"]}
    ],
}


class WitWorld(wit_world.WitWorld):
    def manifest(self) -> str:
        return json.dumps(MANIFEST)

    def command(self, name: str, arguments: str, context: str) -> types.Reply:
        if name == "count":
            count = host.count_rows("checks", "{}")
            return types.Reply(json.dumps({"output": {"checks": count}}), [])
        given = json.loads(arguments)
        limit = json.loads(context)["settings"].get("limit", 100)
        verdict = "pass" if given["value"] < limit else "fail"
        row = {"schema_version": "check_v0", **given, "verdict": verdict}
        put = types.Effect_PutRow(types.Row("checks", json.dumps(row)))
        body = json.dumps({"output": {"verdict": verdict}})
        return types.Reply(body, [types.Proposal("record_check", put)])

    def detect(self, context: str) -> str | None:
        return None

    def step(self, context: str) -> types.Reply:
        return types.Reply("{}", [])

    def validate(self, submission: str, context: str) -> types.Reply:
        return types.Reply("{}", [])

    def view(self, context: str) -> str:
        return "{}"
