"""The node-hours and GPU-hours of a period, by day, cluster, account and tag."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import BigIntegerField, Count, F, Q, QuerySet, Sum, TextField, Value
from django.db.models.functions import Coalesce, Greatest
from django.utils import timezone

from pcsdash.fleet.conditions import JsonText
from pcsdash.fleet.models import Resource
from pcsdash.live.capacity import TYPES, known_sizes, period_of, size_of_types
from pcsdash.live.models import Survey, Topic
from pcsdash.live.readers import READERS
from pcsdash.live.usage import DAY, HOUR, midnight, overlap, whole_hour
from pcsdash.pcs.fields import own_tags
from pcsdash.pcs.kinds import Kind

# The share of a period that must have data for its figures to count as complete.
COMPLETE = 0.9
# A reader whose next read is this late has stopped.
_OVERDUE = timedelta(minutes=30)


@dataclass(frozen=True)
class Usage:
    """Of a day, a cluster, an account or a tag value. None stands for no data, and is never 0."""

    name: str
    node_hours: float | None  # these four are from CloudWatch, which has them only for whole clusters
    used_hours: float | None
    idle_hours: float | None
    idle_share: float | None
    coverage: float  # the share of the time, from 0 to 1, for which CloudWatch has data
    gpu_hours: float | None
    gpu_coverage: float  # the same for pcsdash's own counts of GPU nodes

    @property
    def has_gaps(self) -> bool:
        return self.coverage < COMPLETE

    @property
    def has_gpu_gaps(self) -> bool:
        return self.gpu_coverage < COMPLETE


@dataclass(frozen=True)
class ClusterUsage(Usage):
    id: int
    arn: str
    account: str  # its ID
    region: str
    is_gone: bool


@dataclass(frozen=True)
class FleetUsage:
    total: Usage
    days: list[Usage]
    clusters: list[ClusterUsage]
    by_account: list[Usage]
    tag_key: str
    by_tag: list[Usage]  # the clusters without the tag are under ""
    ran_nothing: list[ClusterUsage]
    tag_keys: list[str]


# Hours by name. Besides the figures, it counts the hours that have data, and those that should.
_Tally = defaultdict[str, float]
_Tallies = defaultdict[Any, _Tally]
_CLUSTER = Coalesce("cluster", "pk", output_field=BigIntegerField())


def usage_of(resources: QuerySet[Resource], days: int, tag_key: str = "") -> FleetUsage:
    """Totals for the clusters among the resources, including those deleted during the period."""
    period = period_of(days)
    existed = resources.filter(Q(gone_at=None) | Q(gone_at__gte=midnight(period[0])))
    rows = existed.filter(kind=Kind.CLUSTER).annotate(tags=F("spec__tags")).order_by("name", "pk")
    columns = ("pk", "name", "arn", "account_id", "account__name", "region", "gone_at", "tags")
    clusters = list(rows.values_list(*columns, named=True))
    by_day, by_cluster = _tallies(existed, period)

    def totals(name_of: Callable[[Any], str]) -> list[Usage]:
        parts = defaultdict(list)
        for cluster in clusters:
            parts[name_of(cluster)].append(by_cluster[cluster.pk])
        found = (Usage(name, **_figures(_sum(tallies))) for name, tallies in parts.items())
        return sorted(found, key=lambda usage: -(usage.node_hours or 0))

    keys = Counter(key for cluster in clusters for key in sorted(own_tags(cluster.tags)))
    tag_key = tag_key or next((key for key, _ in keys.most_common(1)), "")
    per_cluster = [
        ClusterUsage(
            each.name,
            **_figures(by_cluster[each.pk]),
            id=each.pk,
            arn=each.arn,
            account=each.account_id,
            region=each.region,
            is_gone=each.gone_at is not None,
        )
        for each in clusters
    ]
    return FleetUsage(
        total=Usage("", **_figures(_sum(by_day.values()))),
        days=[Usage(day.isoformat(), **_figures(by_day[day])) for day in period],
        clusters=per_cluster,
        by_account=totals(lambda cluster: cluster.account__name),
        tag_key=tag_key,
        by_tag=totals(lambda cluster: (cluster.tags or {}).get(tag_key, "")) if tag_key else [],
        ran_nothing=[
            each
            for each in sorted(per_cluster, key=lambda usage: -(usage.node_hours or 0))
            if each.used_hours is not None
            and not (by_cluster[each.id]["used"] or each.has_gaps or each.is_gone)
        ],
        tag_keys=sorted(keys),
    )


def _tallies(resources: QuerySet[Resource], period: list[date]) -> tuple[_Tallies, _Tallies]:
    """The hours by day and by cluster: of the clusters, and of the groups that may have GPUs."""
    in_use = resources.filter(kind=Kind.NODE_GROUP).values_list(TYPES, flat=True).distinct()
    sizes = known_sizes()
    gpus = {types: size["gpus"] if (size := size_of_types(types, sizes)) else None for types in in_use}
    may_have_gpus = Q(kind=Kind.NODE_GROUP, types__in=[types for types in gpus if gpus[types] != 0])
    measured = resources.annotate(types=TYPES).filter(Q(kind=Kind.CLUSTER) | may_have_gpus)

    by_day, by_cluster = _expected(measured, period)
    stored = measured.filter(usage__day__range=(period[0], period[-1]))
    sums = [Sum(f"usage__{name}_hours") for name in ("covered", "node", "used", "idle")]
    for key, tallies in ((F("usage__day"), by_day), (_CLUSTER, by_cluster)):
        for at, kind, types, covered, nodes, used, idle in stored.values_list(key, "kind", "types").annotate(
            *sums
        ):
            tally = tallies[at]
            if kind == Kind.CLUSTER:
                tally.update(covered=covered, nodes=nodes, used=used, idle=idle)
            elif gpus_per_node := gpus[types]:
                tally["gpu_covered"] += covered
                tally["gpus"] += nodes * gpus_per_node
    return by_day, by_cluster


def _expected(measured: QuerySet[Resource], period: list[date]) -> tuple[_Tallies, _Tallies]:
    """By day and by cluster, the hours in which a resource existed: `expected` to have data, or `pending`."""
    now = timezone.now()
    read_until = _read_until(now)
    # Times are ISO text in UTC, which sorts as they do. Most lives then become one, the whole period.
    born = Greatest(
        JsonText("document__createdAt"), Value(midnight(period[0]).isoformat()), output_field=TextField()
    )
    by_day: _Tallies = defaultdict(lambda: defaultdict(float))
    by_cluster: _Tallies = defaultdict(lambda: defaultdict(float))
    lives: Counter[tuple[str, datetime, datetime]] = Counter()
    rows = measured.values_list(_CLUSTER, "location", "kind", born, "gone_at").annotate(Count("pk"))
    for cluster, location, kind, since, gone, number in rows:
        prefix, topic = ("", Topic.USAGE) if kind == Kind.CLUSTER else ("gpu_", Topic.INSTANCES)
        start, end = datetime.fromisoformat(since), gone or now
        read = min(max(read_until.get((topic, location), now), start), end)
        for name, life in ((f"{prefix}expected", (start, read)), (f"{prefix}pending", (read, end))):
            by_cluster[cluster][name] += number * max((life[1] - life[0]) / HOUR, 0)
            lives[name, *life] += number
    for (name, start, end), number in lives.items():
        for day in period:
            if start.date() <= day <= end.date():
                by_day[day][name] += number * overlap(start, end, midnight(day), midnight(day + DAY))
    return by_day, by_cluster


def _read_until(now: datetime) -> dict[tuple[str, int], datetime]:
    """By topic and region, where the data ends. A reader that has stopped is left out."""
    surveys = Survey.objects.filter(topic__in=(Topic.USAGE, Topic.INSTANCES))
    return {
        (topic, location): whole_hour(at) if topic == Topic.USAGE else at
        for topic, location, at in surveys.values_list("topic", "location", "read_at")
        if at
        and (now - at - _OVERDUE).total_seconds() < (READERS[Topic(topic)].every or 0) * settings.SYNC_SECONDS
    }


def _sum(tallies: Iterable[_Tally]) -> _Tally:
    hours: _Tally = defaultdict(float)
    for tally in tallies:
        for key, value in tally.items():
            hours[key] += value
    return hours


def _coverage(covered: float, expected: float, pending: float) -> float:
    """The hour in which a resource was made may count as covered whole."""
    if expected:
        return min(covered / expected, 1)
    # If all of the time is still to be read, the figures are not known.
    return 0 if pending and not covered else 1


def _figures(hours: _Tally) -> dict[str, Any]:
    """The members of a Usage."""
    coverage = _coverage(hours["covered"], hours["expected"], hours["pending"])
    gpu_coverage = _coverage(hours["gpu_covered"], hours["gpu_expected"], hours["gpu_pending"])
    return {
        "node_hours": round(hours["nodes"], 1) if coverage else None,
        "used_hours": round(hours["used"], 1) if coverage else None,
        "idle_hours": round(hours["idle"], 1) if coverage else None,
        "idle_share": round(hours["idle"] / hours["nodes"], 3) if hours["nodes"] else None,
        "coverage": round(coverage, 3),
        "gpu_hours": round(hours["gpus"], 1) if gpu_coverage else None,
        "gpu_coverage": round(gpu_coverage, 3),
    }
