"""The matrix: every leaf of some resources' specs, side by side, and which values are unusual."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from pcsdash.fleet.models import Resource
from pcsdash.pcs.edits import leaves
from pcsdash.pcs.facts import group_ids
from pcsdash.pcs.fields import QUEUE_GROUPS, Field, Path, Shape, field_at, fields_of
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import put
from pcsdash.pcs.spec import Spec

ORDER = ("name", "pk")
# How many resources, besides those on the page, say what is usual. It bounds the cost of a page.
SAMPLE = 250


@dataclass
class Setting:
    """One row of the matrix. An absent value is None, and counts as a value."""

    path: Path  # as first spelt
    field: Field | None
    values: dict[int, Any]  # by resource, where present
    known: Sequence[int]  # the resources for which it could be read

    @cached_property
    def holders(self) -> list[list[int]]:
        """The resources that share each value, the commonest first."""
        present = list(self.values.values())
        if present and present.count(present[0]) == len(self.known):
            return [list(self.known)]
        unordered = self.field is not None and not self.field.ordered
        by_value: defaultdict[Hashable, list[int]] = defaultdict(list)
        for pk in self.known:
            value = self.values.get(pk)
            if isinstance(value, list):
                value = tuple((sorted if unordered else list)(map(_comparable, value)))
            by_value[value].append(pk)
        return sorted(by_value.values(), key=len, reverse=True)

    @property
    def differs(self) -> bool:
        return len(self.holders) > 1

    @property
    def has_usual(self) -> bool:
        """Whether more than half share one value."""
        return bool(self.holders) and 2 * len(self.holders[0]) > len(self.known)

    @property
    def usual(self) -> Any:
        return self.values.get(self.holders[0][0]) if self.has_usual else None

    @cached_property
    def odd(self) -> set[int]:
        """The resources that lack the usual value, if there is one."""
        return {pk for others in self.holders[1:] for pk in others} if self.has_usual else set()

    def is_unknown(self, resource: Resource) -> bool:
        return self.path[0] == "tags" and not resource.tags_known


@dataclass(frozen=True)
class Matrix:
    settings: list[Setting]
    compared: int
    is_whole: bool  # whether every selected resource was compared


def compare(kind: Kind, selection: QuerySet[Resource], shown: Sequence[Resource]) -> Matrix:
    """Compare the shown resources with the first resources of the selection, in at most three queries."""
    # Sorting whole rows would drag every selected spec through the sort.
    first = list(selection.order_by(*ORDER).values_list("pk", flat=True)[: SAMPLE + 1])
    sample = {*first[:SAMPLE], *(resource.pk for resource in shown)}
    settings = settings_of(kind, Resource.objects.filter(pk__in=sample))
    return Matrix(settings, len(sample), is_whole=len(first) <= SAMPLE)


def settings_of(kind: Kind, resources: QuerySet[Resource]) -> list[Setting]:
    """Every leaf that any of the resources has, except the name, in the order of the field table."""
    rows = list(resources.order_by(*ORDER).values_list("pk", "cluster", "tags_known", "spec"))
    if kind is Kind.QUEUE:
        _name_groups({cluster for _, cluster, _, _ in rows if cluster}, [spec for *_, spec in rows])
    everyone, tagged = [pk for pk, *_ in rows], [pk for pk, _, tags_known, _ in rows if tags_known]
    by_spelling: dict[Path, Setting] = {}
    found: dict[Path, Setting] = {}
    for pk, _, _, spec in rows:
        for path, value in leaves(spec):
            if path not in by_spelling:
                holder = field_at(kind, path)
                folded = (*path[:-1], path[-1].lower()) if holder and holder.shape is Shape.SETTINGS else path
                new = Setting(path, holder, {}, tagged if path[0] == "tags" else everyone)
                by_spelling[path] = found.setdefault(folded, new)
            by_spelling[path].values[pk] = value
    found.pop(("name",), None)
    return _in_table_order(kind, found.values())


def _name_groups(clusters: set[int], specs: list[Spec]) -> None:
    """IDs never agree across clusters, so queues are compared by the names of their node groups."""
    groups = Resource.objects.filter(cluster__in=clusters, kind=Kind.NODE_GROUP)
    names = dict(groups.values_list("aws_id", "name"))
    for spec in specs:
        if ids := group_ids(spec):
            put(spec, QUEUE_GROUPS, sorted(names.get(each, each) for each in ids))


def _in_table_order(kind: Kind, settings: Iterable[Setting]) -> list[Setting]:
    places = {row.path: place for place, row in enumerate(fields_of(kind))}
    return sorted(
        settings,
        key=lambda each: (places[each.field.path] if each.field else len(places), each.path[-1].lower()),
    )


def _comparable(item: Any) -> str:
    return item if isinstance(item, str) else json.dumps(item, sort_keys=True)
