"""What the host tells one call, and the methods that read the pack's state."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_args

from .action import Action
from .file import File
from .records import (
    Autonomy,
    Contract,
    Gate,
    Goal,
    Observation,
    Provider,
    Receipt,
    Todo,
)
from .schema import shape_of
from .wire import host, pages, present, read

Settings_co = TypeVar("Settings_co", covariant=True)

RECORDS = {
    "todos": shape_of(Todo),
    "gates": shape_of(Gate),
    "receipts": shape_of(Receipt),
}


@dataclass
class _Facts:
    now: str
    """The time of the call, in RFC 3339 and UTC."""
    seed: int
    """The only source of chance. It also seeds `random`."""
    goal: Goal | None
    contract: Contract
    writes: bool
    """False when the call only renders, and its proposals are dropped."""
    remaining_slots: int | None
    """Free quota slots, not counting this turn's. `None` without a quota."""
    providers: list[Provider]
    observations: list[Observation]
    """What came of the provider calls of earlier rounds, oldest first."""
    detailed: bool
    """In `view`: true when there is room for plots and tables."""


FACTS = shape_of(_Facts)


class Context(_Facts, Generic[Settings_co]):
    """Its methods read one snapshot of the pack's state in the goal."""

    def __init__(self, fields: dict[str, Any], settings: Settings_co) -> None:
        super().__init__(**vars(FACTS.decode(fields)))
        self.settings = settings
        """The pack's own keys in its registry entry, with their defaults."""

    def todos(self, key_prefix: str | None = None) -> list[Todo]:
        """The todos that are assigned to the pack, drafts included, oldest first."""
        return _records("todos", key_prefix, None)

    def gates(
        self, key_prefix: str | None = None, todo_id: str | None = None
    ) -> list[Gate]:
        """The gates that the pack opened, oldest first."""
        return _records("gates", key_prefix, todo_id)

    def receipts(
        self, key_prefix: str | None = None, todo_id: str | None = None
    ) -> list[Receipt]:
        """The receipts of the pack's provider writes, oldest first."""
        return _records("receipts", key_prefix, todo_id)

    def find_files(self, pattern: str) -> list[str]:
        """The paths inside `read_scope` that match a glob, sorted."""
        return list(read(host.find_files, pattern))

    def open_file(self, path: str) -> File:
        """Opens a file inside `read_scope`, by its path from the project's root."""
        file = read(host.open_file, path)
        return File(file.handle, file.name, file.size)

    def observation(self, key: str) -> Observation | None:
        """The latest observation of the provider call with this key."""
        return next((it for it in reversed(self.observations) if it.key == key), None)

    def allows(self, action: Action) -> bool:
        """Whether the registry allows all that `action` declares.

        One denied proposal denies the whole reply, so ask before adding an optional
        one. Grants and quota are not looked at.
        """
        contract, levels = self.contract, get_args(Autonomy)
        return action.autonomy == "suggest_only" or (
            contract.enabled
            and action.name in contract.allowed_actions
            and contract.autonomy in levels[levels.index(action.autonomy) :]
        )


def _records(kind: str, key_prefix: str | None, todo_id: str | None) -> list[Any]:
    query = present(key_prefix=key_prefix, todo_id=todo_id)
    return [RECORDS[kind].decode(it) for it in pages(host.list_records, kind, query)]
