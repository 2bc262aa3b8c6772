"""The first page: what is wrong, what waits for the user, and what is under way."""

from collections import Counter
from dataclasses import dataclass

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role, User
from pcsdash.access.scope import scoped
from pcsdash.changes.filtersets import FLAGGED, UNDER_WAY
from pcsdash.changes.models import Change, ChangeState
from pcsdash.changes.permissions import awaiting
from pcsdash.fleet.incidents import incidents_in
from pcsdash.fleet.models import Location, Problem, Resource
from pcsdash.fleet.tasks import sync_now
from pcsdash.fleet.triage import problems_of
from pcsdash.lists.paging import capped_count
from pcsdash.pcs.kinds import ACTIVE, Kind
from pcsdash.web.changes.summaries import summaries
from pcsdash.web.coverage import SyncState, coverage_of, with_cluster_counts
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.resources.columns import LIST_NAMES

PROBLEMS_SHOWN, CHANGES_SHOWN, REGIONS_SHOWN = 10, 5, 8


@dataclass(frozen=True)
class Tally:
    kind: Kind
    url_name: str
    total: int
    not_active: list[tuple[str, int]]


@needs(Role.VIEWER)
def overview(request: UserRequest) -> HttpResponse:
    problems = problems_of(request.user, Problem.objects.open().unmuted())
    changes = scoped(request.user, Change.objects.all())
    lists = {
        "awaiting": awaiting(request.user),
        "flagged": changes.filter(FLAGGED),
        "in_flight": changes.filter(UNDER_WAY),
        "ended": changes.filter(state__in=(ChangeState.SUCCEEDED, ChangeState.FAILED)),
    }
    lists["in_flight"] = lists["in_flight"].exclude(pk__in=lists["awaiting"].values("pk"))
    newest = {name: rows.select_related("requested_by").order_by("-pk") for name, rows in lists.items()}
    coverage = coverage_of(request.user)
    worst_first = [area for reading in SyncState for area in coverage.areas if area.reading is reading]
    context = {
        "coverage": coverage,
        "regions": with_cluster_counts(request.user, worst_first[:REGIONS_SHOWN]),
        "tallies": _tallies(request.user),
        "problems": incidents_in(problems)[:PROBLEMS_SHOWN],
        "problem_count": capped_count(problems),
        "changes": {name: summaries(list(rows[:CHANGES_SHOWN])) for name, rows in newest.items()},
    }
    return render(request, "overview/page.html", context)


def _tallies(user: User) -> list[Tally]:
    statuses: dict[str, Counter[str]] = {kind: Counter() for kind in Kind}
    for kind, status, number in (
        scoped(user, Resource.objects.live()).values_list("kind", "status").annotate(n=Count("*"))
    ):
        statuses[kind][status] = number
    return [
        Tally(
            kind,
            name,
            statuses[kind].total(),
            sorted(row for row in statuses[kind].items() if row[0] != ACTIVE),
        )
        for kind, name in LIST_NAMES.items()
    ]


@needs(Role.OPERATOR)
@require_POST
def sync(request: UserRequest) -> HttpResponse:
    locations = scoped(request.user, Location.objects.all(), Role.OPERATOR)
    sync_now(locations)
    number = locations.count()
    messages.info(request, f"Asked the workers to read {number} region{pluralize(number)} again.")
    return redirect("overview")


urlpatterns = [
    path("", overview, name="overview"),
    path("sync/", sync, name="sync-now"),
]
