"""What each node group runs now, and what the fleet ran over a period."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from django.db.models import Q, QuerySet, Sum
from django.db.models.fields.json import KT
from django.utils import timezone

from pcsdash.fleet.models import Limits, Resource
from pcsdash.live import reservations, surveys
from pcsdash.live.models import DailyUsage, Survey, Topic
from pcsdash.live.panels import PanelState
from pcsdash.live.usage import DAY, midnight, overlap
from pcsdash.pcs.facts import instance_types, purchase_option
from pcsdash.pcs.fields import MAXIMUM, MINIMUM, own_tags
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.quotas import Size, size_of

# The share of a period that must have data for its figures to count as complete.
COMPLETE = 0.9
GROUP_ORDER = ["cluster__name", "name"]
_TOPICS = (Topic.INSTANCES, Topic.SIZES, Topic.USAGE)


@dataclass(frozen=True)
class GroupCapacity:
    """A figure that is None is not known."""

    id: int
    arn: str
    name: str
    cluster: str
    account: str  # its ID
    region: str
    instance_types: list[str]
    purchase_option: str
    running: int | None
    minimum: int
    maximum: int
    vcpus: int | None  # of the running nodes together
    gpus: int | None
    vcpus_per_node: int | None
    gpus_per_node: int | None
    node_hours: float | None  # in the period
    gpu_hours: float | None
    hours_counted: float  # for how much of the period its instances were counted
    reservation: reservations.Block | None


def node_groups(resources: QuerySet[Resource]) -> QuerySet[Resource]:
    groups = resources.filter(kind=Kind.NODE_GROUP, gone_at=None).select_related("cluster", "census")
    unused = ("instances", "lives", "recipe", "ended")
    return groups.defer("document", "cluster__document", "cluster__spec", *(f"census__{c}" for c in unused))


def rows_for(groups: Sequence[Resource], days: int) -> list[GroupCapacity]:
    """`groups` come from `node_groups`."""
    sizes = _sizes(groups)
    blocks = {each.location_id: each for each in surveys.find(_per_region([Topic.RESERVATIONS], groups))}
    usage = DailyUsage.objects.filter(resource__in=groups, day__gte=_period(days)[0]).values_list("resource")
    sums = {pk: hours for pk, *hours in usage.annotate(Sum("node_hours"), Sum("covered_hours"))}

    def row(group: Resource) -> GroupCapacity:
        assert group.cluster
        size, census = size_of(group.spec, sizes), getattr(group, "census", None)
        running, (node_hours, counted) = census.running if census else None, sums.get(group.pk, (None, 0))
        return GroupCapacity(
            id=group.pk,
            arn=group.arn,
            name=group.name,
            cluster=group.cluster.name,
            account=group.account_id,
            region=group.region,
            instance_types=instance_types(group.spec),
            purchase_option=purchase_option(group.spec),
            running=running,
            minimum=dig(group.spec, MINIMUM) or 0,
            maximum=dig(group.spec, MAXIMUM) or 0,
            vcpus=running * size["vcpus"] if size and running is not None else None,
            gpus=running * size["gpus"] if size and running is not None else None,
            vcpus_per_node=size["vcpus"] if size else None,
            gpus_per_node=size["gpus"] if size else None,
            node_hours=None if node_hours is None else round(node_hours, 1),
            gpu_hours=round(node_hours * size["gpus"], 1) if size and node_hours is not None else None,
            hours_counted=round(counted, 1),
            reservation=reservations.block_of(group, blocks[group.location_id]),
        )

    return [row(group) for group in groups]


def always_on(rows: Iterable[GroupCapacity]) -> list[GroupCapacity]:
    """The groups with a minimum, those that hold the most GPUs and then vCPUs first."""

    def held(row: GroupCapacity) -> list[int]:
        return [row.minimum * (each or 0) for each in (row.gpus_per_node, row.vcpus_per_node, 1)]

    return sorted((row for row in rows if row.minimum), key=held, reverse=True)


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
    period, now = _period(days), timezone.now()
    existed = resources.filter(Q(gone_at=None) | Q(gone_at__gte=midnight(period[0])))
    existed = existed.annotate(created=KT("document__createdAt")).defer("document")
    clusters = list(existed.filter(kind=Kind.CLUSTER).select_related("account").order_by("name", "pk"))
    groups, sizes = list(existed.filter(kind=Kind.NODE_GROUP)), _sizes(clusters)
    gpus = {group: size["gpus"] if (size := size_of(group.spec, sizes)) else None for group in groups}
    measured = [*clusters, *(group for group in groups if gpus[group] != 0)]
    stored = DailyUsage.objects.filter(resource__in=measured, day__gte=period[0])
    rows = {(row.resource_id, row.day): row for row in stored}
    by_day: defaultdict[date, _Tally] = defaultdict(lambda: defaultdict(float))
    by_cluster: defaultdict[int, _Tally] = defaultdict(lambda: defaultdict(float))
    for each in measured:
        life = (datetime.fromisoformat(vars(each)["created"]), each.gone_at or now)
        for day in period:
            expected = overlap(*life, midnight(day), midnight(day + DAY))
            for name, hours in _hours(each, rows.get((each.pk, day)), expected, gpus.get(each)).items():
                by_day[day][name] += hours
                by_cluster[each.cluster_id or each.pk][name] += hours

    def totals(name_of: Callable[[Resource], str]) -> list[Usage]:
        parts = defaultdict(list)
        for cluster in clusters:
            parts[name_of(cluster)].append(by_cluster[cluster.pk])
        found = (_usage(name, tallies) for name, tallies in parts.items())
        return sorted(found, key=lambda usage: -(usage.node_hours or 0))

    keys = Counter(key for cluster in clusters for key in sorted(own_tags(cluster.spec.get("tags"))))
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
        by_account=totals(lambda cluster: cluster.account.name),
        tag_key=tag_key,
        by_tag=totals(lambda cluster: (cluster.spec.get("tags") or {}).get(tag_key, "")) if tag_key else [],
        ran_nothing=[
            each
            for each in per_cluster
            if each.used_hours is not None
            and not (by_cluster[each.id]["used"] or each.has_gaps or each.is_gone)
        ],
        tag_keys=sorted(keys),
    )


def _hours(resource: Resource, row: DailyUsage | None, expected: float, gpus: int | None) -> dict[str, float]:
    """One day of a cluster, or of a node group that has GPUs or whose size is not known."""
    row = row or DailyUsage()
    if resource.kind == Kind.CLUSTER:
        figures = {"nodes": row.node_hours, "used": row.used_hours, "idle": row.idle_hours}
        return {"expected": expected, "covered": min(row.covered_hours, expected), **figures}
    covered = min(row.covered_hours, expected) if gpus else 0
    return {"gpu_expected": expected, "gpu_covered": covered, "gpus": row.node_hours * (gpus or 0)}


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


@dataclass(frozen=True)
class RegionReading:
    topic: str
    account: str  # its ID
    region: str
    reading: PanelState


def readings_for(resources: QuerySet[Resource]) -> list[RegionReading]:
    """How each region's figures were last read. A worker then refreshes those that are stale."""
    clusters = resources.filter(kind=Kind.CLUSTER, gone_at=None).only(
        "location", "cluster", "account", "region"
    )
    wanted = _per_region(_TOPICS, clusters)
    # Instances and sizes are polled often enough, and a fleet has too many regions to hurry them all.
    asked = {survey.key: survey for survey in surveys.ask(each for each in wanted if each[0] == Topic.USAGE)}
    found: list[Survey] = [asked.get(survey.key, survey) for survey in surveys.find(wanted)]
    return [
        RegionReading(topic, each.account_id, each.region, PanelState.of(survey))
        for (topic, each), survey in zip(wanted, found, strict=True)
    ]


def _per_region(topics: Iterable[Topic], resources: Iterable[Resource]) -> list[surveys.Wanted]:
    one_each = {each.location_id: each for each in resources}
    return [(topic, each) for topic in topics for each in one_each.values()]


def _period(days: int) -> list[date]:
    today = timezone.now().date()
    return [today - ago * DAY for ago in reversed(range(days))]


def _sizes(resources: Iterable[Resource]) -> dict[str, Size]:
    """A type is the same size in every region."""
    known = Limits.objects.filter(pk__in={each.location_id for each in resources})
    return {name: size for sizes in known.values_list("sizes", flat=True) for name, size in sizes.items()}
