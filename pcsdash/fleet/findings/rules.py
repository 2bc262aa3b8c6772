"""Each rule checks one region. Messages have no age or countdown, so they change only with the facts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property

from pcsdash.fleet.models import Problem, Resource
from pcsdash.fleet.problems import Finding
from pcsdash.pcs.facts import group_ids, is_default_queue, version_of
from pcsdash.pcs.fields import MAXIMUM, MINIMUM, own_tags
from pcsdash.pcs.kinds import ACTIVE, SUSPENDED, UPDATE_FAILED, Kind, has_failed, in_transition
from pcsdash.pcs.paths import dig
from pcsdash.pcs.quotas import CLUSTER_QUOTA, INSTANCE_LIMITS, QUOTAS, TAG_QUOTA, Size, vcpus_needed
from pcsdash.prose import listed
from pcsdash.slurm import versions

STUCK_AFTER = timedelta(minutes=30)
# AWS's own notice is six months, which is nearly half of a version's life on PCS.
END_OF_LIFE_NOTICE = timedelta(days=90)
UPDATES_BLOCKED = "UpdatesBlocked"

_IN_SERVICE = (ACTIVE, "UPDATING", UPDATE_FAILED)
_STOPPED = (SUSPENDED, "DELETING")
_NEVER_LAUNCHES = ("CREATE_FAILED", "DELETING", "DELETE_FAILED")
CANNOT_LAUNCH = (*_NEVER_LAUNCHES, SUSPENDED)


@dataclass(frozen=True)
class Snapshot:
    """One region as the mirror has it."""

    name: str
    resources: list[Resource]
    today: date
    end_of_life: Mapping[str, date]
    synced_at: datetime | None = None
    quotas: Mapping[str, int] = field(default_factory=dict)  # those that have been read, by code
    sizes: Mapping[str, Size] = field(default_factory=dict)

    @cached_property
    def clusters(self) -> list[Resource]:
        return [resource for resource in self.resources if resource.kind == Kind.CLUSTER]

    def children(self, cluster: Resource, *kinds: Kind) -> list[Resource]:
        return [child for kind in kinds for child in self._by_parent[cluster.pk, kind]]

    @cached_property
    def _by_parent(self) -> dict[tuple[int | None, str], list[Resource]]:
        found = defaultdict(list)
        for resource in self.resources:
            found[resource.cluster_id, resource.kind].append(resource)
        return found


def findings_in(region: Snapshot) -> list[Finding]:
    rules = (_end_of_life, _stuck, _no_capacity, _default_queues, _blocked)
    limits = (_cluster_quota, _quotas, _vcpu_quotas, _static_nodes, _tags)
    return [finding for rule in (*rules, *limits) for finding in rule(region)]


def _warning(resource: Resource | None, code: str, message: str, advice: str) -> Finding:
    """The resource is None for a finding about the whole region."""
    return Finding(code, message, resource, severity=Problem.Severity.WARNING, advice=advice)


def _end_of_life(region: Snapshot) -> Iterator[Finding]:
    for cluster in region.clusters:
        version = version_of(cluster.spec)
        end = versions.end_of_life(version, region.end_of_life)
        if end is None or region.today < end - END_OF_LIFE_NOTICE or cluster.status in _STOPPED:
            continue
        last_day = end + versions.GRACE_PERIOD
        advice = _upgrade_advice(version, region)
        if region.today > last_day:
            message = f"Slurm {version} is past its grace period, which ended on {last_day}."
            message += " AWS may suspend the cluster at any time, which ends its jobs."
            yield Finding("SlurmGraceOver", message, cluster, advice=advice)
        elif region.today > end:
            message = f"Slurm {version} reached its end of life on {end}."
            message += f" AWS lets the cluster run until {last_day} at the latest."
            yield _warning(cluster, "SlurmEndOfLife", message, advice)
        else:
            message = f"Slurm {version} reaches its end of life on {end}."
            yield _warning(cluster, "SlurmNearEndOfLife", message, advice)


def _upgrade_advice(version: str, region: Snapshot) -> str:
    if routes := versions.upgrade_routes(version, region.today, region.end_of_life):
        way = f"Upgrade to Slurm {' or '.join(routes)}: edit the cluster, and the preview lists the steps."
    else:
        way = "pcsdash knows of no supported version within one upgrade, so plan a move to a new cluster."
    return f"{way} If AWS has moved the date, set PCSDASH_END_OF_LIFE."


def _stuck(region: Snapshot) -> Iterator[Finding]:
    for resource in region.resources:
        # Measured up to the last read, not up to now: a resource that cannot be read may have settled.
        seen_at = max(resource.read_at, region.synced_at or resource.read_at)
        if in_transition(resource.status) and seen_at - resource.status_since > STUCK_AFTER:
            yield _warning(
                resource,
                "StuckInTransition",
                f"{resource.title} has been {resource.status} for over 30 minutes.",
                "It cannot be cancelled, and other changes to its cluster wait for it. Scaling a large node "
                "group can take this long. Otherwise open a case with AWS Support, and quote the ARN.",
            )


def _no_capacity(region: Snapshot) -> Iterator[Finding]:
    for cluster in region.clusters:
        groups = {group.aws_id: group for group in region.children(cluster, Kind.NODE_GROUP)}
        for queue in region.children(cluster, Kind.QUEUE):
            ids = group_ids(queue.spec)
            # A group that has not been read yet may have any capacity.
            reasons = [_why_empty(groups[key]) if key in groups else "" for key in ids]
            if all(reasons) and queue.status in _IN_SERVICE and cluster.status in _IN_SERVICE:
                why = listed(reasons) if ids else "it has no node group"
                yield _warning(
                    queue,
                    "QueueWithoutCapacity",
                    f"No job in queue {queue.name} can start: {why}.",
                    "Raise a node group's maximum, or add a working node group to the queue. If the queue is "
                    "closed on purpose, mute this.",
                )


def _why_empty(group: Resource) -> str:
    if group.status in _NEVER_LAUNCHES:
        return f"node group {group.name} is {group.status}"
    return f"node group {group.name} has a maximum of 0" if dig(group.spec, MAXIMUM) == 0 else ""


def _default_queues(region: Snapshot) -> Iterator[Finding]:
    for cluster in region.clusters:
        queues = (queue for queue in region.children(cluster, Kind.QUEUE) if queue.status in _IN_SERVICE)
        defaults = [queue.name for queue in queues if is_default_queue(queue.spec)]
        if len(defaults) > 1:
            yield _warning(
                cluster,
                "SeveralDefaultQueues",
                f"The queues {listed(defaults)} each have Default=YES, and Slurm uses only one.",
                "Set Default=NO on all but the queue that should take the jobs which name none.",
            )


def _blocked(region: Snapshot) -> Iterator[Finding]:
    for cluster in region.clusters:
        failed = [
            child
            for child in region.children(cluster, Kind.NODE_GROUP, Kind.QUEUE)
            if has_failed(child.status)
        ]
        if failed and cluster.status in _IN_SERVICE:
            which = listed(f"{child} is {child.status}" for child in failed)
            yield _warning(
                cluster,
                UPDATES_BLOCKED,
                f"Cluster {cluster.name} cannot be updated while {which}.",
                "AWS updates a cluster only when all its node groups and queues are ACTIVE. Send a corrected "
                "update to one that is UPDATE_FAILED, and delete one that failed to be created or deleted.",
            )


def _is_near_default(count: int, kind: Kind) -> bool:
    """Above the default, the quota has been raised to an unknown value."""
    return QUOTAS[kind] - 1 <= count <= QUOTAS[kind]


def _cluster_quota(region: Snapshot) -> Iterator[Finding]:
    count, quota = len(region.clusters), region.quotas.get(CLUSTER_QUOTA)
    there_are = f"There are {count} clusters in {region.name}"
    advice = (
        f"Ask for more in Service Quotas ({CLUSTER_QUOTA}), or delete a cluster: suspended ones count too."
    )
    if quota is not None and count >= max(quota - 1, 1):
        yield _warning(None, "NearClusterQuota", f"{there_are}, and the quota is {quota}.", advice)
    elif quota is None and _is_near_default(count, Kind.CLUSTER):
        message = f"{there_are}, and the default quota is {QUOTAS[Kind.CLUSTER]}."
        advice += " To have pcsdash read the real quota, allow it servicequotas:GetServiceQuota."
        yield _warning(None, "NearClusterQuota", message, advice)


def _vcpu_quotas(region: Snapshot) -> Iterator[Finding]:
    groups = (each for each in region.resources if each.kind == Kind.NODE_GROUP)
    specs = (group.spec for group in groups if group.status not in CANNOT_LAUNCH)
    for quota, needed in sorted(vcpus_needed(specs, region.sizes).items()):
        if needed > (allowed := region.quotas.get(quota.code, needed)):
            message = quota.shortfall(region.name, needed, allowed)
            yield Finding(
                "VcpuQuotaTooLow", message, None, quota.code, Problem.Severity.WARNING, quota.remedy
            )


def _quotas(region: Snapshot) -> Iterator[Finding]:
    for cluster in region.clusters:
        for kind, code in ((Kind.NODE_GROUP, "NearNodeGroupQuota"), (Kind.QUEUE, "NearQueueQuota")):
            if _is_near_default(count := len(region.children(cluster, kind)), kind):
                yield _warning(
                    cluster,
                    code,
                    f"{cluster.title} has {count} {kind.label}s, and the default quota is {QUOTAS[kind]}.",
                    "Ask AWS Support for more. If the quota has been raised already, mute this.",
                )


def _static_nodes(region: Snapshot) -> Iterator[Finding]:
    for cluster in region.clusters:
        size = cluster.spec.get("size", "")
        total = sum(dig(group.spec, MINIMUM) or 0 for group in region.children(cluster, Kind.NODE_GROUP))
        if size in INSTANCE_LIMITS and total >= 0.9 * INSTANCE_LIMITS[size]:
            yield _warning(
                cluster,
                "NearInstanceLimit",
                f"The node groups' minimums add up to {total:,}, and a {size} cluster manages "
                f"{INSTANCE_LIMITS[size]:,} instances.",
                "A cluster's size cannot be changed. To grow further, move work to another cluster.",
            )


def _tags(region: Snapshot) -> Iterator[Finding]:
    for resource in region.resources:
        count = len(own_tags(resource.spec.get("tags")))
        if 0.9 * TAG_QUOTA <= count <= TAG_QUOTA:
            yield _warning(
                resource,
                "NearTagQuota",
                f"{resource.title} has {count} tags, and AWS is known to refuse more than {TAG_QUOTA}.",
                "Remove the tags that are no longer used.",
            )
