"""One resource's page."""

import json
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.changes.filtersets import UNDER_WAY
from pcsdash.changes.models import Change
from pcsdash.changes.models.change import UNFINISHED
from pcsdash.fleet.models import Problem, Resource
from pcsdash.fleet.ownership import owner_of
from pcsdash.fleet.problems import SYNC_SOURCE
from pcsdash.pcs.facts import group_ids
from pcsdash.pcs.kinds import Kind
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.problems.views import WORST_FIRST
from pcsdash.web.resources.columns import LIST_NAMES, Row
from pcsdash.web.resources.diagram import diagram_of


@needs(Role.VIEWER)
def resource_page(request: UserRequest, pk: int) -> HttpResponse:
    resources = scoped(request.user, Resource.objects.select_related("account", "location", "cluster"))
    resource = get_object_or_404(resources, pk=pk)
    family = _family(resource)
    names = {relative.aws_id: relative.name for relative in family}
    problems = Problem.objects.open().filter(
        resource__in=[resource, *family] if resource.kind == Kind.CLUSTER else [resource]
    )
    context: dict[str, Any] = {
        "resource": resource,
        "section": LIST_NAMES[Kind(resource.kind)],
        "names": names,
        "owner": owner_of(resource),
        "document": json.dumps(resource.document, indent=2, ensure_ascii=False),
        "problems": problems.select_related("resource__cluster", "account").order_by(*WORST_FIRST),
        "changes": _changes_under_way(scoped(request.user, Change.objects.all()), resource),
        "unread": Problem.objects.open().filter(location=resource.location, source=SYNC_SOURCE).first(),
    }
    if resource.kind == Kind.CLUSTER:
        context["diagram"] = diagram_of([Row(relative, names) for relative in family])
    elif resource.kind == Kind.QUEUE:
        context["linked"] = [group for group in family if group.aws_id in group_ids(resource.spec)]
    else:
        context["linked"] = [queue for queue in family if resource.aws_id in group_ids(queue.spec)]
    return render(request, "resources/page.html", context)


def _family(resource: Resource) -> list[Resource]:
    """The node groups and queues of its cluster."""
    children = Resource.objects.live().filter(cluster=resource.cluster_id or resource.pk)
    return list(children.defer("document").order_by("name"))


def _changes_under_way(changes: QuerySet[Change], resource: Resource) -> QuerySet[Change]:
    unfinished = resource.steps.filter(state__in=UNFINISHED).values("change")
    return changes.filter(UNDER_WAY, pk__in=unfinished).order_by("pk")


urlpatterns = [path("resources/<int:pk>/", resource_page, name="resource")]
