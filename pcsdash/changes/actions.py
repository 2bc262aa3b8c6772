"""Actions on a change. Each takes a change from a scoped query, and returns it updated."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.utils import timezone

from pcsdash.access.models import Account, User
from pcsdash.audit.log import transaction
from pcsdash.changes import freezes, gates, tasks, waves
from pcsdash.changes.drafts import MAX_REASON, MAX_TARGETS, MAX_TICKET, read_only
from pcsdash.changes.health import MAX_SOAK_SECONDS
from pcsdash.changes.journal import log_change, refusals_logged
from pcsdash.changes.models import Change, ChangeState, Repeat, Restore, Step, StepState
from pcsdash.changes.models.change import STARTED, UNSENT
from pcsdash.changes.models.timing import WEEKLY
from pcsdash.changes.permissions import (
    Action,
    needs_approval,
    needs_new_approval,
    require_allowed,
    why_irreversible,
)
from pcsdash.changes.weekly import Weekly
from pcsdash.pcs.kinds import Operation
from pcsdash.refusals import Invalid, WrongState, checked_text
from pcsdash.text import storable
from pcsdash.work import enqueue

MAX_WAVE_WAIT = 7 * 24 * 3600
MAX_TEMPORARY = timedelta(days=366)
_FIRST_TIME, _LAST_TIME = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Pace:
    """Which target is the canary, how a change goes on after it, and the window in which it may send."""

    wave_size: int = 1
    wave_wait_seconds: int = 0
    not_before: datetime | None = None
    not_after: datetime | None = None
    canary: str = ""  # the ARN of the target to send first, if not the first in order
    # How long a new node must stay up. 0 turns the health gate off, and None leaves it as planned.
    soak_seconds: int | None = None

    def check(self) -> None:
        if not 1 <= self.wave_size <= MAX_TARGETS:
            raise Invalid(f"A wave takes from 1 to {MAX_TARGETS} targets.")
        if not 0 <= self.wave_wait_seconds <= MAX_WAVE_WAIT:
            raise Invalid(f"The wait between waves must be from 0 to {MAX_WAVE_WAIT} seconds.")
        if not 0 <= (self.soak_seconds or 0) <= MAX_SOAK_SECONDS:
            raise Invalid(f"The soak time must be from 0 to {MAX_SOAK_SECONDS} seconds.")
        if any(time and timezone.is_naive(time) for time in (self.not_before, self.not_after)):
            raise Invalid("The window's times need a time zone, as in 2027-01-31T22:00:00Z.")
        if any(time and not _FIRST_TIME <= time <= _LAST_TIME for time in (self.not_before, self.not_after)):
            raise Invalid("The window's times must lie in the years 1 to 9999, in UTC.")
        if self.not_after and self.not_after <= max(filter(None, [self.not_before, timezone.now()])):
            raise Invalid("The window must end in the future, and after it starts.")


@dataclass(frozen=True)
class Undo:
    """When a change is restored and, given a time zone, on which days it repeats."""

    restore_at: datetime | None = None
    time_zone: str | None = None
    days: Sequence[str] = ()


def apply(
    user: User,
    change: Change,
    *,
    acknowledge: bool = False,
    reason: str = "",
    ticket: str = "",
    pace: Pace | None = None,
    undo: Undo | None = None,
) -> Change:
    """Start the change, or submit it for approval. A reason or ticket given here replaces the plan's."""
    pace = pace or Pace()
    with _acting(user, change, Action.APPLY) as change:
        pace.check()
        change.reason = checked_text("A reason", reason.strip() or change.reason, MAX_REASON, required=True)
        change.ticket = checked_text("The ticket", ticket or change.ticket, MAX_TICKET)
        _skip_read_only(change)
        pending = change.steps.filter(state=StepState.PENDING)
        if pace.not_before and pace.not_before > timezone.now() and not pending.exists():
            raise WrongState(
                "There is nothing to change now, so this cannot be scheduled: a change sends only the diff "
                "of its preview. Plan it again when the values differ."
            )
        change.not_before, change.not_after = pace.not_before, pace.not_after
        undoing = _schedule_restore(change, undo or Undo())
        warnings = [
            each for step in pending for each in step.warnings + (step.restore_warnings if undoing else [])
        ]
        codes = sorted({warning["code"] for warning in warnings})
        if codes and not acknowledge:
            raise WrongState(f"The warnings must be acknowledged first: {', '.join(codes)}.")
        # Each delete depends on the one before it, so they go one by one.
        change.wave_size = 1 if pending.filter(operation=Operation.DELETE).exists() else pace.wave_size
        if pace.canary:
            _put_first(change, pace.canary)
        change.wave_wait_seconds = pace.wave_wait_seconds
        if pace.soak_seconds is not None:
            change.soak_seconds = pace.soak_seconds
        change.applied_by, change.applied_at = user, timezone.now()
        log_change(
            change, "applied", f"Applied {change}", user, acknowledged=codes, ticket=change.ticket, **undoing
        )
        if needs_approval(change):
            _ask_for_approval(change, user)
        else:
            _queue(change)
    return change


def approve(user: User, change: Change) -> Change:
    with _acting(user, change, Action.APPROVE) as change:
        change.decided_by, change.decided_at = user, timezone.now()
        Restore.objects.filter(change=change).update(approved_by=user)
        log_change(change, "approved", f"Approved {change}", user)
        _queue(change)
    return change


def reject(user: User, change: Change, note: str = "") -> Change:
    with _acting(user, change, Action.REJECT) as change:
        change.note = checked_text("The note", note, MAX_REASON)
        change.decided_by, change.decided_at = user, timezone.now()
        waves.skip_unsent(change, "The change was rejected.")
        waves.finish(change, ChangeState.REJECTED, user)
    return change


def override(user: User, change: Change, reason: str) -> Change:
    """Skip the approval and the present freezes. The change stays flagged until somebody else reviews it."""
    with _acting(user, change, Action.OVERRIDE) as change:
        change.override_reason = checked_text("A reason for the override", reason, MAX_REASON, required=True)
        change.overridden_by = user
        if not change.decided_by_id:
            change.decided_at = timezone.now()
        passed = {freeze.pk: str(freeze) for _, freeze in freezes.holding(change)}
        change.overridden_freezes += list(passed)
        how = ["without approval"] if change.state == ChangeState.AWAITING_APPROVAL else []
        how += [f"despite the {freeze}" for freeze in passed.values()]
        change.override_reviewed_by = None  # A review of an earlier override does not cover this one.
        summary = f"Started {change} {' and '.join(how)}: {change.override_reason}"
        log_change(change, "overridden", summary, user)
        _queue(change)
    return change


def review_override(user: User, change: Change, note: str = "") -> Change:
    with _acting(user, change, Action.REVIEW) as change:
        change.override_reviewed_by = user
        note = checked_text("The note", note, MAX_REASON)
        log_change(change, "override_reviewed", f"Reviewed the override of {change}", user, note=note)
    return change


def pause(user: User, change: Change) -> Change:
    """Send nothing more until resumed. Steps that were already sent are polled until they end."""
    with _acting(user, change, Action.PAUSE) as change:
        waves.pause(change, f"Paused by {user.username}.", user)
    return change


def resume(user: User, change: Change) -> Change:
    """Continue. If the time window has closed, it continues outside it, after a new approval if required."""
    with _acting(user, change, Action.RESUME) as change:
        late, unapproved = waves.window_has_closed(change), needs_new_approval(change)
        if late:
            change.not_after = None
        gates.accept(change, user)
        log_change(change, "resumed", f"Resumed {change}{' outside its window' if late else ''}", user)
        if unapproved:
            change.decided_by = None
            change.note = f"Its time window has closed. {user.username} asks to run it outside the window."
            _ask_for_approval(change, user)
        else:
            _queue(change)
    return change


def cancel(user: User, change: Change) -> Change:
    """Skip the unsent steps. PCS cannot cancel a write, so the change ends after its sent steps end."""
    with _acting(user, change, Action.CANCEL) as change:
        _cancel(change, user)
    return change


def keep(user: User, change: Change) -> Change:
    """Cancel the restore, or what is left of it, so that the change's values stay."""
    with _acting(user, change, Action.KEEP) as change:
        restore = change.restore
        attempts = [restore.revert_id] if restore.revert_id else []
        while attempts:
            attempt = waves.locked(attempts.pop())
            attempts += attempt.retried_by.values_list("pk", flat=True)
            if not attempt.ended_at:
                _cancel(attempt, user)
        Restore.objects.filter(pk=restore.pk).update(kept_by=user)
        restore.kept_by = user
        restore.wake()
        log_change(change, "kept", f"Cancelled the restore of {change}, so its values stay", user)
    return change


def end_repeat(user: User, change: Change) -> Change:
    """Start no more weekly runs. A run that has started is still restored."""
    with _acting(user, change, Action.END) as change:
        first = waves.locked(change.repeats_id) if change.repeats_id else change
        waves.end_repeat(first, f"{user.username} ended it.", user)
    return change


@contextmanager
def _acting(user: User, change: Change, action: Action) -> Iterator[Change]:
    """Lock the change and check that the user may take the action. The change is saved afterwards."""
    with refusals_logged(user, f"{action} {change}", change), transaction():
        change = waves.locked(change.pk)
        require_allowed(user, change, action)
        yield change
        change.save()


def _cancel(change: Change, user: User) -> None:
    change.cancelled_by = user
    change.save()
    log_change(change, "cancel_requested", f"Asked to cancel {change}", user)
    if change.state in STARTED:
        waves.move(change)
    else:
        waves.skip_unsent(change, waves.CANCELLED)
        waves.finish(change, ChangeState.CANCELLED, user)


def _schedule_restore(change: Change, undo: Undo) -> dict[str, Any]:
    """Store when the change is undone, if it is. Returns that, for the audit log."""
    now, restore_at = timezone.now(), undo.restore_at or inherited_restore(change)
    if undo.days and undo.time_zone is None:
        raise Invalid("Days are only for a change that repeats weekly.")
    if restore_at is None:
        if undo.time_zone is not None:
            raise Invalid("A change that repeats needs a time to be restored.")
        return {}
    if undo.restore_at is None and restore_at <= now:
        raise Invalid("It retries a temporary change whose time is over. Give a new time to restore it.")
    start = max(filter(None, [change.not_before, now]))
    if timezone.is_naive(restore_at) or not start < restore_at <= now + MAX_TEMPORARY:
        raise Invalid("The restore must come after the change starts, and within a year from now.")
    _check_restorable(list(change.steps.filter(state=StepState.PENDING)), restore_at)
    change.restore_at = restore_at
    Restore.objects.create(change=change, due_at=restore_at)
    if undo.time_zone is None:
        return {"restore_at": restore_at}
    weekly = Weekly.like(change.not_before or now, restore_at, undo.time_zone, undo.days)
    next_at, next_restore_at = weekly.next_run(restore_at)
    pattern = WEEKLY.dump_python(weekly, mode="json")
    Repeat.objects.create(
        change=change, pattern=pattern, due_at=next_at, next_at=next_at, next_restore_at=next_restore_at
    )
    return {"restore_at": restore_at, "repeat": str(weekly)}


def inherited_restore(change: Change) -> datetime | None:
    """A retry of a temporary change is restored with it, and must not become permanent by an oversight."""
    earlier = next((each for each in change.attempts[1:] if each.applied_at), None)
    return earlier.restore_at if earlier and earlier.restore_at and not earlier.restore.kept_by_id else None


def _check_restorable(steps: list[Step], restore_at: datetime) -> None:
    if not steps:
        raise WrongState("There is nothing to change now, so there would be nothing to restore.")
    if why := why_irreversible(steps):
        raise Invalid(f"{why} So it cannot be restored either.")
    if refused := next((step for step in steps if step.restore_refusal), None):
        raise Invalid(f"Cannot restore {refused}. {refused.restore_refusal}")
    if why := freezes.why_restore_is_frozen(steps, restore_at):
        raise WrongState(why)


def _skip_read_only(change: Change) -> None:
    """Skip the steps whose account has become read-only, and refuse if that leaves nothing to do."""
    accounts = Account.objects.filter(pk__in=change.steps.values("account_id"))
    for account in accounts.filter(writable=False):
        theirs = change.steps.filter(account_id=account.pk, state=StepState.PENDING)
        theirs.update(state=StepState.SKIPPED, error=read_only(account.name))
    accounts = accounts.filter(writable=True)
    if not change.steps.filter(account_id__in=accounts).exclude(state=StepState.SKIPPED).exists():
        causes = dict.fromkeys(change.steps.exclude(error="").values_list("error", flat=True)[:20])
        raise WrongState(
            f"No target is writable. {' '.join(list(causes)[:3]) or 'Its account is read-only.'}"
        )


def _put_first(change: Change, arn: str) -> None:
    """Swap this target with the first one. Only updates can be swapped: deletes must keep their order."""
    updates = change.steps.filter(state=StepState.PENDING, operation=Operation.UPDATE)
    first, chosen = updates.first(), updates.filter(arn=storable(arn)).first()
    if first is None or chosen is None:
        raise Invalid("The canary must be one of the targets that will be updated.")
    frozen = {step for step, _ in freezes.holding(change)}
    if chosen in frozen and len(frozen) < updates.count():
        raise WrongState("The canary is frozen, so it would not go first. Choose another.")
    # No two steps may share a position, even for a moment.
    for step, position in ((first, change.steps.count()), (chosen, first.position), (first, chosen.position)):
        change.steps.filter(pk=step.pk).update(position=position)


def _ask_for_approval(change: Change, user: User) -> None:
    change.state = ChangeState.AWAITING_APPROVAL
    log_change(change, "awaiting_approval", f"Change {change.pk} waits for approval", user)


def _queue(change: Change) -> None:
    # Time spent paused or waiting for approval does not count against a step's time limit.
    change.steps.filter(state__in=UNSENT).exclude(wave=None).update(started_at=timezone.now())
    change.state, change.note = ChangeState.RUNNING if change.started_at else ChangeState.QUEUED, ""
    enqueue(tasks.release, change.pk)
