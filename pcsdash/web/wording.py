"""Specs and diffs in words, from the field table."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from pcsdash.pcs.edits import leaves
from pcsdash.pcs.fields import Field, Path, Shape, field_at, fields_of
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.spec import Spec, applies

Names = Mapping[str, str]  # the name to show for an ID, such as a node group's
Pieces = list[tuple[str, bool]]  # text, and whether it differs from the other side

_CHOICES = {"NONE": "Off", "ONDEMAND": "On-Demand", "IPV4": "IPv4", "IPV6": "IPv6"}
_TOKENS = re.compile(r"([,\s]+)")


@dataclass(frozen=True)
class DiffRow:
    label: str
    entry: str  # the setting's name or the tag's key
    before: Pieces | None
    after: Pieces | None


@dataclass(frozen=True)
class SpecRow:
    label: str
    text: str
    literal: bool  # an identifier or a setting's value, not prose
    is_default: bool = False


def duration(seconds: int) -> str:
    hours, rest = divmod(seconds, 3600)
    parts = zip((hours, *divmod(rest, 60)), ("h", "min", "s"), strict=True)
    return " ".join(f"{number} {unit}" for number, unit in parts if number) or "0 s"


def field_of(path: Path, kind: Kind | None = None) -> Field | None:
    fields = (field_at(each, path) for each in ([kind] if kind else Kind))
    return next(filter(None, fields), None)


def label_of(path: Path, kind: Kind | None = None) -> tuple[str, str]:
    """A leaf's label and, if it is one entry of a map, that entry's name."""
    field = field_of(path, kind)
    return (field.label, "" if path == field.path else path[-1]) if field else (".".join(path), "")


def value_words(field: Field | None, value: Any, names: Names | None = None) -> str:
    """A leaf's value, with a line for each item of a list."""
    if isinstance(value, list):
        return "\n".join(value_words(field, item, names) for item in value)
    if isinstance(value, Mapping):
        if field and field.shape is Shape.LIST and len(value) == 1:
            return value_words(field, next(iter(value.values())), names)
        return ", ".join(f"{path[-1]}={_text(item)}" for path, item in leaves(value))
    if field and field.shape is Shape.BOOLEAN and isinstance(value, bool):
        return "Yes" if value else "No"
    if field and field.shape is Shape.NUMBER and isinstance(value, int):
        if field.key.endswith("InSeconds"):
            return "The cluster's setting" if value < 0 else duration(value)
        if field.key.endswith("InDays"):
            return "Never" if value < 0 else f"{value} day{'' if value == 1 else 's'}"
    if field and field.shape is Shape.CHOICE and isinstance(value, str):
        return _CHOICES.get(value) or re.sub("[-_]", " ", value).capitalize()
    if names and field and field.shape is Shape.LIST:
        return names.get(value, _text(value))
    if names and field and field.key == "amiId" and names.get(value):
        return f"{value}\n{names[value]}"
    return _text(value)


def diff_rows(
    rows: Iterable[Mapping[str, Any]], kind: Kind | None = None, names: Names | None = None
) -> list[DiffRow]:
    worded = []
    for row in rows:
        path = tuple(row["path"])
        field = field_of(path, kind)
        before, after = (
            None if value is None else value_words(field, value, names)
            for value in (row["before"], row["after"])
        )
        worded.append(DiffRow(*label_of(path, kind), _marked(before, after), _marked(after, before)))
    return worded


def spec_sections(kind: Kind, spec: Spec, names: Names | None = None) -> dict[str, list[SpecRow]]:
    """Every value of a spec under its heading, including values that are not in the field table."""
    sections: dict[str, list[SpecRow]] = {}
    for field in fields_of(kind):
        value = dig(spec, field.path)
        if value in (None, {}) or not applies(field, spec):
            continue
        if field.is_map:
            entries = sorted(value.items(), key=lambda entry: entry[0].lower())
            sections[field.label] = [SpecRow(name, value_words(field, item), True) for name, item in entries]
        else:
            literal = field.shape not in (Shape.CHOICE, Shape.NUMBER, Shape.BOOLEAN)
            row = SpecRow(field.label, value_words(field, value, names), literal, value == field.default)
            sections.setdefault(field.section, []).append(row)
    for path, value in leaves(spec):
        if not field_at(kind, path):
            sections.setdefault("Other", []).append(SpecRow(".".join(path), value_words(None, value), True))
    return sections


def _marked(text: str | None, other: str | None) -> Pieces | None:
    """The text, with the tokens that the other lacks marked. Nothing is marked if no token is shared."""
    if text is None:
        return None
    tokens, others = _TOKENS.split(text), _TOKENS.split(other or "")
    if not set(tokens[::2]) & set(others[::2]) - {""}:
        return [(text, False)]
    spans = SequenceMatcher(None, tokens, others).get_opcodes()
    return [("".join(tokens[start:end]), verb != "equal") for verb, start, end, _, _ in spans if end > start]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
