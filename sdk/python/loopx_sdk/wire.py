"""JSON to the host, and reads from it."""

import dataclasses
import json
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, TypeVar

# componentize-py generates these during the build, so an editor does not find them.
import componentize_py_types  # type: ignore[import-not-found, unused-ignore]
from wit_world.imports import (  # type: ignore[import-not-found, unused-ignore]
    host,
    types,
)

from .failure import Failure

__all__ = ["Err", "Message", "dumps", "host", "pages", "present", "read", "types"]

T = TypeVar("T")

Err = componentize_py_types.Err
MAX_PAGE = 1_000


class Message:
    """A dataclass for the host, whose JSON leaves out the fields that are `None`."""


def present(**fields: object) -> dict[str, object]:
    """The fields that are not `None`."""
    return {name: value for name, value in fields.items() if value is not None}


def _plain(value: object) -> object:
    if isinstance(value, Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        fields = {it.name: getattr(value, it.name) for it in dataclasses.fields(value)}
        return present(**fields) if isinstance(value, Message) else fields
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


dumps = json.JSONEncoder(default=_plain, allow_nan=False, separators=(",", ":")).encode


def redact(text: str) -> str:
    """The text with each private path, link and credential replaced by a digest.

    The host denies a whole reply that would store one, so pass text from outside
    through this first.
    """
    return str(host.redact(text.encode(errors="replace").decode()))


def read(function: Callable[..., T], *arguments: object) -> T:
    """Calls an import. The host's refusal becomes a `Failure`."""
    try:
        return function(*arguments)
    except Err as refusal:
        hint = "A pack reads only its own state, its file arguments and `read_scope`."
        raise Failure("read_refused", refusal.value, hint) from None


def pages(
    function: Callable[[str, str], Any],
    name: str,
    query: dict[str, object],
    limit: int | None = None,
) -> Iterator[Any]:
    """The items of a query, fetched a page at a time."""
    after = None
    while limit is None or limit > 0:
        size = min(limit or MAX_PAGE, MAX_PAGE)
        page = read(function, name, dumps({**query, "after": after, "limit": size}))
        yield from map(json.loads, page.items)
        if page.next is None:
            return
        after = page.next
        if limit is not None:
            limit -= len(page.items)
