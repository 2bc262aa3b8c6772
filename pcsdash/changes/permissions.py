"""Who may do what to a change, and when. The actions, the page's buttons and REST all ask `why_not`."""

from collections.abc import Collection, Sequence
from enum import StrEnum

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet

from pcsdash.access.models import Account, Role, User
from pcsdash.access.scope import may, scoped
from pcsdash.changes import freezes, waves
from pcsdash.changes.models import Change, ChangeState, Repeat, Step, StepState
from pcsdash.changes.models.change import MOVING, STARTED, UNSENT
from pcsdash.changes.undoing import has_effect
from pcsdash.fleet.models import Resource
from pcsdash.pcs.fields import VERSION
from pcsdash.pcs.kinds import CREATE_FAILED, Operation
from pcsdash.refusals import Invalid, Refusal, WrongState


class Action(StrEnum):
    APPLY = "apply"
    APPROVE = "approve"
    REJECT = "reject"
    OVERRIDE = "override"
    REVIEW = "review"
    PAUSE = "pause"
    RESUME = "resume"
    CANCEL = "cancel"
    RETRY = "retry"
    REVERT = "revert"
    KEEP = "keep"  # its values, by cancelling its restore
    END = "end"  # its weekly repeat


# The states in which each action is possible. The others have rules of their own in `why_not`.
_STATES: dict[Action, Collection[ChangeState]] = {
    Action.APPLY: [ChangeState.PLANNED],
    Action.APPROVE: [ChangeState.AWAITING_APPROVAL],
    Action.REJECT: [ChangeState.AWAITING_APPROVAL],
    Action.OVERRIDE: [ChangeState.AWAITING_APPROVAL, *MOVING],
    Action.PAUSE: MOVING,
    Action.RESUME: [ChangeState.PAUSED],
    Action.CANCEL: [ChangeState.PLANNED, ChangeState.AWAITING_APPROVAL, *STARTED],
}


def why_not(
    user: User, change: Change, action: Action, steps: Sequence[Step]
) -> PermissionDenied | Refusal | None:
    """The error that this action would meet, or None if the user may take it now."""
    if denial := _missing_role(user, Role.ADMIN if action is Action.OVERRIDE else steps[0].role, steps):
        return denial
    state = change.state.replace("_", " ")
    if change.state not in _STATES.get(action, list(ChangeState)):
        return WrongState(f"Cannot {action} {change}, as it is {state}.")
    requesters = (change.requested_by_id, change.applied_by_id)
    match action:
        case Action.APPROVE if user.pk in requesters:
            return PermissionDenied("A change must be approved by somebody other than its requester.")
        case Action.OVERRIDE if change.state in MOVING and not freezes.holding(change):
            return WrongState(f"Cannot override {change}, as it is {state}, and no freeze holds it back.")
        case Action.OVERRIDE if change.state not in MOVING and is_repeating(change):
            return WrongState("An override is for one emergency. A change that repeats needs its approval.")
        case Action.END if not is_repeating(change):
            return WrongState(f"Change {change.pk} does not repeat.")
        case Action.KEEP if not (change.ended_at and has_open_restore(change)):
            return WrongState(f"Change {change.pk} has no restore to cancel, or has not ended yet.")
        case Action.KEEP if user.pk in requesters and _requires_approval(change.steps.all()):
            return PermissionDenied(
                "It was approved as temporary, so a second person must decide to keep it."
            )
        case Action.REVIEW if not change.is_flagged:
            return WrongState(f"Change {change.pk} has no override that waits for review.")
        case Action.REVIEW if user.pk in (*requesters, change.overridden_by_id):
            return PermissionDenied("An override must be reviewed by somebody who had no part in it.")
        case Action.RESUME if _is_sending(steps) and needs_new_approval(change):
            return WrongState(
                "Its time window has closed, so it needs approval again. Wait for its running steps to end."
            )
        case Action.RETRY if change.state not in (ChangeState.FAILED, ChangeState.CANCELLED):
            return WrongState(f"Change {change.pk} is {state}. Only a failed or cancelled one is retried.")
        case Action.RETRY if change.applied_at is None and steps[0].operation == Operation.DELETE:
            return WrongState("This delete was never applied. Use Delete again, which asks for the name.")
        case Action.RETRY if failed_creation(steps) and _missing_role(user, Role.ADMIN, steps):
            return PermissionDenied("Deleting it, to create it again, needs the admin role.")
        case Action.REVERT if why := why_irreversible(steps):
            return Invalid(why)
        case Action.REVERT if change.ended_at is None:
            return WrongState(f"Change {change.pk} is {state}. Only one that has ended can be reverted.")
        case Action.REVERT if not any(map(has_effect, steps)):
            return WrongState(f"Change {change.pk} wrote nothing, so there is nothing to revert.")
    return None


def require_allowed(user: User, change: Change, action: Action) -> None:
    if error := why_not(user, change, action, list(change.steps.all())):
        raise error


def allowed_actions(user: User, change: Change, steps: Sequence[Step]) -> list[Action]:
    return [action for action in Action if why_not(user, change, action, steps) is None]


def require_rights(user: User, change: Change) -> None:
    """Refuse a user who may take no action on this change, whatever its state."""
    steps = list(change.steps.only("change", "operation", "account_id"))
    if denial := _missing_role(user, steps[0].role, steps):
        raise denial


def awaiting(user: User) -> QuerySet[Change]:
    """The changes that this user may approve: the rule of `why_not`, as a query."""
    changes = scoped(user, Change.objects.filter(state=ChangeState.AWAITING_APPROVAL), Role.OPERATOR)
    as_admin = scoped(user, Change.objects.all(), Role.ADMIN)
    deletes = Change.objects.filter(steps__operation=Operation.DELETE).exclude(pk__in=as_admin)
    return changes.exclude(requested_by=user).exclude(applied_by=user).exclude(pk__in=deletes)


def needs_approval(change: Change) -> bool:
    """Whether a step that is still unsent would write to an account that requires a second person."""
    return _requires_approval(change.steps.filter(state__in=UNSENT))


def _requires_approval(steps: QuerySet[Step]) -> bool:
    return Account.objects.filter(require_approval=True, pk__in=steps.values("account_id")).exists()


def repeat_of(change: Change) -> Repeat | None:
    """The weekly repeat of which the change is the first run, or a later one."""
    return Repeat.objects.filter(pk=change.repeats_id or change.pk).first() if change.restore_at else None


def is_repeating(change: Change) -> bool:
    return bool((repeat := repeat_of(change)) and repeat.next_at)


def has_open_restore(change: Change) -> bool:
    return bool(change.restore_at) and change.restore.is_open


def needs_new_approval(change: Change) -> bool:
    """An approval or an override covers the change's time window, and expires with it."""
    return waves.window_has_closed(change) and needs_approval(change)


def failed_creation(steps: Sequence[Step]) -> Resource | None:
    """The resource that AWS failed to create, if it still exists. A retry has to delete it first."""
    resource = steps[-1].resource if steps[-1].operation == Operation.CREATE else None
    return resource if resource and resource.status == CREATE_FAILED and not resource.gone_at else None


def why_irreversible(steps: Sequence[Step]) -> str:
    """Why a change with these steps cannot be reverted, or ""."""
    for step in steps:
        if step.operation != Operation.UPDATE:
            return f"A {step.operation} cannot be reverted."
        if step.state != StepState.SKIPPED and any(e.path == VERSION and e.moves for e in step.edits):
            return "A Slurm upgrade cannot be reverted."
    return ""


def _missing_role(user: User, role: Role, steps: Sequence[Step]) -> PermissionDenied | None:
    if may(user, role, {step.account_id for step in steps}):
        return None
    return PermissionDenied(f"This needs the {role} role on every account that it touches.")


def _is_sending(steps: Sequence[Step]) -> bool:
    return any(step.state == StepState.RUNNING for step in steps)
