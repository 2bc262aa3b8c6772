"""Alert destinations, and the alerts that were delivered."""

from datetime import datetime
from typing import Any

from django.http import Http404
from ninja import Field, Router, Schema, Status

from pcsdash.access.models import Role
from pcsdash.alerts import destinations, routing
from pcsdash.alerts.models import Severity
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body

router = Router(tags=["alerts"])


class DestinationOut(Schema):
    position: int = Field(description="Its place in PCSDASH_ALERT_URLS, from 1")
    service: str
    sent_at: datetime | None
    failures: int
    error: str
    next_try: datetime | None
    accounts: list[str] = Field(description="The IDs of the accounts whose alerts it gets. Empty means all.")
    cluster_tag: str
    severity: str


class RouteIn(Body):
    accounts: list[str] = Field([], description="Names or IDs. Empty means all.")
    cluster_tag: str = Field("", description="`key` or `key=value`. Empty means any cluster.")
    severity: Severity = Field(Severity.INFO, description="The least severity that it gets")


class AlertOut(Schema):
    id: int
    destination: int = Field(alias="destination.position")
    sent_at: datetime
    title: str
    body: str


@router.get(
    "alerts/destinations", response=listing.Listing[DestinationOut], openapi_extra=listing.parameters()
)
@needs(Role.ADMIN)
def list_destinations(request: ApiRequest) -> Any:
    """List the alert destinations and their state.

    It needs the admin role on all accounts. The URLs are never returned.
    """
    return listing.page(request, destinations.destinations_for(request.user), ["position"])


@router.put("alerts/destinations/{int:position}/route", response=DestinationOut)
@needs(Role.ADMIN)
def set_route(request: ApiRequest, position: int, body: RouteIn) -> Any:
    """Choose which alerts a destination gets.

    It needs the admin role on all accounts. An alert must match all that is given.
    """
    if not (destination := destinations.destinations_for(request.user).filter(position=position).first()):
        raise Http404(f"There is no destination {position}.")
    routing.set_route(request.user, destination, body.accounts, body.cluster_tag, body.severity)
    return destination


@router.get("alerts/deliveries", response=listing.Listing[AlertOut], openapi_extra=listing.parameters())
@needs(Role.ADMIN)
def list_deliveries(request: ApiRequest) -> Any:
    """List the latest alerts that were delivered, newest first.

    It needs the admin role on all accounts.
    """
    return listing.page(request, destinations.deliveries_for(request.user), ["-id"])


@router.post("alerts/test", response={202: dict[str, int]})
@needs(Role.ADMIN)
def send_test(request: ApiRequest) -> Any:
    """Send a test alert to every destination.

    It needs the admin role on all accounts. The answer counts the `destinations`, or is 409 if there is none.
    """
    return Status(202, {"destinations": destinations.request_test(request.user)})
