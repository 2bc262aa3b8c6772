"""Planning one patch over many targets."""

from django.db.models import prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import redirect, render

from pcsdash.access.models import Role
from pcsdash.access.scope import require
from pcsdash.changes.planning import find_targets, plan_update
from pcsdash.fleet.models import Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid, Refusal
from pcsdash.web import refusals
from pcsdash.web.editing.patch_form import PatchForm
from pcsdash.web.guard import UserRequest, needs


@needs(Role.OPERATOR)
def bulk_edit(request: UserRequest) -> HttpResponse:
    """Edit the resources given as `arn` values. A POST from a list opens the empty form."""
    try:
        targets = _of_one_kind(request, request.POST.getlist("arn") or request.GET.getlist("arn"))
    except Refusal as refusal:
        return render(request, "editing/bulk.html", {"refusal": refusal}, status=422)
    kind = Kind(targets[0].kind)
    location = targets[0].location if len({each.location_id for each in targets}) == 1 else None
    form = PatchForm(request.POST if "filled" in request.POST else None, kind, location=location)
    if form.is_valid():
        with refusals.shown(form):
            return redirect("change", plan_update(request.user, dict.fromkeys(targets, form.patch)).pk)
    prefetch_related_objects(targets, "account", "cluster")
    context = {"form": form, "kind": kind, "targets": targets}
    return render(request, "editing/bulk.html", context, status=422 if form.errors else 200)


def _of_one_kind(request: UserRequest, arns: list[str]) -> list[Resource]:
    if not arns:
        raise Invalid("Nothing was selected. Select some rows in a list of clusters, node groups or queues.")
    targets = find_targets(request.user, arns)
    require(request.user, Role.OPERATOR, [each.account_id for each in targets])
    if len(kinds := sorted({f"{Kind(each.kind).label}s" for each in targets})) > 1:
        raise Invalid(f"One patch fits one kind of resource, and these are {' and '.join(kinds)}.")
    return targets
