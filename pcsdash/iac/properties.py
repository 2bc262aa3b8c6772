"""Turning a declared resource's properties into a spec, and noting what is unknown or malformed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pcsdash.iac.declared import is_unknown, member, plain, source_of
from pcsdash.pcs.fields import QUEUE_GROUPS, Field, Path, Shape, fields_of, own_tags
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.model import shape_of
from pcsdash.pcs.paths import put
from pcsdash.pcs.spec import Spec, spec_of

_MAX_ENTRIES = 500
_NOT_CONFIGURATION = {
    "arn", "id", "clusterid", "computenodegroupid", "queueid", "status", "errorinfo", "endpoints",
    "createdat", "modifiedat", "authkey", "jwtauth",
}  # fmt: skip
_TYPES = {"structure": "an object", "map": "an object", "list": "a list", "integer": "a whole number"}
# In a path, this stands for entries of a map whose very names are not known.
UNNAMED = "*"


@dataclass
class Values:
    spec: Spec = field(default_factory=dict)  # without what is unknown or malformed
    unknown: set[Path] = field(default_factory=set)
    malformed: dict[Path, str] = field(default_factory=dict)
    strange: list[str] = field(default_factory=list)  # properties that the field table lacks
    names: dict[Path, list[str]] = field(default_factory=dict)  # of each list's settings, known or not


class _Unknown(Exception):
    pass


class _Malformed(Exception):
    pass


def values_of(kind: Kind, properties: dict[str, Any], ids: Mapping[str, str]) -> Values:
    """`ids` has the ID that stands for each address."""
    values, document = Values(), dict[str, Any]()
    for row in fields_of(kind):
        try:
            if (found := _find(properties, row.path)) is not None:
                put(document, row.path, _field_value(row, found, values, ids))
        except _Unknown:
            values.unknown.add(row.path)
        except _Malformed as fault:
            values.malformed[row.path] = str(fault)
    values.spec = spec_of(kind, document, own_tags(document.get("tags")))
    values.strange = _strange(properties, [row.path for row in fields_of(kind)])
    return values


def _find(value: Any, path: Path) -> Any:
    for at, key in enumerate(path):
        if is_unknown(value):
            raise _Unknown
        if value is not None and not isinstance(value, dict):
            raise _Malformed(f"{'.'.join(path[:at])} must be an object.")
        value = (key == "id" and member(value, "templateId")) or member(value, key)
    return value


def _field_value(row: Field, value: Any, values: Values, ids: Mapping[str, str]) -> Any:
    if isinstance(value, list | dict) and len(value) > _MAX_ENTRIES:
        raise _Malformed(f"{row.label} must have at most {_MAX_ENTRIES} entries.")
    if row.scope and isinstance(value, list):
        values.names[row.path] = [name for entry in value for name in _names_in(row, entry)]
    if row.shape is Shape.SETTINGS and isinstance(value, list):
        return _settings(row, value, values)
    if row.shape is Shape.TAGS:
        if is_unknown(value) or not isinstance(value, dict):
            raise _Unknown
        values.unknown |= {(*row.path, key) for key, text in value.items() if is_unknown(text)}
        value = {key: text for key, text in value.items() if not is_unknown(text)}
    if row.path == QUEUE_GROUPS and isinstance(value, list):
        sources = (source_of(member(each, "computeNodeGroupId")) for each in value)
        value = [
            {"computeNodeGroupId": ids[source]} if source in ids else each
            for each, source in zip(value, sources, strict=True)
        ]
    return _typed(shape_of(row), value, row.label)


def _names_in(row: Field, entry: Any) -> list[str]:
    if row.shape is Shape.SETTINGS:
        return [name] if isinstance(name := member(entry, "parameterName"), str) else [UNNAMED]
    is_record = isinstance(entry, dict) and not is_unknown(entry)
    return [name for name, value in entry.items() if value is not None] if is_record else [UNNAMED]


def _settings(row: Field, entries: list[Any], values: Values) -> list[dict[str, str]]:
    """One unknown setting leaves the others to be checked."""
    known = []
    for entry in entries:
        try:
            pair = _typed(shape_of(row).member, entry, f"An entry of {row.label}")
        except _Unknown:
            name = member(entry, "parameterName")
            values.unknown.add((*row.path, name if isinstance(name, str) else UNNAMED))
            continue
        if pair.keys() != {"parameterName", "parameterValue"}:
            raise _Malformed(f"Each entry of {row.label} needs a parameter name and a parameter value.")
        known.append(pair)
    return known


def _typed(shape: Any, value: Any, label: str) -> Any:
    """The value with the API's names and types. Both tools take a number for text, and text for a number."""
    if is_unknown(value):
        raise _Unknown
    match shape.type_name, value:
        case "structure", dict():
            names = {plain(name): name for name in shape.members}
            return {
                names[plain(key)]: _typed(shape.members[names[plain(key)]], item, f"{label}: {key}")
                for key, item in value.items()
                if item is not None and plain(key) in names
            }
        case "map", dict():
            return {key: _typed(shape.value, item, label) for key, item in value.items() if item is not None}
        case "list", list():
            return [_typed(shape.member, item, f"An entry of {label}") for item in value]
        case "integer", int() | str() if re.fullmatch(r"-?[0-9]{1,18}(\.0+)?", str(value)):
            return int(str(value).partition(".")[0])
        case "boolean", bool() | str() if str(value).lower() in ("true", "false"):
            return str(value).lower() == "true"
        case "string", str() | int():
            return str(value).lower() if isinstance(value, bool) else str(value)
    raise _Malformed(f"{label} must be {_TYPES.get(shape.type_name, 'a single value')}.")


def _strange(properties: Any, paths: list[Path], prefix: str = "") -> list[str]:
    if not isinstance(properties, dict) or is_unknown(properties) or () in paths:
        return []
    found = []
    for key, value in properties.items():
        name = "id" if plain(key) == "templateid" else plain(key)
        if below := [path[1:] for path in paths if plain(path[0]) == name]:
            found += _strange(value, below, f"{prefix}{key}.")
        elif value is not None and not is_unknown(value) and name not in _NOT_CONFIGURATION:
            found.append(prefix + key)
    return found
