"""Trying a baseline on the mirror without saving it."""

from dataclasses import dataclass

from django.db.models import Q

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.changes.baselines import checking, library
from pcsdash.changes.models import Baseline


@dataclass(frozen=True)
class Departing:
    arn: str
    name: str
    message: str
    is_muted: bool


@dataclass(frozen=True)
class Trial:
    account_id: str | None
    is_saved: bool
    selected: int
    unread: int
    departures: list[Departing]


def try_baseline(user: User, definition: library.Definition) -> Trial:
    """Departures are muted as they are for the saved baseline with the same name and account."""
    values = library.checked_values(user, definition)
    baseline = Baseline(**values)
    saved = library.visible_to(user).filter(name=baseline.name, account=baseline.account_id).first()
    muted = set(checking.problems_of(saved).muted().values_list("resource", flat=True)) if saved else set()
    resources = scoped(user, checking.selected(baseline))
    found = checking.departures(baseline, Q(pk__in=resources.values("pk")))
    rows = list(resources.order_by("name", "pk").values_list("pk", "arn", "name", "tags_known"))
    return Trial(
        account_id=baseline.account_id,
        is_saved=saved is not None and all(getattr(saved, name) == value for name, value in values.items()),
        selected=len(rows),
        unread=sum(not tags_known for *_, tags_known in rows) if "tags" in baseline.patch else 0,
        departures=[Departing(arn, name, found[pk], pk in muted) for pk, arn, name, _ in rows if pk in found],
    )
