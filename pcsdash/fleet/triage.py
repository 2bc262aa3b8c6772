"""Dealing with a problem: finding it, seeing what led up to it, and acknowledging or muting it."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from pcsdash.access.models import Role, User
from pcsdash.access.scope import may, require, scoped
from pcsdash.audit.log import log, transaction
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Problem
from pcsdash.fleet.models.problem import ProblemQuerySet
from pcsdash.fleet.record import ATTEMPT
from pcsdash.refusals import Invalid, WrongState, checked_text

NOTE_LIMIT = 1000
LONGEST_MUTE = timedelta(days=365)
LOOK_BACK = timedelta(hours=24)
CHANGES_SHOWN = 10

_OUTSIDE = ("resource.changed_outside", "resource.created_outside", "resource.deleted_outside", ATTEMPT)
_ENDINGS = ("resource.changed", "step.failed")


def problems_of(user: User, problems: QuerySet[Problem]) -> QuerySet[Problem]:
    """The problems in the user's scope, with their related rows loaded."""
    bulky = (
        f"{whose}__{what}" for whose in ("resource", "resource__cluster") for what in ("document", "spec")
    )
    return scoped(user, problems).select_related("account", "location", "resource__cluster").defer(*bulky)


def changes_before(user: User, problem: Problem) -> list[Event]:
    """What was done to its cluster, children included, in the day before it opened. Newest first."""
    if problem.location is None:
        return []
    events = scoped(user, Event.objects.all())
    if problem.resource:
        events = events.filter(cluster_arn=problem.resource.cluster_arn)
    else:
        events = events.filter(account_id=problem.account_id, region__in=("", problem.location.region))
    # A change that was read together with the problem has the time of that commit, just after `first_seen`.
    openings = events.filter(
        action="problem.opened", time__gte=problem.first_seen, detail__problem=problem.pk
    )
    opened = openings.values_list("time", flat=True).first() or problem.first_seen
    actions = (*_OUTSIDE, "step.accepted", "resource.changed", "account.changed")
    found = events.filter(action__in=actions, time__range=(opened - LOOK_BACK, opened)).order_by("-id")
    latest = list(found[: 2 * CHANGES_SHOWN])
    # A write often ends after the problem that it caused, and its ending has the diff.
    ours = events.filter(action__in=_ENDINGS, change_id__in={event.change_id for event in latest} - {None})
    endings = {(event.change_id, event.arn): event for event in ours}
    shown = (endings.get((event.change_id, event.arn), event) for event in latest)
    return [_with_finding(event, events) for event in list(dict.fromkeys(shown))[:CHANGES_SHOWN]]


def _with_finding(event: Event, events: QuerySet[Event]) -> Event:
    """A failed outside update is shown with the caller and the values that CloudTrail gave, once it has."""
    findings = events.filter(action="resource.attributed", arn=event.arn, id__gt=event.pk)
    if event.action == ATTEMPT and (finding := findings.filter(detail__event=event.pk).first()):
        event.actor, event.summary, event.diff = finding.actor, finding.summary, finding.diff
    return event


def may_triage(user: User, problem: Problem) -> bool:
    return may(user, _role_for(problem), [problem.account_id])


def acknowledge(user: User, problem: Problem, note: str = "") -> Problem:
    """Mark the problem as being handled. It stays visible, and a recurrence is not acknowledged.

    A second acknowledgement adds its note below the first.
    """
    require(user, _role_for(problem), [problem.account_id])
    note = checked_text("The note", note, NOTE_LIMIT)
    with transaction():
        row = Problem.objects.open().filter(pk=problem.pk)
        if not (now := row.select_for_update().first()):
            raise WrongState("This problem has already cleared.")
        if not now.acknowledged_by:
            row.update(acknowledged_by=user.username, acknowledged_at=timezone.now(), note=note)
        elif note and note != now.note:
            row.update(note=f"{now.note}\n{user.username}: {note}".strip())
        _log(user, problem, "acknowledged", f"Acknowledged {problem.code}", note=note)
    problem.refresh_from_db()
    return problem


def mute(user: User, problem: Problem, until: datetime, note: str) -> Problem:
    """Keep the problem, and its later occurrences, off the overview and out of alerts until then."""
    require(user, _role_for(problem), [problem.account_id])
    note = checked_text("The note", note, NOTE_LIMIT, required=True)
    if not timezone.now() < until <= timezone.now() + LONGEST_MUTE:
        raise Invalid(f"A mute must end in the future, and within {LONGEST_MUTE.days} days.")
    with transaction():
        affected = Q(pk=problem.pk) | Q(resolved_at=None) | Q(muted_until__gt=timezone.now())
        _occurrences(problem).filter(affected).update(
            muted_by=user.username, muted_until=until, mute_note=note
        )
        summary = f"Muted {problem.code} until {timezone.localtime(until):%Y-%m-%d %H:%M} UTC"
        _log(user, problem, "muted", summary, note=note, until=until.isoformat())
    problem.refresh_from_db()
    return problem


def unmute(user: User, problem: Problem) -> Problem:
    require(user, _role_for(problem), [problem.account_id])
    with transaction():
        muted = _occurrences(problem).muted()
        if not muted.update(muted_by="", muted_until=None, mute_note=""):
            raise WrongState("This problem is not muted.")
        _log(user, problem, "unmuted", f"Unmuted {problem.code}")
    problem.refresh_from_db()
    return problem


def _role_for(problem: Problem) -> Role:
    """The role needed to acknowledge or mute it. Operators may not silence pcsdash's own problems."""
    return Role.OPERATOR if problem.account_id else Role.ADMIN


def _occurrences(problem: Problem) -> ProblemQuerySet:
    """Every occurrence of the problem, locked so that no new one can open."""
    if problem.location:
        problem.location.hold()
    return Problem.objects.filter(key=problem.key)


def _log(user: User, problem: Problem, verb: str, summary: str, **detail: Any) -> None:
    about, actor = problem.subject, user.username
    log(f"problem.{verb}", summary, actor=actor, about=about, problem=problem.pk, code=problem.code, **detail)
