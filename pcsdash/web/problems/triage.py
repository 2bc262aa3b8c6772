"""Acknowledging and muting a problem."""

from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.fleet import triage
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.problems.views import AcknowledgeForm, MuteForm, find_problem, render_problem
from pcsdash.web.refusals import shown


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
    path("problems/<int:pk>/acknowledge/", acknowledge, name="problem-acknowledge"),
    path("problems/<int:pk>/mute/", mute, name="problem-mute"),
    path("problems/<int:pk>/unmute/", unmute, name="problem-unmute"),
]
