"""Changes that start by themselves: the restore of a temporary change, and each run of a weekly one.

Each is an ordinary change, made from rows alone and under the approval of the change that it comes from.
`decision` then fits its edits to what it reads.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from pcsdash.audit.log import transaction
from pcsdash.changes import waves
from pcsdash.changes.decision import TOO_LATE
from pcsdash.changes.journal import log_change
from pcsdash.changes.models import Change, ChangeState, Repeat, Restore, Step, StepState
from pcsdash.changes.models.change import STARTED, UNFINISHED
from pcsdash.changes.permissions import needs_approval
from pcsdash.changes.undoing import inverse_of, undoings
from pcsdash.fleet.models import Location, Problem, Resource
from pcsdash.fleet.problems import Finding, reconcile, resolve_all
from pcsdash.pcs.edits import Edit, dump_edits, missing
from pcsdash.pcs.entries import rebased
from pcsdash.pcs.kinds import UPDATE_FAILED, Kind
from pcsdash.work import from_now

CODE = "RestoreFailed"
# A restore that is only slow opens its problem this long after it was due.
PATIENCE = timedelta(hours=1)
_POLL_SWEEPS = 6


def poll_restore(pk: int) -> None:
    if not (restore := Restore.claim(pk)):
        return
    with transaction():
        change = waves.locked(pk)
        restore.refresh_from_db(fields=["kept_by"])
        assert change.restore_at
        is_due = waves.restore_is_due(change)
        if is_due and not change.ended_at:
            _stop(change)
        if is_due and change.ended_at and not (restore.revert_id or restore.kept_by_id):
            restore.renew(revert=_start_restore(change))
    left = [] if restore.kept_by_id else list(_unrestored(change, restore.revert))
    if restore.kept_by_id:
        resolve_all(Q(source=_source(change)), "the values were kept")
    elif is_due:
        _report(change, restore.revert, left)
    if left or not (change.ended_at or restore.kept_by_id):
        restore.release(
            due_at=from_now(_POLL_SWEEPS * settings.WATCH_SECONDS) if is_due else change.restore_at
        )
    else:
        restore.release(due_at=None, ended_at=timezone.now())


def poll_repeat(pk: int) -> None:
    if not (repeat := Repeat.claim(pk)):
        return
    with transaction():
        first = waves.locked(pk)
        repeat.refresh_from_db(fields=["next_at", "next_restore_at"])
        start, restore_at, now = repeat.next_at, repeat.next_restore_at, timezone.now()
        if not (start and restore_at):
            repeat.release(due_at=None)
        elif not first.ended_at:  # How it ends decides whether it repeats.
            repeat.release(due_at=from_now(_POLL_SWEEPS * settings.WATCH_SECONDS))
        else:
            following = repeat.weekly.next_run(restore_at)
            repeat.release(due_at=following[0], next_at=following[0], next_restore_at=following[1])
            if restore_at > now:
                _start_run(first, start, restore_at)
            else:
                log_change(first, "run_missed", f"Missed a weekly run of {first}, as no worker was running")


def _stop(change: Change) -> None:
    """A temporary change sends nothing once its time is over."""
    if change.state in STARTED:
        waves.move(change)
    else:
        change.note = TOO_LATE
        waves.skip_unsent(change, TOO_LATE)
        waves.finish(change, ChangeState.CANCELLED)


def _start_restore(change: Change) -> Change | None:
    if not (steps := [_copy(each.step, each.edits, each.warnings) for each in undoings(change)]):
        return None
    return _start(
        change,
        steps,
        f"Restore after {change}: {change.reason}",
        reverts=change,
        is_restore=True,
        decided_by_id=change.restore.approved_by_id,
    )


def _start_run(first: Change, start: datetime, restore_at: datetime) -> None:
    # A step that the preview skipped, or found unchanged, has no `ended_at`.
    steps = [
        _copy(
            step, edits, warnings=step.warnings, impacts=step.impacts, restore_warnings=step.restore_warnings
        )
        for step in first.steps.exclude(ended_at=None)
        if (edits := [edit for edit in step.edits if edit.moves])
    ]
    live = set(
        Resource.objects.live().filter(arn__in=[step.arn for step in steps]).values_list("arn", flat=True)
    )
    if not (steps := [step for step in steps if step.arn in live]):
        waves.end_repeat(first, "None of its targets is left.")
        return
    opened = first.not_before or first.applied_at
    window = first.not_after - opened if first.not_after and opened else None
    run = _start(
        first,
        steps,
        first.reason,
        repeats=first,
        restore_at=restore_at,
        not_before=start,
        not_after=start + window if window and window < restore_at - start else None,
        soak_seconds=first.soak_seconds,
        wave_wait_seconds=first.wave_wait_seconds,
    )
    Restore.objects.create(change=run, due_at=restore_at, approved_by_id=run.decided_by_id)


def _copy(step: Step, edits: list[Edit], warnings: list[dict[str, str]], **notices: Any) -> Step:
    # These two were about the moment of the preview.
    lasting = [each for each in warnings if each["code"] not in ("frozen", "stale")]
    same = {"operation": step.operation, "kind": step.kind, "names": step.names, **asdict(step.subject)}
    return Step(
        edit_rows=dump_edits(edits), pinned_rows=step.pinned_rows, warnings=lasting, **same, **notices
    )


def _start(origin: Change, steps: list[Step], reason: str, **fields: Any) -> Change:
    inherited = ("ticket", "wave_size", "requested_by_id", "applied_by_id", "decided_by_id", "decided_at")
    change = Change.objects.create(
        state=ChangeState.QUEUED,
        reason=reason,
        applied_at=timezone.now(),
        **{name: getattr(origin, name) for name in inherited} | fields,
    )
    # By ARN, since an account can be removed and added again.
    resources = Resource.objects.only("arn", "location").in_bulk(
        [each.arn for each in steps], field_name="arn"
    )
    for position, step in enumerate(steps):
        step.change, step.position, step.resource = change, position, resources.get(step.arn)
        step.location_id = step.resource.location_id if step.resource else None
    Step.objects.bulk_create(steps)
    # An override is for one emergency, so it covers the restore but no weekly run.
    if change.is_restore and origin.overridden_by_id and not change.decided_by_id and needs_approval(change):
        for name in ("overridden_by_id", "override_reason", "override_reviewed_by_id"):
            setattr(change, name, getattr(origin, name))
        change.save()
    what = "restore" if change.is_restore else "weekly run"
    log_change(change, "scheduled", f"Queued {change}, the {what} of {origin}")
    waves.move(change)
    return change


def _unrestored(change: Change, revert: Change | None) -> Iterator[Step]:
    """The steps of the restore that have work left or, until it is made, those that it will undo."""
    if revert is None:
        steps = change.steps.select_related("resource")
        yield from (
            step for step in steps if step.state == StepState.RUNNING or inverse_of(step, or_doubted=True)
        )
        return
    steps = revert.steps.exclude(state__in=(StepState.SUCCEEDED, StepState.UNCHANGED))
    for step in steps.select_related("resource"):
        target, kind = step.resource, Kind(step.kind)
        if target is None or step.state in UNFINISHED:
            yield step
        elif not target.gone_at:
            # Somebody may have put the values back, or set others. After a failed update they may only show.
            fitted = rebased(kind, target.spec, step.edits + step.pinned_edits, yielding=True)
            edits = missing(kind, target.spec, fitted)
            if edits or (step.sent_at and target.status == UPDATE_FAILED):
                yield step


def _source(change: Change) -> str:
    return f"restore:{change.pk}"


def _report(change: Change, revert: Change | None, left: list[Step]) -> None:
    """Keep one problem open for each target whose restore is not going well."""
    source = _source(change)
    advice = (
        f"Retry or resume the restore, or set the values by hand. To leave them as they are, press Keep the "
        f"values on {change}."
    )
    findings: defaultdict[int | None, list[Finding]] = defaultdict(list)
    for step in left:
        if why := _trouble(change, revert, step):
            message = f"The {step.get_kind_display()} {step.name} has not been restored after {change}. {why}"
            findings[step.location_id].append(Finding(CODE, message, step.resource, step.arn, advice=advice))
    ids = {*findings, *Problem.objects.open().filter(source=source).values_list("location", flat=True)}
    locations = Location.objects.in_bulk([pk for pk in ids if pk])
    for pk in ids:
        reconcile(source, locations.get(pk) if pk else None, findings[pk])


def _trouble(change: Change, revert: Change | None, step: Step) -> str:
    assert change.restore_at
    if step.state not in UNFINISHED and revert:
        return step.error
    if revert and revert.state == ChangeState.PAUSED:
        return revert.note
    if step.state == StepState.PENDING and step.progress:  # Only a freeze gives a pending step a reason.
        return step.progress
    return "It is more than an hour late." if timezone.now() - change.restore_at > PATIENCE else ""
