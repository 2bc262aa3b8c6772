"""The page of alert destinations and sent alerts."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.alerts import destinations
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.lists import page_of
from pcsdash.web.refusals import shown


@needs(Role.ADMIN, everywhere=True)
def alert_list(request: UserRequest) -> HttpResponse:
    context = {
        "destinations": destinations.destinations_for(request.user).order_by("position"),
        "page": page_of(request, destinations.deliveries_for(request.user), ["-pk"]),
    }
    return render(request, "alerts/list.html", context)


@needs(Role.ADMIN, everywhere=True)
@require_POST
def send_test(request: UserRequest) -> HttpResponse:
    with shown(request):
        destinations.request_test(request.user)
        messages.info(request, "A test alert is being sent. It will appear below once it is delivered.")
    return redirect("alert-list")


urlpatterns = [
    path("alerts/", alert_list, name="alert-list"),
    path("alerts/test/", send_test, name="alert-test"),
]
