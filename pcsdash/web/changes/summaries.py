"""Changes in few words: a line for a list, and what a change's many steps have in common."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count

from pcsdash.changes.models import Change, Step, StepState
from pcsdash.changes.models.change import UNFINISHED
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.web.wording import label_of


@dataclass(frozen=True)
class Summary:
    change: Change
    headline: str
    states: Counter[str]

    @property
    def total(self) -> int:
        return self.states.total()

    @property
    def done(self) -> int:
        return self.total - sum(self.states[state] for state in UNFINISHED)

    @property
    def counts(self) -> list[tuple[str, int]]:
        return [(state, self.states[state]) for state in StepState.values if self.states[state]]


def summaries(changes: Sequence[Change]) -> list[Summary]:
    """In two queries, however many changes and steps there are."""
    steps = Step.objects.filter(change__in=changes).order_by()
    states: defaultdict[int, Counter[str]] = defaultdict(Counter)
    kinds: defaultdict[int, set[str]] = defaultdict(set)
    for pk, kind, state, number in steps.values_list("change", "kind", "state").annotate(Count("pk")):
        states[pk][state] += number
        kinds[pk].add(kind)
    first = {step.change_id: step for step in steps.filter(position=0)}
    return [
        Summary(each, _headline(first[each.pk], states[each.pk].total(), kinds[each.pk]), states[each.pk])
        for each in changes
    ]


def _headline(first: Step, targets: int, kinds: set[str]) -> str:
    noun = first.get_kind_display() if len(kinds) == 1 else "resource"
    return f"{first.operation.capitalize()} {first if targets == 1 else f'{targets} {noun}s'}"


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
    """Each distinct JSON value among the steps' parts, the commonest first."""
    groups: dict[str, Group] = {}
    for step in steps:
        for part in parts(step):
            groups.setdefault(json.dumps(part, sort_keys=True), Group(part, [])).steps.append(step)
    return sorted(groups.values(), key=lambda group: -len(group.steps))


def notices(steps: Iterable[Step], of: Callable[[Step], list[dict[str, str]]]) -> list[list[Group]]:
    """Warnings or impacts by code. One code may be worded differently for each target."""
    by_code: defaultdict[str, list[Group]] = defaultdict(list)
    for group in grouped(steps, of):
        by_code[group.what["code"]].append(group)
    return list(by_code.values())
