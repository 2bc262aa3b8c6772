"""Says why a node group's nodes do not come up, from its cluster's scaling log and its nodes' consoles."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from django.utils import timezone

from pcsdash.fleet.models import Resource
from pcsdash.fleet.problems import Finding, reconcile
from pcsdash.live import console, reservations, scaling_log
from pcsdash.live.console import BootFailure, Death
from pcsdash.live.models import Census, Survey, Topic
from pcsdash.live.scaling_log import BOOTSTRAP_FAILED, REMEMBERED, REPEATED, GroupLog, Streak
from pcsdash.pcs.facts import instance_types
from pcsdash.pcs.fields import MAXIMUM
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.quotas import vcpu_quota_of

SOURCE = "launches"

BOOTSTRAP_ADVICE = (
    "Nodes that fail to bootstrap are replaced. Check that the instance role allows "
    "pcs:RegisterComputeNodeGroupInstance; that the subnets have a route to the PCS endpoint; that the "
    "cluster's secret still exists; that ports 6817 and 6818 are open between the nodes and the controller; "
    "that the AMI has the cluster's Slurm version, and NVIDIA drivers for GPU types; and that every "
    "lifecycle script succeeds."
)
# By reason code: what happened, and the remedy.
_REASONS = {
    "INSUFFICIENT_CAPACITY": (
        "No capacity for {type}",
        "EC2 has none free in the subnets' zones. Add subnets in other zones, add a node group of another "
        "instance type to the queue, or reserve capacity.",
    ),
    "LIMIT_EXCEEDED": (
        "An EC2 quota is too low for {type}{error}",
        "Ask for more in Service Quotas{quota}, or stop other instances that count against it.",
    ),
    BOOTSTRAP_FAILED: ("Nodes died while booting", BOOTSTRAP_ADVICE),
}
_RESERVATION_ADVICE = (
    "The group launches only into its reservation. Check that the reservation is active and has a free "
    "instance, and that one of the group's subnets is in its zone."
)
_OTHER_REASON = (
    "EC2 could not launch {type}{error}",
    "Check the group's launch template, AMI, subnets and instance profile, and any capacity reservation. "
    "CloudTrail has EC2's whole message, under CreateFleet or RunInstances.",
)


@dataclass(frozen=True)
class Failure:
    """A group's failures for one reason, with no success since."""

    reason: str  # the log's `reason_code`
    count: int
    since: datetime
    last_at: datetime
    message: str
    remedy: str


@dataclass(frozen=True)
class Launches:
    failures: list[Failure]  # the latest first
    is_failing: bool  # they are repeated, and the group may still launch nodes
    boot_failure: BootFailure | None
    why_unknown: str  # why the scaling log cannot say


class ClusterLog:
    """What has been read about one cluster's launches."""

    def __init__(self, cluster: Resource) -> None:
        topics = (Topic.LOGS, Topic.SCALING, Topic.CONSOLE)
        blanks = [Survey.blank(topic, cluster.location_id, cluster.pk) for topic in topics]
        deliveries, self.scaling, self.consoles = Survey.as_stored(blanks)
        self.why_off = scaling_log.log_group_of(cluster, deliveries)[1]
        self._groups = scaling_log.groups_in(self.scaling)

    def log_of(self, group: Resource) -> GroupLog:
        return self._groups.get(group.aws_id, GroupLog())

    def launches_of(self, group: Resource) -> Launches:
        now = timezone.now()
        boot = console.boot_failure_of(group, self.consoles.data, now)
        failures = [
            failure_of(group, reason, streak, boot)
            for reason, streak in self.log_of(group).streaks.items()
            if streak.times[-1] > (now - REMEMBERED).timestamp()
        ]
        failures.sort(key=lambda failure: failure.last_at, reverse=True)
        is_failing = sum(each.count for each in failures) >= REPEATED and bool(dig(group.spec, MAXIMUM))
        unread = self.scaling.error and f"The cluster's scaling log could not be read ({self._error_code})."
        return Launches(failures, is_failing, boot, self.why_off or unread)

    @property
    def _error_code(self) -> str:
        """The whole error has a request ID, which would reword a problem at each poll."""
        return self.scaling.error.partition(":")[0]


def failure_of(group: Resource, reason: str, streak: Streak, boot: BootFailure | None = None) -> Failure:
    what, remedy = _REASONS.get(reason, _OTHER_REASON)
    if reason == "INSUFFICIENT_CAPACITY" and reservations.is_reserved(group):
        remedy = _RESERVATION_ADVICE
    since, last_at = (datetime.fromtimestamp(time, UTC) for time in (streak.since, streak.times[-1]))
    what = what.format(
        type=streak.instance_type or " or ".join(instance_types(group.spec)),
        error=f" ({streak.ec2_error})" if streak.ec2_error else "",
    )
    quota = vcpu_quota_of(group.spec)
    remedy = remedy.format(quota=f" (vCPUs of {quota.name} instances are {quota.code})" if quota else "")
    start = f"{since:%H:%M} UTC" + (f" on {since:%Y-%m-%d}" if since.date() != timezone.now().date() else "")
    message = f"{what}, {streak.count:,} times since {start}." if streak.count > 1 else f"{what}, at {start}."
    if reason == BOOTSTRAP_FAILED and boot and boot.line and boot.at >= since - console.KEPT_FOR:
        message, remedy = f"{message} {boot}", boot.remedy
    return Failure(reason, streak.count, since, last_at, message, remedy)


def advice_for(group: Resource, general: str) -> str:
    """For a group whose instances show that something is wrong: the cause and its remedy, if known."""
    assert group.cluster
    found = ClusterLog(group.cluster).launches_of(group)
    if found.failures:
        return f"{found.failures[0].message} {found.failures[0].remedy}"
    if found.boot_failure and found.boot_failure.line:
        return f"{found.boot_failure} {found.boot_failure.remedy}"
    return (
        f"{found.why_unknown} That is why the cause is unknown. {general}" if found.why_unknown else general
    )


def recent_deaths(cluster: Resource) -> dict[str, Death]:
    """By group ID, the last node that died while booting, if EC2 may still have its console output."""
    counted = Census.objects.filter(group__cluster=cluster).values_list("group__aws_id", "died")
    deaths = [(Death(*died), group_id) for group_id, died in counted if died]
    logged = scaling_log.groups_in(Survey.stored(Topic.SCALING, cluster.location_id, cluster.pk))
    for group_id, log in logged.items():
        if (streak := log.streaks.get(BOOTSTRAP_FAILED)) and streak.instance_id:
            deaths.append((Death(streak.times[-1], streak.instance_id), group_id))
    oldest = (timezone.now() - console.KEPT_FOR).timestamp()
    return {group_id: death for death, group_id in sorted(deaths) if death.time > oldest}


def report(cluster: Resource) -> None:
    groups = list(cluster.children.live().filter(kind=Kind.NODE_GROUP).defer("document"))
    reconcile(SOURCE, cluster.location, _findings(ClusterLog(cluster), groups), among=groups)


def _findings(log: ClusterLog, groups: list[Resource]) -> Iterator[Finding]:
    for group in groups:
        if (found := log.launches_of(group)).is_failing:
            message = " ".join(failure.message for failure in found.failures)
            remedies = dict.fromkeys(failure.remedy for failure in found.failures)
            yield Finding("LaunchesFailing", message, group, advice=" ".join(remedies))
