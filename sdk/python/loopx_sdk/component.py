"""The exports of pack.wit, made from a pack's functions."""

import importlib
import json
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .action import Proposal
from .command import Command
from .context import RECORDS, Context
from .failure import Failure
from .replies import Reply, Signals, Submission, TurnReply, View
from .schema import Shape, shape_of
from .wire import Err, dumps, host, present, types

T = TypeVar("T")

# The failure code that the host reports as `pack_panicked`.
EXCEPTION_CODE = "loopx_exception"
# How much of an exception's text, and how many frames, go in the error.
MAX_MESSAGE = 500
MAX_FRAMES = 8
# componentize-py mounts each folder of the Python path as /0, /1 and so on.
MOUNT = re.compile(r'(^|(?<=File "))/\d+/')
SUBMISSION = shape_of(Submission)

# The standard library loads these on first use, which is too late to build them in.
for module in ("_strptime", "encodings.utf_8_sig"):
    importlib.import_module(module)


@dataclass
class Handlers:
    """The functions behind the exports. Each default says nothing."""

    pack: str
    settings: Shape | None
    commands: list[Command] = field(default_factory=list)
    migrations: dict[tuple[str, str], Callable[[Any], str]] = field(
        default_factory=dict
    )
    """By collection and older schema: from a stored row to the JSON of the next."""
    step: Callable[..., TurnReply] = lambda *_: TurnReply()
    validate: Callable[..., TurnReply] = lambda *_: TurnReply()
    view: Callable[..., View] = lambda _: View()
    detect: Callable[..., Signals | None] = lambda _: None

    def context(self, fields: dict[str, Any]) -> Context[Any]:
        """The context, with the pack's settings."""
        if self.settings is None:
            return Context(fields, None)
        try:
            settings = self.settings.decode(fields["settings"])
        except (TypeError, ValueError) as error:
            message = f"the pack's settings do not fit: {error}"
            hint = f"Correct `domain_packs.{self.pack}` in the registry."
            raise Failure("invalid_settings", message, hint) from None
        return Context(fields, settings)


def component_exports(manifest: str, handlers: Handlers) -> type:
    """The class that componentize-py looks for under the name `WitWorld`."""
    commands = {command.name: command for command in handlers.commands}

    class Exports:
        def manifest(self) -> str:
            return manifest

        def detect(self, context: str) -> str | None:
            def run(fields: dict[str, Any]) -> str | None:
                signals = handlers.detect(Context(fields, None))
                return None if signals is None else dumps(_expect(Signals, signals))

            return _call(run, context)

        def command(self, name: str, arguments: str, context: str) -> types.Reply:
            def run(fields: dict[str, Any]) -> types.Reply:
                cx, given = handlers.context(fields), json.loads(arguments)
                reply = _expect(Reply, commands[name].run(cx, given))
                return _reply(reply.proposals, output=reply.output, card=reply.card)

            return _call(run, context)

        def step(self, context: str) -> types.Reply:
            return _call(lambda fields: turn(handlers.step, fields), context)

        def validate(self, submission: str, context: str) -> types.Reply:
            def run(fields: dict[str, Any]) -> types.Reply:
                submitted = SUBMISSION.decode(json.loads(submission))
                return turn(handlers.validate, fields, submitted)

            return _call(run, context)

        def view(self, context: str) -> str:
            def run(fields: dict[str, Any]) -> str:
                return dumps(_expect(View, handlers.view(handlers.context(fields))))

            return _call(run, context)

        def migrate(self, collection: str, rows: str) -> str:
            def one(row: dict[str, Any]) -> str:
                return handlers.migrations[collection, row["schema_version"]](row)

            return _call(lambda stored: f"[{','.join(map(one, stored))}]", rows)

    def turn(
        handler: Callable[..., TurnReply], fields: dict[str, Any], *rest: object
    ) -> types.Reply:
        todo = RECORDS["todos"].decode(fields["todo"])
        reply = _expect(TurnReply, handler(handlers.context(fields), todo, *rest))
        return _reply(reply.proposals, candidate=reply.candidate)

    return Exports


def _expect(kind: type[T], answer: T) -> T:
    """The build checks no types, and the host would ignore unknown fields."""
    if not isinstance(answer, kind):
        names = f"a {kind.__name__}, and not a {type(answer).__name__}"
        raise TypeError(f"the pack's function must return {names}")
    return answer


def _reply(proposals: Sequence[Proposal], **body: object) -> types.Reply:
    lowered = [types.Proposal(it.action, it.effect) for it in proposals]
    return types.Reply(dumps(present(**body)), lowered)


def _call(run: Callable[[Any], T], given: str) -> T:
    """Runs an export, and turns whatever it raises into the WIT's `failure`."""
    try:
        try:
            return run(json.loads(given))
        finally:
            # What `print` wrote goes to the log.
            sys.stdout.flush()
    except Failure as failure:
        words = map(_encodable, (failure.code, failure.message, failure.hint))
        raise Err(types.Failure(*words)) from None
    except BaseException as error:  # noqa: BLE001 - the host reports it
        host.log(_encodable(MOUNT.sub("", "".join(traceback.format_exception(error)))))
        summary = _encodable(_summary(error))
        raise Err(types.Failure(EXCEPTION_CODE, summary, "")) from None


def _summary(error: BaseException) -> str:
    """The exception and the frames in the author's files, innermost first."""
    frames = [
        f"at {frame.f_code.co_name} ({MOUNT.sub('', frame.f_code.co_filename)}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if MOUNT.match(frame.f_code.co_filename)
        and frame.f_globals.get("__package__") != __package__
    ]
    text = f"{type(error).__name__}: {error}"[:MAX_MESSAGE]
    return ", ".join([text, *frames[::-1][:MAX_FRAMES]])


def _encodable(text: object) -> str:
    """A lone surrogate cannot cross the WIT."""
    return str(text).encode(errors="replace").decode()
