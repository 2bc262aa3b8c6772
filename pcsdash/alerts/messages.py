"""Chooses the events that need an alert, and writes the alert's text."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import groupby

from django.conf import settings
from django.urls import reverse
from django.utils.text import Truncator

from pcsdash.access.models import Account
from pcsdash.audit.models import Event
from pcsdash.fleet.findings.rules import UPDATES_BLOCKED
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


_OUTSIDE = Topic("Outside change", "outside changes", "warning")
TOPICS = {
    "problem.opened": Topic("Problem opened", "problems opened", "failure"),
    "problem.resolved": Topic("Problem cleared", "problems cleared", "success"),
    "resource.changed_outside": _OUTSIDE,
    "resource.created_outside": _OUTSIDE,
    "resource.deleted_outside": _OUTSIDE,
    "change.awaiting_approval": Topic("Approval needed", "approvals needed", "info"),
    "change.failed": Topic("Change failed", "changes failed", "failure"),
    "change.unproven": Topic("Change needs a decision", "changes need a decision", "warning"),
    "alert.tested": Topic("Test", "tests", "info"),
}


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    tone: str
    reaches: dict[str, int]  # the destination's new `cursor` or `last_alarm`, once this is delivered
    gathered: bool = False


def messages_for(events: Sequence[Event], except_source: str) -> list[Message]:
    """The alerts for these events, in order. The destination's own problems are left out."""
    ids = {event.detail["problem"] for event in events if "problem" in event.detail}
    # A problem that no longer exists was deleted with its account. It did not clear.
    problems = Problem.objects.exclude(source=except_source).only("pk").in_bulk(ids)
    news = [event for event in events if _is_news(event, problems)]
    # A failed status and its errorInfo entries are several problems, but one alert.
    alerts = [list(group) for _, group in groupby(news, _alert_key)]
    names = _names([alert[0] for alert in alerts])
    if len(alerts) > MOST_APART:
        return [_digest(alerts, names)]
    return [_single(alert, names) for alert in alerts]


def alarm_message(problem: Problem) -> Message:
    """The alert for a problem that opened while the audit log could not be written."""
    topic = TOPICS["problem.opened"]
    body = _body([f"{problem.code}: {problem.message}"], reverse("problem", args=[problem.pk]))
    return Message(topic.title, body, topic.tone, {"last_alarm": problem.pk})


def _is_news(event: Event, problems: Container[int]) -> bool:
    if not event.action.startswith("problem."):
        return not event.detail.get("repeated")
    if event.detail.get("first_import") or event.detail.get("muted"):
        return False
    # The failed node group or queue that blocks its cluster has had an alert of its own.
    return event.detail["problem"] in problems and event.detail["code"] != UPDATES_BLOCKED


def _alert_key(event: Event) -> object:
    return (event.action, event.arn) if event.arn and event.action.startswith("problem.") else event.id


def _single(events: list[Event], names: dict[str, str]) -> Message:
    first, topic = events[0], TOPICS[events[0].action]
    lines = [_place(first, names), *(line for event in events for line in _lines(event))]
    name = f"change {first.change_id}" if first.change_id else _name(first, names)
    title = f"{topic.title}: {name}" if name else topic.title
    return Message(_plain(title), _body(lines, _path(first)), topic.tone, {"cursor": events[-1].id})


def _digest(alerts: list[list[Event]], names: dict[str, str]) -> Message:
    counts = Counter(TOPICS[events[0].action] for events in alerts)
    title = ", ".join(
        f"{n:,} {topic.title.lower() if n == 1 else topic.plural}" for topic, n in counts.items()
    )
    tone = min((topic.tone for topic in counts), key=("failure", "warning", "info", "success").index)
    # What somebody must act on comes first, or a flood of problems would push it off the end.
    firsts = sorted((events[0] for events in alerts), key=lambda event: event.change_id is None)
    lines = [
        f"{TOPICS[event.action].title}: {_place(event, names) or 'pcsdash'}: {_lines(event)[0]}"
        for event in firsts
    ]
    reaches = {"cursor": alerts[-1][-1].id}
    return Message(title, _body(lines, reverse("event-list")), tone, reaches, gathered=True)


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
