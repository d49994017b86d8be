"""The object on which a pack declares all that it has."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, TypeAlias, TypeVar, overload

from .action import Action, Effect
from .command import Command
from .component import Handlers, component_exports
from .context import Context
from .records import Operation, Todo
from .replies import Reply, Signals, Submission, TurnReply, View
from .rows import Rows, declare_collections
from .schema import shape_of
from .wire import dumps

P = ParamSpec("P")
Old = TypeVar("Old")
Row = TypeVar("Row")
Settings = TypeVar("Settings")

Step: TypeAlias = Callable[[Context[Settings], Todo], TurnReply]
Validate: TypeAlias = Callable[[Context[Settings], Todo, Submission], TurnReply]
ShowView: TypeAlias = Callable[[Context[Settings]], View]
Detect: TypeAlias = Callable[[Context[None]], Signals | None]


class Pack(Generic[Settings]):
    """A pack. The name is in snake case; the command line spells it with dashes.

    `settings` is a dataclass of the pack's own keys in its registry entry. Give each a
    default, because a pack that is not enabled gets no settings.

    The top level of `app.py` runs once, during the build. Each call then starts from a
    fresh copy, and must give the same answer for the same input.
    """

    @overload
    def __init__(
        self: "Pack[None]", name: str, version: str, description: str
    ) -> None: ...

    @overload
    def __init__(
        self, name: str, version: str, description: str, settings: type[Settings]
    ) -> None: ...

    def __init__(
        self,
        name: str,
        version: str,
        description: str,
        settings: type[Settings] | None = None,
    ) -> None:
        self._about = {"name": name, "version": version, "description": description}
        self._handlers = Handlers(name, shape_of(settings) if settings else None)
        self._rows: list[Rows[Any]] = []
        self._actions: list[Action] = []
        self._needs: dict[str, list[object]] = {"providers": [], "paths": []}

    def rows(
        self,
        row_type: type[Row],
        *,
        collection: str,
        schema: str,
        key: Sequence[str],
        indexes: Mapping[str, Sequence[str]] | None = None,
    ) -> Rows[Row]:
        """Declares a dataclass as a kind of row.

        `schema` is the row's `schema_version`, which the SDK adds and removes. A new
        shape needs a new one, and a `migration` from the old. `key` lists the fields that
        identify a row, and `indexes` names the orders in which rows can be read.
        """
        rows = Rows(row_type, collection, schema, key, indexes or {})
        self._rows.append(rows)
        return rows

    def migration(
        self,
        row_type: type[Old],
        migrate: Callable[[Old], Row],
        *,
        schema: str,
        to: Rows[Row],
    ) -> Rows[Old]:
        """Declares an older kind of row, which `migrate` turns into a row of `to`.

        In an upgrade, the host rewrites all such rows or none. `migrate` can read no
        state and no files. The result can be the `to` of a still older kind.
        """
        old = Rows(row_type, to.collection, schema, (), {})

        def run(fields: dict[str, Any]) -> str:
            return to.encode(migrate(old.decode(fields)))

        self._handlers.migrations[to.collection, schema] = run
        return old

    def needs_provider(
        self,
        operations: Sequence[Operation],
        description: str,
        *,
        name: str | None = None,
        optional: bool = False,
    ) -> None:
        """Declares a provider that the owner must supply, under any name unless given.

        The host shows what is missing, and holds the pack's todos back until all that
        is not optional is there.
        """
        need = {"name": name, "operations": operations, "description": description}
        self._needs["providers"].append({**need, "optional": optional})

    def needs_path(
        self, glob: str, description: str, *, optional: bool = False
    ) -> None:
        """Declares project files that the goal's `read_scope` must cover."""
        need = {"glob": glob, "description": description, "optional": optional}
        self._needs["paths"].append(need)

    def action(
        self,
        name: str,
        description: str,
        *,
        writes: Sequence[Rows[Any]] = (),
        deletes: Sequence[Rows[Any]] = (),
        calls: Sequence[Operation] = (),
        effects: Sequence[Effect] = (),
    ) -> Action:
        """Declares an action: its rows, its operations and its other effects."""
        action = Action(name, description, writes, deletes, calls, effects)
        self._actions.append(action)
        return action

    def command(
        self, function: Callable[Concatenate[Context[Settings], P], Reply]
    ) -> Callable[Concatenate[Context[Settings], P], Reply]:
        """Declares `loopx PACK NAME` from a function's name, docstring and signature."""
        self._handlers.commands.append(Command(function))
        return function

    def step(self, function: Step[Settings]) -> Step[Settings]:
        """Takes one step on a todo. By default the caller's executor does the work."""
        self._handlers.step = function
        return function

    def validate(self, function: Validate[Settings]) -> Validate[Settings]:
        """Judges what an executor made of a todo. By default the pack has no opinion."""
        self._handlers.validate = function
        return function

    def view(self, function: ShowView[Settings]) -> ShowView[Settings]:
        """Gives what `status`, `handoff` and the dashboard show."""
        self._handlers.view = function
        return function

    def detect(self, function: Detect) -> Detect:
        """Says whether a goal looks like the pack's domain. It gets no settings."""
        self._handlers.detect = function
        return function

    def manifest(self) -> dict[str, object]:
        """The pack's manifest, as the host reads it."""
        settings = self._handlers.settings
        return {
            "schema_version": "pack_manifest_v0",
            **self._about,
            "settings": settings and settings.schema,
            "commands": [command.declare() for command in self._handlers.commands],
            "collections": declare_collections(self._rows, self._handlers.migrations),
            "needs": self._needs,
            "actions": [action.declare() for action in self._actions],
        }

    def export(self) -> type:
        """The component's exports. End `app.py` with `WitWorld = pack.export()`."""
        return component_exports(dumps(self.manifest()), self._handlers)
