"""Every rule of a write, as a table. No database and no AWS."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from pcsdash.aws.errors import Busy, Denied, NoAnswer, NotFound, Throttled
from pcsdash.changes.decision import (
    Drift,
    End,
    Expired,
    Facts,
    News,
    Phase,
    Read,
    Reply,
    Send,
    StillBusy,
    Unread,
    Wait,
    decide,
    mark_of,
)
from pcsdash.pcs.edits import Edit, leaves
from pcsdash.pcs.fields import ACCOUNTING, IDLE_TIME
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.requests import Call
from pcsdash.pcs.review import review
from pcsdash.pcs.situation import Relative, Situation
from pcsdash.pcs.spec import spec_of

NOW = datetime(2026, 12, 25, tzinfo=UTC)
LONG_AGO = NOW - timedelta(hours=4)
LATER = timedelta(minutes=3)
IDLE, TAG = Edit(IDLE_TIME, 600, 60), Edit(("tags", "team"), None, "hpc")
LOST = Edit(ACCOUNTING, "STANDARD", "NONE")
CALL = Call("UpdateCluster", {})


def seen(idle=600, status="ACTIVE", child=None, operation=Operation.UPDATE, **more):
    document = {
        "id": "pcs_1",
        "arn": "arn:pcs_1",
        "name": "hpc",
        "status": status,
        "modifiedAt": "then",
        "scheduler": {"type": "SLURM", "version": "25.11"},
        "slurmConfiguration": {"scaleDownIdleTimeInSeconds": idle},
    }
    spec = spec_of(Kind.CLUSTER, document, {})
    family = (Relative(Kind.QUEUE, "q", "gpu", child, spec_of(Kind.QUEUE, {}, {})),) if child else ()
    target = Relative(Kind.CLUSTER, "pcs_1", "hpc", status, spec)
    situation = Situation(operation, target, [], spec, "us-east-1", NOW.date(), family=family)
    return Read(document, spec, situation, **more)


GONE, DOOMED = Read(None, {}), seen(operation=Operation.DELETE)
PREVIEW = review(replace(seen().situation, edits=[IDLE], after=seen(60).spec))
WARNINGS = frozenset((each.code, each.subject) for each in PREVIEW.warnings)
UNSENT = Facts(
    previewed_warnings=WARNINGS,
    operation=Operation.UPDATE,
    kind=Kind.CLUSTER,
    edits=[IDLE],
    now=NOW,
    started_at=NOW,
)
ACCEPTED = replace(
    UNSENT, phase=Phase.ACCEPTED, call=CALL, carried=[IDLE], mark=mark_of(seen().document), tries=1
)
UNANSWERED = replace(ACCEPTED, phase=Phase.UNANSWERED)
OLD = replace(UNANSWERED, since_call=LATER)
TAGGING = replace(ACCEPTED, phase=Phase.BETWEEN_CALLS, edits=[IDLE, TAG], landed=[IDLE], tries=0)
DELETE = replace(
    UNSENT,
    operation=Operation.DELETE,
    edits=[Edit(path, value, None) for path, value in leaves(DOOMED.spec)],
    previewed_warnings=frozenset((each.code, each.subject) for each in review(DOOMED.situation).warnings),
)
CREATING = replace(UNANSWERED, operation=Operation.CREATE)

# The facts, what was seen, the kind of decision, and a part of its reason.
RULES = {
    "clear": (UNSENT, seen(), "send", "UpdateCluster"),
    "paused": (replace(UNSENT, paused=True), seen(), "wait", "paused"),
    "overdue": (replace(UNSENT, started_at=LONG_AGO), seen(), "failed", "could not be sent"),
    "forbidden": (replace(UNSENT, forbidden="Read-only."), seen(), "failed", "Read-only."),
    "frozen": (replace(UNSENT, frozen="Year end."), seen(), News.FROZEN, "Year end."),
    "frozen for long": (replace(UNSENT, frozen="Cold.", started_at=LONG_AGO), seen(), News.FROZEN, "Cold."),
    "frozen once sent": (replace(ACCEPTED, frozen="Year end."), seen(60), "succeeded", ""),
    "frozen before a resend": (replace(OLD, frozen="Year end."), seen(), "failed", "Year end."),
    "restore ahead": (replace(UNSENT, restore_at=NOW + LATER), seen(), "send", "UpdateCluster"),
    "restore due": (replace(UNSENT, restore_at=NOW), seen(), "skipped", "time to restore"),
    "restore due before a resend": (replace(OLD, restore_at=NOW), seen(), "failed", "time to restore"),
    "restore frozen": (replace(UNSENT, restore_frozen="Year end."), seen(), "skipped", "Year end."),
    "restore, as it was left": (replace(UNSENT, drift=Drift.KEEP), seen(), "send", "UpdateCluster"),
    "restore, value moved": (replace(UNSENT, drift=Drift.KEEP), seen(90), "unchanged", ""),
    "weekly run, value moved": (replace(UNSENT, drift=Drift.REPLACE), seen(90), "send", "UpdateCluster"),
    "account removed": (replace(UNSENT, removed=True), seen(), "failed", "removed"),
    "unreachable": (UNSENT, Unread("Down."), "wait", "Down."),
    "read denied": (UNSENT, Unread("Denied.", is_final=True), "failed", "Denied."),
    "gone": (UNSENT, GONE, "failed", "no longer exists"),
    "child busy": (UNSENT, seen(child="UPDATING"), "wait", "queue gpu is UPDATING"),
    "still busy": (UNSENT, StillBusy([seen(status="UPDATING").situation.target]), "wait", "hpc is UPDATING"),
    "child failed": (UNSENT, seen(child="UPDATE_FAILED"), "failed", "queue gpu is UPDATE_FAILED"),
    "unknown status": (UNSENT, seen(status="MIGRATING"), "wait", "MIGRATING"),
    "value moved": (UNSENT, seen(90), "conflict", "is now 90"),
    "as asked": (UNSENT, seen(60), "unchanged", ""),
    "as asked but not settled": (UNSENT, seen(60, "UPDATING"), "wait", "UPDATING"),
    "as asked but failed": (UNSENT, seen(60, "UPDATE_FAILED"), "conflict", "is now 60"),
    "delete": (DELETE, DOOMED, "send", "DeleteCluster"),
    "delete, changed": (DELETE, seen(90, operation=Operation.DELETE), "conflict", "is now 90"),
    "delete, not previewed": (
        replace(DELETE, previewed_warnings=frozenset()),
        DOOMED,
        "conflict",
        "Deleting",
    ),
    "delete, already gone": (DELETE, GONE, "unchanged", ""),
    "delete, not found": (DELETE, Reply(CALL, NotFound("", "")), "wait", "gone"),
    "read too old": (UNSENT, Expired(), News.TURNED_AWAY, "Too long"),
    "accepted": (UNSENT, Reply(CALL), News.ACCEPTED, "accepted"),
    "no reply": (UNSENT, Reply(CALL, NoAnswer("", "")), "wait", "Finding out"),
    "throttled": (UNSENT, Reply(CALL, Throttled("Slow", "")), News.TURNED_AWAY, "Slow"),
    "refused": (UNSENT, Reply(CALL, Denied("No", "")), "failed", "No"),
    "lost a race": (
        UNSENT,
        Reply(CALL, Busy("", ""), mark=ACCEPTED.mark, read=seen(child="UPDATING")),
        News.TURNED_AWAY,
        "",
    ),
    "lasting conflict": (
        UNSENT,
        Reply(CALL, Busy("Full", ""), mark=ACCEPTED.mark, read=seen()),
        "failed",
        "Full",
    ),
    "updating": (ACCEPTED, seen(status="UPDATING"), News.MOVING, "UPDATING"),
    "unknown status after": (ACCEPTED, seen(60, "MIGRATING"), News.MOVING, "MIGRATING"),
    "never settles": (
        replace(ACCEPTED, started_at=LONG_AGO),
        seen(status="UPDATING"),
        "failed",
        "Outcome unknown",
    ),
    "read denied after": (ACCEPTED, Unread("Denied.", is_final=True), "wait", "Denied."),
    "shows": (replace(ACCEPTED, paused=True, started_at=LONG_AGO), seen(60), "succeeded", ""),
    "may be stale": (ACCEPTED, seen(), "wait", "to show"),
    "never shows": (replace(ACCEPTED, since_call=LATER), seen(), "failed", "without"),
    "update failed": (ACCEPTED, seen(status="UPDATE_FAILED"), "failed", "UPDATE_FAILED"),
    "deleted meanwhile": (ACCEPTED, GONE, "failed", "deleted"),
    "value dropped": (ACCEPTED, seen(60, dropped=[LOST]), "failed", "were lost: Accounting"),
    "tags left": (replace(ACCEPTED, edits=[IDLE, TAG]), seen(60), News.LANDED, "tags"),
    "tags": (TAGGING, seen(60), "send", "TagResource"),
    "unanswered, shows": (UNANSWERED, seen(60), "succeeded", ""),
    "unanswered, may be stale": (UNANSWERED, seen(), "wait", "did not answer"),
    "unanswered, never landed": (OLD, seen(), "send", "UpdateCluster"),
    "unanswered too often": (replace(OLD, tries=8), seen(), "failed", "8 tries"),
    "unanswered and forbidden": (replace(OLD, forbidden="No."), seen(), "failed", "Outcome unknown"),
    "unanswered and cancelled": (replace(OLD, stopped="Cancelled."), seen(), "failed", "again. Cancelled."),
    "unanswered and cancelled, but shows": (replace(OLD, stopped="Cancelled."), seen(60), "succeeded", ""),
    "unanswered and paused": (replace(OLD, paused=True), seen(), "wait", "paused"),
    "create, not listed yet": (CREATING, GONE, "wait", "did not answer"),
    "create, found": (CREATING, seen(60, "CREATING"), News.FOUND, "created"),
    "create, somebody else's": (CREATING, seen(90), "conflict", "other values"),
}


@pytest.mark.parametrize(("facts", "read", "expected", "words"), RULES.values(), ids=RULES)
def test_the_decision(facts, read, expected, words):
    match decision := decide(facts, read):
        case Wait():
            assert (decision.news or "wait") == expected
        case Send():
            assert (expected, facts.may_send) == ("send", True)
        case End():
            assert decision.state == expected
    assert words in decision.reason


@pytest.mark.parametrize(
    ("facts", "read", "landed"),
    [
        (UNSENT, seen(60), []),
        (UNSENT, Reply(CALL, Denied("No", "")), []),
        (ACCEPTED, seen(60), [IDLE]),
        (ACCEPTED, seen(status="UPDATE_FAILED"), []),
        (ACCEPTED, seen(60, dropped=[LOST]), [IDLE, LOST]),
        (TAGGING, Reply(CALL, Denied("No", "")), [IDLE]),
    ],
)
def test_an_ending_records_what_landed(facts, read, landed):
    assert list(decide(facts, read).landed) == landed
