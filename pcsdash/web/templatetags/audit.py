"""Tags that show audit events on any page."""

from collections.abc import Mapping
from typing import Any

from django import template
from django.utils.text import Truncator

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Resource
from pcsdash.web import wording

register = template.Library()

_RECENT = 10


@register.simple_tag
def recent_events(user: User, resource: Resource) -> list[Event]:
    """A resource's latest events. A step shows only its result here; the timeline also has its calls."""
    events = scoped(user, Event.objects.filter(arn=resource.arn).defer("detail"))
    routine = ("change.planned", "step.sending", "step.accepted")
    return list(events.exclude(action__in=routine).order_by("-id")[:_RECENT])


@register.filter
def edit_words(edit: Mapping[str, Any]) -> str:
    """An edit on one short line."""
    path = tuple(edit["path"])
    label, entry = wording.label_of(path)
    before, after = (
        "not set"
        if value is None
        else Truncator(wording.value_words(wording.field_of(path), value)).chars(48)
        for value in (edit["before"], edit["after"])
    )
    return f"{entry or label}: {before} → {after}"


@register.filter
def short_actor(actor: str) -> str:
    """A person's name, or the part of an IAM ARN that identifies the caller."""
    who = actor.split(":", 5)[-1].removeprefix("assumed-role/") if actor.startswith("arn:") else actor
    return Truncator(who).chars(48)
