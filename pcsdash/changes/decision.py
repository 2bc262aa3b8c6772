"""Every rule of a write: from a step's facts and what was just seen, whether to wait, send or end.

Nothing here touches the database, AWS or the clock. `rereading.read_for` supplies what was seen, and
`transitions.commit` stores the decision.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any

from pcsdash.aws.errors import AwsError, BadCredentials, Busy, NoAnswer, NotFound, Throttled
from pcsdash.changes.models import StepState
from pcsdash.fleet.record import STALE_READS
from pcsdash.pcs.edits import Edit, applied, conflicts, describe_conflicts, diff, missing, with_template
from pcsdash.pcs.entries import rebased
from pcsdash.pcs.fields import label_at
from pcsdash.pcs.kinds import (
    ACTIVE,
    SUSPENDED,
    UPDATE_FAILED,
    Address,
    Kind,
    Operation,
    has_failed,
    in_transition,
)
from pcsdash.pcs.requests import Call, create_call, delete_call, update_calls
from pcsdash.pcs.review import review
from pcsdash.pcs.situation import Relative, Situation
from pcsdash.pcs.spec import Document, Spec
from pcsdash.text import storable

# For waiting to send, and again for the outcome. CloudFormation allows an update up to 160 minutes.
TIME_LIMIT = timedelta(hours=3)
MAX_TRIES = 8
# PCS has no conditional write, so an outside edit made between our read and our call would be overwritten.
MAX_READ_AGE = timedelta(seconds=15)
PAUSED = "The change is paused."
OUTCOME_UNKNOWN = "Outcome unknown"  # how the error of a step begins if its call may have landed
TOO_LATE = "The time to restore it came before it was sent."


class Drift(Enum):
    """What a step does about a value that somebody has changed since the preview."""

    CONFLICT = auto()
    KEEP = auto()  # a restore undoes only what is still as its change left it
    REPLACE = auto()  # a weekly run sets its values, and its restore puts back whatever it found


class Phase(Enum):
    """How far a step is. An update can take three calls: the update, then tag removals, then new tags."""

    UNSENT = auto()
    UNANSWERED = auto()  # a call was sent, or may have been, and no reply is stored
    ACCEPTED = auto()  # AWS accepted the call, and its effect has not been seen yet
    BETWEEN_CALLS = auto()  # the calls so far have landed, and only tags are left


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What is known of a step before AWS is read."""

    operation: Operation
    kind: Kind
    edits: list[Edit]
    pinned: Sequence[Edit] = ()  # values that the edits rely on
    now: datetime
    started_at: datetime  # when it was released or, once it has sent, when it first did
    phase: Phase = Phase.UNSENT
    previewed_warnings: frozenset[tuple[str, str]] = frozenset()  # by code and subject
    paused: bool = False
    stopped: str = ""  # why its change sends nothing more: it was cancelled or halted, or its window closed
    removed: bool = False  # its account or region is no longer in pcsdash
    forbidden: str = ""  # why it may no longer write
    frozen: str = ""  # which freeze holds its target now
    restore_at: datetime | None = None
    restore_frozen: str = ""  # which freeze will hold its target then
    drift: Drift = Drift.CONFLICT
    is_outdated: bool = False  # it undoes a step, and a new preview would put back other values
    progress: str = ""  # what it last waited for
    landed: Sequence[Edit] = ()  # by earlier calls

    # The last call.
    call: Call | None = None
    carried: Sequence[Edit] = ()
    mark: list[Any] | None = None  # of the target just before the call; None once it was seen to move
    tries: int = 0
    since_call: timedelta = timedelta(0)
    resend_after: timedelta = STALE_READS

    @property
    def is_overdue(self) -> bool:
        return self.now - self.started_at > TIME_LIMIT

    @property
    def has_open_call(self) -> bool:
        return self.phase in (Phase.UNANSWERED, Phase.ACCEPTED)

    @property
    def is_tagging(self) -> bool:
        return self.phase is not Phase.UNSENT and self.call is not None and self.call.is_tagging

    @property
    def only_tags_left(self) -> bool:
        return self.phase is Phase.BETWEEN_CALLS or self.is_tagging

    @property
    def may_send(self) -> bool:
        """Whether the decision can be to send, which takes the lock and a read of the whole cluster."""
        return self.phase is not Phase.ACCEPTED and _reason_not_to_send(self) is None


@dataclass(frozen=True)
class Read:
    """A fresh read of the target."""

    document: Document | None  # None: it does not exist
    spec: Spec
    situation: Situation | None = None  # the rest of its cluster, read only if the step may send
    dropped: Sequence[Edit] = ()  # unnamed values that went missing as the update showed: see `record()`
    started: datetime | None = None  # when the read of an existing target began
    later_deletes: Sequence[tuple[Relative, list[Edit]]] = ()  # their targets as now, and their steps' edits


@dataclass(frozen=True)
class StillBusy:
    """What the step was waiting for has not settled, so nothing more was read."""

    resources: Sequence[Relative]


@dataclass(frozen=True)
class Unread:
    reason: str
    is_final: bool = False  # trying again will not help
    request_id: str = ""


@dataclass(frozen=True)
class Reply:
    """What came of the call that was just decided on. It is judged with the facts from before that call."""

    call: Call
    error: AwsError | None = None
    request_id: str = ""
    arn: str = ""
    # After a ConflictException: the mark that the call was built on, and a new read.
    mark: list[Any] | None = None
    read: Read | None = None


@dataclass(frozen=True)
class Expired:
    """The call was not made, because its read had become older than MAX_READ_AGE."""


Seen = Read | StillBusy | Unread | Reply | Expired


class News(Enum):
    """What a waiting step has learned about its call."""

    ACCEPTED = auto()
    TURNED_AWAY = auto()  # AWS did nothing with this try, and may take a later one
    MOVING = auto()
    FOUND = auto()  # what an unanswered create made
    LANDED = auto()
    FROZEN = auto()  # it leaves its wave, so that the other targets can go on


@dataclass(frozen=True)
class Wait:
    reason: str
    news: News | None = None
    arn: str = ""
    request_id: str = ""
    landed: Sequence[Edit] = ()
    unsent_since: datetime | None = None  # set when its first try is turned away


@dataclass(frozen=True)
class Send:
    call: Call
    edits: Sequence[Edit]
    mark: list[Any] | None = None

    @property
    def reason(self) -> str:
        return f"Sending {self.call.operation}."


@dataclass(frozen=True)
class End:
    state: StepState
    reason: str = ""
    request_id: str = ""
    landed: Sequence[Edit] = ()  # all that the step changed, which is what a revert undoes
    note: str = ""  # what a restore left as it found it


Decision = Wait | Send | End


def decide(facts: Facts, seen: Seen) -> Decision:
    decision = _decide(facts, seen)
    if isinstance(decision, Wait) and facts.phase is not Phase.UNSENT and facts.is_overdue:
        decision = End(StepState.FAILED, f"{OUTCOME_UNKNOWN} after three hours. {decision.reason}")
    return (
        _with_kept(facts, seen, _with_landed(facts, seen, decision))
        if isinstance(decision, End)
        else decision
    )


def _decide(facts: Facts, seen: Seen) -> Decision:
    if facts.removed:
        return End(StepState.FAILED, "Its account or region has been removed from pcsdash.")
    if not facts.has_open_call and (stop := _reason_not_to_send(facts)):
        return stop
    match seen:
        case Unread(is_final=True) if facts.phase is Phase.UNSENT:
            return End(StepState.FAILED, seen.reason, seen.request_id)
        case Unread():
            # Once a call is out, a failed read says nothing about its outcome.
            return Wait(seen.reason)
        case StillBusy() if facts.has_open_call:
            return Wait(f"It is {seen.resources[0].status}.")
        case StillBusy():
            return Wait(f"Waiting while {_statuses(seen.resources)}.")
        case Expired():
            return _turned_away(facts, "Too long had passed since it was read.")
        case Reply():
            return _after_reply(facts, seen)
        case Read():
            return _follow(facts, seen) if facts.has_open_call else _prepare(facts, seen)


# Before a call


def _reason_not_to_send(facts: Facts) -> Wait | End | None:
    """The rules that need no read."""
    unanswered = facts.phase is Phase.UNANSWERED
    if facts.phase is Phase.UNSENT and facts.paused:
        return Wait(PAUSED)
    if facts.phase is Phase.UNSENT and (why := _why_never_restored(facts)):
        return End(StepState.SKIPPED, why)
    if facts.phase is Phase.UNSENT and facts.frozen:
        return Wait(facts.frozen, News.FROZEN)
    # A Get may lag, and AWS may not recognise the token, so sending again at once could write twice.
    if unanswered and facts.since_call < facts.resend_after:
        return Wait("AWS did not answer. Waiting to see whether the write took effect.")
    if unanswered and facts.tries >= MAX_TRIES:
        why = f"{OUTCOME_UNKNOWN}: AWS gave no answer to {facts.tries} tries, and the change does not show."
        return End(StepState.FAILED, why)
    # Nobody expects a write that was asked for hours ago.
    if facts.is_overdue:
        outcome = "It could not be sent within" if facts.phase is Phase.UNSENT else f"{OUTCOME_UNKNOWN} after"
        return End(StepState.FAILED, f"{outcome} three hours. {facts.progress}".strip())
    # Sending again is a new write, so whatever stops an unsent step stops it too.
    no_resend = facts.stopped or facts.frozen or _why_never_restored(facts)
    if why := facts.forbidden or (no_resend if unanswered else ""):
        unknown = (
            f"{OUTCOME_UNKNOWN}, as AWS did not answer and cannot be asked again. " if unanswered else ""
        )
        return End(StepState.FAILED, unknown + why)
    return Wait(PAUSED) if unanswered and facts.paused else None


def _why_never_restored(facts: Facts) -> str:
    """A temporary change is sent only if its restore can follow on time."""
    return TOO_LATE if facts.restore_at and facts.restore_at <= facts.now else facts.restore_frozen


def _prepare(facts: Facts, read: Read) -> Decision:
    """Build the next call on the fresh read, unless something stands in its way."""
    done = End(StepState.UNCHANGED if facts.phase is Phase.UNSENT else StepState.SUCCEEDED)
    if read.document is None and facts.operation is not Operation.CREATE:
        return done if facts.operation is Operation.DELETE else End(StepState.FAILED, "It no longer exists.")
    assert read.situation
    if facts.operation is Operation.CREATE:
        cluster = read.situation.cluster
        call = create_call(facts.kind, cluster.id if cluster else "", read.situation.after)
        return _obstacle(facts, read.situation) or Send(call, facts.edits)
    document = read.document
    assert document
    address = Address(facts.kind, document.get("clusterId") or document["id"], document["id"])
    if facts.operation is Operation.DELETE:
        obstacle = _obstacle(facts, read.situation) or _later_conflict(read)
        return obstacle or Send(delete_call(address), facts.edits, mark_of(document))
    edits = _left_to_send(facts, read.spec, document["status"])
    if facts.is_outdated and edits:
        return _conflict(
            "What it would put back is out of date, as another change has run or expired. Retry it."
        )
    if facts.drift is not Drift.CONFLICT:
        edits = _fitted(facts, read.spec, edits)
    elif not facts.only_tags_left and (swapped := conflicts(facts.kind, read.spec, facts.pinned)):
        return _conflict(describe_conflicts(facts.kind, read.spec, swapped))
    # Values that show during somebody else's update may still be rolled back.
    if not edits and (is_settled(document["status"]) or facts.phase is not Phase.UNSENT):
        return done
    after = applied(facts.kind, read.situation.target.spec, edits)
    if obstacle := _obstacle(facts, replace(read.situation, edits=edits, after=after)):
        return obstacle
    if calls := update_calls(address, document, edits):
        return Send(calls[0], carried_by(calls[0], edits), mark_of(document))
    return End(StepState.CONFLICT, "What it would change no longer applies to this resource.")


def _left_to_send(facts: Facts, spec: Spec, status: str) -> list[Edit]:
    """The edits that are not yet as asked. After a failed update, values that show may not be in force."""
    absent = missing(
        facts.kind, spec, [edit for edit in facts.edits if edit.moves and edit not in facts.landed]
    )
    if facts.only_tags_left:
        return [edit for edit in absent if edit.is_tag]
    return [edit for edit in facts.edits if edit in absent or (status == UPDATE_FAILED and not edit.is_tag)]


def _fitted(facts: Facts, spec: Spec, edits: list[Edit]) -> list[Edit]:
    """The edits of a restore or a weekly run, on what it finds."""
    if not facts.only_tags_left:
        edits = with_template(edits, [*facts.edits, *facts.pinned])
    return missing(facts.kind, spec, rebased(facts.kind, spec, edits, yielding=facts.drift is Drift.KEEP))


def carried_by(call: Call, edits: list[Edit]) -> list[Edit]:
    if not call.is_tagging:
        return [edit for edit in edits if not edit.is_tag]
    keys = call.params.get("tags") or call.params["tagKeys"]
    return [edit for edit in edits if edit.is_tag and edit.path[1] in keys]


def _obstacle(facts: Facts, situation: Situation) -> Wait | End | None:
    if busy := waiting_for(situation):
        return Wait(f"Waiting while {busy}.")
    if blockers := blocked_by(situation):
        return End(StepState.FAILED, f"AWS refuses to update a cluster while {blockers}.")
    if changed := _changed_since_preview(facts, situation):
        return _conflict(changed)
    return None


def _conflict(what: str) -> End:
    return End(StepState.CONFLICT, f"It has changed since the preview. {what}")


def _changed_since_preview(facts: Facts, situation: Situation) -> str:
    kind, spec = facts.kind, situation.target.spec
    if facts.operation is Operation.DELETE:
        changed = _changed_before_delete(situation.target, facts.edits)
    else:
        changed = conflicts(kind, spec, situation.edits) if facts.operation is Operation.UPDATE else []
    if changed:
        return describe_conflicts(kind, spec, changed)
    verdict = review(situation)
    new = [each for each in verdict.warnings if (each.code, each.subject) not in facts.previewed_warnings]
    return " ".join(notice.message for notice in verdict.refusals + new)


def _changed_before_delete(target: Relative, edits: list[Edit]) -> list[Edit]:
    """A delete's edits hold the whole spec that was previewed."""
    previewed = applied(target.kind, {}, [edit.inverse() for edit in edits])
    return diff(target.kind, previewed, storable(target.spec))


def _later_conflict(read: Read) -> End | None:
    """A delete cannot be undone, so none is sent if a later one of its change would be a conflict."""
    for target, edits in read.later_deletes:
        if changed := _changed_before_delete(target, edits):
            reason = f"The {target.kind.label} {target.name} has changed since the preview."
            return End(
                StepState.CONFLICT, f"{reason} {describe_conflicts(target.kind, target.spec, changed)}"
            )
    return None


def waiting_for(situation: Situation) -> str:
    """What must settle before the step can send, in words, or ""."""
    own = [situation.target] if situation.target.status else []
    own += [situation.cluster] if situation.cluster else []
    return _statuses(
        [each for each in own if not is_settled(each.status)]
        + [each for each in situation.family if in_transition(each.status)]
        + [each for each in situation.neighbours if each.status == "CREATING"]
    )


def blocked_by(situation: Situation) -> str:
    """The failed children for which AWS would refuse a cluster's update, in words, or ""."""
    is_cluster_update = situation.operation is Operation.UPDATE and situation.target.kind is Kind.CLUSTER
    if not is_cluster_update or all(edit.is_tag for edit in situation.edits):
        return ""
    return _statuses([child for child in situation.family if has_failed(child.status)])


# The reply


def _after_reply(facts: Facts, reply: Reply) -> Decision:
    match reply.error:
        case None:
            reason = f"AWS has accepted {reply.call.operation}."
            return Wait(reason, News.ACCEPTED, reply.arn, reply.request_id)
        case NoAnswer():
            return Wait(f"Finding out whether the write took effect. {reply.error}")
        case NotFound() if facts.operation is Operation.DELETE:
            return Wait("Checking that it is gone.")
        case Throttled() | BadCredentials():
            return _turned_away(facts, str(reply.error))
        case Busy() if _lost_race(reply):
            return _turned_away(facts, str(reply.error))
    earlier = " The outcome of an earlier try is unknown." if facts.phase is Phase.UNANSWERED else ""
    return End(StepState.FAILED, f"{reply.error}{earlier}", reply.error.request_id)


def _lost_race(reply: Reply) -> bool:
    """Whether another write began between our read and our call. Any other conflict will not pass."""
    if reply.read is None or reply.read.situation is None:
        return True  # The next poll will show.
    document = reply.read.document
    return (mark_of(document) if document else None) != reply.mark or bool(waiting_for(reply.read.situation))


def _turned_away(facts: Facts, reason: str) -> Wait:
    # The time limit runs on, or the step could be turned away for ever.
    since = facts.started_at if facts.phase is Phase.UNSENT else None
    return Wait(reason, News.TURNED_AWAY, unsent_since=since)


# After a call


def _follow(facts: Facts, read: Read) -> Decision:
    """Accepted is not done: the target must settle, show the edits, and have lost nothing else."""
    if read.document is None:
        return _not_there(facts, read)
    if facts.operation is Operation.CREATE and facts.phase is Phase.UNANSWERED:
        return _adopt(facts, read.document, read.spec)
    status = read.document["status"]
    if not is_settled(status) and not facts.is_tagging:
        return Wait(f"It is {status}.", News.MOVING)
    has_moved = not facts.is_tagging and facts.mark != mark_of(read.document)
    if has_failed(status) and has_moved:
        return End(StepState.FAILED, _failure(read.document))
    is_delete = facts.operation is Operation.DELETE
    absent = [] if is_delete else missing(facts.kind, read.spec, _to_verify(facts))
    if not is_delete and not absent and (status == ACTIVE or facts.is_tagging):
        return _landed(facts, read)
    if facts.phase is Phase.UNANSWERED:
        return _reason_not_to_send(facts) or _prepare(facts, read)
    if not has_moved and facts.since_call < STALE_READS:
        return Wait("Waiting for AWS to show the change.")
    lacking = f", without {_names(absent)} as asked" if absent else ""
    return End(StepState.FAILED, f"AWS accepted the request, but it settled as {status}{lacking}.")


def _to_verify(facts: Facts) -> list[Edit]:
    # A create carries its tags, but the right to read them is separate.
    return [edit for edit in facts.carried if facts.operation is Operation.UPDATE or not edit.is_tag]


def _not_there(facts: Facts, read: Read) -> Decision:
    if facts.operation is Operation.DELETE:
        return End(StepState.SUCCEEDED)
    if facts.operation is Operation.CREATE and facts.phase is Phase.UNANSWERED:
        return _reason_not_to_send(facts) or _prepare(facts, read)
    if facts.operation is Operation.CREATE and facts.since_call < STALE_READS:
        return Wait("Waiting for AWS to show it.")
    return End(StepState.FAILED, "It was deleted while the write was in flight.")


def _adopt(facts: Facts, document: Document, spec: Spec) -> Decision:
    """The name was free when the unanswered create was sent, and a resource has it now."""
    if is_settled(document["status"]) and (other := missing(facts.kind, spec, _to_verify(facts))):
        reason = f"AWS did not answer, and a {facts.kind.label} of that name now exists"
        return End(StepState.CONFLICT, f"{reason} with other values for {_names(other)}.")
    if missing(facts.kind, spec, _to_verify(facts)):
        return Wait(f"A {facts.kind.label} of that name is {document['status']}.")
    return Wait("AWS did not answer, but has created it.", News.FOUND, document["arn"])


def _landed(facts: Facts, read: Read) -> Decision:
    if _still_dropped(facts, read):
        return End(StepState.FAILED, "AWS applied the update.")
    tags = [edit for edit in facts.edits if edit.is_tag and facts.operation is Operation.UPDATE]
    if missing(facts.kind, read.spec, [edit for edit in tags if edit not in facts.landed]):
        return Wait("Its tags are next.", News.LANDED, landed=[*facts.landed, *_showing(facts, read)])
    return End(StepState.SUCCEEDED)


def _with_landed(facts: Facts, seen: Seen, end: End) -> End:
    """Add what the step has changed, however it ends."""
    succeeded = end.state is StepState.SUCCEEDED
    if facts.operation is not Operation.UPDATE:
        return replace(end, landed=facts.edits if succeeded else ())
    landed, dropped, is_in_force, reason = list(facts.landed), [], True, end.reason
    if facts.has_open_call and isinstance(seen, Read) and seen.document:
        landed += _showing(facts, seen)
        dropped = _still_dropped(facts, seen)
        # AWS does not say whether the values that show after a failed update are in force.
        is_in_force = seen.document["status"] != UPDATE_FAILED
    if dropped:
        names = ", ".join(label_at(facts.kind, edit.path) for edit in dropped)
        reason += f" Values that the step did not change were lost: {names}. Revert restores them."
    if landed and is_in_force and not succeeded:
        reason += f" These edits do show: {_names(landed)}."
    return replace(end, reason=reason, landed=landed + dropped)


def _with_kept(facts: Facts, seen: Seen, end: End) -> End:
    is_done = end.state in (StepState.SUCCEEDED, StepState.UNCHANGED)
    if not (is_done and facts.drift is Drift.KEEP and isinstance(seen, Read)):
        return end
    kept = [label_at(facts.kind, edit.path) for edit in missing(facts.kind, seen.spec, facts.edits)]
    return replace(end, note=f"Kept what somebody changed meanwhile: {', '.join(kept)}.") if kept else end


def _showing(facts: Facts, read: Read) -> list[Edit]:
    return [edit for edit in facts.carried if edit.moves and not missing(facts.kind, read.spec, [edit])]


def _still_dropped(facts: Facts, read: Read) -> list[Edit]:
    return [edit for edit in read.dropped if not missing(facts.kind, read.spec, [edit])]


def is_settled(status: str) -> bool:
    """A status that we do not know counts as a transition."""
    return status in (ACTIVE, SUSPENDED) or has_failed(status)


def mark_of(document: Document) -> list[Any]:
    """The parts of a document that show whether it has moved since a call."""
    return list(storable([document["status"], document["modifiedAt"], document.get("errorInfo", [])]))


def _failure(document: Document) -> str:
    errors = [f"{each.get('code', '')}: {each.get('message', '')}" for each in document.get("errorInfo", ())]
    return " ".join([f"It ended {document['status']}.", *errors])


def _names(edits: Iterable[Edit]) -> str:
    return ", ".join(edit.path[-1] for edit in edits)


def _statuses(resources: Iterable[Relative]) -> str:
    return ", ".join(f"{each.kind.label} {each.name} is {each.status}" for each in resources)
