"""What the fleet runs, and why nodes or jobs do not start."""

from dataclasses import dataclass
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Router

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.fleet.models import Resource
from pcsdash.live import capacity, hours, pending
from pcsdash.live.filtersets import CapacityFilter, UsageFilter
from pcsdash.live.launch_panel import LaunchPanel, launch_panel
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid

router = Router(tags=["capacity"])


@dataclass(frozen=True)
class UsageOut(hours.FleetUsage):
    always_on: list[capacity.GroupCapacity]
    readings: list[capacity.RegionReading]


def _filters(request: ApiRequest) -> UsageFilter:
    filters = UsageFilter(request.GET, scoped(request.user, Resource.objects.all()))
    if not filters.is_valid():
        raise Invalid(filters.faults())
    return filters


def _resource(request: ApiRequest, kind: Kind, pk: int) -> Resource:
    return get_object_or_404(scoped(request.user, Resource.objects.live().filter(kind=kind)), pk=pk)


@router.get(
    "capacity",
    response=listing.Listing[capacity.GroupCapacity],
    openapi_extra=listing.parameters(CapacityFilter),
)
@needs(Role.VIEWER)
def list_capacity(request: ApiRequest) -> Any:
    """List what each node group runs.

    `vcpus` and `gpus` are those of the running nodes together. `node_hours` and `gpu_hours` cover the
    `hours_counted` of the period. A figure that is not known is null. The idle share exists only for a whole
    cluster: see `GET capacity/usage`.
    """
    filters = _filters(request)
    page = listing.page(request, capacity.node_groups(filters.qs), capacity.GROUP_ORDER)
    return page | {"items": capacity.rows_for(page["items"], filters.period)}


@router.get("capacity/usage", response=UsageOut, openapi_extra=listing.parameters(UsageFilter, paged=False))
@needs(Role.VIEWER)
def capacity_usage(request: ApiRequest) -> Any:
    """Total node-hours, idle hours and GPU-hours by day, cluster, account and tag.

    A figure with no data is null. `coverage` and `gpu_coverage` give the share of the time that has data.
    A worker then refreshes any stale data, so ask again while `is_expected` is true in a reading.
    """
    filters = _filters(request)
    return UsageOut(
        **vars(hours.usage_of(filters.qs, filters.period, filters.tag_key)),
        always_on=capacity.rows_by_id(capacity.always_on(filters.qs), filters.period),
        readings=capacity.readings_for(filters.qs),
    )


@router.get("clusters/{cluster_id}/launches", response=LaunchPanel)
@needs(Role.VIEWER)
def cluster_launches(request: ApiRequest, cluster_id: int) -> Any:
    """Show each of a cluster's node groups' failed launches and Capacity Block, and their vCPU quotas.

    `cluster_id` is the `id` in `GET resources`. No `failures` means that none is known: `why_unknown` says
    if the scaling log could not be read.
    """
    return launch_panel(_resource(request, Kind.CLUSTER, cluster_id))


@router.get("node-groups/{node_group_id}/launches", response=LaunchPanel)
@needs(Role.VIEWER)
def group_launches(request: ApiRequest, node_group_id: int) -> Any:
    """Show one node group's failed launches, Capacity Block and vCPU quota."""
    return launch_panel(_resource(request, Kind.NODE_GROUP, node_group_id))


@router.get("clusters/{cluster_id}/jobs/{job_id}", response=pending.JobAnswer)
@needs(Role.VIEWER)
def get_job(request: ApiRequest, cluster_id: int, job_id: str) -> Any:
    """Ask Slurm for one job's state, and explain why it waits.

    Nothing is stored. The answer is 404 if Slurm does not know the job, and 409 if the Slurm view is off or
    Slurm cannot be asked.
    """
    return pending.look_up(_resource(request, Kind.CLUSTER, cluster_id), job_id)
