"""A command: from a function's signature to the manifest, and back to a call."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from .replies import Reply
from .schema import shape_of

FORMATS = ("token", "ref", "file", "switch")
TYPES = {"string": "text", "integer": "integer", "number": "number", "boolean": "flag"}


class Command:
    """A function whose first parameter is the context, and whose others are flags."""

    def __init__(self, function: Callable[..., Reply]) -> None:
        # A closing underscore lets a name be a keyword, such as `import_`.
        self.name = function.__name__.rstrip("_").replace("_", "-")
        self._function = function
        self._parameters = list(inspect.signature(function).parameters.values())[1:]
        hints = get_type_hints(function, include_extras=True)
        self._shapes = {
            it.name: shape_of(hints.get(it.name, Any)) for it in self._parameters
        }

    def declare(self) -> dict[str, object]:
        """Its part of the manifest."""
        summary = (inspect.getdoc(self._function) or "").split("\n\n")[0]
        return {
            "name": self.name,
            "description": " ".join(summary.split()),
            "arguments": [self._argument(it) for it in self._parameters],
        }

    def run(self, context: object, given: dict[str, Any]) -> Reply:
        """Calls the function with the host's arguments."""
        arguments = {
            name: shape.decode(given[name.rstrip("_")])
            for name, shape in self._shapes.items()
            if name.rstrip("_") in given
        }
        return self._function(context, **arguments)

    def _argument(self, parameter: inspect.Parameter) -> dict[str, object]:
        schema = self._shapes[parameter.name].schema
        schema = schema.get("anyOf", [{}])[0] | schema
        many = schema.get("type") == "array"
        item = (schema | schema["items"]) if many else schema
        kind = item.get("format")
        if kind not in FORMATS:
            kind = TYPES.get(item.get("type", ""))
        if kind == "text" and "enum" in item:
            kind = "choice"
        required = parameter.default is parameter.empty
        default = None if required else parameter.default
        by_name = (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not kind or (kind == "flag" and default) or parameter.kind not in by_name:
            raise TypeError(
                f"`{parameter.name}` of command `{self.name}` cannot be an argument. "
                "Annotate it as a string, a number, a choice of strings, a File, a "
                "list of one of these, or a bool that is false by default."
            )
        return {
            "name": parameter.name.rstrip("_"),
            "type": kind,
            "description": item.get("description", ""),
            "required": required and kind != "flag",
            "many": many,
            # Without this, an absent list would arrive empty in place of `None`.
            "own_default": many and not required and default is None,
            "default": None if kind == "flag" else default,
            "choices": item.get("enum", []),
            "max_length": item.get("maxLength"),
        }
