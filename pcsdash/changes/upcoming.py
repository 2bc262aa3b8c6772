"""What pcsdash will do by itself: scheduled changes, restores and weekly runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from django.db.models import F, Q
from django.utils import timezone

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.changes import freezes
from pcsdash.changes.models import Change, Freeze, Step, StepState
from pcsdash.pcs.fields import label_at
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.situation import Notice, Review
from pcsdash.prose import listed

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


def add_notices(steps: Sequence[Step]) -> None:
    """Say in a preview which of its old values are temporary."""
    pending = {step.arn: step for step in steps if step.state == StepState.PENDING}
    temporary = Change.objects.filter(restore_at__gt=timezone.now(), restore__kept_by=None)
    for other in Step.objects.filter(change__in=temporary, arn__in=pending).select_related("change"):
        step, at = pending[other.arn], other.change.restore_at
        written = [(edit.path, edit.after) for edit in other.landed_edits]
        labels = [label_at(Kind(step.kind), e.path) for e in step.edits if (e.path, e.before) in written]
        if labels and at:
            message = (
                f"Change {other.change_id} has set {listed(labels)} until "
                f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC. Its restore will keep what you change now."
            )
            step.add_review(Review(impacts=[Notice("temporary_value", message, str(other.change_id))]))
