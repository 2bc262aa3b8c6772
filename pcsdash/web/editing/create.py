"""Creating a resource: blank, as a copy of another, or from an earlier step."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.changes.models import Step
from pcsdash.changes.planning import plan_create
from pcsdash.changes.situations import family_of, situation_of_new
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
    """`parent` is the region or the cluster to create it in, and is asked for if it is missing."""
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
    context = {"form": form, "kind": kind, "cluster": cluster, "location": location, "source": source}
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
    """A spec like the source's, with no name yet and none of AWS's own tags."""
    spec = {**source.spec, "name": None, "tags": own_tags(source.spec["tags"])}
    if source.kind == Kind.QUEUE and source.cluster_id:
        # IDs mean nothing in another cluster, so a queue takes the node groups of the same names.
        used = group_ids(spec)
        names = {each.name for each in family_of(source.cluster_id) if each.aws_id in used}
        groups = [
            each for each in family_of(parent.pk) if each.kind == Kind.NODE_GROUP and each.name in names
        ]
        spec[QUEUE_GROUPS[0]] = [{"computeNodeGroupId": group.aws_id} for group in groups]
    return spec
