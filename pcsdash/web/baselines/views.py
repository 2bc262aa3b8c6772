"""Baselines: the list, one baseline with its departures, its form, and the button that plans a fix."""

import json
from collections.abc import Iterator, Sequence

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.access.scope import require, scoped
from pcsdash.changes.baselines import checking, fixing, library
from pcsdash.changes.drafts import MAX_TARGETS
from pcsdash.changes.models import Baseline
from pcsdash.lists.paging import capped_count
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import patch_leaves
from pcsdash.web.baselines.forms import BaselineForm
from pcsdash.web.coverage import coverage_of
from pcsdash.web.downloads import csv_export, wants_csv
from pcsdash.web.editing.patch_form import PatchForm
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.lists import page_of
from pcsdash.web.refusals import shown
from pcsdash.web.resources.columns import LIST_NAMES
from pcsdash.web.wording import field_of, label_of, value_words

DEPARTURES_PER_PAGE = 10  # each is reviewed together with the rest of its cluster


def _find(request: UserRequest, pk: int) -> Baseline:
    return get_object_or_404(library.visible_to(request.user).select_related("account"), pk=pk)


@needs(Role.VIEWER)
def baseline_list(request: UserRequest) -> HttpResponseBase:
    baselines = library.visible_to(request.user).select_related("account")
    if wants_csv(request):
        header = ["Name", "Kind", "Departing", "Account", "Region", "Tag", "Named", "Patch", "Why", "Saved"]
        header += ["Cluster tag"]
        cells = _csv_rows(request, list(baselines.order_by("name")))
        return csv_export(request, "the baseline list", "baselines.csv", header, cells)
    page = page_of(request, baselines, ["name"])
    counts = fixing.departure_counts(request.user, page.items)
    rows = [(each, counts[each.pk], _demands(each)) for each in page.items]
    context = {
        "page": page,
        "rows": rows,
        "kinds": list(Kind),
        "selecting_nothing": fixing.selecting_nothing(request.user, page.items),
        "coverage": coverage_of(request.user),
    }
    return render(request, "baselines/list.html", context)


@needs(Role.VIEWER)
def baseline_page(request: UserRequest, pk: int) -> HttpResponseBase:
    baseline = _find(request, pk)
    problems = scoped(request.user, checking.problems_of(baseline))
    if wants_csv(request):
        place = ("resource__name", "account__name", "resource__region")
        columns = (*place, "message", "first_seen", "muted_until", "resource__arn")
        rows = problems.order_by("resource__name", "pk").values_list(*columns)
        header = ["Name", "Account", "Region", "Departure", "Since", "Muted until", "ARN"]
        return csv_export(request, f"the departures from baseline {pk}", "departures.csv", header, rows)
    detailed = problems.select_related("resource__account", "resource__cluster")
    page = page_of(request, detailed, ["resource__name"], DEPARTURES_PER_PAGE)
    kind = Kind(baseline.kind)
    context = {
        "baseline": baseline,
        "demands": _demands(baseline),
        "page": page,
        "departing": fixing.departure_counts(request.user, [baseline])[pk],
        "departures": [fixing.departure_of(baseline, problem) for problem in page.items],
        "to_fix": scoped(request.user, checking.problems_of(baseline).unmuted(), Role.OPERATOR).count(),
        "most_targets": MAX_TARGETS,
        "selected": capped_count(scoped(request.user, checking.selected(baseline))),
        "selecting_nothing": fixing.selecting_nothing(request.user, [baseline]),
        "coverage": coverage_of(request.user),
        "list_url": reverse(LIST_NAMES[kind], query=baseline.selector),
        "compare_url": reverse("compare", query={"kind": kind, **baseline.selector}),
    }
    return render(request, "baselines/page.html", context)


@needs(Role.OPERATOR)
def add(request: UserRequest, kind: Kind) -> HttpResponse:
    return _form_page(request, kind, None)


@needs(Role.OPERATOR)
def edit(request: UserRequest, pk: int) -> HttpResponse:
    baseline = _find(request, pk)
    require(request.user, Role.OPERATOR, [baseline.account_id])
    return _form_page(request, Kind(baseline.kind), baseline)


def _form_page(request: UserRequest, kind: Kind, baseline: Baseline | None) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    initial = {**vars(baseline), "account": baseline.account_id} if baseline else {}
    about, form = (
        BaselineForm(request.user, kind, data, initial),
        PatchForm(data, kind, initial.get("patch")),
    )
    if all([about.is_valid(), form.is_valid()]):
        with shown(about):
            definition = library.Definition(kind=kind, patch=form.patch, **about.cleaned_data)
            return redirect("baseline", library.save_baseline(request.user, definition, baseline).pk)
    context = {"about": about, "form": form, "kind": kind, "baseline": baseline}
    return render(request, "baselines/form.html", context, status=200 if data is None else 422)


@needs(Role.OPERATOR)
@require_POST
def remove(request: UserRequest, pk: int) -> HttpResponse:
    baseline = _find(request, pk)
    library.remove_baseline(request.user, baseline)
    messages.success(request, f"Removed the {baseline}. Nothing changed in AWS.")
    return redirect("baseline-list")


@needs(Role.OPERATOR)
@require_POST
def fix(request: UserRequest, pk: int, *, everything: bool) -> HttpResponse:
    """Plan a fix. "All" and "selected" have separate URLs, so an empty selection can never mean all."""
    baseline, arns = _find(request, pk), None if everything else request.POST.getlist("arn")
    with shown(request):
        return redirect("change", fixing.plan_fix(request.user, baseline, arns).pk)
    return redirect("baseline", pk)


def _demands(baseline: Baseline) -> list[tuple[str, str | None]]:
    """Each leaf of the patch in words. None means that it must not be set."""
    kind = Kind(baseline.kind)
    demands: list[tuple[str, str | None]] = []
    for leaf, value in patch_leaves(kind, baseline.patch):
        (label, entry), field = label_of(leaf, kind), field_of(leaf, kind)
        name = f"Tag {entry}" if leaf[0] == "tags" and entry else entry or label
        if isinstance(value, dict):
            rules = (("must include", value.get("add")), ("must not include", value.get("remove")))
            demands += [(f"{name} {rule}", value_words(field, entries)) for rule, entries in rules if entries]
            continue
        wanted = field.default if field and value in (None, []) else value
        demands.append((name, None if wanted is None else value_words(field, wanted) or '""'))
    return demands


def _none_departing(request: UserRequest, baseline: Baseline) -> int | str:
    """0 only if something was checked."""
    if not baseline.is_checked:
        return "not known"
    return "selects nothing" if fixing.selecting_nothing(request.user, [baseline]) else 0


def _csv_rows(request: UserRequest, baselines: Sequence[Baseline]) -> Iterator[list[object]]:
    counts = fixing.departure_counts(request.user, baselines)
    for it in baselines:
        selector = [it.account.name if it.account else "", it.region, it.tag, it.name_pattern]
        patch = json.dumps(it.patch, ensure_ascii=False)
        about = [it.name, it.get_kind_display(), counts[it.pk] or _none_departing(request, it)]
        yield [*about, *selector, patch, it.description, it.saved_at, it.cluster_tag]


urlpatterns = [
    path("baselines/", baseline_list, name="baseline-list"),
    *(
        path(f"baselines/new/{kind.replace('_', '-')}s/", add, {"kind": kind}, name=f"baseline-add-{kind}")
        for kind in Kind
    ),
    path("baselines/<int:pk>/", baseline_page, name="baseline"),
    path("baselines/<int:pk>/edit/", edit, name="baseline-edit"),
    path("baselines/<int:pk>/remove/", remove, name="baseline-remove"),
    path("baselines/<int:pk>/mend/", fix, {"everything": True}, name="baseline-mend"),
    path("baselines/<int:pk>/mend-selected/", fix, {"everything": False}, name="baseline-mend-selected"),
]
