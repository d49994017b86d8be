"""From a type annotation to its JSON Schema, and from such JSON back to the type."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable
from dataclasses import MISSING, dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeAlias,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from .file import File

T = TypeVar("T")

JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
}
SUPPORTED = (
    "str, int, float, bool, Literal, an Enum, a dataclass, list[T], dict[str, T], "
    "T | None or Any"
)


@dataclass(frozen=True)
class Format:
    """In `Annotated`: an argument's type in the manifest."""

    name: str


@dataclass(frozen=True)
class MaxLength:
    """In `Annotated`: the most characters. An argument has 160 unless given."""

    characters: int


Token: TypeAlias = Annotated[str, Format("token")]
"""One public-safe word. A plain `str` takes several words."""
Ref: TypeAlias = Annotated[str, Format("ref")]
"""Words. What is not public-safe arrives as `redacted:` and a digest."""
Switch: TypeAlias = Annotated[T, Format("switch")]
"""A `Literal` or an `Enum`, each of whose values is a flag of its own."""


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Shape:
    """A type's JSON Schema. The host checks values, so `decode` only converts them."""

    schema: dict[str, Any]
    decode: Callable[[Any], Any] = _unchanged


def shape_of(hint: Any, parents: tuple[type, ...] = ()) -> Shape:
    """Raises `TypeError` for a type that JSON cannot give back as it was."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        inner = shape_of(parts[0], parents)
        return Shape(inner.schema | _keywords(parts[1:]), inner.decode)
    if hint is Any:
        return Shape({})
    if origin is Literal:
        return Shape(_choices(parts))
    if origin in (Union, UnionType) and len(parts) == 2 and NoneType in parts:
        some = shape_of(parts[parts[0] is NoneType], parents)
        schema: dict[str, Any] = {"anyOf": [some.schema, {"type": "null"}]}
        return Shape(schema, lambda it: None if it is None else some.decode(it))
    if origin is list:
        item = shape_of(parts[0], parents)
        schema = {"type": "array", "items": item.schema}
        return Shape(schema, lambda items: [item.decode(it) for it in items])
    if origin is dict and shape_of(parts[0]).schema.get("type") == "string":
        item = shape_of(parts[1], parents)
        schema = {"type": "object", "additionalProperties": item.schema}
        return Shape(schema, lambda it: {name: item.decode(it[name]) for name in it})
    if hint in JSON_TYPES:
        return Shape({"type": JSON_TYPES[hint]}, float if hint is float else _unchanged)
    if inspect.isclass(hint) and issubclass(hint, Enum):
        return Shape(_choices(member.value for member in hint), hint)
    if inspect.isclass(hint) and dataclasses.is_dataclass(hint):
        return _dataclass(hint, parents)
    # `type Name = ...` and `NewType` stand for another type.
    for attribute in ("__value__", "__supertype__"):
        if origin is None and hasattr(hint, attribute):
            return shape_of(getattr(hint, attribute), parents)
    raise TypeError(f"a pack cannot store or take {hint!r}; use {SUPPORTED}")


def _keywords(notes: Iterable[object]) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    for note in notes:
        match note:
            case str():
                keywords["description"] = note
            case Format(name):
                keywords["format"] = name
            case MaxLength(characters):
                keywords["maxLength"] = characters
    return keywords


def _choices(values: Iterable[object]) -> dict[str, Any]:
    choices = list(values)
    are_words = all(isinstance(choice, str) for choice in choices)
    return {"type": "string", "enum": choices} if are_words else {"enum": choices}


def _dataclass(cls: type, parents: tuple[type, ...]) -> Shape:
    if cls in parents:
        raise TypeError(f"{cls.__name__} holds itself; store its parts as rows")
    hints = get_type_hints(cls, include_extras=True)
    shapes, properties, required = {}, {}, []
    for field in dataclasses.fields(cls):
        shape = shape_of(hints[field.name], (*parents, cls))
        properties[field.name] = dict(shape.schema)
        if not field.init:
            continue
        shapes[field.name] = shape
        if field.default is not MISSING:
            properties[field.name]["default"] = field.default
        elif field.default_factory is MISSING:
            required.append(field.name)

    def decode(fields: dict[str, Any]) -> Any:
        known = (name for name in shapes if name in fields)
        return cls(**{name: shapes[name].decode(fields[name]) for name in known})

    schema = {"type": "object", "properties": properties, "required": required}
    return Shape((schema | {"format": "file"}) if cls is File else schema, decode)
