"""New changes made from earlier ones: reverts and retries. Each is previewed and approved on its own."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require
from pcsdash.audit.models import Event
from pcsdash.changes import drafts, gates
from pcsdash.changes.health import GateState
from pcsdash.changes.journal import refusals_logged
from pcsdash.changes.models import Change, Step, StepState
from pcsdash.changes.models.change import WENT_WRONG
from pcsdash.changes.permissions import Action, require_allowed
from pcsdash.changes.planning import draft_create, draft_deletes, draft_patches, draft_replacement
from pcsdash.changes.undoing import (
    as_of_now,
    can_be_put_back,
    has_effect,
    inverse_of,
    later_steps,
    past_expired,
    written_since,
)
from pcsdash.fleet.models import Resource
from pcsdash.pcs.edits import (
    Edit,
    conflicts,
    describe_conflicts,
    load_edits,
    missing,
    patch_of,
    with_template,
)
from pcsdash.pcs.entries import edited_entries, rebased
from pcsdash.pcs.fields import MAXIMUM, MINIMUM, label_at
from pcsdash.pcs.kinds import CREATE_FAILED, Kind, Operation
from pcsdash.pcs.patches import InvalidPatch, Patch, expand
from pcsdash.pcs.situation import Notice
from pcsdash.pcs.spec import Spec
from pcsdash.refusals import Invalid, WrongState


def plan_revert(user: User, change: Change, reason: str = "", ticket: str = "") -> Change:
    """Undo what the change wrote, and touch nothing else."""
    with refusals_logged(user, f"revert {change}", change):
        require_allowed(user, change, Action.REVERT)
        steps = _draft_revert(list(filter(has_effect, change.steps.select_related("resource"))))
        return drafts.save_change(user, steps, reason, ticket or change.ticket, reverts=change)


def plan_outside_revert(user: User, event: Event, reason: str = "", ticket: str = "") -> Change:
    """Plan a change that undoes the edits in a `resource.changed_outside` event."""
    require(user, Role.OPERATOR, [event.account_id or None])
    resource = Resource.objects.live().filter(arn=event.arn).first()
    if event.action != "resource.changed_outside" or resource is None:
        raise Invalid("Only an outside change to a resource that still exists can be reverted.")
    with refusals_logged(user, f"revert event {event.pk}", resource.subject):
        kind = Kind(resource.kind)
        edits = [edit.inverse() for edit in load_edits(event.diff) if can_be_put_back(kind, edit)]
        if not edits:
            raise Invalid("Nothing in that change can be put back: AWS does not allow it.")
        return drafts.save_change(
            user, _draft_undoing({resource: edits}, {}), reason, ticket, reverts_event=event.pk
        )


def plan_retry(user: User, change: Change, reason: str = "", ticket: str = "") -> Change:
    """Plan again the steps that failed, had a conflict or were never sent, on the targets as they are now."""
    with refusals_logged(user, f"retry {change}", change):
        require_allowed(user, change, Action.RETRY)
        undone = change.steps.filter(state__in=(*WENT_WRONG, StepState.SKIPPED)).select_related("resource")
        steps = _draft_again(change, [step for step in undone if step.edit_rows and step.location_id])
        if not steps:
            raise WrongState(f"Change {change.pk} has no step left to retry.")
        drafts.refuse_if_all_skipped(steps)
        _warn_of_harm_done(change, steps)
        require(user, steps[0].role, [step.account_id for step in steps])
        return drafts.save_change(
            user,
            steps,
            reason or change.reason,
            ticket or change.ticket,
            retries=change,
            soak_seconds=change.soak_seconds,
        )


def _draft_revert(wrote: list[Step]) -> list[Step]:
    """Targets are found by ARN, since an account can be removed and added again."""
    resources = Resource.objects.in_bulk([step.arn for step in wrote], field_name="arn")
    removed = [
        Step(operation=step.operation, kind=step.kind, **asdict(step.subject))
        for step in wrote
        if step.arn not in resources
    ]
    for step in removed:
        place = f"Account {step.account_id} in {step.region}"
        drafts.skip(step, f"{place} is no longer in pcsdash. Add it again to revert {step}.")
    if not resources:
        raise WrongState(removed[0].error)
    undo = {
        resources[step.arn]: past_expired(step, inverse_of(step)).edits
        for step in wrote
        if step.arn in resources
    }
    return _draft_undoing(undo, later_steps(wrote)) + removed


def _warn_of_harm_done(change: Change, retried: list[Step]) -> None:
    """A retry leaves out the target that showed the harm, so its preview would otherwise look clean."""
    for attempt in change.attempts:
        if harm := _harm_done(attempt):
            message = f"When {attempt} made this edit, {harm} That can happen here too."
            for step in retried:
                if step.state == StepState.PENDING:
                    step.warnings.append(asdict(Notice("failed_before", message)))
            return


def _harm_done(change: Change) -> str:
    if gates.gates_of(change).filter(state=GateState.FAILED).exists():
        return "its new nodes failed the health gate."
    lost = {
        label_at(Kind(step.kind), edit.path)
        for step in change.steps.filter(state=StepState.FAILED)
        for edit in step.landed_edits
        if edit.path not in {asked.path for asked in step.edits}
    }
    return f"AWS dropped other values: {', '.join(sorted(lost))}." if lost else ""


def _draft_undoing(undo: Mapping[Resource, list[Edit]], history: Mapping[str, list[Step]]) -> list[Step]:
    """A list keeps what others have done to its other entries. Any other later edit is a refusal."""

    def edits_for(resource: Resource) -> list[Edit]:
        kind, spec, steps = Kind(resource.kind), resource.spec, history.get(resource.arn, [])
        wanted = missing(kind, spec, undo[resource])
        if any(edit.is_template for edit in wanted):
            wanted = with_template(wanted, [*undo[resource], *(steps[0].pinned_edits if steps else ())])
        merged, careful = rebased(kind, spec, wanted), rebased(kind, spec, wanted, yielding=True)
        mergeable = {edit.path for edit in careful if edit.moves and edit in merged}
        if moved := [edit for edit in conflicts(kind, spec, wanted) if edit.path not in mergeable]:
            raise InvalidPatch(f"It has changed again since. {describe_conflicts(kind, spec, moved)}")
        for edit in merged:
            for entry in sorted(edited_entries(kind, edit)):
                if since := written_since(edit, entry, steps):
                    raise InvalidPatch(f"It has changed again since. {label_at(kind, edit.path)} {since}.")
        return expand(kind, spec, patch_of(merged))

    return drafts.draft_updates(list(undo), edits_for, restoring=True)


def _draft_again(change: Change, steps: list[Step]) -> list[Step]:
    if not steps:
        return []
    if steps[-1].operation == Operation.CREATE:
        return _draft_create_again(steps)
    targets = {
        step.resource: (as_of_now(step) or step).edits + step.pinned_edits for step in steps if step.resource
    }
    if steps[0].operation == Operation.DELETE:
        return draft_deletes([resource for resource in targets if not resource.gone_at])
    again = partial(_patch_again, yielding=change.attempts[-1].is_restore)
    patches = {resource: partial(again, resource, edits) for resource, edits in targets.items()}
    return draft_patches(patches, restoring=change.restores)


def _patch_again(resource: Resource, edits: list[Edit], spec: Spec, *, yielding: bool) -> Patch:
    if not yielding and any(edit.path == MAXIMUM and edit.after == 0 for edit in edits):
        edits = [Edit(MINIMUM, 0, 0), *edits]  # Somebody may have raised it since.
    return patch_of(rebased(Kind(resource.kind), spec, edits, yielding=yielding))


def _draft_create_again(steps: list[Step]) -> list[Step]:
    """What a failed create left behind holds its name, so that is deleted first."""
    create, spec = steps[-1], patch_of(steps[-1].edits)
    drafts.refresh([step.resource for step in steps if step.resource and not step.resource.gone_at])
    left = [each for step in steps if (each := Resource.objects.live().filter(arn=step.arn).first())]
    if left and (left[-1].status == CREATE_FAILED or left[-1] != create.resource):
        return [*draft_deletes(left), draft_replacement(left[-1], spec)]
    parent = (
        Resource.objects.filter(arn=create.cluster_arn).exclude(arn=create.arn).first() or create.location
    )
    assert parent
    return [draft_create(Kind(create.kind), parent, spec)]
