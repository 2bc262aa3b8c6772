"""New changes made from earlier ones: reverts and retries. Each is previewed and approved afresh."""

from collections.abc import Mapping

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require
from pcsdash.audit.models import Event
from pcsdash.changes import drafts
from pcsdash.changes.permissions import Action, require_allowed
from pcsdash.changes.journal import refusals_logged
from pcsdash.changes.models import Change, ChangeState, Step, StepState
from pcsdash.changes.models.change import WENT_WRONG
from pcsdash.changes.planning import draft_create, draft_deletes, draft_patches
from pcsdash.fleet.models import Resource
from pcsdash.pcs.edits import Edit, conflicts, describe_conflicts, load_edits, missing, patch_of
from pcsdash.pcs.fields import VERSION, field_at, is_system_tag
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.patches import InvalidPatch, expand
from pcsdash.refusals import Invalid, WrongState



def plan_revert(user: User, change: Change, reason: str = "", ticket: str = "") -> Change:
    """Undo what the change wrote, and touch nothing else."""
    with refusals_logged(user, f"revert {change}", change):
        require_allowed(user, change, Action.REVERT)
        steps = list(change.steps.select_related("resource"))
        undo = {step.resource: edits for step in steps if step.resource and (edits := _written(step))}
        if not undo:
            raise WrongState(f"Change {change.pk} wrote nothing, so there is nothing to revert.")
        return drafts.save_change(user, _draft_undoing(undo), reason, ticket or change.ticket, reverts=change)


def plan_outside_revert(user: User, event: Event, reason: str = "", ticket: str = "") -> Change:
    """Put back what a `resource.changed_outside` event saw change."""
    require(user, Role.OPERATOR, [event.account_id or None])
    resource = Resource.objects.live().filter(arn=event.arn).first()
    if event.action != "resource.changed_outside" or resource is None:
        raise Invalid("Only an outside change to a resource that still exists can be reverted.")
    with refusals_logged(user, f"revert event {event.pk}", resource.subject):
        edits = [edit for edit in load_edits(event.diff) if _can_be_put_back(Kind(resource.kind), edit)]
        if not edits:
            raise Invalid("Nothing in that change can be put back: AWS does not allow it.")
        return drafts.save_change(
            user, _draft_undoing({resource: edits}), reason, ticket, reverts_event=event.pk
        )


def plan_retry(user: User, change: Change, reason: str = "", ticket: str = "") -> Change:
    """Ask again for what failed, met a conflict or was never sent, as the targets now stand."""
    with refusals_logged(user, f"retry {change}", change):
        require_allowed(user, change, Action.RETRY)
        undone = change.steps.filter(state__in=(*WENT_WRONG, StepState.SKIPPED)).select_related("resource")
        steps = _draft_again(change, [step for step in undone if step.edit_rows and step.location_id])
        if not steps:
            raise WrongState(f"Change {change.pk} has no step left to retry.")
        drafts.refuse_if_all_skipped(steps)
        return drafts.save_change(
            user, steps, reason or change.reason, ticket or change.ticket, retries=change
        )


def _written(step: Step) -> list[Edit]:
    """The edits that took effect. A step that went wrong after sending may have left some."""
    edits = [edit for edit in step.edits if edit.moves]
    if step.state == StepState.SUCCEEDED:
        return edits
    if step.state in WENT_WRONG and step.sent_at and step.resource:
        absent = missing(Kind(step.kind), step.resource.spec, edits)
        return [edit for edit in edits if edit not in absent]
    return []


def _can_be_put_back(kind: Kind, edit: Edit) -> bool:
    field = field_at(kind, edit.path)
    aws_owns = edit.path == VERSION or (edit.is_tag and is_system_tag(edit.path[1]))
    return field is not None and field.editable and not aws_owns


def _draft_undoing(done: Mapping[Resource, list[Edit]]) -> list[Step]:
    def edits_for(resource: Resource) -> list[Edit]:
        kind = Kind(resource.kind)
        undo = missing(kind, resource.spec, [edit.inverse() for edit in done[resource]])
        if moved := conflicts(kind, resource.spec, undo):
            raise InvalidPatch(
                f"It has changed again since. {describe_conflicts(kind, resource.spec, moved)}"
            )
        return expand(kind, resource.spec, patch_of(undo))

    return drafts.draft_updates(list(done), edits_for, restoring=True)


def _draft_again(change: Change, steps: list[Step]) -> list[Step]:
    if steps and steps[0].operation == Operation.CREATE:
        (step,) = steps
        parent = Resource.objects.filter(arn=step.cluster_arn).exclude(arn=step.arn).first() or step.location
        assert parent
        return [draft_create(Kind(step.kind), parent, patch_of(step.edits))]
    targets = {step.resource: patch_of(step.edits) for step in steps if step.resource}
    if steps and steps[0].operation == Operation.DELETE:
        return draft_deletes([resource for resource in targets if not resource.gone_at])
    return draft_patches(targets, restoring=change.restores)
