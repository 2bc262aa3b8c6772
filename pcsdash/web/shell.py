"""The poll that refreshes every page's live regions, and the health check."""

import time
from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.views.decorators.cache import never_cache

from pcsdash.audit.models import Event
from pcsdash.web.guard import public, signed_in

# No event is logged when data gets older or a worker stops, so pages also refresh this often.
CLOCK_SECONDS = 30
# A view reads its rows before the template reads the version, so a page may miss events this recent.
RENDER_ALLOWANCE = timedelta(seconds=2)


def fleet_version(allowance: timedelta = timedelta()) -> str:
    """Changes whenever a page may be out of date. It is hashed, since the event ID covers all accounts."""
    events = Event.objects.filter(time__lte=timezone.now() - allowance) if allowance else Event.objects
    last = events.order_by("-id").values_list("id", flat=True).first()
    return salted_hmac("fleet version", f"{last} {time.time() // CLOCK_SECONDS}").hexdigest()[:16]


@signed_in
@never_cache
def poll(request: HttpRequest) -> HttpResponse:
    version = fleet_version()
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
