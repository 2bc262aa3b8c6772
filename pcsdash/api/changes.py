"""Planning a change, and each action on one."""

from functools import partial
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Router, Status
from pydantic import AwareDatetime, StrictBool

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body, ChangeOut, ChangeSummary, Reason
from pcsdash.audit.models import Event
from pcsdash.changes import actions, planning, replanning
from pcsdash.changes.filtersets import ChangeFilter
from pcsdash.changes.models import Change, ChangeState
from pcsdash.changes.models.change import PEOPLE

router = Router(tags=["changes"])


class Plan(Reason):
    targets: list[str]
    patch: dict[str, Any]


class Apply(Body):
    acknowledge: StrictBool = False
    reason: str = ""
    ticket: str = ""
    wave_size: int = 1
    wave_wait_seconds: int = 0
    not_before: AwareDatetime | None = None
    not_after: AwareDatetime | None = None
    canary: str = ""


class Note(Body):
    reason: str = ""


def _change(request: ApiRequest, change_id: int) -> Change:
    return get_object_or_404(scoped(request.user, Change.objects.all()), pk=change_id)


@router.get(
    "changes",
    response=listing.Listing[ChangeSummary],
    openapi_extra=listing.parameters(ChangeFilter, typed=("state", "awaiting_me")),
)
@needs(Role.VIEWER)
def list_changes(request: ApiRequest, state: ChangeState | None = None, awaiting_me: bool = False) -> Any:
    """Newest first. Without `view` or `state`, previews are listed too."""
    filter_set, changes = partial(ChangeFilter, user=request.user), scoped(request.user, Change.objects.all())
    changes = listing.filtered(request, filter_set, changes, state=state, awaiting_me=awaiting_me or None)
    return listing.page(request, changes.select_related(*PEOPLE), ["-id"])


@router.post("changes", response={201: ChangeOut})
@needs(Role.OPERATOR)
def plan_change(request: ApiRequest, body: Plan) -> Any:
    """Plan a JSON Merge Patch over the targets' specs. Nothing is sent."""
    patches = dict.fromkeys(planning.find_targets(request.user, body.targets), body.patch)
    return Status(201, planning.plan_update(request.user, patches, body.reason, body.ticket))


@router.get("changes/{int:change_id}", response=ChangeOut)
@needs(Role.VIEWER)
def get_change(request: ApiRequest, change_id: int) -> Change:
    return _change(request, change_id)


@router.post("changes/{int:change_id}/apply", response=ChangeOut)
@needs(Role.OPERATOR)
def apply_change(request: ApiRequest, change_id: int, body: Apply | None = None) -> Change:
    body = body or Apply()
    return actions.apply(
        request.user,
        _change(request, change_id),
        acknowledge=body.acknowledge,
        reason=body.reason,
        ticket=body.ticket,
        pace=actions.Pace(
            body.wave_size, body.wave_wait_seconds, body.not_before, body.not_after, body.canary
        ),
    )


@router.post("changes/{int:change_id}/approve", response=ChangeOut)
@needs(Role.OPERATOR)
def approve_change(request: ApiRequest, change_id: int) -> Change:
    return actions.approve(request.user, _change(request, change_id))


@router.post("changes/{int:change_id}/reject", response=ChangeOut)
@needs(Role.OPERATOR)
def reject_change(request: ApiRequest, change_id: int, body: Note | None = None) -> Change:
    return actions.reject(request.user, _change(request, change_id), (body or Note()).reason)


@router.post("changes/{int:change_id}/override", response=ChangeOut)
@needs(Role.ADMIN)
def override_approval(request: ApiRequest, change_id: int, body: Note) -> Change:
    return actions.override(request.user, _change(request, change_id), body.reason)


@router.post("changes/{int:change_id}/review", response=ChangeOut)
@needs(Role.OPERATOR)
def review_override(request: ApiRequest, change_id: int, body: Note | None = None) -> Change:
    return actions.review_override(request.user, _change(request, change_id), (body or Note()).reason)


@router.post("changes/{int:change_id}/pause", response=ChangeOut)
@needs(Role.OPERATOR)
def pause_change(request: ApiRequest, change_id: int) -> Change:
    return actions.pause(request.user, _change(request, change_id))


@router.post("changes/{int:change_id}/resume", response=ChangeOut)
@needs(Role.OPERATOR)
def resume_change(request: ApiRequest, change_id: int) -> Change:
    return actions.resume(request.user, _change(request, change_id))


@router.post("changes/{int:change_id}/cancel", response=ChangeOut)
@needs(Role.OPERATOR)
def cancel_change(request: ApiRequest, change_id: int) -> Change:
    return actions.cancel(request.user, _change(request, change_id))


@router.post("changes/{int:change_id}/revert", response={201: ChangeOut})
@needs(Role.OPERATOR)
def revert_change(request: ApiRequest, change_id: int, body: Reason) -> Any:
    change = _change(request, change_id)
    return Status(201, replanning.plan_revert(request.user, change, body.reason, body.ticket))


@router.post("changes/{int:change_id}/retry", response={201: ChangeOut})
@needs(Role.OPERATOR)
def retry_change(request: ApiRequest, change_id: int, body: Note | None = None) -> Any:
    change = _change(request, change_id)
    return Status(201, replanning.plan_retry(request.user, change, (body or Note()).reason))


@router.post("events/{int:event_id}/revert", response={201: ChangeOut})
@needs(Role.OPERATOR)
def revert_outside_change(request: ApiRequest, event_id: int, body: Reason) -> Any:
    event = get_object_or_404(scoped(request.user, Event.objects.all()), pk=event_id)
    return Status(201, replanning.plan_outside_revert(request.user, event, body.reason, body.ticket))
