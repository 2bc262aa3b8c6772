"""Decides which steps of a change go next, and when the change ends."""

from datetime import datetime, timedelta

from django.db.models import Max, Q
from django.utils import timezone

from pcsdash.access.models import User
from pcsdash.audit.log import transaction
from pcsdash.audit.models import Outcome
from pcsdash.changes import freezes, gates
from pcsdash.changes.decision import TOO_LATE
from pcsdash.changes.health import GateState, launches_nodes
from pcsdash.changes.journal import log_change
from pcsdash.changes.models import Change, ChangeState, Gate, Repeat, Restore, Step, StepState
from pcsdash.changes.models.change import MOVING, STARTED, UNFINISHED, UNSENT, WENT_WRONG
from pcsdash.pcs.edits import Edit
from pcsdash.pcs.kinds import Kind

# What a skipped step shows as its error.
CANCELLED = "The change was cancelled."
HALTED = "An earlier step went wrong, so this one was not sent."
GATE_FAILED = "An earlier step failed its health gate, so this one was not sent."

_WINDOW_CLOSED = "Its time window closed before every step was sent."


def locked(change_id: int) -> Change:
    """Lock the change. Any code that updates a change or one of its steps holds this lock."""
    return Change.objects.select_for_update(no_key=True).get(pk=change_id)


def release(change_id: int) -> None:
    with transaction():
        change = locked(change_id)
        if change.state in STARTED:
            move(change)


def move(change: Change) -> None:
    """Halt, pause or end a locked change, or release its next wave, according to its steps and gates."""
    if change.soak_seconds:
        gates.check(change)
    states = set(change.steps.order_by().values_list("state", flat=True).distinct())
    # A restore goes on after a failure, or one broken target would leave all the others scaled down.
    is_halted = not (states.isdisjoint(WENT_WRONG) or change.is_restore)
    halt = HALTED if is_halted else GATE_FAILED if _failed_gate(change) else None
    if halt or change.cancelled_by_id or restore_is_due(change):
        skip_unsent(change, halt or (CANCELLED if change.cancelled_by_id else TOO_LATE))
        if StepState.RUNNING not in states:
            _finish_early(change, has_failed=halt is not None)
    elif change.soak_seconds and gates.gates_of(change).open().exists():
        _wait_for_gates(change)
    elif states.isdisjoint(UNFINISHED):
        _finish_whole(change, states)
    elif change.state in MOVING and not states.isdisjoint(UNSENT):
        if window_has_closed(change):
            pause(change, _WINDOW_CLOSED)
        else:
            _release_wave(change)


def may_send(change: Change) -> bool:
    return change.state in MOVING and not window_has_closed(change)


def why_stopped(change: Change) -> str:
    """Why a call that got no answer may not be sent again, or ""."""
    if change.cancelled_by_id:
        return CANCELLED
    if not change.is_restore and (change.steps.filter(state__in=WENT_WRONG).exists() or _failed_gate(change)):
        return "Another step has halted the change."
    return "The change's time window has closed." if window_has_closed(change) else ""


def window_has_closed(change: Change) -> bool:
    return change.not_after is not None and change.not_after <= timezone.now()


def restore_is_due(change: Change) -> bool:
    return change.restore_at is not None and change.restore_at <= timezone.now()


def next_wave_at(change: Change) -> datetime | None:
    """When the wait after the last wave ends. Before the first wave, when the window opens."""
    last = change.steps.filter(state=StepState.SUCCEEDED).aggregate(at=Max("ended_at"))["at"]
    return last + timedelta(seconds=change.wave_wait_seconds) if last else change.not_before


def pause(change: Change, why: str, user: User | None = None) -> None:
    change.state, change.note = ChangeState.PAUSED, why
    change.save()
    log_change(change, "paused", f"Paused {change}" if user else f"Paused {change}. {why}", user)


def skip_unsent(change: Change, why: str) -> None:
    # Removing the lease stops a worker that is about to send one of them.
    change.steps.filter(state__in=UNSENT).update(
        state=StepState.SKIPPED,
        error=why,
        progress="",
        ended_at=timezone.now(),
        lock=None,
        due_at=None,
        lease=None,
        leased_until=None,
    )


def finish(change: Change, state: ChangeState, user: User | None = None) -> None:
    gates.abandon(change)
    cause = ""
    if gate := _failed_gate(change):
        change.note = f"The health gate failed at {gates.describe(gate)}"
        cause = f". {change.note}"
    if wrong := change.steps.filter(state__in=WENT_WRONG).first():
        cause = f" at {wrong}: {wrong.error}"
    was_held = change.state in (ChangeState.AWAITING_APPROVAL, ChangeState.PAUSED)
    change.state, change.ended_at = state, timezone.now()
    change.save()
    was = "was " if state in (ChangeState.REJECTED, ChangeState.CANCELLED) else ""
    summary, outcome = f"Change {change.pk} {was}{state}{cause}", Outcome.FAILED if cause else Outcome.OK
    log_change(change, state, summary, user, outcome=outcome, note=change.note)
    if change.restore_at or change.is_restore:
        Restore.objects.filter(Q(change=change) | Q(revert=change), ended_at=None).update(
            due_at=timezone.now()
        )
        if (
            (was_held and state != ChangeState.SUCCEEDED)
            or change.cancelled_by_id
            or state == ChangeState.FAILED
        ):
            end_repeat(change, "Its first run did not succeed.")


def end_repeat(first: Change, why: str, user: User | None = None) -> None:
    """Start no more runs of a locked change. One that has started is still restored."""
    active = Repeat.objects.filter(change=first).exclude(next_at=None)
    if active.update(due_at=None, next_at=None, next_restore_at=None, note=why):
        log_change(first, "repeat_ended", f"Change {first.pk} no longer repeats. {why}", user)


def _failed_gate(change: Change) -> Gate | None:
    return gates.gates_of(change).filter(state=GateState.FAILED).first() if change.soak_seconds else None


def _finish_whole(change: Change, states: set[str]) -> None:
    """Every step has had its turn. One whose restore would fall in a freeze has skipped itself."""
    skipped = change.steps.filter(state=StepState.SKIPPED, ended_at__isnull=False).first()
    change.note = skipped.error if skipped else change.note
    if not states.isdisjoint(WENT_WRONG):
        finish(change, ChangeState.FAILED)
    elif skipped and StepState.SUCCEEDED not in states:
        finish(change, ChangeState.CANCELLED)
    else:
        finish(change, ChangeState.SUCCEEDED)


def _finish_early(change: Change, *, has_failed: bool) -> None:
    """A cancel that came too late to stop anything leaves the change succeeded."""
    # A step that was skipped in the preview has no `ended_at`.
    stopped = change.steps.filter(state=StepState.SKIPPED, ended_at__isnull=False)
    if has_failed:
        finish(change, ChangeState.FAILED)
    elif stopped.exists() or gates.gates_of(change).open().exists():
        if not change.cancelled_by_id:
            change.note = "The time to restore it came before it had finished."
        finish(change, ChangeState.CANCELLED, change.cancelled_by)
    else:
        finish(change, ChangeState.SUCCEEDED)


def _wait_for_gates(change: Change) -> None:
    """Pause once for the whole wave, when all that holds it back is unproven."""
    held = gates.gates_of(change).open()
    if change.state not in MOVING:
        return
    if window_has_closed(change) and change.steps.filter(state__in=UNSENT).exists():
        pause(change, _WINDOW_CLOSED)
    elif not (_is_wave_in_flight(change) or held.filter(state=GateState.WAITING).exists()):
        count = held.update(paused_at=timezone.now())
        targets = f"{count:,} targets, including " if count > 1 else ""
        change.state = ChangeState.PAUSED
        change.note = f"The health gate is unproven at {targets}{gates.describe(held[0])}"
        change.save()
        log_change(change, "unproven", f"Paused {change}. {change.note}")


def _is_wave_in_flight(change: Change) -> bool:
    return change.steps.filter(state__in=UNFINISHED).exclude(wave=None).exists()


def _release_wave(change: Change) -> None:
    now = timezone.now()
    if _is_wave_in_flight(change) or (next_wave_at(change) or now) > now:
        return
    wave, steps = _next_wave(change, _mark_frozen(change))
    if not steps:
        return
    change.steps.filter(pk__in=[step.pk for step in steps]).update(wave=wave, due_at=now, started_at=now)
    if change.soak_seconds:
        gates.add(steps)
    if change.started_at is None:
        change.state, change.started_at = ChangeState.RUNNING, now
        change.save()
        log_change(change, "started", f"Change {change.pk} started")


def _mark_frozen(change: Change) -> list[int]:
    """The IDs of the pending steps that a freeze holds back. Each says so, until it no longer does."""
    held = {step: freezes.waits_for(freeze) for step, freeze in freezes.holding(change)}
    for reason in {reason for step, reason in held.items() if step.progress != reason}:
        change.steps.filter(pk__in=[step.pk for step in held if held[step] == reason]).update(progress=reason)
    frozen = [step.pk for step in held]
    change.steps.filter(state=StepState.PENDING).exclude(progress="").exclude(pk__in=frozen).update(
        progress=""
    )
    return frozen


def _next_wave(change: Change, frozen: list[int]) -> tuple[int, list[Step]]:
    """The wave's number and its steps. A step goes alone if it makes an edit that none has yet made."""
    following = list(change.steps.filter(state=StepState.PENDING).exclude(pk__in=frozen)[: change.wave_size])
    succeeded = change.steps.filter(state=StepState.SUCCEEDED)
    last_wave = succeeded.aggregate(last=Max("wave"))["last"]
    if last_wave is None:
        return 0, following[:1]
    risks = [_risks(step, step.edits) for step in following]
    untried = set().union(*risks)
    has_tried_any = False
    for step in succeeded.iterator(chunk_size=20):
        # A resent update lands no edit, but it has been tried.
        tried = _risks(step, [*step.landed_edits, *(edit for edit in step.edits if not edit.moves)])
        untried, has_tried_any = untried - tried, has_tried_any or bool(tried)
        if not untried:
            return last_wave + 1, following
    ready = next(number for number, each in enumerate(risks) if each & untried)
    # Wave 0 is the canary's, and so far only tags were written.
    is_canary = not ready and not has_tried_any and last_wave == 0
    return 0 if is_canary else last_wave + 1, following[: max(ready, 1)]


def _risks(step: Step, edits: list[Edit]) -> set[tuple[str, str, bool, str]]:
    """What a step tries out. A tag tries nothing, and lowering a minimum says nothing about raising one.

    Nor does one AMI or launch template say anything about another. Copies of an AMI share its name.
    """
    kind = Kind(step.kind)

    def boots_from(edit: Edit) -> str:
        is_source = edit.path == ("amiId",) or edit.is_template
        return str(step.names.get(edit.after) or edit.after) if is_source else ""

    return {
        (kind, ".".join(edit.path).lower(), launches_nodes(kind, [edit]), boots_from(edit))
        for edit in edits
        if not edit.is_tag
    }
