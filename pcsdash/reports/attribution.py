"""Finds who made an outside change. Events are never edited, so each answer is a new event."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Max
from django.db.transaction import atomic
from django.utils import timezone

from pcsdash.audit.log import UNKNOWN, Subject, log
from pcsdash.audit.models import Event, Outcome
from pcsdash.aws.errors import AwsError, Denied, Refused
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.record import ATTEMPT
from pcsdash.pcs.edits import Edit, load_edits
from pcsdash.pcs.kinds import TRANSITIONS, Kind, Operation, in_transition
from pcsdash.reports import trail
from pcsdash.reports.history import revision_at
from pcsdash.reports.models import ForwardedCall, Inquiry
from pcsdash.reports.trail import TrailCall
from pcsdash.work import LeaseLost, from_now

_OPERATIONS = {
    "resource.changed_outside": Operation.UPDATE,
    "resource.created_outside": Operation.CREATE,
    "resource.deleted_outside": Operation.DELETE,
    ATTEMPT: Operation.UPDATE,
}
OUTSIDE_ACTIONS = tuple(_OPERATIONS)
FINDING = "resource.attributed"

# CloudTrail delivers in about five minutes, and promises no limit.
PATIENCE = timedelta(minutes=20)
# How long a search is tried again while CloudTrail cannot be reached.
PERSISTENCE = timedelta(hours=6)
_LOOK_AGAIN_SECONDS = 120
_SKEW = timedelta(seconds=5)  # between clocks, and since CloudTrail's times are whole seconds
_BATCH = 100
_TIME = "%Y-%m-%d %H:%M:%S UTC"


@dataclass(frozen=True)
class _Case:
    inquiry: Inquiry
    resource: Resource
    operations: frozenset[str]
    start: datetime
    end: datetime

    def covers(self, call: TrailCall) -> bool:
        return self.start <= call.time <= self.end and trail.concerns(call, self.resource)


def finding_of(event: Event) -> Event | None:
    inquiry: Inquiry | None = getattr(event, "inquiry", None)
    return inquiry.finding if inquiry else None


def open_inquiries() -> None:
    """Open an inquiry for each new outside change. IDs are in commit order, so the cursor misses none."""
    cursor = Inquiry.objects.aggregate(id=Max("pk"))["id"] or 0
    new = Event.objects.filter(action__in=OUTSIDE_ACTIONS, id__gt=cursor).order_by("id")
    inquiries = [Inquiry(pk=pk, due_at=timezone.now()) for pk in new.values_list("id", flat=True)[:5000]]
    Inquiry.objects.bulk_create(inquiries, ignore_conflicts=True)


def places_due() -> list[tuple[str, str]]:
    return list(Inquiry.due().values_list("event__account_id", "event__region").distinct())


def investigate(account_id: str, region: str) -> None:
    """Search once for all of a region's due inquiries, as AWS allows two calls a second."""
    due = Inquiry.due().filter(event__account_id=account_id, event__region=region).order_by("due_at")
    claimed = [Inquiry.claim(pk) for pk in due.values_list("pk", flat=True)[:_BATCH]]
    cases = [case for inquiry in claimed if inquiry and (case := _case(inquiry))]
    for case in list(cases):
        if found := _forwarded_culprits(case):
            _conclude(case.inquiry, found, True, "")
            cases.remove(case)
    if not cases:
        return
    try:
        calls, caveats = _others_calls(cases)
    except AwsError as error:
        for case in cases:
            is_final = isinstance(error, Denied | Refused) or _age(case.inquiry) > PERSISTENCE
            _conclude(case.inquiry, [], is_final, f"CloudTrail could not be searched. {error}")
        return
    for case in cases:
        near = [call for call in calls if case.covers(call)]
        found, is_complete = _culprits(case, near)
        why = " ".join(caveats[name] for name in sorted(case.operations) if name in caveats)
        why = why or "CloudTrail shows no call that explains it."
        if callers := sorted({call.actor for call in near if call.operation in case.operations}):
            why += f" Other calls on it in that time were by {', '.join(callers)}."
        _conclude(case.inquiry, found, is_complete or _age(case.inquiry) > PATIENCE, why)


def name_callers(location: Location) -> None:
    """Close at once the region's recent inquiries that calls from the event queue explain."""
    open_inquiries()
    here = Inquiry.unleased().filter(event__account_id=location.account_id, event__region=location.region)
    for inquiry in here.exclude(due_at=None).select_related("event").order_by("-pk")[:_BATCH]:
        found = (case := _case(inquiry)) and _forwarded_culprits(case)
        if found and (claimed := Inquiry.claim(inquiry.pk, even_if_early=True)):
            if claimed.due_at:
                _conclude(claimed, found, True, "")
            else:  # Another thread has closed it.
                claimed.release()


def _case(inquiry: Inquiry) -> _Case | None:
    event = inquiry.event
    resource = Resource.objects.select_related("cluster", "location__account").filter(arn=event.arn).first()
    if not resource:
        _conclude(inquiry, [], True, "Its account or region is no longer connected.")
        return None
    edits, operation = load_edits(event.diff), _OPERATIONS[event.action].on(Kind(resource.kind))
    operations = {
        (trail.UNTAG if edit.after is None else trail.TAG) if edit.is_tag else operation for edit in edits
    }
    start = _start(resource, event.since)
    return _Case(inquiry, resource, frozenset(operations or [operation]), start - _SKEW, event.time + _SKEW)


def _start(resource: Resource, since: datetime) -> datetime:
    """The earliest possible time of the call. A resource in transition may show old values."""
    earlier = resource.revisions.filter(at__lte=since + _SKEW).order_by("-at")
    if not ((latest := earlier.first()) and in_transition(latest.status)):
        return since
    settled = earlier.exclude(status__in=TRANSITIONS).first()
    began = (earlier.filter(at__gt=settled.at) if settled else earlier).last() or latest
    return min(since, began.at - timedelta(seconds=settings.FULL_SYNC_SECONDS))


def _others_calls(cases: Sequence[_Case]) -> tuple[list[TrailCall], dict[str, str]]:
    """Calls that were not pcsdash's own, oldest first; and, by operation, why some may be missing.

    A user agent proves nothing: anyone can send ours.
    """
    by_operation = defaultdict(list)
    for case in cases:
        for operation in case.operations:
            by_operation[operation].append(case)
    location, caveats = cases[0].resource.location, {}
    calls: list[TrailCall] = []
    for operation, wanted in by_operation.items():
        start, end = min(case.start for case in wanted), max(case.end for case in wanted)
        newest_first: list[TrailCall] = []
        try:
            newest_first += trail.look_up(location.place(), operation, start, end)
        except trail.TooManyRecords as error:
            caveats[operation] = str(error)
        calls += reversed(newest_first)
        for case in cases:
            with suppress(LeaseLost):
                case.inquiry.renew()
    return _without_ours(calls, cases), caveats


def _without_ours(calls: Sequence[TrailCall], cases: Sequence[_Case]) -> list[TrailCall]:
    sent = Event.objects.filter(
        action__in=("step.sending", "step.accepted"),
        account_id=cases[0].resource.account_id,
        time__gte=min(case.start for case in cases) - timedelta(seconds=settings.LEASE_SECONDS),
    )
    ours = {
        mark for marks in sent.values_list("request_id", "detail__client_token") for mark in marks if mark
    }
    theirs = [call for call in calls if not ours & {call.request_id, call.request.get("clientToken")}]
    return sorted(theirs, key=lambda call: call.time)


def _forwarded_culprits(case: _Case) -> list[TrailCall]:
    """The calls from the event queue that explain the whole change, if they do."""
    rows = ForwardedCall.objects.filter(
        location=case.resource.location_id, time__range=(case.start, case.end)
    )
    calls = map(trail.CALLS.validate_python, rows.order_by("received_at").values_list("call", flat=True))
    if not (near := [call for call in calls if case.covers(call)]):
        return []
    found, is_complete = _culprits(case, _without_ours(near, [case]))
    return found if is_complete else []


def _culprits(case: _Case, near: Sequence[TrailCall]) -> tuple[list[TrailCall], bool]:
    """The calls that made the change, and whether they explain all of it."""
    if not (edits := load_edits(case.inquiry.event.diff)):
        likely = [call for call in near if call.operation in case.operations]
        return likely[-1:], bool(likely)
    authors = [trail.author_of(Kind(case.resource.kind), edit, near) for edit in edits]
    return [call for call in near if call in authors], None not in authors


def _conclude(inquiry: Inquiry, calls: Sequence[TrailCall], is_final: bool, why_unknown: str) -> None:
    with suppress(LeaseLost):
        if not is_final:
            return inquiry.release(due_at=from_now(_LOOK_AGAIN_SECONDS))
        with atomic():
            inquiry.renew()  # locks the row, before the chain's head
            _log_finding(inquiry.event, calls, why_unknown)
            finding = Event.objects.filter(action=FINDING).order_by("id").last()  # we still hold the head
            inquiry.release(due_at=None, finding=finding)
    return None


def _log_finding(event: Event, calls: Sequence[TrailCall], why_unknown: str) -> None:
    made = "; ".join(f"{call.actor} with {call.operation} at {call.time:{_TIME}}" for call in calls)
    unknown = f"seen between {event.since:{_TIME}} and {event.time:{_TIME}}, actor unknown. {why_unknown}"
    facts = (
        "operation",
        "time",
        "actor",
        "address",
        "user_agent",
        "from_console",
        "request_id",
        "trail_event_id",
    )
    log(
        FINDING,
        f"{event.summary} by {made}" if calls else f"{event.summary}: {unknown}",
        actor=calls[-1].actor if calls else UNKNOWN,
        about=Subject(event.account_id, event.region, event.arn, event.cluster_arn, event.name),
        request_id=calls[-1].request_id if calls else "",
        diff=_attempted(event, calls[-1]) if calls and event.action == ATTEMPT else (),
        outcome=Outcome(event.outcome),
        event=event.pk,
        since=event.since.isoformat(),
        calls=[{fact: getattr(call, fact) for fact in facts} for call in calls],
    )


def _attempted(event: Event, call: TrailCall) -> list[Edit]:
    resource = Resource.objects.filter(arn=event.arn).first()
    if resource and (then := revision_at(resource, event.time)):
        return trail.edits_asked(Kind(resource.kind), then.spec, call)
    return []


def _age(inquiry: Inquiry) -> timedelta:
    return timezone.now() - inquiry.event.time
