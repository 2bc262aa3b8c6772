"""One poll of a step, by whichever worker claims it: read, decide, commit. It is short and safe to repeat."""

import logging
from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.db import Error as DatabaseError
from django.db.models import Q, QuerySet
from django.utils import timezone

from pcsdash.access.models import Role, User
from pcsdash.access.scope import may
from pcsdash.aws import pcs
from pcsdash.aws.errors import AwsError, Busy
from pcsdash.changes import freezes, waves
from pcsdash.changes.decision import (
    MAX_READ_AGE,
    Drift,
    Expired,
    Facts,
    Phase,
    Read,
    Reply,
    Send,
    Unread,
    decide,
)
from pcsdash.changes.drafts import read_only
from pcsdash.changes.models import Step, StepState
from pcsdash.changes.models.change import MOVING
from pcsdash.changes.rereading import read_for
from pcsdash.changes.transitions import commit
from pcsdash.changes.undoing import as_of_now
from pcsdash.changes.watching import awaited_in
from pcsdash.pcs.edits import dump_edits, load_edits
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.requests import Call
from pcsdash.work import LeaseLost

logger = logging.getLogger(__name__)


def due_steps() -> QuerySet[Step]:
    """The steps to poll now. In a paused change, those are the ones that hold a lock."""
    return Step.due().filter(Q(change__state__in=MOVING) | Q(lock__isnull=False))


def advance(step_id: int) -> None:
    if (step := Step.claim(step_id)) is None:
        return
    try:
        poll(step)
    except LeaseLost:
        logger.info("Step %s was cancelled or taken over", step_id)


def poll(step: Step) -> None:
    """Move a leased step on, and give up its lease."""
    try:
        facts = facts_of(step)
        seen = read_for(step, facts)
        if facts.may_send:  # A freeze may have begun during the read, or the read may have found its tag.
            facts = _with_freezes(step, facts)
        if facts.phase is Phase.UNSENT and isinstance(seen, Read):
            facts = _with_undoing(step, facts)
        decision = decide(facts, seen)
        if commit(step, decision, awaited_in(step, seen)) and isinstance(decision, Send):
            assert isinstance(seen, Read)
            commit(step, decide(facts, _call(step, facts, decision, seen)))
    except (LeaseLost, DatabaseError):
        raise
    except Exception as error:
        # A bug of ours must show on the step, and must not hold the cluster's lock past the time limit.
        logger.exception("Could not carry out step %s", step.pk)
        step.refresh_from_db(fields=["state", "accepted", "tries", "started_at", "sent_at"])
        commit(step, decide(facts_of(step), Unread(f"pcsdash met an error of its own: {error!r}")))


def facts_of(step: Step) -> Facts:
    now, phase = timezone.now(), _phase(step)
    change = step.change
    facts = Facts(
        operation=Operation(step.operation),
        kind=Kind(step.kind),
        edits=step.edits,
        pinned=step.pinned_edits,
        now=now,
        started_at=step.started_at or now,
        phase=phase,
        previewed_warnings=frozenset((warning["code"], warning["subject"]) for warning in step.warnings),
        paused=not waves.may_send(step.change),
        stopped=waves.why_stopped(step.change) if phase is Phase.UNANSWERED else "",
        removed=step.location is None,
        forbidden="" if phase is Phase.ACCEPTED else _forbidden(step),
        restore_at=change.restore_at,
        drift=Drift.KEEP if change.is_restore else Drift.REPLACE if change.repeats_id else Drift.CONFLICT,
        progress=step.progress,
        landed=step.landed_edits,
        call=Call(**step.call) if step.call else None,
        carried=load_edits(step.carried_rows),
        mark=step.mark,
        tries=step.tries,
        since_call=now - (step.sent_at or now),
        # A call ends within one lease, and the second is for AWS's Get to catch up.
        resend_after=timedelta(seconds=2 * settings.LEASE_SECONDS),
    )
    return facts if phase is Phase.ACCEPTED else _with_freezes(step, facts)


def _with_freezes(step: Step, facts: Facts) -> Facts:
    later = freezes.why_restore_is_frozen([step], facts.restore_at)
    return replace(facts, frozen=freezes.why_frozen(step), restore_frozen=later)


def _with_undoing(step: Step, facts: Facts) -> Facts:
    """What there is to put back depends on other changes, which may have run or expired since the plan."""
    if not (now := as_of_now(step)):
        return facts
    if not step.change.is_restore:
        return replace(facts, is_outdated=True)
    warnings = step.warnings + [each for each in now.warnings if each not in step.warnings]
    step.renew(edit_rows=dump_edits(now.edits), warnings=warnings)
    return facts_of(step)


def _phase(step: Step) -> Phase:
    if step.state != StepState.RUNNING:
        return Phase.UNSENT
    if not step.tries:
        return Phase.BETWEEN_CALLS
    return Phase.ACCEPTED if step.accepted else Phase.UNANSWERED


def _forbidden(step: Step) -> str:
    """Why the step may no longer be sent, or "". Roles can change between applying and sending."""
    if step.location is None:
        return ""
    change, account = step.change, step.location.account
    if not account.writable:
        return read_only(account.name)
    if account.require_approval and not (change.decided_by_id or change.overridden_by_id):
        return f"Account {account} now requires approval, which this change does not have."
    for user in User.objects.filter(pk__in=[change.applied_by_id, change.decided_by_id]):
        if not may(user, step.role, [account.pk]):
            return f"{user.username} no longer has the {step.role} role on account {account}."
    if (admin := change.overridden_by) and not may(admin, Role.ADMIN, [account.pk]):
        return f"{admin.username}, who skipped the approval, is no longer an admin of account {account}."
    return ""


def _call(step: Step, facts: Facts, send: Send, basis: Read) -> Reply | Expired:
    call = send.call
    if not call.is_tagging:
        call = replace(call, params={**call.params, "clientToken": step.client_token})
    step.renew()
    if basis.started and timezone.now() - basis.started > MAX_READ_AGE:
        return Expired()
    try:
        receipt = pcs.send(step.writer, facts.kind, call)
    except AwsError as error:
        again = read_for(step, facts) if isinstance(error, Busy) else None
        return Reply(call, error, mark=send.mark, read=again if isinstance(again, Read) else None)
    return Reply(call, request_id=receipt.request_id, arn=(receipt.document or {}).get("arn", ""))
