"""Actions on a change. Each takes a change from a scoped query, and returns it updated."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from pcsdash.access.models import Account, User
from pcsdash.audit.log import transaction
from pcsdash.changes import gates, tasks, waves
from pcsdash.changes.drafts import MAX_REASON, MAX_TARGETS, MAX_TICKET, read_only
from pcsdash.changes.health import MAX_SOAK_SECONDS
from pcsdash.changes.journal import log_change, refusals_logged
from pcsdash.changes.models import Change, ChangeState, StepState
from pcsdash.changes.models.change import STARTED, UNSENT
from pcsdash.changes.permissions import Action, needs_approval, needs_new_approval, require_allowed
from pcsdash.pcs.kinds import Operation
from pcsdash.refusals import Invalid, WrongState, checked_text
from pcsdash.text import storable
from pcsdash.work import enqueue

MAX_WAVE_WAIT = 7 * 24 * 3600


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
        if self.not_after and self.not_after <= max(filter(None, [self.not_before, timezone.now()])):
            raise Invalid("The window must end in the future, and after it starts.")


def apply(
    user: User,
    change: Change,
    *,
    acknowledge: bool = False,
    reason: str = "",
    ticket: str = "",
    pace: Pace | None = None,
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
        codes = sorted({warning["code"] for step in pending for warning in step.warnings})
        if codes and not acknowledge:
            raise WrongState(f"The warnings must be acknowledged first: {', '.join(codes)}.")
        # Each delete depends on the one before it, so they go one by one.
        change.wave_size = 1 if pending.filter(operation=Operation.DELETE).exists() else pace.wave_size
        if pace.canary:
            _put_first(change, pace.canary)
        change.wave_wait_seconds = pace.wave_wait_seconds
        if pace.soak_seconds is not None:
            change.soak_seconds = pace.soak_seconds
        change.not_before, change.not_after = pace.not_before, pace.not_after
        change.applied_by, change.applied_at = user, timezone.now()
        log_change(change, "applied", f"Applied {change}", user, acknowledged=codes, ticket=change.ticket)
        if needs_approval(change):
            _ask_for_approval(change, user)
        else:
            _queue(change)
    return change


def approve(user: User, change: Change) -> Change:
    with _acting(user, change, Action.APPROVE) as change:
        change.decided_by, change.decided_at = user, timezone.now()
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
    """Start without approval, in an emergency. The change stays flagged until somebody else reviews it."""
    with _acting(user, change, Action.OVERRIDE) as change:
        change.override_reason = checked_text("A reason for the override", reason, MAX_REASON, required=True)
        change.overridden_by, change.decided_at = user, timezone.now()
        change.override_reviewed_by = None  # A review of an earlier override does not cover this one.
        summary = f"Started {change} without approval: {change.override_reason}"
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
        change.cancelled_by = user
        log_change(change, "cancel_requested", f"Asked to cancel {change}", user)
        if change.state in STARTED:
            waves.move(change)
        else:
            waves.skip_unsent(change, waves.CANCELLED)
            waves.finish(change, ChangeState.CANCELLED, user)
    return change


@contextmanager
def _acting(user: User, change: Change, action: Action) -> Iterator[Change]:
    """Lock the change and check that the user may take the action. The change is saved afterwards."""
    with refusals_logged(user, f"{action} {change}", change), transaction():
        change = waves.locked(change.pk)
        require_allowed(user, change, action)
        yield change
        change.save()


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
