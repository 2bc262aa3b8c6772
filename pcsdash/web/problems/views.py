"""The list of problems, and one problem's page with its buttons to acknowledge and mute it."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role, User
from pcsdash.access.scope import scoped
from pcsdash.fleet import incident_triage, triage
from pcsdash.fleet.filtersets import ProblemFilter, ProblemState
from pcsdash.fleet.findings.known_errors import known_error
from pcsdash.fleet.incidents import Incident, each_alone
from pcsdash.fleet.models import Problem
from pcsdash.lists.paging import batches
from pcsdash.web.coverage import coverage_of, why_unread
from pcsdash.web.downloads import csv_export, wants_csv
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.lists import page_of, with_default
from pcsdash.web.refusals import shown

WORST_FIRST = ("severity", "-pk")  # "error" sorts before "warning"
OCCURRENCES = 10

_MUTES = [(1, "1 hour"), (24, "1 day"), (7 * 24, "1 week"), (30 * 24, "30 days"), (365 * 24, "1 year")]
_CSV_HEADER = (
    "Severity", "Code", "Message", "Advice", "Account", "Account ID", "Region", "Name", "ARN", "First seen",
    "Last seen", "Resolved", "Acknowledged by", "Note", "Muted by", "Muted until", "Mute note",
    "Cluster", "Closed because",
)  # fmt: skip


class AcknowledgeForm(forms.Form):
    note = forms.CharField(
        max_length=triage.NOTE_LIMIT,
        required=False,
        widget=forms.TextInput(attrs={"id": "acknowledge-note"}),
        help_text="Shows others that you are handling it. It stays listed. A recurrence counts as new.",
    )


class MuteForm(forms.Form):
    hours = forms.TypedChoiceField(label="For", choices=_MUTES, coerce=int, initial=24)
    note = forms.CharField(
        label="Why",
        max_length=triage.NOTE_LIMIT,
        help_text="It is hidden from the overview and alerts for that long, even if it clears and returns.",
    )


@needs(Role.VIEWER)
def problem_list(request: UserRequest) -> HttpResponseBase:
    query = with_default(request, "state", ProblemState.OPEN)
    state, problems = query["state"], Problem.objects.all()
    if state == ProblemState.OPEN and not query.get("muted"):
        problems = problems.unmuted()  # The muted ones have their own tab.
    filters = ProblemFilter(query, triage.problems_of(request.user, problems))
    order = ["-resolved_at"] if state == "resolved" else WORST_FIRST
    if wants_csv(request) and filters.is_valid():
        rows, used = _csv_rows(filters.qs, order), filters.form.cleaned_data
        what, filename = f"the {state} problems", f"{state}-problems.csv"
        return csv_export(request, what, filename, _CSV_HEADER, rows, used, filters.qs.count())
    context = {
        "state": state,
        "states": list(ProblemState),
        "severities": Problem.Severity.values,
        "form": filters.form,
        "coverage": coverage_of(request.user),
        "page": page_of(request, filters.qs, order),
    }
    return render(request, "problems/list.html", context)


def _csv_rows(problems: QuerySet[Problem], order: Sequence[str]) -> Iterator[list[object]]:
    for batch in batches(problems, order):
        for it in batch:
            known = known_error(it.code, it.message)
            yield [
                *(it.severity, it.code, it.message, it.advice or (known and known.fix)),
                *(it.account, it.account_id, it.location and it.location.region),
                *((it.resource.name, it.resource.arn) if it.resource else (None, None)),
                *(it.first_seen, it.last_seen, it.resolved_at, it.acknowledged_by, it.note),
                *(it.muted_by, it.muted_until, it.mute_note),
                it.resource and (it.resource.cluster or it.resource).name,
                it.closed_because,
            ]


@needs(Role.VIEWER)
def problem_page(request: UserRequest, pk: int) -> HttpResponse:
    return render_problem(request, find_problem(request.user, pk))


def find_problem(user: User, pk: int) -> Problem:
    return get_object_or_404(triage.problems_of(user, Problem.objects.all()), pk=pk)


def render_problem(request: UserRequest, problem: Problem, **refused: forms.Form) -> HttpResponse:
    context = (
        problem_context(request.user, problem, incident_triage.incident_with(request.user, problem)) | refused
    )
    return render(request, "problems/page.html", context, status=422 if refused else 200)


def problem_context(user: User, problem: Problem, incident: Incident | None) -> dict[str, Any]:
    """For a problem's page, and for the page of the incident whose cause it is."""
    others = scoped(user, Problem.objects.filter(key=problem.key).exclude(pk=problem.pk))
    alone = each_alone([problem]).get(problem.pk)
    first_read = problem.location.imported_at if problem.location else None
    return {
        "problem": problem,
        "unread": problem.resource and why_unread(problem.resource),
        "alone": alone,
        "title": alone.title if alone else problem.code,
        "incident": incident,
        "others": others.order_by("-pk")[:OCCURRENCES],
        "known": known_error(problem.code, problem.message),
        "changes": triage.changes_before(user, problem),
        "was_unread": not first_read or first_read > problem.first_seen,
        "watched_since": first_read
        if first_read and first_read > problem.first_seen - triage.LOOK_BACK
        else None,
        "may_triage": triage.may_triage(user, problem),
        "triaged": "problem",
        "acknowledge_form": AcknowledgeForm(),
        "mute_form": MuteForm(),
    }


@needs(Role.OPERATOR)
@require_POST
def acknowledge(request: UserRequest, pk: int) -> HttpResponse:
    problem, form = find_problem(request.user, pk), AcknowledgeForm(request.POST)
    if form.is_valid():
        with shown(form):
            triage.acknowledge(request.user, problem, form.cleaned_data["note"])
            return redirect("problem", pk)
    return render_problem(request, problem, acknowledge_form=form)


@needs(Role.OPERATOR)
@require_POST
def mute(request: UserRequest, pk: int) -> HttpResponse:
    problem, form = find_problem(request.user, pk), MuteForm(request.POST)
    if form.is_valid():
        with shown(form):
            until = timezone.now() + timedelta(hours=form.cleaned_data["hours"])
            triage.mute(request.user, problem, until, form.cleaned_data["note"])
            return redirect("problem", pk)
    return render_problem(request, problem, mute_form=form)


@needs(Role.OPERATOR)
@require_POST
def unmute(request: UserRequest, pk: int) -> HttpResponse:
    with shown(request):
        triage.unmute(request.user, find_problem(request.user, pk))
    return redirect("problem", pk)


urlpatterns = [
    path("problems/", problem_list, name="problem-list"),
    path("problems/<int:pk>/", problem_page, name="problem"),
    path("problems/<int:pk>/acknowledge/", acknowledge, name="problem-acknowledge"),
    path("problems/<int:pk>/mute/", mute, name="problem-mute"),
    path("problems/<int:pk>/unmute/", unmute, name="problem-unmute"),
]
