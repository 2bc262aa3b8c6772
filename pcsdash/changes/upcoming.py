"""What pcsdash will do by itself: scheduled changes, restores and weekly runs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from django.db.models import F, Q
from django.utils import timezone

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.changes import freezes
from pcsdash.changes.models import Change, Freeze

MOST = 200  # of each kind

What = Literal["start", "restore", "repeat"]


@dataclass(frozen=True)
class Upcoming:
    at: datetime
    what: What
    change: Change
    restore_at: datetime | None  # of a start or a weekly run
    freezes: list[Freeze]  # those that cover one of its targets at either time


def upcoming(user: User) -> list[Upcoming]:
    """Soonest first. A restore stays in the list until it is done, so its time may be past."""
    now = timezone.now()
    known = list(freezes.visible_to(user).filter(not_after__gt=now))
    kinds: list[tuple[What, str, Q]] = [
        ("start", "not_before", Q(not_before__gt=now, applied_at__isnull=False, ended_at=None)),
        ("restore", "restore_at", Q(restore__isnull=False, restore__ended_at=None, restore__kept_by=None)),
        ("repeat", "repeat__next_at", Q(repeat__next_at__isnull=False)),
    ]
    found = []
    for what, column, condition in kinds:
        changes = scoped(user, Change.objects.filter(condition)).select_related("repeat")
        for change in changes.annotate(at=F(column)).order_by("at")[:MOST]:
            until = change.restore_at if what == "start" else None
            if what == "repeat":
                until = change.repeat.next_restore_at
            times = [max(change.at, now), *([until] if until else [])]
            near = [each for each in known if any(each.not_before <= at < each.not_after for at in times)]
            held = dict.fromkeys(freeze for _, freeze in freezes.matched(change.steps.all(), near))
            found.append(Upcoming(change.at, what, change, until, list(held)))
    return sorted(found, key=lambda each: (each.at, each.change.pk))
