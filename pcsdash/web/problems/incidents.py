"""The list of incidents, and the page of one that has several problems."""

from contextlib import suppress
from datetime import timedelta

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.changes.drafts import MAX_TARGETS
from pcsdash.fleet import incident_triage, triage
from pcsdash.fleet.filtersets import IncidentFilter, ids_text
from pcsdash.fleet.findings.known_errors import known_error
from pcsdash.fleet.incidents import Incident
from pcsdash.fleet.models import Problem
from pcsdash.lists.paging import slice_of
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid, WrongState
from pcsdash.web.coverage import coverage_of
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.problems.views import AcknowledgeForm, MuteForm, find_problem, problem_context
from pcsdash.web.refusals import shown
from pcsdash.web.resources.columns import LIST_NAMES

PROBLEMS_SHOWN = 100


@needs(Role.VIEWER)
def incident_list(request: UserRequest) -> HttpResponse:
    filters = IncidentFilter(request.GET, scoped(request.user, Problem.objects.all()))
    found = filters.incidents()
    incidents, following = slice_of(found, None)
    with suppress(Invalid):
        incidents, following = slice_of(found, request.GET.get("cursor"))
    context = {
        "form": filters.form,
        "severities": Problem.Severity.values,
        "coverage": coverage_of(request.user),
        "is_muted": request.GET.get("muted") == "true",
        "total": len(found),
        "incidents": incidents,
        "next": following,
    }
    return render(request, "problems/incidents.html", context)


@needs(Role.VIEWER)
def incident_page(request: UserRequest, pk: int) -> HttpResponse:
    return _page(request, pk)


def _page(request: UserRequest, pk: int, **refused: forms.Form) -> HttpResponse:
    """`pk` is any of its problems. Once that has cleared, the page is the problem's own."""
    problem = find_problem(request.user, pk)
    incident = incident_triage.incident_with(request.user, problem)
    cause = find_problem(request.user, incident.id) if incident and incident.id != pk else problem
    context = problem_context(request.user, cause, incident) | refused
    if incident:
        listed = Problem.objects.filter(pk__in=incident.problems[:PROBLEMS_SHOWN])
        by_id = triage.problems_of(request.user, listed).in_bulk()
        context |= {
            "problems": [by_id[each] for each in incident.problems if each in by_id],
            "may_triage": incident_triage.may_triage(request.user, incident),
            "triaged": "incident",
            "selection": _selection(incident),
            "known": next(
                filter(None, (known_error(each.code, each.message) for each in by_id.values())), None
            ),
        }
    template = "problems/incident.html" if incident else "problems/page.html"
    return render(request, template, context, status=422 if refused else 200)


def _selection(incident: Incident) -> str:
    """The URL of a list of its resources, from which they can be compared or changed together."""
    if not incident.lead.kind or len(incident.causes) > MAX_TARGETS:
        return ""
    ids = ids_text(member.resource_id for member in incident.causes if member.resource_id)
    return reverse(LIST_NAMES[Kind(incident.lead.kind)], query={"ids": ids})


def _still_open(request: UserRequest, pk: int) -> Incident:
    if incident := incident_triage.incident_with(request.user, find_problem(request.user, pk)):
        return incident
    raise WrongState("This problem has already cleared.")


@needs(Role.OPERATOR)
@require_POST
def acknowledge(request: UserRequest, pk: int) -> HttpResponse:
    form = AcknowledgeForm(request.POST)
    if form.is_valid():
        with shown(form):
            incident_triage.acknowledge(request.user, _still_open(request, pk), form.cleaned_data["note"])
            return redirect("incident", pk)
    return _page(request, pk, acknowledge_form=form)


@needs(Role.OPERATOR)
@require_POST
def mute(request: UserRequest, pk: int) -> HttpResponse:
    form = MuteForm(request.POST)
    if form.is_valid():
        with shown(form):
            until = timezone.now() + timedelta(hours=form.cleaned_data["hours"])
            incident_triage.mute(request.user, _still_open(request, pk), until, form.cleaned_data["note"])
            return redirect("incident", pk)
    return _page(request, pk, mute_form=form)


@needs(Role.OPERATOR)
@require_POST
def unmute(request: UserRequest, pk: int) -> HttpResponse:
    with shown(request):
        incident_triage.unmute(request.user, _still_open(request, pk))
    return redirect("incident", pk)


urlpatterns = [
    path("incidents/", incident_list, name="incident-list"),
    path("incidents/<int:pk>/", incident_page, name="incident"),
    path("incidents/<int:pk>/acknowledge/", acknowledge, name="incident-acknowledge"),
    path("incidents/<int:pk>/mute/", mute, name="incident-mute"),
    path("incidents/<int:pk>/unmute/", unmute, name="incident-unmute"),
]
