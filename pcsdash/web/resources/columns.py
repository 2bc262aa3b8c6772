"""The columns of the three resource lists. The page and its CSV show the same ones."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from django.db.models import Count, Q, prefetch_related_objects
from django.urls import reverse
from django.utils.text import capfirst

from pcsdash.fleet.conditions import spec_text
from pcsdash.fleet.extra_columns import TAG_PREFIX
from pcsdash.fleet.incidents import Incident, Member, incidents_in, worst_by_resource
from pcsdash.fleet.models import Problem, Resource
from pcsdash.fleet.ownership import owner_of
from pcsdash.pcs.facts import filter_is_on
from pcsdash.pcs.fields import MAXIMUM, MINIMUM, QUEUE_GROUPS, SLURM_SETTINGS, VERSION, Path
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.spec import value_at
from pcsdash.web.links import url_for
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
    worst: tuple[Incident, Member] | None = None  # with its problem on this resource, or on a child
    groups: Sequence[
        tuple[int | None, str]
    ] = ()  # the running nodes and AMI of itself, or of its node groups

    @property
    def full_name(self) -> str:
        cluster = getattr(self.resource, "cluster_name", "")
        return f"{cluster} / {self.resource.name}" if cluster else self.resource.name

    @property
    def trouble(self) -> str:
        """Its worst incident in a few words."""
        if not self.worst:
            return ""
        member = self.worst[1]
        if member.resource_id != self.resource.pk:
            return f"{member.name}{member.phrase}"
        return capfirst(member.phrase.lstrip(": ").removeprefix("is "))

    @property
    def running(self) -> int | None:
        counts = [running for running, _ in self.groups if running is not None]
        is_known = len(counts) == len(self.groups) and Kind.NODE_GROUP not in self.resource.unlisted
        return sum(counts) if is_known else None

    def words(self, *path: str) -> str:
        kind = Kind(self.resource.kind)
        value = value_at(kind, self.resource.spec, path)
        words = "" if value is None else value_words(field_of(path, kind), value, self.names)
        return words.replace("\n", ", ")


def rows_of(kind: Kind, resources: Sequence[Resource], extras: Collection[str] = ()) -> list[Row]:
    """The list's rows, in a fixed number of queries. `extras` are the keys of the added columns."""
    ids = [resource.pk for resource in resources]
    # A cluster has its children's problems, since it stays ACTIVE when a node group fails.
    family = Resource.objects.filter(Q(pk__in=ids) | Q(cluster__in=ids))
    incidents = incidents_in(Problem.objects.open().unmuted().filter(resource__in=family))
    members = [member for incident in incidents for member in incident.members]
    problems = Counter(pk for member in members for pk in (member.resource_id, member.parent_id))
    worst = worst_by_resource(incidents)

    children: defaultdict[int, Counter[str]] = defaultdict(Counter)
    if kind is Kind.CLUSTER:
        counts = Resource.objects.live().filter(cluster__in=ids).values_list("cluster", "kind")
        for cluster, child_kind, number in counts.annotate(Count("pk")):
            children[cluster][child_kind] = number
    groups = defaultdict(list)
    if "running" in extras or "ami" in extras:
        found = family.live().filter(kind=Kind.NODE_GROUP).annotate(ami=spec_text("amiId"))
        for pk, cluster, running, ami in found.values_list("pk", "cluster", "census__running", "ami"):
            groups[cluster if kind is Kind.CLUSTER else pk].append((running, ami))
    if "owner" in extras:
        prefetch_related_objects(resources, "cluster")
    names = group_names(queue.cluster_id for queue in resources) if kind is Kind.QUEUE else {}
    return [
        Row(each, names, problems[each.pk], children[each.pk], worst.get(each.pk), groups[each.pk])
        for each in resources
    ]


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
    list_url = cache(lambda: reverse(LIST_NAMES[kind]))

    def link(row: Row) -> str:
        return f"{list_url()}?cluster={row.resource.aws_id}"

    def count(row: Row) -> int | str:
        return "not known" if kind in row.resource.unlisted else row.children[kind]

    return Column(label, count, link=link, css="text-end")


def _bound(label: str, path: Path) -> Column:
    return Column(label, lambda row: dig(row.resource.spec, path), css="text-end")


_PLACE = (
    Column("Account", lambda row: row.resource.account.name, "account"),
    Column("Region", lambda row: row.resource.region, "region"),
)
# Only the CSV has this column. On the page, a child's name includes its cluster's.
CLUSTER = Column(
    "Cluster",
    lambda row: row.resource.cluster_name,  # type: ignore[attr-defined]
    "cluster",
    lambda row: url_for("resource", row.resource.cluster_id or 0),
)

# Every list begins with name, status and worst incident, and ends with when AWS last modified the resource.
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
        CLUSTER,
        *_PLACE,
        _field("Instance types", ("instanceConfigs",), css="clipped"),
        _bound("Min", MINIMUM),
        _bound("Max", MAXIMUM),
        _field("Purchase", ("purchaseOption",)),
    ),
    Kind.QUEUE: (
        CLUSTER,
        *_PLACE,
        _field("Node groups", QUEUE_GROUPS, css="clipped"),
        _field("Default", (*SLURM_SETTINGS, "Default")),
        _field("Max time", (*SLURM_SETTINGS, "MaxTime")),
    ),
}

_EXTRAS = {
    "running": Column("Running nodes", lambda row: row.running, css="text-end"),
    "ami": Column("AMI", lambda row: ", ".join(sorted({ami for _, ami in row.groups if ami})), css="lines"),
    "owner": Column("Owner", lambda row: owner_of(row.resource), css="clipped"),
}


def extra_column(key: str) -> Column:
    """The column for one of `fleet.extra_columns`."""
    tag = key.removeprefix(TAG_PREFIX)

    def value(row: Row) -> str | None:
        return row.resource.spec["tags"].get(tag, "") if row.resource.tags_known else None

    return _EXTRAS.get(key) or Column(f"Tag {tag}", value, css="clipped")
