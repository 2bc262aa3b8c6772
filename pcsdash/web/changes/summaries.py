"""What a change's many steps have in common."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pcsdash.changes.models import Step
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.web.wording import label_of


def fields_touched(step: Step) -> str:
    if step.operation != Operation.UPDATE:
        return ""
    labels = (label_of(edit.path, Kind(step.kind)) for edit in step.edits)
    return ", ".join(entry or label for label, entry in labels)


@dataclass(frozen=True)
class Group:
    """Something that these steps share."""

    what: Any
    steps: list[Step]

    @property
    def names(self) -> str:
        return ", ".join(step.full_name for step in self.steps)


def grouped(steps: Iterable[Step], parts: Callable[[Step], Iterable[Any]]) -> list[Group]:
    """Each distinct JSON value among the steps' parts, the most common first."""
    groups: dict[str, Group] = {}
    for step in steps:
        for part in parts(step):
            groups.setdefault(json.dumps(part, sort_keys=True), Group(part, [])).steps.append(step)
    return sorted(groups.values(), key=lambda group: -len(group.steps))


def notices(steps: Iterable[Step], of: Callable[[Step], list[dict[str, str]]]) -> list[list[Group]]:
    """Each message once, with its steps, grouped by code. One code may have a message for each target."""

    def distinct(step: Step) -> list[dict[str, str]]:
        codes = {notice["message"]: notice["code"] for notice in of(step)}
        return [{"code": code, "message": message} for message, code in codes.items()]

    by_code: defaultdict[str, list[Group]] = defaultdict(list)
    for group in grouped(steps, distinct):
        by_code[group.what["code"]].append(group)
    return list(by_code.values())
