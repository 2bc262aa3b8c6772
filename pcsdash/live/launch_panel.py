"""The panel that says why nodes do not come up: failed launches, boot failures, reservations and quotas."""

from dataclasses import dataclass

from pcsdash.fleet.findings.rules import CANNOT_LAUNCH
from pcsdash.fleet.models import Limits, Resource
from pcsdash.live import reservations, surveys
from pcsdash.live.launches import ClusterLog, Launches
from pcsdash.live.models import Topic
from pcsdash.live.panels import PanelState
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.quotas import vcpu_quota_of, vcpus_needed


@dataclass(frozen=True)
class GroupLaunches(Launches):
    id: int
    arn: str
    name: str
    is_reserved: bool  # by its purchase option
    reservation: reservations.Block | None


@dataclass(frozen=True)
class QuotaUse:
    name: str
    code: str
    vcpus_needed: int  # by all the account's node groups in the region, at their maximums
    vcpus_allowed: int


@dataclass(frozen=True)
class LaunchPanel:
    readings: dict[str, PanelState]  # by topic
    groups: list[GroupLaunches]
    quotas: list[QuotaUse]


def launch_panel(resource: Resource) -> LaunchPanel:
    """For one node group, or all those of a cluster. All its topics are polled without being asked for."""
    in_region = list(resource.location.resources.live().filter(kind=Kind.NODE_GROUP).defer("document"))
    groups = sorted((each for each in in_region if resource.pk in (each.pk, each.cluster_id)), key=str)
    log, limits = ClusterLog(resource.cluster or resource), Limits.of(resource.location_id)
    blocks, quotas, sizes = surveys.find(
        (t, resource) for t in (Topic.RESERVATIONS, Topic.QUOTAS, Topic.SIZES)
    )
    readings = {
        str(each.topic): PanelState.of(each) for each in (log.scaling, log.consoles, blocks, quotas, sizes)
    }
    if log.why_off:
        readings[Topic.SCALING] = PanelState("off", error=log.why_off)
    if not log.consoles.tried_at:
        readings[Topic.CONSOLE] = PanelState("off", error="No node has been seen to die while booting.")
    needed = vcpus_needed((each.spec for each in in_region if each.status not in CANNOT_LAUNCH), limits.sizes)
    used = sorted(needed.keys() & {vcpu_quota_of(group.spec) for group in groups})
    return LaunchPanel(
        readings,
        [
            GroupLaunches(
                **vars(log.launches_of(group)),
                id=group.pk,
                arn=group.arn,
                name=group.name,
                is_reserved=reservations.is_reserved(group),
                reservation=reservations.block_of(group, blocks),
            )
            for group in groups
        ],
        [
            QuotaUse(each.name, each.code, needed[each], limits.quotas[each.code])
            for each in used
            if each.code in limits.quotas
        ],
    )
