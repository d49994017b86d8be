"""The state that a pack keeps in a goal."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from .schema import shape_of
from .wire import dumps, host, pages, read

Row = TypeVar("Row")

# Every collection has this index: one kind's rows, in the order of their first write.
BY_AGE = "by_schema"


class Rows(Generic[Row]):
    """The rows of one kind, from `Pack.rows`. Write them with `Action.put`.

    A call reads one snapshot, so it does not see the rows that it proposes.
    """

    def __init__(
        self,
        row_type: type[Row],
        collection: str,
        schema: str,
        key: Sequence[str],
        indexes: Mapping[str, Sequence[str]],
    ) -> None:
        if not dataclasses.is_dataclass(row_type):
            raise TypeError(f"a row must be a dataclass, and {row_type!r} is not")
        self.collection = collection
        self._type: type[Row] = row_type
        self._id = schema
        self._key = key
        self._indexes = {BY_AGE: (), **indexes}
        self._shape = shape_of(row_type)
        fields = self._shape.schema["properties"]
        for name in [*key, *(name for index in indexes.values() for name in index)]:
            if name not in fields:
                raise TypeError(f"{row_type.__name__} has no field `{name}`")
        self._float_keys = [name for name in key if _is_float(fields[name])]

    def get(self, /, **key: object) -> Row | None:
        """The row with these key fields. A row of another kind reads as `None`."""
        text = read(host.get_row, self.collection, dumps(self.key_of(key)))
        fields = json.loads(text or "{}")
        return self.decode(fields) if fields.get("schema_version") == self._id else None

    def count(self, by: str = BY_AGE, equal: Sequence[object] = ()) -> int:
        """How many rows `find` would give. It reads no rows."""
        query = dumps(self._query(by, equal))
        count: int = read(host.count_rows, self.collection, query)
        return count

    def find(
        self,
        by: str = BY_AGE,
        equal: Sequence[object] = (),
        *,
        descending: bool = False,
        limit: int | None = None,
    ) -> Iterator[Row]:
        """The rows in the order of the index `by`, fetched a page at a time.

        `equal` lists the values that the index's first fields must have. Without an
        index, rows come in the order of their first write.
        """
        query = self._query(by, equal) | {"descending": descending}
        rows = pages(host.list_rows, self.collection, query, limit)
        return map(self._shape.decode, rows)

    def key_of(self, key: dict[str, Any]) -> dict[str, Any]:
        """The key fields as they are stored."""
        if key.keys() != set(self._key):
            raise TypeError(f"the key of `{self._id}` is {', '.join(self._key)}")
        return self._with_floats(key)

    def decode(self, fields: dict[str, Any]) -> Row:
        """A stored row as its dataclass."""
        row: Row = self._shape.decode(fields)
        return row

    def encode(self, row: Row) -> str:
        """The row as it is stored."""
        if type(row) is not self._type:
            names = f"{self._type.__name__}, and not a {type(row).__name__}"
            raise TypeError(f"`{self._id}` holds a {names}")
        fields = {name: getattr(row, name) for name in self._shape.schema["properties"]}
        return dumps({"schema_version": self._id, **self._with_floats(fields)})

    def _query(self, by: str, equal: Sequence[object]) -> dict[str, object]:
        if isinstance(equal, str):
            raise TypeError(f"`equal` is a list of values, such as [{equal!r}]")
        return {"index": by, "prefix": [self._id, *equal]}

    def _with_floats(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Python takes 1 for the float 1.0, but the host would see two keys."""
        whole = (name for name in self._float_keys if type(fields[name]) is int)
        return fields | {name: float(fields[name]) for name in whole}

    def _declare_schema(self) -> dict[str, object]:
        key = [{"name": name, "pointer": f"/{name}"} for name in self._key]
        return {"id": self._id, "schema": self._shape.schema, "key": key}


def _is_float(schema: dict[str, Any]) -> bool:
    return any(it.get("type") == "number" for it in schema.get("anyOf", [schema]))


def declare_collections(
    kinds: Iterable[Rows[Any]], migrated: Iterable[tuple[str, str]]
) -> list[dict[str, Any]]:
    """The manifest's collections. The host refuses two different indexes of one name."""
    collections: dict[str, dict[str, Any]] = {}
    for kind in kinds:
        empty = {"name": kind.collection, "schemas": [], "indexes": []}
        collection = collections.setdefault(kind.collection, empty)
        collection["schemas"].append(kind._declare_schema())
        for name, fields in kind._indexes.items():
            # Starting with the kind lets one kind be paged without reading the others.
            pointers = [f"/{field}" for field in ("schema_version", *fields)]
            index = {"name": name, "fields": pointers}
            if index not in collection["indexes"]:
                collection["indexes"].append(index)
    for name, schema in migrated:
        collections[name].setdefault("migrates", []).append(schema)
    return list(collections.values())
