"""Creating a resource: blank, as a copy of another, or from an earlier step."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.changes.models import Step
from pcsdash.changes.planning import plan_create
from pcsdash.changes.situations import situation_of_new
from pcsdash.fleet.models import Location, Resource
from pcsdash.pcs.edits import applied
from pcsdash.pcs.facts import group_ids
from pcsdash.pcs.fields import QUEUE_GROUPS, own_tags
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.patches import blank
from pcsdash.pcs.spec import Spec
from pcsdash.web.editing.causes import shown_at_fields
from pcsdash.web.editing.lookup import found, resources
from pcsdash.web.editing.spec_forms import CreateForm
from pcsdash.web.guard import UserRequest, needs

Parent = Location | Resource


@needs(Role.OPERATOR)
def create(request: UserRequest, kind: Kind) -> HttpResponse:
    """Show the form for a new resource. `parent` is its region or cluster, and is asked for if missing."""
    query, start = request.GET, None
    source = found(request, resources().filter(kind=kind), query["copy"]) if query.get("copy") else None
    if query.get("from_step"):
        step = found(
            request,
            Step.objects.filter(kind=kind, operation=Operation.CREATE),
            query["from_step"],
            Role.OPERATOR,
        )
        where: dict[str, Any] = (
            {"pk": step.location_id} if kind is Kind.CLUSTER else {"arn": step.cluster_arn}
        )
        parent, start = get_object_or_404(_parents(kind), **where), applied(kind, blank(kind), step.edits)
    elif query.get("parent"):
        parent = found(request, _parents(kind), query["parent"], Role.OPERATOR)
        start = _copy_of(source, parent) if source else None
    else:
        return _choose_parent(request, kind, source)
    cluster = parent if isinstance(parent, Resource) else None
    location = parent.location if isinstance(parent, Resource) else parent
    form = CreateForm(request.POST if request.method == "POST" else None, kind, parent, start)
    if form.is_valid():
        with shown_at_fields(form, lambda edits: situation_of_new(location, kind, cluster, edits)):
            return redirect("change", plan_create(request.user, kind, parent, form.patch).pk)
    matches = _matching_groups(source, parent) if source else {}
    context: dict[str, Any] = {
        "form": form,
        "kind": kind,
        "cluster": cluster,
        "location": location,
        "source": source,
    }
    context["unmatched"] = [name for name, aws_id in matches.items() if aws_id is None]
    return render(request, "editing/create.html", context, status=422 if form.errors else 200)


def _parents(kind: Kind) -> QuerySet[Any]:
    if kind is Kind.CLUSTER:
        return Location.objects.select_related("account").order_by("account__name", "region")
    return resources().filter(kind=Kind.CLUSTER).order_by("account__name", "region", "name")


def _choose_parent(request: UserRequest, kind: Kind, source: Resource | None) -> HttpResponse:
    parents = scoped(request.user, _parents(kind), Role.OPERATOR)
    if kind is not Kind.CLUSTER:
        parents = parents.filter(gone_at=None).defer("document", "spec")
    context = {"kind": kind, "parents": parents, "source": source}
    return render(request, "editing/choose_parent.html", context)


def _copy_of(source: Resource, parent: Parent) -> Spec:
    """The source's spec, without its name and without AWS's own tags."""
    spec = {**source.spec, "name": None, "tags": own_tags(source.spec["tags"])}
    if source.kind == Kind.QUEUE:
        ids = filter(None, _matching_groups(source, parent).values())
        spec[QUEUE_GROUPS[0]] = [{"computeNodeGroupId": aws_id} for aws_id in ids]
    return spec


def _matching_groups(source: Resource, parent: Parent) -> dict[str, str | None]:
    """For each node group of a queue, by name: the ID of the group with that name in the parent, if any."""
    if source.kind != Kind.QUEUE:
        return {}
    groups = Resource.objects.filter(kind=Kind.NODE_GROUP)
    names = dict(groups.filter(cluster=source.cluster).values_list("aws_id", "name"))
    there = dict(groups.live().filter(cluster_id=parent.pk).values_list("name", "aws_id"))
    return {name: there.get(name) for name in (names.get(key, key) for key in group_ids(source.spec))}
