"""What a pack's functions return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from .cards import Card
from .wire import Message

if TYPE_CHECKING:
    from .action import Proposal

ResultKind = Literal[
    "validated_progress",
    "validated_completion",
    "wait",
    "user_action_required",
    "repair_required",
    "replan_required",
    "validation_failed",
    "host_failure",
]


@dataclass
class Reply:
    """A command's answer."""

    output: object = None
    """The fields of the JSON reply: a dict or a dataclass."""
    card: Card | None = None
    """Drawn for people in place of `output`."""
    proposals: Sequence["Proposal"] = ()
    """Admitted together or not at all."""


@dataclass
class Resume(Message):
    """When a waiting todo can run again. Give one field."""

    at: str | None = None
    after_seconds: int | None = None
    todo: str | None = None
    gate: str | None = None
    jobs: list[str] | None = None


@dataclass
class Candidate(Message):
    """How a turn's work ended."""

    result_kind: ResultKind
    summary: str = ""
    evidence: str | None = None
    next_action: str | None = None
    resume: Resume | None = None
    successor_text: str | None = None
    """For a completion: a todo to follow it, which starts as a draft."""
    data: dict[str, Any] = field(default_factory=dict)
    """The executor's fields for the pack that validates the work."""


@dataclass
class TurnReply:
    """The answer of `step` or `validate`."""

    candidate: Candidate | None = None
    """The turn's result. Without one, the executor works, or its own result stands."""
    proposals: Sequence["Proposal"] = ()


@dataclass
class ExecutorReceipt:
    """The host's record of an executor's run."""

    turn_id: str
    executor: dict[Literal["named", "command", "pack", "agent"], str]
    finished_at: str
    exit_code: int | None = None


@dataclass
class Submission:
    """What an executor says of its work, and the host's record of its run."""

    candidate: Candidate
    receipt: ExecutorReceipt


@dataclass
class Signals:
    """Why a goal looks like the pack's domain. The reasons are in snake case."""

    confidence: Literal["low", "medium", "high"]
    reason_codes: Sequence[str]


@dataclass
class Lane:
    """One stage of the pack's work, with the first few things in it."""

    name: str
    count: int
    items: Sequence[str] = ()


@dataclass
class View(Message):
    """What `status`, `handoff` and the dashboard show of a goal."""

    lanes: Sequence[Lane] = ()
    card: Card | None = None
    handoff: Mapping[str, object] | None = None
    """Fields for the handoff packet."""
