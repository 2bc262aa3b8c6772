"""What the node groups run now, and how that was read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

from django.db.models import Count, QuerySet, Sum
from django.utils import timezone

from pcsdash.fleet.conditions import spec_text
from pcsdash.fleet.models import Limits, Resource
from pcsdash.live import reservations, surveys
from pcsdash.live.models import DailyUsage, Survey, Topic
from pcsdash.live.panels import PanelState
from pcsdash.live.usage import DAY
from pcsdash.pcs.facts import instance_types, purchase_option
from pcsdash.pcs.fields import MAXIMUM, MINIMUM
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.quotas import Size, size_of

GROUP_ORDER = ["cluster__name", "name"]
_TOPICS = (Topic.INSTANCES, Topic.SIZES, Topic.USAGE)
# A node group's instance types, as JSON text. A fleet has few different ones.
TYPES = spec_text("instanceConfigs")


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
    sizes = known_sizes()
    read = Survey.of_regions([Topic.RESERVATIONS], {group.location_id for group in groups})
    blocks = {each.location_id: each for each in read}
    usage = DailyUsage.objects.filter(resource__in=groups, day__gte=period_of(days)[0]).values_list(
        "resource"
    )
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


def rows_by_id(ids: Sequence[int], days: int) -> list[GroupCapacity]:
    groups = node_groups(Resource.objects.all()).in_bulk(ids)
    return rows_for([groups[pk] for pk in ids if pk in groups], days)


@dataclass(frozen=True)
class Running:
    """What the node groups run together. A figure is None if it is known for none of them."""

    nodes: int | None
    vcpus: int | None
    gpus: int | None
    groups: int
    uncounted: int  # the groups that are missing from a figure


def running_in(resources: QuerySet[Resource]) -> Running:
    by_types = resources.filter(kind=Kind.NODE_GROUP, gone_at=None).annotate(types=TYPES).values_list("types")
    rows, sizes = list(by_types.annotate(Sum("census__running"), Count("census"), Count("pk"))), known_sizes()
    known = [(nodes, counted, size_of_types(types, sizes)) for types, nodes, counted, _ in rows if counted]
    sized = [(nodes, counted, size) for nodes, counted, size in known if size]
    groups = sum(number for *_, number in rows)

    def total(figures: list[int]) -> int | None:
        return sum(figures) if figures or not groups else None

    return Running(
        nodes=total([nodes for nodes, _, _ in known]),
        vcpus=total([nodes * size["vcpus"] for nodes, _, size in sized]),
        gpus=total([nodes * size["gpus"] for nodes, _, size in sized]),
        groups=groups,
        uncounted=groups - sum(counted for _, counted, _ in sized),
    )


def always_on(resources: QuerySet[Resource]) -> list[int]:
    """The IDs of the groups with a minimum, those that hold the most GPUs and then vCPUs first."""
    groups = resources.filter(kind=Kind.NODE_GROUP, gone_at=None).annotate(
        minimum=spec_text("__".join(MINIMUM))
    )
    rows = groups.exclude(minimum__in=("", "0")).order_by(*GROUP_ORDER).values_list("pk", "minimum", TYPES)
    sizes = known_sizes()

    @cache
    def held(minimum: str, types: str) -> list[int]:
        size = size_of_types(types, sizes) or Size(vcpus=0, gpus=0)
        return [int(minimum) * each for each in (size["gpus"], size["vcpus"], 1)]

    return [pk for pk, *_ in sorted(rows, key=lambda row: held(*row[1:]), reverse=True)]


@dataclass(frozen=True)
class RegionReading:
    topic: str
    account: str  # its ID
    region: str
    reading: PanelState


def readings_for(resources: QuerySet[Resource]) -> list[RegionReading]:
    """How each region's figures were last read. A worker then refreshes those that are stale."""
    clusters = resources.filter(kind=Kind.CLUSTER, gone_at=None)
    rows = clusters.values_list("location", "account", "region").distinct().order_by("account", "region")
    places = {pk: (account, region) for pk, account, region in rows}
    found = Survey.of_regions(_TOPICS, places)
    # Instances and sizes are polled often enough, and a fleet has too many regions to hurry them all.
    surveys.make_due([survey for survey in found if survey.topic == Topic.USAGE])
    return [RegionReading(each.topic, *places[each.location_id], PanelState.of(each)) for each in found]


def period_of(days: int) -> list[date]:
    today = timezone.now().date()
    return [today - ago * DAY for ago in reversed(range(days))]


def known_sizes() -> dict[str, Size]:
    """A type is the same size in every region."""
    known = Limits.objects.values_list("sizes", flat=True).distinct()
    return {name: size for sizes in known for name, size in sizes.items()}


def size_of_types(types: str, sizes: dict[str, Size]) -> Size | None:
    return size_of({"instanceConfigs": json.loads(types or "[]")}, sizes)
