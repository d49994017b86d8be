"""A loopx pack. Import at the top level: only what is loaded here is built in."""

from dataclasses import dataclass
from typing import Annotated, Literal

from loopx_sdk import Context, Pack, Reply, Token


@dataclass
class Settings:
    limit: Annotated[float, "Values from here on fail."] = 100


@dataclass
class Check:
    name: str
    value: float
    verdict: Literal["pass", "fail"]


pack = Pack("pack_name", "0.1.0", "Checks measurements against a limit.", Settings)
checks = pack.rows(Check, collection="checks", schema="check_v0", key=["name"])
record = pack.action("record_check", "Record a verdict", writes=[checks])


@pack.command
def check(
    cx: Context[Settings],
    name: Annotated[Token, "What was measured."],
    value: Annotated[float, "The measurement."],
) -> Reply:
    """Judges a measurement, and records the verdict."""
    row = Check(name, value, "pass" if value < cx.settings.limit else "fail")
    return Reply({"verdict": row.verdict}, proposals=[record.put(checks, row)])


@pack.command
def count(cx: Context[Settings]) -> Reply:
    """Counts the recorded checks."""
    return Reply({"checks": checks.count()})


WitWorld = pack.export()
