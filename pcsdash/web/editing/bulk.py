"""Planning one patch over many targets."""

from hashlib import sha256
from typing import Any

from django.core.cache import cache
from django.db.models import prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require
from pcsdash.changes.large_plans import MOST_PLANNED_IN_A_REQUEST, request_plan
from pcsdash.changes.models import Plan
from pcsdash.changes.planning import find_targets, plan_update
from pcsdash.fleet.models import Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid, Refusal
from pcsdash.web import refusals
from pcsdash.web.editing.patch_form import PatchForm
from pcsdash.web.guard import UserRequest, needs

_DRAFT_SECONDS = 7 * 24 * 3600


@needs(Role.OPERATOR)
def bulk_edit(request: UserRequest) -> HttpResponse:
    """Edit the resources given as `arn` values. A POST from a list opens the empty form.

    A URL cannot hold 500 ARNs, so `draft` names a stored selection, with its patch if it was previewed.
    With `plan`, it shows how far a worker has got with a large preview.
    """
    if "plan" in request.GET:
        return _progress(request, request.GET["plan"])
    draft = cache.get(_draft_key(request.user, request.GET["draft"]), {}) if "draft" in request.GET else {}
    arns = request.POST.getlist("arn") or request.GET.getlist("arn") or draft.get("arns", [])
    try:
        targets = _of_one_kind(request, arns)
    except Refusal as refusal:
        return render(request, "editing/bulk.html", {"refusal": refusal}, status=422)
    kind = Kind(targets[0].kind)
    location = targets[0].location if len({each.location_id for each in targets}) == 1 else None
    form = PatchForm(request.POST if "filled" in request.POST else None, kind, draft.get("patch"), location)
    if form.is_valid() and len(targets) > MOST_PLANNED_IN_A_REQUEST:
        plan = request_plan(request.user, targets, form.patch)
        _keep(request.user, f"plan-{plan.pk}", arns=arns, patch=form.patch)
        return redirect(reverse("bulk-edit", query={"plan": plan.pk}))
    if form.is_valid():
        with refusals.shown(form):
            change = plan_update(request.user, dict.fromkeys(targets, form.patch))
            _keep(request.user, f"change-{change.pk}", arns=arns, patch=form.patch)
            return redirect("change", change.pk)
    prefetch_related_objects(targets, "account", "cluster")
    context: dict[str, Any] = {"form": form, "kind": kind, "targets": targets}
    if request.method == "POST":
        context["page_url"] = _keep(request.user, sha256(" ".join(arns).encode()).hexdigest()[:16], arns=arns)
    return render(request, "editing/bulk.html", context, status=422 if form.errors else 200)


def _progress(request: UserRequest, pk: str) -> HttpResponse:
    plan = get_object_or_404(Plan, user=request.user, pk=pk if pk.isdecimal() and len(pk) < 19 else 0)
    if plan.change_id:
        _keep(request.user, f"change-{plan.change_id}", arns=plan.arns, patch=plan.patch)
        url = reverse("change", args=[plan.change_id])
        return HttpResponseClientRedirect(url) if request.htmx else redirect(url)
    if plan.error and request.htmx:
        return HttpResponseClientRefresh()
    context = {"plan": plan, "form_url": url_of_draft(request.user, f"plan-{plan.pk}")}
    return render(request, "editing/planning.html", context)


def url_of_draft(user: User, name: str) -> str:
    """The URL that opens the form as the user left it, or "" if no such draft is kept."""
    return reverse("bulk-edit", query={"draft": name}) if cache.get(_draft_key(user, name)) else ""


def _keep(user: User, name: str, **draft: Any) -> str:
    cache.set(_draft_key(user, name), draft, _DRAFT_SECONDS)
    return url_of_draft(user, name)


def _draft_key(user: User, name: str) -> str:
    return f"bulk-draft:{user.pk}:{name[:40]}"


def _of_one_kind(request: UserRequest, arns: list[str]) -> list[Resource]:
    if not arns:
        raise Invalid("Nothing was selected. Select some rows in a list of clusters, node groups or queues.")
    targets = find_targets(request.user, arns)
    require(request.user, Role.OPERATOR, [each.account_id for each in targets])
    if len(kinds := sorted({f"{Kind(each.kind).label}s" for each in targets})) > 1:
        raise Invalid(f"One patch fits one kind of resource, and these are {' and '.join(kinds)}.")
    return targets
