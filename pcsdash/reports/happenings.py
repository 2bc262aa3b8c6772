"""Events as a story: one row for each thing that happened, with who did it, why, and the diff."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from django.db.models import Count, Exists, F, Min, OuterRef, Q, QuerySet, Subquery

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.audit.models import Event
from pcsdash.changes.models import Change
from pcsdash.changes.summaries import Summary, summaries
from pcsdash.fleet.incidents import Incident, incidents_in
from pcsdash.fleet.models import Problem, Resource
from pcsdash.reports.attribution import FINDING, OUTSIDE_ACTIONS, finding_of

# Sign-ins and bookkeeping. A status that matters opens a problem, which has its own event.
ROUTINE = (
    *("user.signed_in", "user.signed_out", "user.sign_in_failed", "token.used"),
    *("change.planned", "step.sending", "step.accepted", "step.deferred", "resource.status"),
)
_STEP_ENDINGS = ("resource.changed", "step.failed", "step.conflict")
WRITES = (*_STEP_ENDINGS, *OUTSIDE_ACTIONS)
_FOUND = "resource.discovered"
# Events that follow one another within this time may be one happening.
_BURST_SECONDS = 600


@dataclass
class Happening:
    events: list[Event]  # newest first. A change has only its latest here, as it may have thousands.
    title: str
    page: tuple[str, int]  # the kind and ID of what it links to: an event, change, problem or incident
    who: str
    edited: Event  # the one whose diff it shows
    state: str = ""  # a change's state, or an outcome that is not "ok"
    why: str = ""
    about: str = ""
    incident: Incident | None = None  # the part of it that the events are about
    change_id: int | None = None  # set if the row stands for all of the change's events

    @property
    def lead(self) -> Event:
        """Its latest event, but an outside change in place of the finding that names its caller."""
        return self.events[-1] if self.events[0].action == FINDING else self.events[0]


def leading(events: QuerySet[Event], *, with_findings: bool = False) -> QuerySet[Event]:
    """The events that can stand for a happening: of a change, only its latest.

    A filter by actor needs the findings, as only they have an outside change's caller as their actor.
    """
    events = events.exclude(action__in=ROUTINE if with_findings else (*ROUTINE, FINDING))
    later = events.filter(change_id=OuterRef("change_id"), id__gt=OuterRef("id"))
    child_found = Q(action=_FOUND) & ~Q(arn=F("cluster_arn"))
    leads = events.filter(Q(change_id=None) | ~Exists(later)).exclude(child_found)
    return with_clusters(leads.select_related("inquiry__finding"))


def with_clusters(events: QuerySet[Event]) -> QuerySet[Event]:
    """Add the name of the cluster of each event about a node group or queue."""
    cluster = Resource.objects.filter(arn=OuterRef("cluster_arn")).exclude(arn=OuterRef("arn"))
    return events.annotate(cluster_name=Subquery(cluster.values("name")))


def one_by_one(events: Sequence[Event]) -> list[Happening]:
    """A row for each of some events `with_clusters`."""
    return [_plain([event]) for event in events]


def happenings(user: User, leads: Sequence[Event], among: QuerySet[Event]) -> list[Happening]:
    """The rows for some of `leading(among)`, newest first, in a fixed number of queries."""
    problems = {event.detail["problem"] for event in leads if "problem" in event.detail}
    incidents = incidents_in(scoped(user, Problem.objects.filter(pk__in=problems))) if problems else []
    incident_of = {pk: incident for incident in incidents for pk in incident.problems}
    bursts = _bursts(leads, incident_of)

    change_ids = {event.change_id for event in leads if event.change_id}
    summary_of, written = (
        (_summaries(user, change_ids), _writes(among, change_ids)) if change_ids else ({}, {})
    )

    rows = []
    for events in bursts:
        lead, row = events[0], _plain(events)
        if lead.change_id:
            row.change_id = lead.change_id
            if summary := summary_of.get(lead.change_id):
                change = summary.change
                row.title, row.page = summary.headline, ("change", change.pk)
                row.who, row.state = change.requested_by.username, change.state
            if lead.change_id in written:
                first, number = written[lead.change_id]
                more = f" and {number - 1:,} more" if number > 1 else ""
                row.edited, row.about = first, _name(first) + more
        elif finding := finding_of(lead):
            row.events, row.who = [finding, lead], finding.actor
        elif incident := incident_of.get(lead.detail.get("problem", 0)):
            _describe_incident(row, incident)
        elif len(events) > 1:
            row.title, row.about = f"Found {len(events)} clusters", ""
        rows.append(row)
    return rows


def _summaries(user: User, change_ids: set[int]) -> dict[int, Summary]:
    changes = scoped(user, Change.objects.filter(pk__in=change_ids)).select_related("requested_by")
    return {each.change.pk: each for each in summaries(list(changes))}


def _writes(among: QuerySet[Event], change_ids: set[int]) -> dict[int | None, tuple[Event, int]]:
    """For each change, the event of the first step that ended, and how many have ended."""
    endings = among.filter(change_id__in=change_ids, action__in=_STEP_ENDINGS).values_list("change_id")
    counts = list(endings.annotate(Min("id"), Count("id")))
    firsts = with_clusters(Event.objects.all()).in_bulk([first for _, first, _ in counts])
    return {pk: (firsts[first], number) for pk, first, number in counts}


def _bursts(events: Sequence[Event], incident_of: dict[int, Incident]) -> list[list[Event]]:
    """Groups what was done to one incident's problems at one time, and the clusters of one import."""
    bursts: list[list[Event]] = []
    latest: dict[Hashable, list[Event]] = {}
    for event in events:
        incident = incident_of.get(event.detail.get("problem", 0))
        key = (
            event.action,
            event.actor,
            incident and incident.id,
            None if incident or event.action == _FOUND else event.pk,
        )
        if key in latest and (latest[key][-1].time - event.time).total_seconds() < _BURST_SECONDS:
            latest[key].append(event)
        else:
            latest[key] = [event]
            bursts.append(latest[key])
    return bursts


def _describe_incident(row: Happening, incident: Incident) -> None:
    """Name the part of the incident that the row's events are about."""
    row.incident = part = incident.only({event.detail["problem"] for event in row.events})
    lead = row.events[0]
    verb = "closed" if "closed_because" in lead.detail else lead.action.removeprefix("problem.")
    row.title = f"{'Cleared' if verb == 'resolved' else verb.capitalize()}: {part.title}"
    row.page, row.about = ("incident" if part.members[1:] else "problem", part.id), ""


def _plain(events: list[Event]) -> Happening:
    lead = events[0]
    why = lead.detail.get("reason") or lead.detail.get("note")
    return Happening(
        events,
        title=lead.summary.replace(f" {lead.name} ", f" {_name(lead)} ", 1),
        page=("event", lead.pk),
        who=lead.actor,
        state="" if lead.outcome == "ok" else lead.outcome,
        why=why if isinstance(why, str) else "",
        about=_name(lead),
        edited=lead,
    )


def _name(event: Event) -> str:
    cluster = getattr(event, "cluster_name", None)
    return f"{cluster} / {event.name}" if cluster else event.name


def recent(user: User, events: QuerySet[Event], limit: int) -> list[Happening]:
    """The latest happenings among the events that are in the user's scope."""
    among = scoped(user, events)
    return happenings(user, list(leading(among).order_by("-id")[:limit]), among)
