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
from pcsdash.fleet.models import Resource
from pcsdash.pcs.edits import Edit, conflicts, describe_conflicts, load_edits, missing, patch_of
from pcsdash.pcs.entries import rebased
from pcsdash.pcs.fields import VERSION, field_at, is_system_tag, label_at
from pcsdash.pcs.kinds import CREATE_FAILED, Kind, Operation
from pcsdash.pcs.patches import InvalidPatch, Patch, expand
from pcsdash.pcs.situation import Notice
from pcsdash.pcs.spec import Spec
from pcsdash.refusals import Invalid, WrongState


def plan_revert(user: User, change: Change, reason: str = "", ticket: str = "") -> Change:
    """Undo what the change wrote, and touch nothing else."""
    with refusals_logged(user, f"revert {change}", change):
        require_allowed(user, change, Action.REVERT)
        steps = _draft_revert([step for step in change.steps.all() if step.landed_rows])
        return drafts.save_change(user, steps, reason, ticket or change.ticket, reverts=change)


def plan_outside_revert(user: User, event: Event, reason: str = "", ticket: str = "") -> Change:
    """Plan a change that undoes the edits in a `resource.changed_outside` event."""
    require(user, Role.OPERATOR, [event.account_id or None])
    resource = Resource.objects.live().filter(arn=event.arn).first()
    if event.action != "resource.changed_outside" or resource is None:
        raise Invalid("Only an outside change to a resource that still exists can be reverted.")
    with refusals_logged(user, f"revert event {event.pk}", resource.subject):
        edits = [edit for edit in load_edits(event.diff) if can_be_put_back(Kind(resource.kind), edit)]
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
            user, steps, reason or change.reason, ticket or change.ticket, retries=change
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
    landed = {
        resources[step.arn]: [edit for edit in step.landed_edits if can_be_put_back(Kind(step.kind), edit)]
        for step in wrote
        if step.arn in resources
    }
    return _draft_undoing(landed, later_steps(wrote)) + removed


def later_steps(wrote: list[Step]) -> dict[str, list[Step]]:
    """By ARN, each of these steps and then the steps that have written to its target since."""
    history = {step.arn: [step] for step in wrote}
    # Undoing an outside edit only puts back what an earlier step wrote.
    others = Step.objects.filter(arn__in=history, change__reverts_event=None)
    others = others.filter(ended_at__gt=wrote[0].change.planned_at).select_related("change")
    for step in others.order_by("ended_at"):
        ours = history[step.arn][0]
        if step.ended_at and ours.ended_at and step.ended_at > ours.ended_at:
            history[step.arn].append(step)
    return history


def written_since(edit: Edit, history: list[Step]) -> str:
    """Who else has set the value, or "". It may be as a step left it because they asked for the same."""
    writers = [step.change_id for step in history[:1]]  # the changes whose write is not undone, oldest first
    for step in history[1:]:
        if any(_field_key(each) == _field_key(edit) for each in step.landed_edits):
            undoes_last = writers and step.change.attempts[-1].reverts_id == writers[-1]
            writers = writers[:-1] if undoes_last else [*writers, step.change_id]
    if history and writers != [history[0].change_id]:
        return f"was set by change {writers[-1]}" if writers else "was reverted, and then set again"
    return ""


def _field_key(edit: Edit) -> tuple[str, ...]:
    return edit.path if edit.is_tag else tuple(part.lower() for part in edit.path)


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


def can_be_put_back(kind: Kind, edit: Edit) -> bool:
    field = field_at(kind, edit.path)
    aws_owns = edit.path == VERSION or (edit.is_tag and is_system_tag(edit.path[1]))
    return field is not None and field.editable and not aws_owns


def _draft_undoing(done: Mapping[Resource, list[Edit]], history: Mapping[str, list[Step]]) -> list[Step]:
    def edits_for(resource: Resource) -> list[Edit]:
        kind = Kind(resource.kind)
        undo = missing(kind, resource.spec, [edit.inverse() for edit in done[resource]])
        if moved := conflicts(kind, resource.spec, undo):
            raise InvalidPatch(
                f"It has changed again since. {describe_conflicts(kind, resource.spec, moved)}"
            )
        for edit in undo:
            if since := written_since(edit, history.get(resource.arn, [])):
                raise InvalidPatch(f"It has changed again since. {label_at(kind, edit.path)} {since}.")
        return expand(kind, resource.spec, patch_of(undo))

    return drafts.draft_updates(list(done), edits_for, restoring=True)


def _draft_again(change: Change, steps: list[Step]) -> list[Step]:
    if not steps:
        return []
    if steps[-1].operation == Operation.CREATE:
        return _draft_create_again(steps)
    targets = {step.resource: step.edits for step in steps if step.resource}
    if steps[0].operation == Operation.DELETE:
        return draft_deletes([resource for resource in targets if not resource.gone_at])
    again = partial(_patch_again, yielding=change.attempts[-1].is_restore)
    patches = {resource: partial(again, resource, edits) for resource, edits in targets.items()}
    return draft_patches(patches, restoring=change.restores)


def _patch_again(resource: Resource, edits: list[Edit], spec: Spec, *, yielding: bool) -> Patch:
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
