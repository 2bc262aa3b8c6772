"""The timeline, and a page for each event."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from pcsdash.access.models import Account, Role, User
from pcsdash.access.scope import accounts_of, scoped
from pcsdash.audit.models import Event
from pcsdash.changes.models import Change
from pcsdash.changes.replanning import plan_outside_revert
from pcsdash.changes.undoing import can_be_put_back
from pcsdash.fleet.models import Resource
from pcsdash.pcs.edits import load_edits
from pcsdash.pcs.kinds import Kind
from pcsdash.reports.attribution import FINDING, OUTSIDE_ACTIONS, finding_of
from pcsdash.reports.filtersets import EventFilter, actions
from pcsdash.reports.happenings import happenings, leading, one_by_one, with_clusters
from pcsdash.reports.selection import query_of
from pcsdash.reports.tables import json_text
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.lists import page_of
from pcsdash.web.refusals import shown

# A fixed list for users who may see only part of the log. Its real actions would reveal hidden events.
_NOUNS = ("account", "change", "problem", "resource", "role", "step", "sync")
# Whoever uses one of these filters wants the events themselves.
_SEEKING = ("q", "action", "outcome", "change")


def action_choices(user: User) -> dict[str, list[str]]:
    """The kinds of event to choose from: each noun, with its actions."""
    if accounts_of(user) is not None:
        return {noun: ["resource.changed", *OUTSIDE_ACTIONS] if noun == "resource" else [] for noun in _NOUNS}
    choices = defaultdict(list)
    for action in actions():
        choices[action.partition(".")[0]].append(action)
    return dict(choices)


@needs(Role.VIEWER)
def event_list(request: UserRequest) -> HttpResponse:
    filters = EventFilter(request.GET, scoped(request.user, Event.objects.all()))
    is_whole = request.GET.get("show") == "all" or any(request.GET.get(name) for name in _SEEKING)
    leads = (
        with_clusters(filters.qs)
        if is_whole
        else leading(filters.qs, with_findings=bool(request.GET.get("actor")))
    )
    page = page_of(request, leads, ["-id"])
    context = {
        "form": filters.form,
        "page": page,
        "rows": one_by_one(page.items) if is_whole else happenings(request.user, page.items, filters.qs),
        "is_whole": is_whole,
        "query": query_of(request.GET),
        "accounts": scoped(request.user, Account.objects.all()),
        "actions": action_choices(request.user),
    }
    return render(request, "audit/list.html", context)


@needs(Role.VIEWER)
def event_page(request: UserRequest, pk: int) -> HttpResponse:
    event = get_object_or_404(scoped(request.user, Event.objects.all()), pk=pk)
    changes = scoped(request.user, Change.objects.all())
    context: dict[str, Any] = {
        "event": event,
        "resource": scoped(request.user, Resource.objects.filter(arn=event.arn)).first(),
        "account": scoped(request.user, Account.objects.filter(pk=event.account_id)).first(),
        "change": changes.filter(pk=event.change_id).first() if event.change_id else None,
        "details": {
            key.replace("_", " "): value if isinstance(value, str) else json_text(value)
            for key, value in event.detail.items()
            if value not in ("", None, [], {}) and key != "calls"
        },
        "finding": event if event.action == FINDING else finding_of(event),
    }
    if resource := context["resource"]:
        context["before"] = _moment_before(resource, event)
    if event.action in OUTSIDE_ACTIONS:
        context["since"] = event.since
        if resource and not resource.gone_at:
            edits = load_edits(event.diff)
            context["is_revertible"] = any(can_be_put_back(Kind(resource.kind), edit) for edit in edits)
        context["reverts"] = changes.filter(reverts_event=event.pk).exclude(applied_at=None)
    return render(request, "audit/event.html", context)


def _moment_before(resource: Resource, event: Event) -> datetime | None:
    """When the resource took the state that the event ended, unless pcsdash first saw it then."""
    revisions = resource.revisions.values_list("at", flat=True).order_by("-at", "-pk")
    if event.action == FINDING:
        event = Event.objects.filter(pk=event.detail["event"]).first() or event
    if event.change_id:
        # A step's last event comes after its values have shown, so go back to before its first call.
        calls = Event.objects.filter(change_id=event.change_id, arn=event.arn, action="step.sending")
        began = calls.filter(id__lte=event.pk).order_by("id").first() or event
        return revisions.filter(at__lte=began.time).first()
    # The read that logged one of these stored the new state just before.
    is_move = event.action in (*OUTSIDE_ACTIONS, "resource.status", "resource.discovered")
    return next(iter(revisions.filter(at__lte=event.time)[int(is_move) : 2]), None)


@needs(Role.OPERATOR)
@require_POST
def event_revert(request: UserRequest, pk: int) -> HttpResponse:
    event = get_object_or_404(scoped(request.user, Event.objects.all()), pk=pk)
    with shown(request):
        return redirect("change", plan_outside_revert(request.user, event).pk)
    return redirect("event", pk)


urlpatterns = [
    path("events/", event_list, name="event-list"),
    path("events/<int:pk>/", event_page, name="event"),
    path("events/<int:pk>/revert/", event_revert, name="event-revert"),
]
