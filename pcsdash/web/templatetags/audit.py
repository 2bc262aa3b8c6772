"""Tags that show audit events on any page."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from django import template
from django.utils.text import Truncator

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Resource
from pcsdash.pcs.fields import QUEUE_GROUPS
from pcsdash.pcs.kinds import Kind
from pcsdash.web import wording

register = template.Library()

_RECENT = 10
_LONGEST_VALUE = 100
_CONTEXT = 30  # how much is kept before the first difference


@register.simple_tag
def recent_events(user: User, resource: Resource) -> list[Event]:
    """A resource's latest events. A step shows only its result here; the timeline also has its calls."""
    events = scoped(user, Event.objects.filter(arn=resource.arn).defer("detail"))
    routine = ("change.planned", "step.sending", "step.accepted")
    return list(events.exclude(action__in=routine).order_by("-id")[:_RECENT])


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
    return Truncator(who).chars(48)
