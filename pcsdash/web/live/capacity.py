"""The fleet's Capacity page, and the look-up of one job."""

from collections import defaultdict
from dataclasses import fields
from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.fleet.models import Resource
from pcsdash.live import capacity, hours, pending
from pcsdash.live.filtersets import PERIODS, UsageFilter
from pcsdash.live.models import Topic
from pcsdash.live.reservations import IS_RESERVED
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid, Refusal
from pcsdash.web.coverage import coverage_of
from pcsdash.web.downloads import csv_export, wants_csv
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.live.chart import bars_of

_LISTED = 15
# What each topic gives the page, and the IAM action for it.
_SOURCES = {
    Topic.INSTANCES: ("running nodes and GPU-hours", "ec2:DescribeInstances"),
    Topic.SIZES: ("vCPUs and GPUs", "ec2:DescribeInstanceTypes"),
    Topic.USAGE: ("node-hours and the idle share", "cloudwatch:GetMetricData"),
}


@needs(Role.VIEWER)
def capacity_page(request: UserRequest) -> HttpResponseBase:
    filters = UsageFilter(request.GET, scoped(request.user, Resource.objects.all()))

    def rows_for(groups: QuerySet[Resource]) -> list[capacity.GroupCapacity]:
        return capacity.rows_for(list(groups.order_by(*capacity.GROUP_ORDER)), filters.period)

    is_export = wants_csv(request) and filters.is_valid()
    if is_export and request.GET.get("table") != "clusters":
        rows = rows_for(capacity.node_groups(filters.qs))
        return _export(request, filters, "node-groups", capacity.GroupCapacity, rows)
    usage = hours.usage_of(filters.qs, filters.period, filters.tag_key)
    if is_export:
        return _export(request, filters, "clusters", hours.ClusterUsage, usage.clusters)
    always_on, running = capacity.always_on(filters.qs), capacity.running_in(filters.qs)
    reserved = rows_for(capacity.node_groups(filters.qs).filter(IS_RESERVED))
    readings, coverage = capacity.readings_for(filters.qs), coverage_of(request.user)
    context = {
        "form": filters.form,
        "coverage": coverage,
        "period": filters.period,
        "periods": PERIODS,
        "usage": usage,
        # With no group at all, the totals are 0 only if every region has been read.
        "now": running if running.groups or not coverage.gaps else capacity.Running(None, None, None, 0, 0),
        "node_chart": bars_of([(d.name, d.node_hours, d.idle_hours, d.has_gaps) for d in usage.days]),
        "gpu_chart": bars_of([(d.name, d.gpu_hours, None, d.has_gpu_gaps) for d in usage.days]),
        "always_on": capacity.rows_by_id(always_on[:_LISTED], filters.period),
        "always_on_count": len(always_on),
        "ran_nothing": usage.ran_nothing[:_LISTED],
        "most_idle": sorted(
            (each for each in usage.clusters if each.idle_hours), key=lambda each: -(each.idle_hours or 0)
        )[:_LISTED],
        "unjudged": sum(each.has_gaps and not (each.used_hours or each.is_gone) for each in usage.clusters),
        "reserved": [row for row in reserved if row.reservation],
        "unread": _unread(readings),
        "is_expected": any(each.reading.is_expected for each in readings),
    }
    return render(request, "live/capacity.html", context)


def _unread(readings: list[capacity.RegionReading]) -> list[dict[str, Any]]:
    """One notice for each topic and state, however many regions share it."""
    regions = defaultdict(list)
    for each in readings:
        if each.reading.state != "ok":
            regions[Topic(each.topic), each.reading.state].append(each)
    return [
        {"what": _SOURCES[topic][0], "actions": _SOURCES[topic][1], "regions": each}
        for (topic, _), each in regions.items()
    ]


def _export(
    request: UserRequest, filters: UsageFilter, table: str, shape: Any, rows: list[Any]
) -> HttpResponseBase:
    """The columns are the members of the REST rows."""

    def cell(value: Any) -> Any:
        return " ".join(value) if isinstance(value, list) else getattr(value, "id", value)

    header = [field.name for field in fields(shape)]
    cells = ([cell(getattr(row, name)) for name in header] for row in rows)
    return csv_export(
        request, "the capacity", f"capacity-{table}.csv", header, cells, filters.form.cleaned_data
    )


@needs(Role.VIEWER)
def job_page(request: UserRequest, pk: int) -> HttpResponse:
    cluster = get_object_or_404(
        scoped(request.user, Resource.objects.live().filter(kind=Kind.CLUSTER)), pk=pk
    )
    context: dict[str, Any] = {"cluster": cluster, "job_id": request.GET.get("id", "")}
    status = 200
    try:
        context["job"] = context["job_id"] and pending.look_up(cluster, context["job_id"])
    except (Refusal, Http404) as error:
        context["error"], status = str(error), 422 if isinstance(error, Invalid) else 200
    return render(request, "live/job.html", context, status=status)


urlpatterns = [
    path("capacity/", capacity_page, name="capacity"),
    path("clusters/<int:pk>/job/", job_page, name="job"),
]
