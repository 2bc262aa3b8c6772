"""Alert destinations, and the alerts that were delivered."""

from datetime import datetime
from typing import Any

from ninja import Field, Router, Schema, Status

from pcsdash.access.models import Role
from pcsdash.alerts import destinations
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs

router = Router(tags=["alerts"])


class DestinationOut(Schema):
    position: int = Field(description="Its place in PCSDASH_ALERT_URLS, from 1")
    service: str
    sent_at: datetime | None
    failures: int
    error: str
    next_try: datetime | None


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
