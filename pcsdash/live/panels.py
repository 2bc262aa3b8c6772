"""The live panels' data for pages and the API, from the latest surveys, in a fixed number of queries."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Min, Q
from django.utils import timezone

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.changes.models import Change, Step
from pcsdash.fleet.models import Resource
from pcsdash.live import pending, readers, slurm, surveys
from pcsdash.live.log_delivery import Log, logs_of
from pcsdash.live.models import Census, Survey, Topic
from pcsdash.pcs.fields import MAXIMUM, MINIMUM
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.regions import console_url
from pcsdash.work import from_now

_MAX_MARKS = 30


@dataclass(frozen=True)
class PanelState:
    """The state of one panel's data. If `error` is set, any data is from the earlier read at `read_at`."""

    state: str  # off, waiting, denied, failed or ok
    read_at: datetime | None = None
    error: str = ""
    is_stale: bool = False  # and no refresh has been requested
    is_expected: bool = False  # a refresh was just requested, so data should arrive in seconds

    @classmethod
    def of(cls, survey: Survey) -> "PanelState":
        state = (
            "denied" if survey.denied else "failed" if survey.error else "ok" if survey.read_at else "waiting"
        )
        is_expected = survey.due_at is not None and from_now(-20) < survey.due_at <= from_now(0)
        return cls(state, survey.read_at, survey.error, surveys.needs_asking(survey), is_expected)


@dataclass(frozen=True)
class GroupCount:
    id: int
    arn: str
    name: str
    minimum: int
    maximum: int
    running: int | None  # None: not counted yet
    present: int  # with those that are starting or shutting down
    old: int
    below_since: datetime | None
    console_url: str

    @classmethod
    def of(cls, group: Resource) -> "GroupCount":
        census: Census | None = getattr(group, "census", None)
        tagged = f"Instances:tag:aws:pcs:compute-node-group-id={group.aws_id}"
        return cls(
            id=group.pk,
            arn=group.arn,
            name=group.name,
            minimum=dig(group.spec, MINIMUM) or 0,
            maximum=dig(group.spec, MAXIMUM) or 0,
            running=census.running if census else None,
            present=census.present if census else 0,
            old=census.old if census else 0,
            below_since=census.below_since if census else None,
            console_url=console_url(group.region, "ec2", tagged),
        )


@dataclass(frozen=True)
class InstanceRow:
    id: str
    state: str
    type: str
    ami: str
    launched_at: datetime
    old: bool
    console_url: str


@dataclass(frozen=True)
class GroupPanel:
    reading: PanelState
    count: GroupCount
    instances: list[InstanceRow]


@dataclass(frozen=True)
class ClusterPanels:
    readings: dict[str, PanelState]  # by topic
    groups: list[GroupCount]
    capacity: list[dict[str, float]]
    slurm: dict[str, Any]
    logs: list[Log]
    endpoints: list[dict[str, str]]
    secret_arn: str | None


@dataclass(frozen=True)
class ChangeMark:
    change_id: int
    at: datetime
    reason: str


def change_marks(user: User, cluster: Resource) -> list[ChangeMark]:
    """When each pcsdash change first wrote to the cluster or its children, within the chart's period."""
    family = Resource.objects.filter(Q(pk=cluster.pk) | Q(cluster=cluster))
    steps = Step.objects.filter(resource__in=family, sent_at__gte=timezone.now() - readers.CAPACITY_SPAN)
    changes = scoped(user, Change.objects.filter(steps__in=steps)).annotate(at=Min("steps__sent_at"))
    return [
        ChangeMark(*row) for row in changes.order_by("-at").values_list("pk", "at", "reason")[:_MAX_MARKS]
    ]


def group_counts(cluster: Resource) -> list[GroupCount]:
    groups = cluster.children.live().filter(kind=Kind.NODE_GROUP).select_related("census").order_by("name")
    unused = ("document", "census__instances", "census__lives", "census__recipe")
    return [GroupCount.of(group) for group in groups.defer(*unused)]


def ask_about(resource: Resource, topics: Collection[str] = Topic.values) -> None:
    """Ask the workers to refresh the resource's stale panels on these topics."""
    surveys.ask(_shown_for(resource, topics))


def _shown_for(resource: Resource, among: Collection[str] = Topic.values) -> list[surveys.Wanted]:
    topics = [Topic.INSTANCES]
    if resource.kind == Kind.CLUSTER:
        topics += [Topic.CAPACITY, Topic.LOGS, *([] if slurm.why_unavailable(resource) else [Topic.SLURM])]
    return [(topic, resource) for topic in topics if topic in among]


def cluster_panels(cluster: Resource, topics: Collection[str] = Topic.values) -> ClusterPanels:
    """A cluster's panels. Those on other topics than these are left empty."""
    found = {survey.topic: survey for survey in surveys.find(_shown_for(cluster, topics))}
    readings = {str(topic): PanelState.of(survey) for topic, survey in found.items()}
    data = {topic: survey.data for topic, survey in found.items() if survey.read_at}
    return ClusterPanels(
        readings={str(Topic.SLURM): PanelState("off", error=slurm.why_unavailable(cluster))} | readings,
        groups=group_counts(cluster) if Topic.INSTANCES in topics else [],
        capacity=data.get(Topic.CAPACITY, {}).get("points", []),
        slurm=pending.explained(cluster, data.get(Topic.SLURM, {})),
        logs=logs_of(cluster, data[Topic.LOGS]["sources"]) if Topic.LOGS in data else [],
        endpoints=cluster.document.get("endpoints", []),
        secret_arn=readers.secret_of(cluster).get("secretArn"),
    )


def group_panel(group: Resource) -> GroupPanel:
    """A node group's panel. Outdated instances are listed first, and within each part the oldest first."""
    (survey,) = surveys.find(_shown_for(group))
    census: Census | None = getattr(group, "census", None)
    rows = [
        InstanceRow(
            **row | {"launched_at": datetime.fromisoformat(row["launched_at"])},
            console_url=console_url(group.region, "ec2", f"InstanceDetails:instanceId={row['id']}"),
        )
        for row in (census.instances if census else ())
    ]
    return GroupPanel(PanelState.of(survey), GroupCount.of(group), sorted(rows, key=lambda row: not row.old))
