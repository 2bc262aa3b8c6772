"""Chooses the events that need an alert, and writes the alert's text."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from django.conf import settings
from django.urls import reverse
from django.utils.text import Truncator

from pcsdash.access.models import Account
from pcsdash.alerts.models import Severity
from pcsdash.audit.models import Event
from pcsdash.fleet.findings.rules import UPDATES_BLOCKED
from pcsdash.fleet.incidents import Harm, Incident, incidents_in
from pcsdash.fleet.models import Problem, Resource

MOST_APART = 5  # More alerts than this at once become one message.
MOST_LINES = 10
LINE_LENGTH = 300
BODY_LENGTH = 1800  # Chat services refuse longer ones, some at 2,000.


@dataclass(frozen=True)
class Topic:
    title: str
    plural: str
    tone: str  # one of apprise's types of notification


_TEST = "alert.tested"
_OUTSIDE = Topic("Outside change", "outside changes", "warning")
_CLOSED = Topic("Problem closed", "problems closed", "info")  # Nothing says that its cause is gone.
TOPICS = {
    "problem.opened": Topic("Problem opened", "problems opened", "failure"),
    "problem.resolved": Topic("Problem cleared", "problems cleared", "success"),
    "resource.changed_outside": _OUTSIDE,
    "resource.created_outside": _OUTSIDE,
    "resource.deleted_outside": _OUTSIDE,
    "change.awaiting_approval": Topic("Approval needed", "approvals needed", "info"),
    "change.failed": Topic("Change failed", "changes failed", "failure"),
    "change.unproven": Topic("Change needs a decision", "changes need a decision", "warning"),
    _TEST: Topic("Test", "tests", "info"),
}


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    tone: str
    reaches: dict[str, int]  # the destination's new `cursor` or `last_alarm`, once this is delivered
    gathered: bool = False


@dataclass(frozen=True)
class _Alert:
    events: list[Event]  # for an incident, its cause first
    incident: Incident | None = None  # the part of it that the events are about

    @property
    def topic(self) -> Topic:
        return _topic_of(self.events[0])

    @property
    def severity(self) -> Severity:
        if self.incident:
            return Severity(self.incident.severity)
        return {"failure": Severity.ERROR, "warning": Severity.WARNING}.get(self.topic.tone, Severity.INFO)

    def is_at_least(self, least: str) -> bool:
        order = Severity.values
        return self.events[0].action == _TEST or order.index(self.severity) >= order.index(least)


def messages_for(events: Sequence[Event], except_source: str, least: str = Severity.INFO) -> list[Message]:
    """The alerts for these events, in order. The destination's own problems are left out."""
    ids = {event.detail["problem"] for event in events if "problem" in event.detail}
    # A problem that no longer exists was deleted with its account. It did not clear.
    problems = Problem.objects.exclude(source=except_source)
    incidents = incidents_in(problems.filter(pk__in=ids) | problems.open().unmuted()) if ids else []
    incident_of = {pk: incident for incident in incidents for pk in incident.problems}
    news = [event for event in events if _is_news(event, incident_of)]
    alerts = [alert for alert in _alerts(news, incident_of) if alert.is_at_least(least)]
    names = _names([event for alert in alerts for event in alert.events])
    if len(alerts) > MOST_APART:
        return [_digest(alerts, names, events[-1].id)]
    # Incidents may interleave, so the cursor stops before the first event that is still to be sent.
    starts = [min(event.id for event in alert.events) for alert in alerts]
    cursors = [*(start - 1 for start in starts[1:]), events[-1].id] if alerts else []
    return [_single(alert, names, cursor) for alert, cursor in zip(alerts, cursors, strict=True)]


def alarm_message(problem: Problem) -> Message:
    """The alert for a problem that opened while the audit log could not be written."""
    topic = TOPICS["problem.opened"]
    body = _body([f"{problem.code}: {problem.message}"], reverse("problem", args=[problem.pk]))
    return Message(topic.title, body, topic.tone, {"last_alarm": problem.pk})


def _topic_of(event: Event) -> Topic:
    return _CLOSED if "closed_because" in event.detail else TOPICS[event.action]


def _is_news(event: Event, problems: Container[int]) -> bool:
    if not event.action.startswith("problem."):
        return not event.detail.get("repeated")
    if event.detail.get("first_import") or event.detail.get("muted"):
        return False
    # The failed node group or queue that blocks its cluster has had an alert of its own.
    return event.detail["problem"] in problems and event.detail["code"] != UPDATES_BLOCKED


def _alerts(events: list[Event], incident_of: dict[int, Incident]) -> Iterator[_Alert]:
    """One alert for the problems of an incident that open, or clear, together."""
    groups: list[list[Event]] = []
    latest: dict[int, list[Event]] = {}
    for event in events:
        incident = incident_of.get(event.detail.get("problem", 0))
        if incident and (group := latest.get(incident.id)) and _topic_of(group[0]) == _topic_of(event):
            group.append(event)
        else:
            groups.append([event])
            latest[incident.id if incident else 0] = groups[-1]
    for group in groups:
        if not (incident := incident_of.get(group[0].detail.get("problem", 0))):
            yield _Alert(group)
            continue
        problems = {event.detail["problem"] for event in group}
        if not incident.is_implied(problems):
            part = incident.only(problems)
            yield _Alert(sorted(group, key=lambda event: event.detail["problem"] != part.id), part)


def _single(alert: _Alert, names: dict[str, str], cursor: int) -> Message:
    first, topic, incident = alert.events[0], alert.topic, alert.incident
    if incident and len(incident.causes) > 1:
        name, path = incident.title, reverse("incident", args=[incident.id])
        lines = [_place(event, names) or _lines(event)[0] for event in alert.events]
    else:
        name, path = f"change {first.change_id}" if first.change_id else _name(first, names), _path(first)
        has_opened = first.arn and first.action == "problem.opened"
        lead = _sentence(incident) if incident and has_opened else _place(first, names)
        lines = [lead, *(line for event in alert.events for line in _lines(event))]
    title = f"{topic.title}: {name}" if name else topic.title
    return Message(_plain(title), _body(lines, path), topic.tone, {"cursor": cursor})


def _digest(alerts: list[_Alert], names: dict[str, str], cursor: int) -> Message:
    counts = Counter(alert.topic for alert in alerts)
    title = ", ".join(
        f"{n:,} {topic.title.lower() if n == 1 else topic.plural}" for topic, n in counts.items()
    )
    tone = min((topic.tone for topic in counts), key=("failure", "warning", "info", "success").index)

    def urgency(alert: _Alert) -> int:
        """What somebody must act on comes first, or a flood would push it off the end."""
        return alert.incident.harm if alert.incident else 0 if alert.events[0].change_id else Harm.WARNING

    def line(alert: _Alert) -> str:
        if alert.incident:
            return _sentence(alert.incident)
        return f"{_place(alert.events[0], names) or 'pcsdash'}: {_lines(alert.events[0])[0]}"

    lines = [f"{alert.topic.title}: {line(alert)}" for alert in sorted(alerts, key=urgency)]
    return Message(title, _body(lines, reverse("event-list")), tone, {"cursor": cursor}, gathered=True)


def _sentence(incident: Incident) -> str:
    return f"{incident.title} ({incident.place or 'pcsdash'})"


def _names(events: list[Event]) -> dict[str, str]:
    """The names of the events' accounts and clusters, by ID and by ARN."""
    accounts = Account.objects.filter(pk__in={event.account_id for event in events})
    clusters = Resource.objects.filter(arn__in={event.cluster_arn for event in events})
    return dict([*accounts.values_list("pk", "name"), *clusters.values_list("arn", "name")])


def _name(event: Event, names: dict[str, str]) -> str:
    """The resource's name with its cluster's, since many clusters have a node group called "compute"."""
    is_child = event.arn != event.cluster_arn and event.cluster_arn in names
    return f"{names[event.cluster_arn]} / {event.name}" if is_child else event.name


def _place(event: Event, names: dict[str, str]) -> str:
    where = ", ".join(filter(None, (names.get(event.account_id, event.account_id), event.region)))
    return f"{_name(event, names)} in {where}" if event.arn else where


def _lines(event: Event) -> list[str]:
    """An alert's body. An outside change lists its fields but not their values, which may be private."""
    if event.action == "problem.resolved":
        return [f"{event.summary}. It was: {event.detail['message']}"]
    lines = [event.summary]
    if event.diff:
        lines.append(f"Fields: {', '.join('.'.join(edit['path']) for edit in event.diff)}")
    if event.action == "change.awaiting_approval":
        lines.append(f"Asked by {event.actor}")
    if reason := event.detail.get("reason"):
        lines.append(f"Reason: {reason}")
    return lines


def _path(event: Event) -> str:
    if "problem" in event.detail:
        return reverse("problem", args=[event.detail["problem"]])
    return reverse("change", args=[event.change_id]) if event.change_id else reverse("event", args=[event.id])


def _body(lines: list[str], path: str) -> str:
    lines = list(filter(None, lines))
    shown = [_plain(line) for line in lines[:MOST_LINES]]
    while sum(map(len, shown)) > BODY_LENGTH:
        shown.pop()
    more = [f"And {len(lines) - len(shown):,} more."] if len(shown) < len(lines) else []
    return "\n".join([*shown, *more, settings.PUBLIC_URL + path])


def _plain(text: str) -> str:
    """One line that mentions nobody. Only a zero-width space stops `@everyone`."""
    line = Truncator(" ".join(text.split())).chars(LINE_LENGTH)
    return re.sub(r"(?<!\w)@(?=\S)|@(?=everyone|here)|<(?=[!#])", "\\g<0>\u200b", line)
