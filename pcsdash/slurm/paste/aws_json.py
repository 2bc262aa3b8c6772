"""Read settings from the AWS CLI's JSON: a bare list, a slurmConfiguration, or a whole reply."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pcsdash.slurm.catalogue import Scope
from pcsdash.slurm.paste.entries import Entry, PasteError

# For each scope: the member of a reply that holds the resource, and the name of the list.
_PLACES = {
    Scope.CLUSTER: ("cluster", "slurmCustomSettings"),
    Scope.SLURMDBD: ("cluster", "slurmdbdCustomSettings"),
    Scope.CGROUP: ("cluster", "cgroupCustomSettings"),
    Scope.NODE_GROUP: ("computeNodeGroup", "slurmCustomSettings"),
    Scope.GRES: ("computeNodeGroup", "gresCustomSettings"),
    Scope.QUEUE: ("queue", "slurmCustomSettings"),
}


@dataclass(frozen=True)
class _Object:
    line: int
    members: list[tuple[str, object]]

    def get(self, key: str) -> object:
        """Keys match in any letter case: CloudFormation and AWS's guide capitalise them."""
        found = [value for name, value in self.members if name.lower() == key.lower()]
        if len(found) > 1:
            raise PasteError(self.line, f"{key} appears twice in one object.")
        return found[0] if found else None


def read(text: str, scope: Scope) -> list[Entry]:
    line = text[: len(text) - len(text.lstrip())].count("\n") + 1
    found = _decode(text)
    if isinstance(found, _Object):
        line, found = found.line, _list_in(found, scope)
    if not isinstance(found, list):
        raise PasteError(line, f"found no {_PLACES[scope][1]} list in this JSON.")
    entries = []
    for position, item in enumerate(found, start=1):
        if not isinstance(item, _Object):
            raise PasteError(line, f"entry {position} of the list must be an object in braces.")
        entries.append(_record(item) if scope is Scope.GRES else _setting(item))
    return entries


def _decode(text: str) -> object:
    # JSON copied from a command line is wrapped in the shell's single quotes.
    if quoted := re.fullmatch(r"(\s*)'(.*)'\s*", text, re.DOTALL):
        text = quoted[1] + quoted[2]
    text = re.sub(r"(?m)^\xa0[\xa0 ]*|^ +\xa0[\xa0 ]*", "", text)  # Indentation copied from a web page.
    lines = _object_lines(text)
    try:
        return json.loads(
            text, object_pairs_hook=lambda pairs: _Object(next(lines), pairs), parse_int=str, parse_float=str
        )
    except json.JSONDecodeError as error:
        raise PasteError(
            error.lineno, f"this is not valid JSON ({error.msg}, column {error.colno})."
        ) from error
    except RecursionError as error:
        raise PasteError(1, "this JSON is nested too deeply.") from error


def _object_lines(text: str) -> Iterator[int]:
    """The line on which each object opens, in the order in which objects close, which is the decoder's."""
    line, opened = 1, []
    for token in re.finditer(r'"(?:\\.|[^"\\])*"|[{}\n]', text):
        if token[0] == "\n":
            line += 1
        elif token[0] == "{":
            opened.append(line)
        elif token[0] == "}":
            yield opened.pop()


def _list_in(document: _Object, scope: Scope) -> object:
    resource, list_name = _PLACES[scope]
    if document.get("parameterName") is not None:
        return [document]
    for other, _ in _PLACES.values():
        if other != resource and isinstance(document.get(other), _Object):
            raise PasteError(document.line, f"this JSON describes a {other}, not a {resource}.")
    for key in (resource, "slurmConfiguration"):
        if isinstance(inner := document.get(key), _Object):
            document = inner
    return document.get(list_name)


def _setting(item: _Object) -> Entry:
    name, value = item.get("parameterName"), item.get("parameterValue")
    if not isinstance(name, str) or not name.strip() or not isinstance(value, str) or len(item.members) > 2:
        raise PasteError(item.line, "each entry needs just a parameterName and a parameterValue, both text.")
    return Entry(item.line, [(name.strip(), value)])


def _record(item: _Object) -> Entry:
    if item.get("parameterName") is not None:
        raise PasteError(item.line, 'this is a Slurm setting. A GRES record looks like {"Name": "gpu", ...}.')
    pairs = []
    for name, value in item.members:
        if not isinstance(value, str):
            raise PasteError(item.line, f"the value of {name} must be text.")
        if name.lower() != "nodename":
            pairs.append((name, value))
    return Entry(item.line, pairs)
