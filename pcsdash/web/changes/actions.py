"""The buttons of a change's page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.forms import Form
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role, User
from pcsdash.changes import actions, replanning
from pcsdash.changes.models import Change
from pcsdash.changes.permissions import allowed_actions, require_rights
from pcsdash.web.changes.forms import ApplyForm, NoteForm, OverrideForm
from pcsdash.web.changes.views import find_change, render_change
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.refusals import shown


@dataclass(frozen=True)
class Action:
    """`take` gets the user, the change and the form's fields by name, and returns the change to show."""

    take: Callable[..., Change]
    form: type[Form] = Form


def _apply(user: User, change: Change, *, reason: str, ticket: str, acknowledge: bool, **pace: Any) -> Change:
    wait, soak = (pace["wave_wait"] or 0) * 60, (pace["soak"] or 0) * 60
    chosen = actions.Pace(
        pace["wave_size"] or 1, wait, pace["not_before"], pace["not_after"], pace["canary"], soak
    )
    zone = pace["time_zone"] if pace["repeats"] else None
    undo = actions.Undo(pace["restore_at"], zone, pace["days"])
    return actions.apply(
        user, change, acknowledge=acknowledge, reason=reason, ticket=ticket, pace=chosen, undo=undo
    )


ACTIONS = {
    "apply": Action(_apply, ApplyForm),
    "approve": Action(actions.approve),
    "reject": Action(actions.reject, NoteForm),
    "override": Action(actions.override, OverrideForm),
    "review": Action(actions.review_override, NoteForm),
    "pause": Action(actions.pause),
    "resume": Action(actions.resume),
    "cancel": Action(actions.cancel),
    "keep": Action(actions.keep),
    "end": Action(actions.end_repeat),
    "retry": Action(replanning.plan_retry),
    "revert": Action(replanning.plan_revert),
}


@needs(Role.OPERATOR)
@require_POST
def act(request: UserRequest, pk: int, name: str) -> HttpResponse:
    change, action = find_change(request.user, pk), ACTIONS[name]
    require_rights(request.user, change)
    form = action.form(request.POST, auto_id=f"{name}_%s")
    if form.is_valid():
        with shown(request):
            return redirect("change", action.take(request.user, change, **form.cleaned_data).pk)
    change = find_change(request.user, pk)
    # If the change has moved on, its page no longer has this form.
    if form.fields and name in allowed_actions(request.user, change, list(change.steps.all())):
        return render_change(request, change, {name: form})
    return redirect("change", pk)


urlpatterns = [
    path(f"changes/<int:pk>/{name}/", act, {"name": name}, name=f"change-{name}") for name in ACTIONS
]
