"""The first page: what is broken, what waits for the user, what changed, and what the fleet is running."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role, User
from pcsdash.access.scope import scoped
from pcsdash.audit.models import Event
from pcsdash.changes.filtersets import FLAGGED, UNDER_WAY, left_broken
from pcsdash.changes.models import Change
from pcsdash.changes.permissions import awaiting
from pcsdash.changes.summaries import Summary, summaries
from pcsdash.fleet.incident_triage import incidents_of
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.tasks import sync_now
from pcsdash.live.load import ask_for_jobs, load_of
from pcsdash.pcs.kinds import ACTIVE, Kind
from pcsdash.reports.happenings import WRITES, recent
from pcsdash.web.coverage import coverage_of
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.resources.columns import LIST_NAMES

PROBLEMS_SHOWN, CHANGES_SHOWN = 8, 5
_DAY, _LONGEST_ABSENCE = timedelta(days=1), timedelta(days=30)
_FAILED_GATE_SHOWN = timedelta(weeks=1)
# A visit ends when the overview has not been opened for this long.
_VISIT_GAP = timedelta(hours=1)


@dataclass(frozen=True)
class Tally:
    kind: Kind
    url_name: str
    total: int
    not_active: list[tuple[str, int]]


@needs(Role.VIEWER)
def overview(request: UserRequest) -> HttpResponse:
    user, coverage = request.user, coverage_of(request.user)
    incidents, tallies = incidents_of(user), _tallies(user)
    now, visit = timezone.now(), _last_visit(user)
    since = max(min(visit or now, now - _DAY), now - _LONGEST_ABSENCE)
    first = Event.objects.filter(time__gte=since).order_by("time", "id").values_list("id", flat=True).first()
    writes = Event.objects.filter(action__in=WRITES, id__gte=first) if first else Event.objects.none()
    context = {
        "coverage": coverage,
        "tallies": tallies,
        "cluster_states": [(each, n, each.replace("_", " ").lower()) for each, n in tallies[0].not_active],
        "incidents": incidents[:PROBLEMS_SHOWN],
        "incident_count": len(incidents),
        "harms": Counter(incident.harm.word for incident in incidents),
        "changes": _changes(user),
        "last_visit": visit if visit == since else None,
        "is_long_ago": since < now - _DAY,
        "since": since,
        "changed": recent(user, writes, CHANGES_SHOWN),
        "load": load_of(user),
    }
    return render(request, "overview/page.html", context)


def _changes(user: User) -> dict[str, list[Summary]]:
    """The newest changes that wait for the user, and the others that are under way."""
    changes = scoped(user, Change.objects.all())
    broken = left_broken(timezone.now() - _FAILED_GATE_SHOWN)
    if not changes.filter(UNDER_WAY | FLAGGED | broken).exists():
        return {}
    mine = awaiting(user)
    lists = {
        "broken": changes.filter(broken),
        "awaiting": mine,
        "flagged": changes.filter(FLAGGED),
        "in_flight": changes.filter(UNDER_WAY).exclude(pk__in=mine.values("pk")),
    }
    newest = {
        name: list(rows.select_related("requested_by").order_by("-pk")[:CHANGES_SHOWN])
        for name, rows in lists.items()
    }
    summary_of = {each.change: each for each in summaries([row for rows in newest.values() for row in rows])}
    return {name: [summary_of[change] for change in rows] for name, rows in newest.items()}


def _last_visit(user: User) -> datetime | None:
    """When the visit before this one ended."""
    seen = user.overview_seen_at
    return seen if seen and timezone.now() - seen > _VISIT_GAP else user.last_visit_at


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


@needs(Role.VIEWER)
@require_POST
def note_visit(request: UserRequest) -> HttpResponse:
    """The page sends this once it has loaded, so that it never waits for a write."""
    user = request.user
    User.objects.filter(pk=user.pk).update(overview_seen_at=timezone.now(), last_visit_at=_last_visit(user))
    return HttpResponse(status=204)


@needs(Role.VIEWER)
def ask_jobs(request: UserRequest) -> HttpResponse:
    """Request fresh job counts. It is a GET, as a repeated POST would keep an unattended session alive."""
    ask_for_jobs(request.user)
    return HttpResponse(status=204)


urlpatterns = [
    path("visit/", note_visit, name="overview-visit"),
    path("jobs/", ask_jobs, name="overview-ask-jobs"),
    path("", overview, name="overview"),
    path("sync/", sync, name="sync-now"),
]
