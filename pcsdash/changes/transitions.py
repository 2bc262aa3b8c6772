"""Storing a leased step's decision, with its event. Everything here fails if the lease has been lost."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import IntegrityError
from django.utils import timezone

from pcsdash.audit.log import transaction
from pcsdash.audit.models import Outcome
from pcsdash.changes import gates, waves
from pcsdash.changes.decision import PAUSED, Decision, End, News, Send, Wait
from pcsdash.changes.journal import log_step
from pcsdash.changes.models import Gate, Step, StepState
from pcsdash.fleet.models import ExpectedCreation, Resource
from pcsdash.pcs.edits import dump_edits
from pcsdash.pcs.kinds import Operation
from pcsdash.text import storable
from pcsdash.work import from_now

# A step that has waited long is polled less often: after a tenth of its age, and at least every six sweeps.
_PAUSE_PER_AGE = 0.1
_LONGEST_PAUSE_IN_SWEEPS = 6
# A step that `watching` will wake still polls this often, for its time limits and in case a listing lags.
_SLEEP_IN_SWEEPS = 24


def commit(step: Step, decision: Decision, waits_for: dict[str, str] | None = None) -> bool:
    """Store the decision. False if it was to send and the change has just been paused, so the step waits."""
    if isinstance(decision, Wait) and decision.news is None:
        _wait(step, decision.reason, waits_for)
        return True
    with _change_locked(step):
        match decision:
            case Wait(news=News.FROZEN):
                _leave_wave(step, decision.reason)
            case Wait():
                store_news(step, decision)
                _wait(step, decision.reason)
                if decision.unsent_since:
                    waves.move(step.change)  # It may have been cancelled or halted meanwhile.
            case Send() if step.state != StepState.RUNNING and not waves.may_send(step.change):
                _wait(step, PAUSED)
                return False
            case Send():
                _store_intent(step, decision)
            case End():
                _end(step, decision)
    return True


def take_lock(step: Step) -> bool:
    """Become the one step that may write to the cluster, or that may create one in the region."""
    if step.lock:
        return True
    try:
        # The change is locked first, or this could deadlock with the holder as it fails and skips this step.
        with _change_locked(step):
            step.renew(lock=step.lock_name)
    except IntegrityError:
        return False
    return True


def _wait(step: Step, reason: str, waits_for: dict[str, str] | None = None) -> None:
    """Give up the lease until the next poll. A step that has sent nothing holds no lock meanwhile."""
    unsent = {} if step.state == StepState.RUNNING else {"state": StepState.WAITING, "lock": None}
    age = (timezone.now() - step.started_at).total_seconds() if step.started_at else 0
    # Sweeps come every WATCH_SECONDS, and a full interval from now would just miss the next one.
    sweeps = min(max(age * _PAUSE_PER_AGE / settings.WATCH_SECONDS, 1), _LONGEST_PAUSE_IN_SWEEPS) - 0.5
    due_at = from_now((_SLEEP_IN_SWEEPS if waits_for else sweeps) * settings.WATCH_SECONDS)
    step.release(progress=storable(reason), waits_for=waits_for, due_at=due_at, **unsent)


def _leave_wave(step: Step, reason: str) -> None:
    """Make the step pending again. Its change releases it once it is no longer frozen."""
    step.release(state=StepState.PENDING, wave=None, due_at=None, lock=None, progress=reason)
    Gate.objects.filter(step=step).delete()
    waves.move(step.change)


def store_news(step: Step, wait: Wait) -> None:
    """Store what the step has learned about its call, inside a transaction."""
    made = {"arn": wait.arn, "cluster_arn": step.cluster_arn or wait.arn} if wait.arn and not step.arn else {}
    match wait.news:
        case News.ACCEPTED:
            step.renew(accepted=True, request_id=wait.request_id, **made)
            log_step(step, "step.accepted", f"AWS accepted {step.call['operation']} for {step}")
        case News.FOUND:
            step.renew(accepted=True, **made)
        case News.MOVING:
            step.renew(mark=None)
        case News.LANDED:
            step.renew(tries=0, landed_rows=dump_edits(wait.landed))
            _expect(step, True)
        case News.TURNED_AWAY:
            step.renew(tries=step.tries - 1)
            if wait.unsent_since:
                step.renew(state=StepState.WAITING, started_at=wait.unsent_since)
                _expect(step, False)
            log_step(step, "step.deferred", f"Will try {step} again. {wait.reason}", outcome=Outcome.REFUSED)


def _store_intent(step: Step, send: Send) -> None:
    request = storable({"operation": send.call.operation, "params": send.call.params})
    step.renew(
        started_at=step.started_at if step.state == StepState.RUNNING else timezone.now(),
        state=StepState.RUNNING,
        # AWS may answer a known token with its first result, whatever the body now says.
        client_token=step.client_token if request == step.call else str(uuid.uuid4()),
        call=request,
        carried_rows=dump_edits(send.edits),
        tries=step.tries + 1,
        mark=send.mark,
        accepted=False,
        sent_at=timezone.now(),
        progress=send.reason,
    )
    _expect(step, True)
    summary = f"Sending {send.call.operation} for {step}"
    log_step(step, "step.sending", summary, request=request, client_token=step.client_token)


def _end(step: Step, end: End) -> None:
    """Every ending frees the lock, and lets the change move on."""
    if step.state == StepState.RUNNING:
        _expect(step, False)
    step.release(
        state=end.state,
        error=storable(end.reason),
        request_id=end.request_id or step.request_id,
        resource=step.resource or Resource.objects.filter(arn=step.arn).first(),
        landed_rows=dump_edits(end.landed),
        progress=end.note,
        ended_at=timezone.now(),
        due_at=None,
        lock=None,
    )
    if end.state == StepState.SUCCEEDED:
        log_step(step, "resource.changed", f"{step.operation.capitalize()}d {step}", diff=end.landed)
        if step.change.repeats_id and step.change.soak_seconds:  # Only now is it known what it changed.
            Gate.objects.filter(step=step).delete()
            gates.add([step])
    elif end.state == StepState.UNCHANGED:
        log_step(step, "step.unchanged", f"Nothing was left to do for {step}")
    else:
        # `record()` took what landed for our own write, so this event is its only trace in the log.
        details = {"error": end.reason, **({"shown": step.landed_rows} if end.landed else {})}
        summary = f"Could not {step.operation} {step}. {end.reason}"
        asked = [edit for edit in step.edits if edit.moves]
        log_step(step, f"step.{end.state}", summary, outcome=Outcome.FAILED, diff=asked, **details)
    waves.move(step.change)


@contextmanager
def _change_locked(step: Step) -> Iterator[None]:
    with transaction():
        step.change = waves.locked(step.change_id)
        yield


def _expect(step: Step, expected: bool) -> None:
    """Note in the mirror what the step is about to change, or that it is about to change nothing."""
    if step.location is None:
        return
    step.location.hold()
    if step.operation == Operation.CREATE:
        cluster_id = step.call["params"].get("clusterIdentifier", "")
        creation = {"location": step.location, "kind": step.kind, "cluster_id": cluster_id, "name": step.name}
        ExpectedCreation.objects.filter(**creation).delete()
        if expected:
            ExpectedCreation.objects.create(**creation)
    else:
        rows = step.carried_rows if step.tries else dump_edits(edit for edit in step.edits if edit.is_tag)
        Resource.objects.filter(arn=step.arn).update(
            expected_edits=rows if expected and step.operation == Operation.UPDATE else [],
            expected_gone=expected and step.operation == Operation.DELETE,
        )
