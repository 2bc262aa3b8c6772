"""The change register: every step that somebody asked to have applied, and every change made outside."""

import heapq
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from pcsdash.audit.log import UNKNOWN
from pcsdash.audit.models import Event
from pcsdash.changes.models import ChangeState, Step, StepState
from pcsdash.reports.attribution import OUTSIDE_ACTIONS, finding_of
from pcsdash.reports.selection import Selection
from pcsdash.reports.tables import Cell, diff_text

COLUMNS = {
    "Change": 13, "Operation": 16, "Resource": 22, "Account": 20, "Region": 13, "Requester": 18, "Reason": 36,
    "Ticket": 13, "Approver": 20, "Requested": 19, "Decided": 19, "Sent": 19, "Ended": 19, "Diff": 50,
    "Outcome": 36, "AWS request ID": 22, "ARN": 32,
}  # fmt: skip

BELOW = ("Reason", "Diff", "Outcome", "AWS request ID", "ARN")

_PEOPLE = ("requested_by", "applied_by", "decided_by", "overridden_by", "cancelled_by")

Entry = tuple[datetime, dict[str, Any]]


def steps(selection: Selection) -> QuerySet[Step]:
    """Each step is scoped by itself, so an account's auditor sees its part of a wider rollout."""
    found = Step.objects.filter(selection.during("change__applied_at", "change__ended_at"))
    found = found.exclude(change__applied_at=None)  # mere previews
    if people := selection.people:
        found = found.filter(Q(*((f"change__{p}__username__in", people) for p in _PEOPLE), _connector=Q.OR))
    if change := selection.filters["change"]:
        found = found.filter(change=change)
    return selection.narrow(found, "arn", "cluster_arn")


def outside_changes(selection: Selection) -> QuerySet[Event]:
    found = Event.objects.filter(selection.during("time", "time"), action__in=OUTSIDE_ACTIONS)
    if people := selection.people:
        found = found.filter(Q(actor__in=people) | Q(inquiry__finding__actor__in=people))
    return found.none() if selection.filters["change"] else selection.narrow(found, "arn", "cluster_arn")


def rows(selection: Selection) -> Iterator[Sequence[Cell]]:
    """The steps and the outside changes together, oldest first."""
    ours = steps(selection).select_related(*(f"change__{person}" for person in _PEOPLE))
    theirs = outside_changes(selection).select_related("inquiry__finding")
    entries = heapq.merge(
        map(_step, selection.each(ours, "change__applied_at")),
        map(_outside, selection.each(theirs)),
        key=lambda entry: entry[0],
    )
    return ([values.get(column) for column in COLUMNS] for _, values in entries)


def _step(step: Step) -> Entry:
    change = step.change
    assert change.applied_at
    requesters = dict.fromkeys(user.username for user in (change.requested_by, change.applied_by) if user)
    return change.applied_at, {
        "Change": change.pk,
        "Operation": step.operation,
        "Resource": str(step),
        "Account": step.account_id,
        "Region": step.region,
        "Requester": ", applied by ".join(requesters),
        "Reason": change.reason,
        "Ticket": change.ticket,
        "Approver": _approver(step),
        "Requested": change.applied_at,
        "Decided": change.decided_at,
        "Sent": step.sent_at,
        "Ended": step.ended_at or change.ended_at,
        "Diff": diff_text(step.diff),
        "Outcome": _outcome(step),
        "AWS request ID": step.request_id,
        "ARN": step.arn,
    }


def _approver(step: Step) -> str:
    change = step.change
    if change.overridden_by:
        return f"Approval skipped by {change.overridden_by}: {change.override_reason}"
    if change.decided_by and change.state == ChangeState.REJECTED:
        return f"Rejected by {change.decided_by}"
    return change.decided_by.username if change.decided_by else ""


def _outcome(step: Step) -> str:
    change = step.change
    if step.state == StepState.SUCCEEDED:
        return "succeeded: verified by reading it back"
    if change.state in (ChangeState.REJECTED, ChangeState.CANCELLED) and not step.sent_at:
        return f"{change.state}: {change.note}".removesuffix(": ")
    if change.state == ChangeState.AWAITING_APPROVAL:
        return "awaiting approval"
    return f"{step.state}: {step.error}".removesuffix(": ")


def _outside(event: Event) -> Entry:
    finding = finding_of(event)
    gap = " and ".join(f"{moment:%Y-%m-%d %H:%M:%S}" for moment in (event.since, event.time))
    seen = f"Seen between {gap}, actor unknown so far"
    return event.time, {
        "Change": f"event {event.pk}",
        "Operation": event.action.removeprefix("resource.").replace("_", " "),
        "Resource": event.name,
        "Account": event.account_id,
        "Region": event.region,
        "Requester": finding.actor if finding else UNKNOWN,
        "Ended": event.time,
        "Diff": diff_text(event.diff),
        "Outcome": finding.summary if finding else seen,
        "AWS request ID": finding.request_id if finding else "",
        "ARN": event.arn,
    }
