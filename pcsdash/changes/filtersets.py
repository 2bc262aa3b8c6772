"""The filters of the list of changes, and of one change's targets."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import django_filters
from django.db.models import Q, QuerySet

from pcsdash.access.models import Account, User
from pcsdash.changes.health import GateState
from pcsdash.changes.models import Change, ChangeState, Gate, Step, StepState
from pcsdash.changes.models.change import STARTED
from pcsdash.changes.permissions import awaiting
from pcsdash.changes.summaries import GATE_FAILED
from pcsdash.lists.filtersets import StrictFilterSet, TabFilter, text_filter, yes_no_filter

UNDER_WAY = Q(state__in=(*STARTED, ChangeState.AWAITING_APPROVAL))
FLAGGED = ~Q(overridden_by=None) & Q(override_reviewed_by=None)
VIEWS = {
    "all": "All",
    "mine": "For my approval",
    "active": "In flight",
    "failed": "Failed",
    "flagged": "Overrides",
    "planned": "Previews",
}


def left_broken(since: datetime) -> Q:
    """The changes that ended at a failed health gate, unless a revert, or its retry, has succeeded."""
    failed = Gate.objects.filter(state=GateState.FAILED, closed_at__gte=since).values("step__change")
    done = ChangeState.SUCCEEDED
    reverts = Change.objects.filter(Q(state=done) | Q(retried_by__state=done), reverts__in=failed)
    return Q(pk__in=failed) & ~UNDER_WAY & ~Q(pk__in=reverts.values("reverts"))


class ChangeFilter(StrictFilterSet):
    q = text_filter("Search", "A target, a requester, or part of a reason or ticket", method="by_search")
    account = text_filter("Account", "Its name or ID", method="by_account")
    view = TabFilter(
        label="View",
        help_text=f"One of {', '.join(VIEWS)}. `all` leaves out previews, unless `state` is given.",
        choices=list(VIEWS.items()),
        method="by_view",
    )
    state = django_filters.ChoiceFilter(label="State", choices=ChangeState.choices)
    awaiting_me = yes_no_filter("For my approval", "If true, the same as `view=mine`", "by_awaiting_me")

    def __init__(self, data: Mapping[str, Any], queryset: QuerySet[Change], user: User | None = None) -> None:
        """Without a `user`, no change waits for their approval."""
        super().__init__(data, queryset)
        self.user = user

    def by_view(self, rows: QuerySet[Change], name: str, view: str) -> QuerySet[Change]:
        if view == "mine":
            return self.by_awaiting_me(rows, name, wanted=True)
        conditions = {
            # Previews that were never applied would crowd out the rest.
            "all": Q() if self.form.cleaned_data["state"] else ~Q(applied_at=None),
            "active": UNDER_WAY,
            "failed": Q(state=ChangeState.FAILED),
            "flagged": FLAGGED,
            "planned": Q(applied_at=None),
        }
        return rows.filter(conditions[view])

    def by_awaiting_me(self, rows: QuerySet[Change], name: str, wanted: bool) -> QuerySet[Change]:
        if not wanted:
            return rows
        return rows.filter(pk__in=awaiting(self.user).values("pk")) if self.user else rows.none()

    def by_search(self, rows: QuerySet[Change], name: str, text: str) -> QuerySet[Change]:
        targets = Step.objects.filter(Q(name__icontains=text) | Q(arn=text)).values("change")
        words = Q(reason__icontains=text) | Q(ticket__icontains=text) | Q(requested_by__username=text)
        return rows.filter(words | Q(pk__in=targets))

    def by_account(self, rows: QuerySet[Change], name: str, text: str) -> QuerySet[Change]:
        accounts = Account.objects.filter(Q(pk=text) | Q(name=text))
        return rows.filter(pk__in=Step.objects.filter(account_id__in=accounts).values("change"))


class StepFilter(StrictFilterSet):
    q = text_filter("Target", method="by_search")
    state = django_filters.ChoiceFilter(
        label="State", choices=[*StepState.choices, (GATE_FAILED, "Gate failed")], method="by_state"
    )

    def by_state(self, rows: QuerySet[Step], name: str, state: str) -> QuerySet[Step]:
        failed = Q(gate__state=GateState.FAILED)
        return rows.filter(failed) if state == GATE_FAILED else rows.filter(state=state).exclude(failed)

    def by_search(self, rows: QuerySet[Step], name: str, text: str) -> QuerySet[Step]:
        return rows.filter(Q(name__icontains=text) | Q(resource__cluster__name__icontains=text) | Q(arn=text))
