"""One resource's page. A cluster's has tabs, each with a template in `clusters/` and only its own data."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils import timezone

from pcsdash.access.models import Role, User
from pcsdash.access.scope import scoped
from pcsdash.changes.filtersets import UNDER_WAY
from pcsdash.changes.models import Change
from pcsdash.changes.models.change import UNFINISHED
from pcsdash.fleet.incidents import Harm, incidents_in
from pcsdash.fleet.models import Problem, Resource
from pcsdash.fleet.ownership import owner_of
from pcsdash.live.models import Topic
from pcsdash.pcs.facts import filter_is_on, group_ids, version_of
from pcsdash.pcs.kinds import Kind
from pcsdash.slurm import versions
from pcsdash.web.coverage import why_unread
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.resources.columns import LIST_NAMES, Row
from pcsdash.web.resources.diagram import diagram_of
from pcsdash.web.templatetags.live import panels_on

Context = dict[str, Any]


def _configuration(resource: Resource) -> Context:
    return {"document": json.dumps(resource.document, indent=2, ensure_ascii=False)}


def _maintenance(cluster: Resource) -> Context:
    return {"checklists": list(cluster.checklists.order_by("-pk")[:10])}


class Tab(NamedTuple):
    label: str
    context: Callable[[Resource], Context] = lambda cluster: {}


# The tabs after the summary, by the name of their URL and template.
TABS = {
    "jobs": Tab("Jobs"),
    "nodes": Tab("Nodes"),
    "configuration": Tab("Configuration", _configuration),
    "cli-filter": Tab("CLI filter"),
    "connections": Tab("Endpoints and logs"),
    "maintenance": Tab("Maintenance", _maintenance),
    "history": Tab("History"),
}


@needs(Role.VIEWER)
def resource_page(request: UserRequest, pk: int) -> HttpResponse:
    resource = get_object_or_404(_resources(request.user), pk=pk)
    family = _family(resource)
    names = {relative.aws_id: relative.name for relative in family}
    about = [resource, *family] if resource.kind == Kind.CLUSTER else [resource]
    problems = Problem.objects.open().filter(resource__in=about)
    context = _head(request.user, resource) | {
        "names": names,
        "owner": owner_of(resource),
        "incidents": incidents_in(problems.unmuted()),
        "muted": problems.muted().count(),
    }
    if _has_tabs(resource):
        members = (member for incident in context["incidents"] for member in incident.members)
        context["harmed"] = {each.resource_id for each in members if each.rule.harm <= Harm.JOBS_AT_RISK}
        return render(request, "clusters/summary.html", context | _summary(resource, family, names))
    if resource.kind == Kind.QUEUE:
        context["linked"] = [group for group in family if group.aws_id in group_ids(resource.spec)]
    else:
        context["linked"] = [queue for queue in family if resource.aws_id in group_ids(queue.spec)]
    return render(request, "resources/page.html", context | _configuration(resource))


@needs(Role.VIEWER)
def cluster_tab(request: UserRequest, pk: int, tab: str) -> HttpResponse:
    cluster = get_object_or_404(_resources(request.user), pk=pk, kind=Kind.CLUSTER)
    if not _has_tabs(cluster):
        return redirect("resource", pk)
    return render(request, f"clusters/{tab}.html", _head(request.user, cluster) | TABS[tab].context(cluster))


def _resources(user: User) -> QuerySet[Resource]:
    return scoped(user, Resource.objects.select_related("account", "location", "cluster__account"))


def _has_tabs(resource: Resource) -> bool:
    return resource.kind == Kind.CLUSTER and not resource.gone_at


def _head(user: User, resource: Resource) -> Context:
    """What `resources/base.html` needs."""
    unfinished = resource.steps.filter(state__in=UNFINISHED).values("change")
    context = {
        "resource": resource,
        "section": LIST_NAMES[Kind(resource.kind)],
        "changes": scoped(user, Change.objects.filter(UNDER_WAY, pk__in=unfinished)).order_by("pk"),
        "unread": why_unread(resource),
    }
    if _has_tabs(resource):
        others = ((tab.label, reverse(f"cluster-{name}", args=[resource.pk])) for name, tab in TABS.items())
        context["tabs"] = [("Summary", reverse("resource", args=[resource.pk])), *others]
        context["open_checklists"] = resource.checklists.filter(ended_at=None)
    return context


def _summary(cluster: Resource, family: list[Resource], names: dict[str, str]) -> Context:
    live = panels_on(cluster, [Topic.INSTANCES, Topic.SLURM])
    counted = [group.running for group in live["groups"] if group.running is not None]
    is_counted = live["readings"][Topic.INSTANCES].read_at and (counted or not live["groups"])
    end_of_life = versions.end_of_life(version_of(cluster.spec), settings.END_OF_LIFE)
    return {
        "live": live,
        "running": sum(counted) if is_counted and Kind.NODE_GROUP not in cluster.unlisted else None,
        "most": sum(group.maximum for group in live["groups"]),
        "end_of_life": end_of_life,
        "is_past_end": bool(end_of_life and end_of_life < timezone.now().date()),
        "cli_filter": {"is_on": filter_is_on(cluster.spec)},
        "diagram": diagram_of([Row(each, names) for each in family], live["groups"], live["slurm"]),
    }


def _family(resource: Resource) -> list[Resource]:
    """The node groups and queues of its cluster."""
    children = Resource.objects.live().filter(cluster=resource.cluster_id or resource.pk)
    return list(children.defer("document").order_by("name"))


urlpatterns = [
    path("resources/<int:pk>/", resource_page, name="resource"),
    *(
        path(f"clusters/<int:pk>/{name}/", cluster_tab, {"tab": name}, name=f"cluster-{name}")
        for name in TABS
    ),
]
