"""The poll that refreshes every page's live regions, and the health check."""

import re
import time
from datetime import timedelta

from django.db.models import Q, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.views.decorators.cache import never_cache

from pcsdash.access.models import User
from pcsdash.access.scope import accounts_of
from pcsdash.audit.models import Event, Head
from pcsdash.changes.models import Step
from pcsdash.fleet.models import Resource
from pcsdash.web.guard import UserRequest, public, signed_in

# No event is logged when data gets older or a worker stops, so pages also refresh this often.
CLOCK_SECONDS = 30
# A view reads its rows before the template reads the version, so a page may miss events this recent.
RENDER_ALLOWANCE = timedelta(seconds=2)
# A poll looks only at this many of the newest events, so its cost does not grow with the log.
_RECENT_EVENTS = 500
# What a page shows, its second on the clock, and a hash of the state. See `_shown_by`.
_VERSION = re.compile(
    r"(all|fleet|problems|cluster\d{1,18}|change\d{1,18}|list[a-z_]+)_(\d{1,2})_\w+", re.ASCII
)
_ARN_PARTS = {"listnode_group": "/computenodegroup/", "listqueue": "/queue/"}


def fleet_version(
    allowance: timedelta = timedelta(), *, user: User | None = None, shown: str = "all", offset: int = 0
) -> str:
    """Changes whenever such a page may be out of date. It is hashed, since event IDs cover all accounts."""
    newest = Subquery(Head.objects.values("event_id")[:1])
    events = Event.objects.filter(_shown_by(shown), id__gt=newest - _RECENT_EVENTS)
    if allowance:
        events = events.filter(time__lte=timezone.now() - allowance)
    if user and (accounts := accounts_of(user)) is not None:
        events = events.filter(account_id__in=["", *accounts])
    last = events.order_by("-id").values_list("id", flat=True).first()
    state = salted_hmac("fleet version", f"{last} {(time.time() + offset) // CLOCK_SECONDS}")
    return f"{shown}_{offset}_{state.hexdigest()[:16]}"


def _shown_by(shown: str) -> Q:
    """The events that can change a page about one cluster or change, a list, the fleet, or anything."""
    if shown == "fleet":
        return ~Q(account_id="") | Q(change_id__isnull=False) | Q(action__startswith="problem.")
    if shown == "problems":
        # The others end the notice that a region has not been read.
        return (
            Q(action__startswith="problem.")
            | Q(action="resource.discovered")
            | (Q(arn="", change_id=None) & ~Q(account_id=""))
        )
    if shown.startswith("cluster"):
        cluster = Resource.objects.filter(pk=shown.removeprefix("cluster"))
        return Q(cluster_arn__in=cluster.values("arn")) | Q(arn="", account_id__in=cluster.values("account"))
    if shown.startswith("change"):
        pk = int(shown.removeprefix("change"))
        clusters = Step.objects.filter(change=pk).exclude(cluster_arn="").values("cluster_arn")
        return Q(change_id=pk) | Q(cluster_arn__in=clusters)
    if shown.startswith("list"):
        of_kind = Q(arn="") | Q(arn__contains=_ARN_PARTS.get(shown, ""))
        return of_kind & ~Q(account_id="") & (Q(change_id=None) | Q(action="resource.changed"))
    return Q()


@signed_in
@never_cache
def poll(request: UserRequest) -> HttpResponse:
    known = _VERSION.fullmatch(request.GET.get("version", ""))
    shown, offset = known.groups() if known else ("all", 0)
    version = fleet_version(user=request.user, shown=str(shown), offset=int(offset))
    if request.GET.get("version") == version:
        return HttpResponse(status=204)
    return render(request, "shell/poll.html", {"version": version})


@public
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


urlpatterns = [
    path("poll/", poll, name="poll"),
    path("healthz", healthz, name="healthz"),
]
