"""Comparing a change's node groups with their regions' vCPU quotas, while it is planned."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from pcsdash.aws.calls import Place
from pcsdash.aws.errors import AwsError
from pcsdash.aws.quotas import read_quotas, read_sizes
from pcsdash.changes.images import in_each_region
from pcsdash.changes.models import Step, StepState
from pcsdash.fleet.findings.rules import CANNOT_LAUNCH
from pcsdash.fleet.models import Location
from pcsdash.pcs.edits import applied
from pcsdash.pcs.facts import instance_types
from pcsdash.pcs.fields import MAXIMUM
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import blank
from pcsdash.pcs.paths import dig
from pcsdash.pcs.quotas import VcpuQuota, vcpu_quota_of, vcpus_needed
from pcsdash.pcs.situation import Notice, Review
from pcsdash.pcs.spec import Spec


def check_steps(steps: Sequence[Step]) -> None:
    """Warn on each step that asks more of a quota which the whole change then exceeds."""
    growing: defaultdict[Location, list[tuple[Step, VcpuQuota]]] = defaultdict(list)
    planned: defaultdict[Location, dict[int | None, Spec]] = defaultdict(dict)
    for step in steps:
        if step.location and step.kind == Kind.NODE_GROUP and step.state == StepState.PENDING:
            before = step.resource.spec if step.resource else blank(Kind.NODE_GROUP)
            after = planned[step.location][step.resource_id] = applied(Kind.NODE_GROUP, before, step.edits)
            quota = vcpu_quota_of(after)
            had = (dig(before, MAXIMUM) or 0) if quota == vcpu_quota_of(before) else 0
            if quota and (dig(after, MAXIMUM) or 0) > had:
                growing[step.location].append((step, quota))
    groups = {location: [*(_groups_in(location) | planned[location]).values()] for location in growing}

    def in_region(location: Location, place: Place) -> tuple[Counter[VcpuQuota], dict[str, int]]:
        allowed = read_quotas(place, {quota.code for _, quota in growing[location]})
        sizes = read_sizes(place, {name for spec in groups[location] for name in instance_types(spec)})
        return vcpus_needed(groups[location], sizes), allowed

    for location, answer in in_each_region(growing, in_region).items():
        for step, quota in growing[location]:
            step.add_review(_review(location.region, quota, answer))


def _groups_in(location: Location) -> dict[int | None, Spec]:
    groups = location.resources.live().filter(kind=Kind.NODE_GROUP).exclude(status__in=CANNOT_LAUNCH)
    return dict(groups.values_list("pk", "spec"))


def _review(
    region: str, quota: VcpuQuota, answer: tuple[Counter[VcpuQuota], dict[str, int]] | AwsError
) -> Review:
    if isinstance(answer, AwsError):
        message = f"The region's vCPU quota could not be checked ({answer.code})."
        return Review(impacts=[Notice("vcpu_quota_unchecked", message)])
    needed = answer[0][quota]
    if needed <= (allowed := answer[1].get(quota.code, needed)):
        return Review()
    message = f"{quota.shortfall(region, needed, allowed)} {quota.remedy}"
    return Review(warnings=[Notice("vcpu_quota", message, quota.code)])
