"""Actions: the names that an owner allows, and the only way to make a proposal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar

from .file import File
from .records import Autonomy, Bounds, Operation, Priority
from .replies import Resume
from .rows import Rows
from .wire import dumps, present, types

Row = TypeVar("Row")

Effect = Literal["suggest", "record_result", "open_gate", "draft_todo", "move_todo"]
Outcome = Literal["outcome_progress", "outcome_no_progress", "outcome_inconclusive"]
Validation = Literal[
    "code_tests",
    "document_scan",
    "external_evidence",
    "review_packet",
    "blocker_writeback",
]
Fields: TypeAlias = Mapping[str, object]


@dataclass(frozen=True)
class Proposal:
    """An action's name and one effect. It does nothing until a reply carries it."""

    action: str
    effect: Any


@dataclass
class GrantRequest:
    """The provider writes that approving a gate would allow."""

    provider: str
    operations: Sequence[Operation]
    target: str
    uses: int = 1
    valid_seconds: int = 86_400
    """How long it holds after the approval."""
    params: Mapping[str, Bounds] = field(default_factory=dict)
    """Narrower bounds than the provider's own."""
    content: File | None = None
    """Binds it to the bytes that this file has now."""


class Action:
    """A named set of effects, from `Pack.action`. The host denies any other effect."""

    def __init__(
        self,
        name: str,
        description: str,
        writes: Sequence[Rows[Any]],
        deletes: Sequence[Rows[Any]],
        calls: Sequence[Operation],
        effects: Sequence[Effect],
    ) -> None:
        self.name = name
        self._description = description
        self._collections = list(
            dict.fromkeys(it.collection for it in [*writes, *deletes])
        )
        self._operations = calls
        self._effects = [
            *(["put_row"] if writes else []),
            *(["delete_row"] if deletes else []),
            *effects,
            *(["call_provider"] if calls else []),
        ]

    @property
    def autonomy(self) -> Autonomy:
        """The autonomy at which all that it declares is possible."""
        if set(self._operations) - {"poll", "fetch"}:
            return "delivery"
        return "advisory" if set(self._effects) - {"suggest"} else "suggest_only"

    def declare(self) -> dict[str, object]:
        """Its part of the manifest."""
        return {
            "name": self.name,
            "description": self._description,
            "effects": self._effects,
            "collections": self._collections,
            "operations": self._operations,
        }

    def suggest(self, suggestion: str) -> Proposal:
        """Proposes words for the caller. That needs no permission."""
        return Proposal(self.name, types.Effect_Suggest(suggestion))

    def put(self, rows: Rows[Row], row: Row) -> Proposal:
        """Proposes to write a row, in place of any with its key."""
        stored = types.Row(rows.collection, rows.encode(row))
        return Proposal(self.name, types.Effect_PutRow(stored))

    def delete(self, rows: Rows[Any], /, **key: object) -> Proposal:
        """Proposes to delete the row with these key fields, if there is one."""
        body = dumps({"collection": rows.collection, "key": rows.key_of(key)})
        effect = types.OtherEffect("delete_row", body)
        return Proposal(self.name, types.Effect_Other(effect))

    def record_result(
        self,
        terminal_state: Literal["done", "in_progress", "blocked", "failed"],
        outcome_classification: Outcome,
        summary: str,
        *,
        evidence_pointer: str | None = None,
        next_action: str | None = None,
        domain_extension: Fields | None = None,
    ) -> Proposal:
        """Proposes a result event. An extension names its schema in `kind`."""
        return self._propose(
            types.Effect_RecordResult,
            terminal_state=terminal_state,
            outcome_classification=outcome_classification,
            summary=summary,
            evidence_pointer=evidence_pointer,
            next_action=next_action,
            domain_extension=domain_extension,
        )

    def open_gate(
        self,
        key: str,
        question: str,
        *,
        todo_id: str | None = None,
        grant: GrantRequest | None = None,
    ) -> Proposal:
        """Proposes a question for the owner, which blocks `todo_id` until decided.

        While a gate with this key is open, asking again opens no other.
        """
        terms = grant and vars(grant) | {"content": _handle(grant.content)}
        return self._propose(
            types.Effect_OpenGate,
            key=key,
            question=question,
            todo_id=todo_id,
            grant=terms,
        )

    def draft_todo(
        self,
        key: str,
        text: str,
        *,
        priority: Priority | None = None,
        validation: Validation | None = None,
        input: Fields | None = None,
    ) -> Proposal:
        """Proposes a todo for the owner to accept. Each key is drafted once."""
        return self._propose(
            types.Effect_DraftTodo,
            key=key,
            text=text,
            priority=priority,
            validation=validation,
            input=input,
        )

    def claim_todo(self, todo_id: str) -> Proposal:
        """Proposes to take a todo's lease. This and the next four are `move_todo`."""
        return self._move("claim", todo_id)

    def defer_todo(self, todo_id: str, until: Resume) -> Proposal:
        """Proposes to defer a todo."""
        return self._move("defer", todo_id, until=until)

    def monitor_todo(self, todo_id: str, jobs: Sequence[str]) -> Proposal:
        """Proposes to defer a todo until one of these jobs has ended."""
        return self._move("monitor", todo_id, jobs=jobs)

    def complete_todo(self, todo_id: str, evidence: str) -> Proposal:
        """Proposes to complete a todo."""
        return self._move("complete", todo_id, evidence=evidence)

    def supersede_todo(self, todo_id: str, reason: str) -> Proposal:
        """Proposes to end a todo without completing it."""
        return self._move("supersede", todo_id, reason=reason)

    def call(
        self,
        provider: str,
        operation: Operation,
        key: str,
        *,
        params: Fields | None = None,
        target: str | None = None,
        job_id: str | None = None,
        artifact: str | None = None,
        content: File | None = None,
    ) -> Proposal:
        """Proposes a provider call. A write happens once for each key.

        The host makes the call and runs the function again, so look for
        `Context.observation(key)` first.
        """
        return self._propose(
            types.Effect_CallProvider,
            provider=provider,
            operation=operation,
            key=key,
            params=params,
            target=target,
            job_id=job_id,
            artifact=artifact,
            content=_handle(content),
        )

    def _move(self, move: str, todo_id: str, **fields: object) -> Proposal:
        effect = types.Effect_MoveTodo
        return self._propose(effect, move=move, todo_id=todo_id, **fields)

    def _propose(self, effect: type, /, **fields: object) -> Proposal:
        return Proposal(self.name, effect(dumps(present(**fields))))


def _handle(file: File | None) -> int | None:
    return None if file is None else file.handle
