"""Tags that show audit events on any page."""

from collections.abc import Iterable, Mapping
from html import escape
from itertools import takewhile
from typing import Any

from django import template
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from pcsdash.access.models import User
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Resource
from pcsdash.pcs.fields import QUEUE_GROUPS
from pcsdash.pcs.kinds import Kind
from pcsdash.reports.attribution import OUTSIDE_ACTIONS
from pcsdash.reports.happenings import WRITES, Happening, recent
from pcsdash.web import wording
from pcsdash.web.links import url_for
from pcsdash.web.templatetags.problems import tone_of
from pcsdash.web.templatetags.ui import ago, icon, status

register = template.Library()

_EDITS = 3
# The tone and icon of an action, or of its noun.
_LOOKS = {
    **dict.fromkeys(OUTSIDE_ACTIONS, ("warning", "world")),
    "problem.opened": ("danger", "alert-triangle"),
    "problem.resolved": ("success", "circle-check"),
    "problem.muted": ("neutral", "bell-off"),
    "change": ("info", "git-pull-request"),
    "account": ("neutral", "cloud"),
    "baseline": ("neutral", "target"),
    "export": ("neutral", "download"),
    "filter": ("neutral", "filter"),
    **dict.fromkeys(("user", "role", "token", "access"), ("neutral", "user")),
}
_LONGEST_VALUE = 100
_CONTEXT = 30  # how much is kept before the first difference


@register.simple_tag
def recent_happenings(
    user: User, resource: Resource, limit: int, writes_only: bool = False
) -> list[Happening]:
    """What last happened to a resource or, in a cluster, to anything in it."""
    events = Event.objects.filter(**{"arn" if resource.cluster_id else "cluster_arn": resource.arn})
    return recent(user, events.filter(action__in=WRITES) if writes_only else events, limit)


@register.simple_tag
def happening_rows(rows: Iterable[Happening]) -> str:
    """It is built here, as a template takes several times as long."""
    timeline = reverse("event-list")
    return SafeString(f'<ul class="rows happenings">{"".join(_row(row, timeline) for row in rows)}</ul>')


def _row(row: Happening, timeline: str) -> str:
    lead = row.lead
    tone, shape = _LOOKS.get(lead.action) or _LOOKS.get(
        lead.action.partition(".")[0], ("neutral", "circle-dot")
    )
    if row.change_id:
        tone, shape = _LOOKS["change"]
    elif row.incident and lead.action == "problem.opened":
        tone = tone_of(row.incident)
    elif "closed_because" in lead.detail:
        tone, shape = "neutral", "circle-minus"
    about = "" if row.about in row.title else f' <span class="text-secondary">{escape(row.about)}</span>'
    diff = row.edited.diff
    edits = [edit_words(edit, row.edited) for edit in diff[:_EDITS]]
    if len(diff) > _EDITS:
        edits.append(f"and {len(diff) - _EDITS} more")
    title = (
        f'<a class="quiet-link fw-medium" href="{url_for(*row.page)}">{escape(_short(row.title, 220))}</a>'
    )
    state = status(row.state) if row.state else ""
    why = f'<div class="rows-text">“{escape(_short(row.why, 200))}”</div>' if row.why else ""
    lines = "".join(f'<div class="edit">{escape(edit)}</div> ' for edit in edits)
    who = f'<div class="clipped" title="{escape(row.who)}">{escape(short_actor(row.who))}</div>'
    return (
        f'<li id="event-{lead.pk}" class="tone-{tone}">{icon(shape, "toned rows-icon")}'
        f'<div class="rows-main">{title}{about} {state}{why} {lines}{_opener(row, timeline)}</div>'
        f'<div class="rows-aside">{ago(lead.time)} {who}</div></li>\n'
    )


def _opener(row: Happening, timeline: str) -> str:
    if row.change_id:
        return f'<a class="opener" href="{timeline}?change={row.change_id}">Its events</a> '
    if len(row.events) == 1 and row.page == ("event", row.events[0].pk):
        return ""
    links = "".join(
        f'<li><a href="{url_for("event", event.pk)}">{escape(_short(event.summary, 220))}</a></li> '
        for event in row.events
    )
    count = f"{len(row.events)} event{pluralize(len(row.events))}"
    return f'<details class="opener"><summary>{count}</summary> <ul>{links}</ul></details>'


def _short(text: str, length: int) -> str:
    """Truncator is slow, and most texts are short."""
    return text if len(text) <= length else Truncator(text).chars(length)


@register.filter
def edit_words(edit: Mapping[str, Any], event: Event | None = None) -> str:
    """An edit on one short line. Given its event, a queue's node groups are shown by name."""
    path = tuple(edit["path"])
    label, entry = wording.label_of(path)
    names = group_names_of(event) if event and path == QUEUE_GROUPS else None
    before, after = (
        "not set"
        if value is None
        else wording.value_words(wording.field_of(path), value, names).replace("\n", ", ")
        for value in (edit["before"], edit["after"])
    )
    return f"{entry or label}: {_shortened(before, after)} → {_shortened(after, before)}"


@register.filter
def group_names_of(event: Event) -> dict[str, str]:
    """The names of the node groups of the event's cluster, by ID."""
    groups = Resource.objects.filter(cluster__arn=event.cluster_arn, kind=Kind.NODE_GROUP)
    return dict(groups.values_list("aws_id", "name"))


def _shortened(text: str, other: str) -> str:
    """The text, with a long start that the other shares left out, so that the difference shows."""
    if max(len(text), len(other)) <= _LONGEST_VALUE:
        return text
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(text, other, strict=False))
    cut = len(list(shared)) - _CONTEXT
    return Truncator(f"…{text[cut:]}" if cut > 0 else text).chars(_LONGEST_VALUE)


@register.filter
def short_actor(actor: str) -> str:
    """A person's name, or the part of an IAM ARN that identifies the caller."""
    who = actor.split(":", 5)[-1].removeprefix("assumed-role/") if actor.startswith("arn:") else actor
    return _short(who, 48)
