"""botocore's service models, and checking a value against one of their shapes."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any

from botocore.loaders import Loader

Json = dict[str, Any]

_TYPES: dict[str, type | tuple[type, ...]] = {
    "structure": dict,
    "map": dict,
    "list": list,
    "string": str,
    "integer": int,
    "long": int,
    "float": (int, float),
    "double": (int, float),
    "boolean": bool,
    "timestamp": (datetime, int, float),
    "blob": (bytes, str),
}
# Java's Unicode classes, which Python's `re` lacks.
_JAVA_ONLY = re.compile(r"\\[pP]\{")


class Model:
    """One service's model as plain JSON, which is several times faster to walk than botocore's objects."""

    def __init__(self, description: Json) -> None:
        self.metadata: Json = description["metadata"]
        self.operations: Json = description["operations"]
        self.shapes: Json = description["shapes"]

    def shape_of(self, operation: str, side: str) -> str | None:
        """The name of an operation's "input" or "output" shape."""
        name: str | None = self.operations[operation].get(side, {}).get("shape")
        return name

    def violations(self, name: str, value: Any, *, strict: bool, path: str = "") -> Iterator[tuple[str, str]]:
        """Yield (path, what is wrong). Only `strict` checks ranges, patterns, enums and unknown members."""
        shape = self.shapes[name]
        kind = shape["type"]
        if not isinstance(value, _TYPES[kind]) or (isinstance(value, bool) and kind != "boolean"):
            yield path, f"Member must be of type {kind}"
            return
        if strict:
            yield from ((path, f"Member must {rule}") for rule in _broken_constraints(shape, value))
        if kind == "structure":
            prefix = f"{path}." if path else ""
            for key in shape.get("required", ()):
                if key not in value:
                    yield prefix + key, "Member must not be null"
            for key, item in value.items():
                if member := shape["members"].get(key):
                    yield from self.violations(member["shape"], item, strict=strict, path=prefix + key)
                elif strict:
                    yield prefix + key, "Member is not known"
        elif kind == "list":
            for number, item in enumerate(value, 1):
                yield from self.violations(
                    shape["member"]["shape"], item, strict=strict, path=f"{path}.{number}"
                )
        elif kind == "map":
            for key, item in value.items():
                yield from self.violations(shape["key"]["shape"], key, strict=strict, path=path)
                yield from self.violations(shape["value"]["shape"], item, strict=strict, path=f"{path}.{key}")


def _broken_constraints(shape: Json, value: Any) -> Iterator[str]:
    if "min" in shape or "max" in shape:
        measure, size = ("value", value) if isinstance(value, int | float) else ("length", len(value))
        if size < shape.get("min", size):
            yield f"have {measure} greater than or equal to {shape['min']}"
        if size > shape.get("max", size):
            yield f"have {measure} less than or equal to {shape['max']}"
    if "enum" in shape and value not in shape["enum"]:
        yield f"satisfy enum value set: [{', '.join(shape['enum'][:12])}]"
    pattern = shape.get("pattern")
    if pattern and not _JAVA_ONLY.search(pattern) and not re.fullmatch(pattern, value, re.ASCII):
        yield f"satisfy regular expression pattern: {pattern}"


@cache
def model_of(service: str) -> Model:
    return Model(Loader().load_service_model(service, "service-2"))
