"""The node-hours and GPU-hours of a period, by day, cluster, account and tag."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.fields.json import KT
from django.utils import timezone

from pcsdash.fleet.models import Resource
from pcsdash.live.capacity import TYPES, known_sizes, period_of, size_of_types
from pcsdash.live.models import DailyUsage
from pcsdash.live.usage import DAY, midnight, overlap
from pcsdash.pcs.fields import own_tags
from pcsdash.pcs.kinds import Kind

# The share of a period that must have data for its figures to count as complete.
COMPLETE = 0.9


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
        found = (_usage(name, tallies) for name, tallies in parts.items())
        return sorted(found, key=lambda usage: -(usage.node_hours or 0))

    keys = Counter(key for cluster in clusters for key in sorted(own_tags(cluster.tags)))
    tag_key = tag_key or next((key for key, _ in keys.most_common(1)), "")
    per_cluster = [
        ClusterUsage(
            **vars(_usage(each.name, [by_cluster[each.pk]])),
            id=each.pk,
            arn=each.arn,
            account=each.account_id,
            region=each.region,
            is_gone=each.gone_at is not None,
        )
        for each in clusters
    ]
    return FleetUsage(
        total=_usage("", by_day.values()),
        days=[_usage(day.isoformat(), [by_day[day]]) for day in period],
        clusters=per_cluster,
        by_account=totals(lambda cluster: cluster.account__name),
        tag_key=tag_key,
        by_tag=totals(lambda cluster: (cluster.tags or {}).get(tag_key, "")) if tag_key else [],
        ran_nothing=[
            each
            for each in per_cluster
            if each.used_hours is not None
            and not (by_cluster[each.id]["used"] or each.has_gaps or each.is_gone)
        ],
        tag_keys=sorted(keys),
    )


def _tallies(
    resources: QuerySet[Resource], period: list[date]
) -> tuple[dict[date, _Tally], dict[int, _Tally]]:
    """The hours by day and by cluster: of the clusters, and of the groups that may have GPUs."""
    in_use = resources.filter(kind=Kind.NODE_GROUP).values_list(TYPES, flat=True).distinct()
    sizes = known_sizes()
    gpus = {types: size["gpus"] if (size := size_of_types(types, sizes)) else None for types in in_use}
    may_have_gpus = Q(kind=Kind.NODE_GROUP, types__in=[types for types in gpus if gpus[types] != 0])
    measured = resources.annotate(types=TYPES).filter(Q(kind=Kind.CLUSTER) | may_have_gpus)
    start, now = midnight(period[0]), timezone.now()

    @cache  # Most lives span the whole period.
    def hours_alive(born: datetime, gone: datetime) -> dict[date, float]:
        return {day: overlap(born, gone, midnight(day), midnight(day + DAY)) for day in period}

    by_day: defaultdict[date, _Tally] = defaultdict(lambda: defaultdict(float))
    by_cluster: defaultdict[int, _Tally] = defaultdict(lambda: defaultdict(float))
    lives: Counter[tuple[str, datetime, datetime]] = Counter()
    about = {}
    columns = ("pk", "cluster", "types", KT("document__createdAt"), "gone_at")
    for pk, cluster, types, created, gone in measured.values_list(*columns):
        name = "gpu_expected" if cluster else "expected"
        life = (max(datetime.fromisoformat(created), start), gone or now)
        about[pk] = (cluster, gpus.get(types), expected := hours_alive(*life))
        by_cluster[cluster or pk][name] += sum(expected.values())
        lives[name, *life] += 1
    for (name, born, gone), number in lives.items():
        for day, hours in hours_alive(born, gone).items():
            by_day[day][name] += number * hours

    stored = DailyUsage.objects.filter(resource__in=list(about), day__range=(period[0], period[-1]))
    figures = ("covered_hours", "node_hours", "used_hours", "idle_hours")
    for pk, day, covered, nodes, used, idle in stored.values_list("resource", "day", *figures):
        cluster, gpus_per_node, expected = about[pk]
        for tally in (by_day[day], by_cluster[cluster or pk]):
            if not cluster:
                tally["covered"] += min(covered, expected[day])
                tally["nodes"] += nodes
                tally["used"] += used
                tally["idle"] += idle
            elif gpus_per_node:
                tally["gpu_covered"] += min(covered, expected[day])
                tally["gpus"] += nodes * gpus_per_node
    return by_day, by_cluster


def _usage(name: str, tallies: Iterable[_Tally]) -> Usage:
    hours: _Tally = defaultdict(float)
    for tally in tallies:
        for key, value in tally.items():
            hours[key] += value

    def coverage(source: str) -> float:
        return hours[f"{source}covered"] / hours[f"{source}expected"] if hours[f"{source}expected"] else 1

    def known(figure: str, source: str = "") -> float | None:
        return round(hours[figure], 1) if coverage(source) else None

    return Usage(
        name,
        node_hours=known("nodes"),
        used_hours=known("used"),
        idle_hours=known("idle"),
        idle_share=round(hours["idle"] / hours["nodes"], 3) if hours["nodes"] else None,
        coverage=round(coverage(""), 3),
        gpu_hours=known("gpus", "gpu_"),
        gpu_coverage=round(coverage("gpu_"), 3),
    )
