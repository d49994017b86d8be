"""What the host tells a pack. A newer host may add statuses and states."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .file import File
from .wire import Message

Autonomy = Literal["suggest_only", "advisory", "delivery"]
Operation = Literal["poll", "fetch", "launch", "stop", "restart", "sync", "deliver"]
Priority = Literal["P0", "P1", "P2", "P3", "P4"]
TodoStatus = Literal[
    "draft", "open", "deferred", "monitoring", "review", "done", "superseded"
]
JobState = Literal["queued", "running", "succeeded", "failed", "stopped", "unknown"]
ReceiptState = Literal[
    "pending", "dispatching", "done", "failed", "unknown", "cancelled"
]


@dataclass
class Goal:
    """Public-safe goal metadata. Only `detect` gets the three lists."""

    id: str
    objective: str
    todo_texts: list[str]
    handles: list[str]
    artifact_refs: list[str]


@dataclass
class Contract:
    """What the registry allows this pack in this goal."""

    enabled: bool
    autonomy: Autonomy
    allowed_actions: list[str]
    capability_requirements: list[str]


@dataclass
class Todo:
    """A unit of work that is assigned to the pack."""

    todo_id: str
    text: str
    status: TodoStatus
    priority: Priority
    created_at: str
    key: str | None = None
    """The key under which the pack drafted it."""
    input: dict[str, Any] = field(default_factory=dict)
    """The draft's input, or the strings of `todo add --input key=value`."""
    note: str | None = None
    evidence: str | None = None


@dataclass
class Bounds(Message):
    """The values that are allowed for one parameter."""

    min: float | None = None
    max: float | None = None
    values: list[Any] = field(default_factory=list)


@dataclass
class Content:
    """The file that a grant is bound to."""

    name: str
    size: int
    digest: str


@dataclass
class Grant:
    """The provider writes that an approved gate allows."""

    provider: str
    operations: list[Operation]
    target: str
    uses: int
    used: int
    params: dict[str, Bounds] = field(default_factory=dict)
    expires_at: str | None = None
    content: Content | None = None


@dataclass
class Gate:
    """A question that the pack put to the owner."""

    gate_id: str
    key: str
    status: Literal["open", "approved", "rejected"]
    question: str
    opened_at: str
    todo_id: str | None = None
    grant: Grant | None = None
    void: str | None = None
    """Why its grant can no longer be used."""
    decided_at: str | None = None
    note: str | None = None


@dataclass
class Param(Bounds):
    """A parameter of a provider's operation."""

    type: str = ""


@dataclass
class Provider:
    """A provider, without its addresses, commands and credentials."""

    name: str
    kind: str
    operations: dict[Operation, dict[str, Param]]
    targets: list[str]
    artifacts: list[str]


@dataclass
class Receipt:
    """The host's record of one provider write."""

    effect_ref: str
    key: str
    provider: str
    operation: Operation
    state: ReceiptState
    target: str
    gate_id: str
    params: dict[str, Any] = field(default_factory=dict)
    todo_id: str | None = None
    content_digest: str | None = None
    job_id: str | None = None
    job_state: JobState | None = None
    job_cause: str | None = None
    external_id: str | None = None
    error: str | None = None


@dataclass
class JobReport:
    """What a poll of a job found."""

    state: JobState
    workspace_created: bool
    artifacts: list[str]
    exit_code: int | None = None
    cause: str | None = None
    """Why it failed or cannot start, as one word, such as `out_of_memory`."""


@dataclass
class Observation:
    """What came of a provider call."""

    provider: str
    operation: Operation
    key: str
    receipt: Receipt | None = None
    """For a write."""
    job: JobReport | None = None
    """For a poll of a job."""
    file: File | None = None
    """For a fetch, or a poll of a URL."""
    error: str | None = None
    """Why a read gave nothing."""
