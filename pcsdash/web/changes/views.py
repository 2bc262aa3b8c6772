"""The list of changes, and one change's page: its preview, and then its progress."""

from typing import Any

from django.db.models import F, Q
from django.forms import Form
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path

from pcsdash.access.models import Account, Role, User
from pcsdash.access.scope import may, scoped
from pcsdash.changes import waves
from pcsdash.changes.filtersets import VIEWS, ChangeFilter, StepFilter
from pcsdash.changes.models import Change, ChangeState, Step, StepState
from pcsdash.changes.models.change import MOVING, PEOPLE, WENT_WRONG
from pcsdash.changes.replanning import why_irreversible
from pcsdash.fleet.models import Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.web.changes.exports import changes_csv, steps_csv
from pcsdash.web.changes.forms import ApplyForm, NoteForm, OverrideForm
from pcsdash.web.changes.summaries import fields_touched, grouped, notices, summaries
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
    """`refused` holds the form that was just sent, under its action, so that what was typed stays."""
    with_clusters = change.steps.annotate(cluster_name=F("resource__cluster__name"))
    steps: list[Step] = list(with_clusters.defer("call", "mark"))
    filters = StepFilter(request.GET, change.steps.select_related("resource__cluster", "location__account"))
    page = page_of(request, filters.qs, ["position"], STEPS_PER_PAGE)
    accounts = Account.objects.filter(
        pk__in={step.account_id for step in steps if step.state == StepState.PENDING}
    )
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
        "names": _group_names(steps),
        "forms": forms | (refused or {}),
        "allowed": _allowed(request.user, change, steps),
        "needs_approval": accounts.filter(require_approval=True).exists(),
        "irreversible": why_irreversible(steps),
        "follow_ups": Change.objects.filter(Q(reverts=change) | Q(retries=change)).exclude(applied_at=None),
        "sending": any(step.state in (StepState.WAITING, StepState.RUNNING) for step in steps),
        "next_wave_at": waves.next_wave_at(change) if change.state in MOVING else None,
        "window_closed": waves.window_has_closed(change),
        **_review(steps),
    }
    return render(request, "changes/page.html", context, status=422 if refused else 200)


def _review(steps: list[Step]) -> dict[str, Any]:
    """What the steps have in common, so that 500 targets read almost like one."""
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
        "impacts": notices(reviewed, lambda step: step.impacts),
        "skipped": grouped(skipped, lambda step: [step.error]),
        "went_wrong": [step for step in steps if step.state in WENT_WRONG],
    }


def _group_names(steps: list[Step]) -> dict[str, str]:
    clusters = {step.cluster_arn for step in steps if step.kind == Kind.QUEUE}
    groups = Resource.objects.filter(cluster__arn__in=clusters, kind=Kind.NODE_GROUP)
    return dict(groups.values_list("aws_id", "name"))


def _allowed(user: User, change: Change, steps: list[Step]) -> set[str]:
    """Which actions to offer. `changes.actions` decides again when one is taken."""
    accounts = {step.account_id for step in steps}
    if not may(user, steps[0].role, accounts):
        return set()
    took_part = user.pk in (change.requested_by_id, change.applied_by_id)
    waiting = change.state == ChangeState.AWAITING_APPROVAL
    wrote = any(step.sent_at and step.diff for step in steps)
    offered = {
        "apply": change.state == ChangeState.PLANNED,
        "approve": waiting and not took_part,
        "override": waiting and may(user, Role.ADMIN, accounts),
        "review": change.is_flagged and not took_part and user.pk != change.overridden_by_id,
        "pause": change.state in MOVING and len(steps) > 1 and not change.cancelled_by_id,
        "resume": change.state == ChangeState.PAUSED,
        "cancel": change.ended_at is None and not change.cancelled_by_id,
        "retry": change.state in (ChangeState.FAILED, ChangeState.CANCELLED),
        "revert": change.ended_at is not None and wrote and not why_irreversible(steps),
    }
    return {action for action, is_offered in offered.items() if is_offered}


urlpatterns = [
    path("changes/", change_list, name="change-list"),
    path("changes/<int:pk>/", change_page, name="change"),
]
