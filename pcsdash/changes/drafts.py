"""Builds and saves the steps of a new change. Every kind of planning uses this."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any

from django.db.models import prefetch_related_objects

from pcsdash import threads
from pcsdash.access.models import User
from pcsdash.audit.log import transaction
from pcsdash.aws.credentials import Patience
from pcsdash.aws.errors import AwsError
from pcsdash.changes import freezes, images, memory, plugins, quotas, upcoming
from pcsdash.changes.journal import log_change
from pcsdash.changes.models import Change, Step, StepState
from pcsdash.changes.situations import situation_of
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.reading import Reading, read
from pcsdash.fleet.record import record
from pcsdash.pcs.edits import Edit, dump_edits, pinned
from pcsdash.pcs.fields import VERSION
from pcsdash.pcs.kinds import ACTIVE, Operation
from pcsdash.pcs.patches import InvalidPatch
from pcsdash.pcs.review import preview
from pcsdash.pcs.situation import Notice, Situation
from pcsdash.refusals import Invalid, checked_text

MAX_TARGETS = 1000
MAX_REASON = 2000
MAX_TICKET = 200
_READ_SECONDS = 15
_READ_THREADS = 24


def draft_updates(
    resources: Sequence[Resource], edits_for: Callable[[Resource], list[Edit]], *, restoring: bool = False
) -> list[Step]:
    """Read each resource from AWS and draft its step. A step whose edits are refused is skipped."""
    unread = refresh(resources)
    current = Resource.objects.select_related("location__account", "cluster").in_bulk(
        [each.pk for each in resources]
    )
    steps = []
    for resource in (current[each.pk] for each in resources):
        step = step_for(resource, Operation.UPDATE)
        try:
            if resource.gone_at:
                raise InvalidPatch(f"{resource.title} no longer exists.")
            if edits := edits_for(resource):
                judge(step, situation_of(Operation.UPDATE, resource, edits, restoring=restoring))
            else:
                step.state = StepState.UNCHANGED
        except InvalidPatch as refusal:
            skip(step, str(refusal))
        if resource.arn in unread and step.state != StepState.SKIPPED:
            when = f"{resource.read_at:%Y-%m-%d %H:%M} UTC"
            message = f"It could not be read just now, so this preview uses the data read at {when}."
            step.warnings.append(asdict(Notice("stale", f"{message} {unread[resource.arn]}")))
        steps.append(step)
    check_with_aws(steps)
    return steps


def check_with_aws(steps: Sequence[Step]) -> None:
    """The part of a preview that asks AWS about what the steps name."""
    for check in (images.check_steps, memory.check_steps, plugins.check_steps, quotas.check_steps):
        check(steps)


def step_for(resource: Resource, operation: Operation) -> Step:
    where = asdict(resource.subject)
    return Step(
        operation=operation, kind=resource.kind, location=resource.location, resource=resource, **where
    )


def judge(step: Step, situation: Situation) -> None:
    """Give the step its edits and its review."""
    step.edit_rows = dump_edits(situation.edits)
    step.add_review(preview(situation))
    if step.operation == Operation.UPDATE:
        step.pinned_rows = dump_edits(pinned(situation.after, situation.edits))
        if step.state == StepState.PENDING:
            _judge_restore(step, situation)


def _judge_restore(step: Step, situation: Situation) -> None:
    """Review the step that would undo this one, so that a restore can be approved with its change."""
    undo = [edit.inverse() for edit in situation.edits if edit.moves]
    if not undo or any(edit.path == VERSION for edit in undo):
        return
    changed = replace(situation.target, spec=situation.after, status=ACTIVE)
    verdict = preview(
        replace(situation, target=changed, edits=undo, after=situation.target.spec, restoring=True)
    )
    step.restore_warnings = [asdict(notice) for notice in verdict.warnings]
    step.restore_refusal = " ".join(refusal.message for refusal in verdict.refusals)


def skip(step: Step, why: str) -> None:
    step.state, step.error, step.warnings, step.impacts = StepState.SKIPPED, why, [], []


def refuse_if_all_skipped(steps: list[Step]) -> None:
    if all(step.state == StepState.SKIPPED for step in steps):
        causes = list(dict.fromkeys(step.error for step in steps))
        raise Invalid(causes[0] if len(causes) == 1 else " ".join(f"{s.name}: {s.error}" for s in steps[:5]))


def save_change(user: User, steps: list[Step], reason: str, ticket: str, **origin: Any) -> Change:
    reason = checked_text("The reason", reason, MAX_REASON)
    ticket = checked_text("The ticket", ticket, MAX_TICKET)
    with transaction():
        change = Change.objects.create(requested_by=user, reason=reason, ticket=ticket, **origin)
        for position, step in enumerate(steps):
            step.change, step.position = change, position
            # Its diff and warnings stay, so that it can be read and exported.
            if step.state == StepState.PENDING and step.location and not step.location.account.writable:
                step.state, step.error = StepState.SKIPPED, read_only(step.location.account.name)
        freezes.add_notices(steps)
        upcoming.add_notices(steps)
        Step.objects.bulk_create(steps)
        targets = str(steps[0]) if len(steps) == 1 else f"{len(steps)} targets"
        log_change(change, "planned", f"Planned {change}: {steps[0].operation} {targets}", user)
    return change


def read_only(account_name: str) -> str:
    return f"Account {account_name} is read-only."


def refresh(resources: Sequence[Resource]) -> dict[str, str]:
    """Read the resources into the mirror, for as long as AWS keeps answering. Returns the errors, by ARN."""
    prefetch_related_objects(list(resources), "location__account")
    pool = ThreadPoolExecutor(_READ_THREADS)
    reads = {
        resource: pool.submit(
            read, resource.location.place(Patience.INTERACTIVE), resource.address, resource.arn
        )
        for resource in resources
    }
    late = set(reads.values())
    while late != (still := threads.wait(late, _READ_SECONDS)):
        late = still
    pool.shutdown(wait=False, cancel_futures=True)
    readings: defaultdict[Location, list[Reading]] = defaultdict(list)
    unread = {}
    for resource, future in reads.items():
        if future in late:
            unread[resource.arn] = "AWS did not answer in time."
        elif isinstance(error := future.exception(), AwsError):
            unread[resource.arn] = str(error)
        else:
            readings[resource.location].append(future.result())
    for location, batch in readings.items():
        record(location, batch)
    return unread
