"""Finding an incident, and acknowledging or muting it, which does that to each of its problems."""

from contextlib import suppress
from datetime import datetime

from django.db.models import QuerySet

from pcsdash.access.models import Role, User
from pcsdash.access.scope import may, require, scoped
from pcsdash.fleet import triage
from pcsdash.fleet.incidents import Incident, incidents_in
from pcsdash.fleet.models import Problem
from pcsdash.refusals import WrongState


def incidents_of(user: User, *, muted: bool = False) -> list[Incident]:
    """The open incidents in the user's scope, worst first. Muted problems make incidents of their own."""
    problems = Problem.objects.open()
    return incidents_in(scoped(user, problems.muted() if muted else problems.unmuted()))


def incident_with(user: User, problem: Problem) -> Incident | None:
    """The incident that the problem is part of, unless it has cleared."""
    incidents = [] if problem.resolved_at else incidents_of(user, muted=problem.is_muted)
    return next((incident for incident in incidents if problem.pk in incident.problems), None)


def may_triage(user: User, incident: Incident) -> bool:
    return may(user, *_needs(incident))


def acknowledge(user: User, incident: Incident, note: str = "") -> None:
    """Acknowledge its problems. If only some are acknowledged already, those keep their name and note."""
    for problem in _to_triage(user, incident):
        if incident.acknowledged_by or not problem.acknowledged_at:
            with suppress(WrongState):  # It has just cleared.
                triage.acknowledge(user, problem, note)


def mute(user: User, incident: Incident, until: datetime, note: str) -> None:
    """Mute the problems that it has now. One that joins it later is not muted."""
    for problem in _to_triage(user, incident):
        triage.mute(user, problem, until, note)


def unmute(user: User, incident: Incident) -> None:
    for problem in _to_triage(user, incident):
        triage.unmute(user, problem)


def _to_triage(user: User, incident: Incident) -> QuerySet[Problem]:
    """Its problems. Each gets its own transaction, so that no sync waits for all of them."""
    require(user, *_needs(incident))
    return triage.problems_of(user, Problem.objects.filter(pk__in=incident.problems)).order_by("pk")


def _needs(incident: Incident) -> tuple[Role, set[str | None]]:
    """The role that covers all of its problems, and the accounts on which it is needed."""
    accounts = {member.account_id for member in incident.members}
    return Role.ADMIN if None in accounts else Role.OPERATOR, accounts
