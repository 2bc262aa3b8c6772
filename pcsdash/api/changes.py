"""Planning a change, and each action on one."""

from functools import partial
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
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
from pcsdash.filters.plugin_scripts import script_changes
from pcsdash.refusals import Invalid

router = Router(tags=["changes"])


class Plan(Reason):
    targets: list[str] | None = Field(None, description="The ARNs of up to 1,000 resources")
    patch: dict[str, Any] | None = Field(
        None,
        description="A JSON Merge Patch over each target's `spec`, so null removes a value. For an array or "
        'a list setting, `{"add": [...], "remove": [...]}` changes only those entries.',
    )
    patches: dict[str, dict[str, Any]] | None = Field(
        None, description="In place of `targets` and `patch`: a patch for each target, by ARN"
    )

    def by_arn(self) -> dict[str, dict[str, Any]]:
        if self.patches is not None and self.targets is None and self.patch is None:
            return self.patches
        if self.patches is None and self.targets is not None and self.patch is not None:
            return dict.fromkeys(self.targets, self.patch)
        raise Invalid("Give either `targets` and `patch`, or `patches`.")


class RepeatIn(Body):
    time_zone: str = Field(description="Such as `Europe/London`. Runs keep their times of day in this zone.")
    days: list[str] = Field(
        default=[],
        description="From `mon` to `sun`. It starts and is restored on each, so with `mon` to `fri`, Friday "
        "night's run is restored on Monday. By default it runs once a week.",
    )


class Apply(Body):
    acknowledge: StrictBool = Field(default=False, description="Accepts the change's warnings")
    reason: str = Field(default="", description="Replaces the planned reason")
    ticket: str = Field(default="", description="Replaces the planned ticket")
    wave_size: int = Field(default=1, description="How many targets go together after the canary")
    wave_wait_seconds: int = Field(default=0, description="The pause after each wave, up to 7 days")
    not_before: AwareDatetime | None = Field(default=None, description="The change starts at this time")
    not_after: AwareDatetime | None = Field(
        default=None, description="The change pauses if steps are still unsent then"
    )
    canary: str = Field(
        default="", description="The ARN that goes first and alone. By default, the first target."
    )
    soak_seconds: int | None = Field(
        default=None,
        description="How long a new node must stay up before the next wave. 0: no health gate. By default "
        "the change's own `soak_seconds`, which is 0 unless `POST images/replace` planned it.",
    )
    restore_at: AwareDatetime | None = Field(
        default=None,
        description="The change is undone at this time, under the same approval. `acknowledge` then covers "
        "each step's `restore_warnings` too.",
    )
    repeat: RepeatIn | None = Field(
        default=None, description="With `restore_at`: it runs again weekly, at the same times, until ended"
    )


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
    """List changes, newest first.

    Without `view` or `state`, previews are listed too. `awaiting_me` selects the changes that you can
    approve.
    """
    filter_set, changes = partial(ChangeFilter, user=request.user), scoped(request.user, Change.objects.all())
    changes = listing.filtered(request, filter_set, changes, state=state, awaiting_me=awaiting_me or None)
    return listing.page(request, changes.select_related(*PEOPLE), ["-id"])


@router.post("changes", response={201: ChangeOut})
@needs(Role.OPERATOR)
def plan_change(request: ApiRequest, body: Plan) -> Any:
    """Plan an update of one or more resources.

    The answer is 201 even if nothing would change, and 422 if no target can take the patch. Read each step's
    `diff` and `warnings`. Nothing is sent until the change is applied.
    """
    asked = body.by_arn()
    patches = {each: asked[each.arn] for each in planning.find_targets(request.user, list(asked))}
    return Status(201, planning.plan_update(request.user, patches, body.reason, body.ticket))


@router.get("changes/{int:change_id}", response=ChangeOut)
@needs(Role.VIEWER)
def get_change(request: ApiRequest, change_id: int) -> Change:
    """Show a change with its steps.

    Poll this to follow a change that has been applied.
    """
    return _change(request, change_id)


class PluginScriptOut(Schema):
    checksum: str
    source: str
    old_checksum: str | None = Field(description="Null if there was no script, or it could not be read")
    diff: list[str] | None = Field(description="Unified, from the old script. Null above 5,000 lines.")
    targets: list[str]


@router.get("changes/{int:change_id}/plugin-scripts", response=listing.Listing[PluginScriptOut])
@needs(Role.VIEWER)
def get_plugin_scripts(request: ApiRequest, change_id: int) -> Any:
    """Show the job submit scripts that a change sets, as its preview read them from S3."""
    return {"items": script_changes(_change(request, change_id).steps.all()), "next": None}


@router.post("changes/{int:change_id}/apply", response=ChangeOut)
@needs(Role.OPERATOR)
def apply_change(request: ApiRequest, change_id: int, body: Apply | None = None) -> Change:
    """Start a planned change, or ask for approval if an account requires it.

    The answer is 409 if the change is in the wrong state, has warnings that were not acknowledged, or has no
    writable target.
    """
    body = body or Apply()
    return actions.apply(
        request.user,
        _change(request, change_id),
        acknowledge=body.acknowledge,
        reason=body.reason,
        ticket=body.ticket,
        pace=actions.Pace(
            body.wave_size,
            body.wave_wait_seconds,
            body.not_before,
            body.not_after,
            body.canary,
            body.soak_seconds,
        ),
        undo=actions.Undo(body.restore_at, **body.repeat.model_dump() if body.repeat else {}),
    )


@router.post("changes/{int:change_id}/approve", response=ChangeOut)
@needs(Role.OPERATOR)
def approve_change(request: ApiRequest, change_id: int) -> Change:
    """Approve somebody else's change, which starts it.

    You need the operator role on every account in the change, or the admin role for a delete. The answer is
    403 if you planned or applied it.
    """
    return actions.approve(request.user, _change(request, change_id))


@router.post("changes/{int:change_id}/reject", response=ChangeOut)
@needs(Role.OPERATOR)
def reject_change(request: ApiRequest, change_id: int, body: Note | None = None) -> Change:
    """Reject somebody else's change, with a `reason`."""
    return actions.reject(request.user, _change(request, change_id), (body or Note()).reason)


@router.post("changes/{int:change_id}/override", response=ChangeOut)
@needs(Role.ADMIN)
def override_approval(request: ApiRequest, change_id: int, body: Note) -> Change:
    """Start a change without approval, or despite the freezes that hold it, in an emergency.

    Give a `reason`. The change is flagged until somebody else reviews it.
    """
    return actions.override(request.user, _change(request, change_id), body.reason)


@router.post("changes/{int:change_id}/review", response=ChangeOut)
@needs(Role.OPERATOR)
def review_override(request: ApiRequest, change_id: int, body: Note | None = None) -> Change:
    """Mark an emergency override as reviewed.

    The reviewer must have had no part in the change.
    """
    return actions.review_override(request.user, _change(request, change_id), (body or Note()).reason)


@router.post("changes/{int:change_id}/pause", response=ChangeOut)
@needs(Role.OPERATOR)
def pause_change(request: ApiRequest, change_id: int) -> Change:
    """Pause a change.

    No more steps are sent. Those already sent are followed to their end.
    """
    return actions.pause(request.user, _change(request, change_id))


@router.post("changes/{int:change_id}/resume", response=ChangeOut)
@needs(Role.OPERATOR)
def resume_change(request: ApiRequest, change_id: int) -> Change:
    """Resume a paused change."""
    return actions.resume(request.user, _change(request, change_id))


@router.post("changes/{int:change_id}/cancel", response=ChangeOut)
@needs(Role.OPERATOR)
def cancel_change(request: ApiRequest, change_id: int) -> Change:
    """Cancel a change.

    Unsent steps are skipped. Those already sent are followed to their end.
    """
    return actions.cancel(request.user, _change(request, change_id))


@router.post("changes/{int:change_id}/keep", response=ChangeOut)
@needs(Role.OPERATOR)
def keep_change(request: ApiRequest, change_id: int) -> Change:
    """Cancel a temporary change's restore, so that its values stay.

    Where an account requires approval, the answer is 403 if you planned or applied the change.
    """
    return actions.keep(request.user, _change(request, change_id))


@router.post("changes/{int:change_id}/end", response=ChangeOut)
@needs(Role.OPERATOR)
def end_repeat(request: ApiRequest, change_id: int) -> Change:
    """End a weekly repeat, given any of its runs.

    A run that has started is still restored.
    """
    return actions.end_repeat(request.user, _change(request, change_id))


@router.post("changes/{int:change_id}/revert", response={201: ChangeOut})
@needs(Role.OPERATOR)
def revert_change(request: ApiRequest, change_id: int, body: Reason) -> Any:
    """Plan a new change that undoes this one.

    Creates, deletes and upgrades cannot be reverted. Nothing is sent until the change is applied.
    """
    change = _change(request, change_id)
    return Status(201, replanning.plan_revert(request.user, change, body.reason, body.ticket))


@router.post("changes/{int:change_id}/retry", response={201: ChangeOut})
@needs(Role.OPERATOR)
def retry_change(request: ApiRequest, change_id: int, body: Note | None = None) -> Any:
    """Plan a new change that retries a failed or cancelled one.

    It covers the steps that failed, had a conflict or were never sent. Nothing is sent until the change is
    applied.
    """
    change = _change(request, change_id)
    return Status(201, replanning.plan_retry(request.user, change, (body or Note()).reason))


@router.post("events/{int:event_id}/revert", response={201: ChangeOut})
@needs(Role.OPERATOR)
def revert_outside_change(request: ApiRequest, event_id: int, body: Reason) -> Any:
    """Plan a change that undoes an outside change.

    The event must be a `resource.changed_outside`. Nothing is sent until the change is applied.
    """
    event = get_object_or_404(scoped(request.user, Event.objects.all()), pk=event_id)
    return Status(201, replanning.plan_outside_revert(request.user, event, body.reason, body.ticket))
