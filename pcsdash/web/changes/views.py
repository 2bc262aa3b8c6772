"""The list of changes, and one change's page: its preview, and then its progress."""

from collections import Counter
from typing import Any

from django.db.models import Q
from django.forms import Form
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path

from pcsdash.access.models import Role, User
from pcsdash.access.scope import scoped
from pcsdash.changes import freezes, waves
from pcsdash.changes.actions import inherited_restore
from pcsdash.changes.filtersets import VIEWS, ChangeFilter, StepFilter
from pcsdash.changes.models import Change, Step, StepState
from pcsdash.changes.models.change import MOVING, PEOPLE, WENT_WRONG
from pcsdash.changes.permissions import (
    allowed_actions,
    failed_creation,
    needs_approval,
    repeat_of,
    why_irreversible,
)
from pcsdash.changes.summaries import summaries, with_cluster_names
from pcsdash.fleet.models import Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.web.changes.exports import changes_csv, steps_csv
from pcsdash.web.changes.forms import ApplyForm, NoteForm, OverrideForm
from pcsdash.web.changes.gates import gate_context
from pcsdash.web.changes.summaries import fields_touched, grouped, notices
from pcsdash.web.coverage import coverage_of
from pcsdash.web.downloads import wants_csv
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.lists import page_of, with_default

STEPS_PER_PAGE = 25
FEW_STEPS = 3  # up to this many are shown open, with no summary above them


@needs(Role.VIEWER)
def change_list(request: UserRequest) -> HttpResponseBase:
    query = with_default(request, "view", "all")
    changes = scoped(request.user, Change.objects.select_related("requested_by"))
    filters = ChangeFilter(query, changes, request.user)
    if wants_csv(request) and filters.is_valid():
        return changes_csv(request, filters)
    page = page_of(request, filters.qs, ["-pk"])
    context = {
        "view": query["view"],
        "views": VIEWS,
        "form": filters.form,
        "coverage": coverage_of(request.user),
        "page": page,
        "summaries": summaries(page.items),
    }
    return render(request, "changes/list.html", context)


def find_change(user: User, pk: int) -> Change:
    return get_object_or_404(scoped(user, Change.objects.select_related(*PEOPLE)), pk=pk)


@needs(Role.VIEWER)
def change_page(request: UserRequest, pk: int) -> HttpResponseBase:
    change = find_change(request.user, pk)
    if wants_csv(request):
        return steps_csv(request, change)
    return render_change(request, change)


def render_change(
    request: UserRequest, change: Change, refused: dict[str, Form] | None = None
) -> HttpResponse:
    """Render a change's page. `refused` maps an action to its refused form, which keeps what was typed."""
    named = with_cluster_names(change.steps.all())
    steps = list(named.defer("call", "mark"))
    filters = StepFilter(request.GET, named.select_related("resource", "location__account"))
    page = page_of(request, filters.qs, ["position"], STEPS_PER_PAGE)
    forms: dict[str, Form] = {
        "apply": ApplyForm(initial={"reason": change.reason, "ticket": change.ticket}, auto_id="apply_%s"),
        "reject": NoteForm(auto_id="reject_%s"),
        "override": OverrideForm(auto_id="override_%s"),
        "review": NoteForm(auto_id="review_%s"),
    }
    context = {
        "change": change,
        "summary": summaries([change])[0],
        "steps": steps,
        "many": len(steps) > FEW_STEPS,
        "page": page,
        "rows": [(step, fields_touched(step)) for step in page.items],
        "step_filters": filters.form,
        "names": _group_names(steps) | {ami: name for step in steps for ami, name in step.names.items()},
        "forms": forms | (refused or {}),
        "allowed": allowed_actions(request.user, change, steps),
        "needs_approval": needs_approval(change),
        "failed_creation": failed_creation(steps),
        "irreversible": why_irreversible(steps),
        "follow_ups": Change.objects.filter(Q(reverts=change) | Q(retries=change)).exclude(applied_at=None),
        "sending": any(step.state in (StepState.WAITING, StepState.RUNNING) for step in steps),
        "next_wave_at": waves.next_wave_at(change) if change.state in MOVING else None,
        "window_closed": waves.window_has_closed(change),
        "frozen": Counter(freeze for _, freeze in freezes.holding(change)).most_common(),
        "inherited_restore": inherited_restore(change),
        "repeat": repeat_of(change),
        **_review(steps),
        **gate_context(change, steps),
    }
    return render(request, "changes/page.html", context, status=422 if refused else 200)


def _review(steps: list[Step]) -> dict[str, Any]:
    """Group what the steps have in common, so that a preview of 500 targets stays short."""
    to_send = [step for step in steps if step.state == StepState.PENDING]
    skipped = [step for step in steps if step.state == StepState.SKIPPED]
    # Steps skipped from the outset have no `ended_at`. They count only if there are no others, as on a
    # read-only account, where the preview is still of use for an export.
    reviewed = [step for step in steps if step.state != StepState.SKIPPED or step.ended_at] or steps
    return {
        "to_send": to_send,
        "diffs": grouped(
            reviewed, lambda step: [{"kind": step.kind, "rows": step.diff}] if step.diff else []
        ),
        "warnings": notices(reviewed, lambda step: step.warnings),
        "restore_warnings": notices(
            reviewed, lambda step: [each for each in step.restore_warnings if each not in step.warnings]
        ),
        "impacts": notices(reviewed, lambda step: step.impacts),
        "skipped": grouped(skipped, lambda step: [step.error]),
        "went_wrong": [step for step in steps if step.state in WENT_WRONG],
    }


def _group_names(steps: list[Step]) -> dict[str, str]:
    clusters = {step.cluster_arn for step in steps if step.kind == Kind.QUEUE}
    groups = Resource.objects.filter(cluster__arn__in=clusters, kind=Kind.NODE_GROUP)
    return dict(groups.values_list("aws_id", "name"))


urlpatterns = [
    path("changes/", change_list, name="change-list"),
    path("changes/<int:pk>/", change_page, name="change"),
]
