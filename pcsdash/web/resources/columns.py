"""The columns of the three resource lists. The page and its CSV show the same ones."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count
from django.urls import reverse

from pcsdash.fleet.models import Problem, Resource
from pcsdash.pcs.facts import filter_is_on
from pcsdash.pcs.fields import MAXIMUM, MINIMUM, QUEUE_GROUPS, SLURM_SETTINGS, VERSION, Path
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.spec import value_at
from pcsdash.web.wording import field_of, value_words

LIST_NAMES = {Kind.CLUSTER: "cluster-list", Kind.NODE_GROUP: "node-group-list", Kind.QUEUE: "queue-list"}


def group_names(clusters: Iterable[int | None]) -> dict[str, str]:
    """The names of these clusters' node groups, by ID. Deleted ones are included, since diffs show them."""
    groups = Resource.objects.filter(cluster__in=set(clusters), kind=Kind.NODE_GROUP)
    return dict(groups.values_list("aws_id", "name"))


@dataclass(frozen=True)
class Row:
    """A resource, with the related names and counts that its list shows."""

    resource: Resource
    names: dict[str, str]
    problems: int = 0
    children: Counter[str] = field(default_factory=Counter)

    def words(self, *path: str) -> str:
        kind = Kind(self.resource.kind)
        value = value_at(kind, self.resource.spec, path)
        words = "" if value is None else value_words(field_of(path, kind), value, self.names)
        return words.replace("\n", ", ")


def rows_of(kind: Kind, resources: Sequence[Resource]) -> list[Row]:
    """The list's rows, in a fixed number of queries."""
    problems = Problem.objects.open().unmuted()
    problem_counts: Counter[int | None] = Counter(
        problems.filter(resource__in=resources).values_list("resource", flat=True)
    )
    children: dict[int, Counter[str]] = {resource.pk: Counter() for resource in resources}
    if kind is Kind.CLUSTER:
        # A cluster counts its children's problems, since it stays ACTIVE when a node group fails.
        of_children = problems.filter(resource__cluster__in=resources)
        problem_counts.update(of_children.values_list("resource__cluster", flat=True))
        family = Resource.objects.live().filter(cluster__in=resources)
        for cluster, child_kind, number in family.values_list("cluster", "kind").annotate(Count("pk")):
            children[cluster][child_kind] = number
    names = group_names(queue.cluster_id for queue in resources) if kind is Kind.QUEUE else {}
    return [Row(each, names, problem_counts[each.pk], children[each.pk]) for each in resources]


@dataclass(frozen=True)
class Column:
    label: str
    value: Callable[[Row], Any]
    sort: str = ""  # its key in SORTS
    link: Callable[[Row], str] | None = None
    css: str = ""


SORTS = {
    "name": ("name",),
    "status": ("status", "name"),
    "account": ("account__name", "name"),
    "region": ("region", "name"),
    "modified": ("modified_at",),
    "cluster": ("cluster_name", "name"),
    "version": ("version", "name"),
}


def _field(label: str, path: Path, sort: str = "", css: str = "") -> Column:
    return Column(label, lambda row: row.words(*path), sort, css=css)


def _count(label: str, kind: Kind) -> Column:
    def link(row: Row) -> str:
        return f"{reverse(LIST_NAMES[kind])}?cluster={row.resource.aws_id}"

    return Column(label, lambda row: row.children[kind], link=link, css="text-end")


def _bound(label: str, path: Path) -> Column:
    return Column(label, lambda row: dig(row.resource.spec, path), css="text-end")


_PLACE = (
    Column("Account", lambda row: row.resource.account.name, "account"),
    Column("Region", lambda row: row.resource.region, "region"),
)
_CLUSTER = Column(
    "Cluster",
    lambda row: row.resource.cluster_name,  # type: ignore[attr-defined]
    "cluster",
    lambda row: reverse("resource", args=[row.resource.cluster_id]),
)

# Every list begins with name and status, and ends with when AWS last modified the resource.
COLUMNS = {
    Kind.CLUSTER: (
        *_PLACE,
        _field("Slurm", VERSION, "version"),
        _field("Size", ("size",)),
        _count("Groups", Kind.NODE_GROUP),
        _count("Queues", Kind.QUEUE),
        Column("CLI filter", lambda row: "On" if filter_is_on(row.resource.spec) else "Off"),
    ),
    Kind.NODE_GROUP: (
        _CLUSTER,
        *_PLACE,
        _field("Instance types", ("instanceConfigs",), css="clipped"),
        _bound("Min", MINIMUM),
        _bound("Max", MAXIMUM),
        _field("Purchase", ("purchaseOption",)),
    ),
    Kind.QUEUE: (
        _CLUSTER,
        *_PLACE,
        _field("Node groups", QUEUE_GROUPS, css="clipped"),
        _field("Default", (*SLURM_SETTINGS, "Default")),
        _field("Max time", (*SLURM_SETTINGS, "MaxTime")),
    ),
}
