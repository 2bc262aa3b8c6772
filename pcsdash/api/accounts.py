"""AWS accounts, and asking for a sync."""

from datetime import datetime
from typing import Any

from ninja import Router, Schema, Status

from pcsdash.access.models import Account, Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.fleet.models import Location
from pcsdash.fleet.tasks import sync_now

router = Router(tags=["fleet"])


class LocationOut(Schema):
    region: str
    synced_at: datetime | None
    tried_at: datetime | None


class AccountOut(Schema):
    id: str
    name: str
    writable: bool
    require_approval: bool
    locations: list[LocationOut]


@router.get(
    "accounts",
    response=listing.Listing[AccountOut],
    openapi_extra=listing.parameters(),
    operation_id="pcsdash_api_fleet_list_accounts",
)
@needs(Role.VIEWER)
def list_accounts(request: ApiRequest) -> Any:
    """List the AWS accounts, with the time at which each region was last read."""
    return listing.page(request, scoped(request.user, Account.objects.prefetch_related("locations")), ["id"])


@router.post("sync", response={202: dict[str, int]}, operation_id="pcsdash_api_fleet_sync")
@needs(Role.OPERATOR)
def sync(request: ApiRequest) -> Any:
    """Start a full sync of every account on which you have the operator role.

    The answer counts their `regions`.
    """
    locations = scoped(request.user, Location.objects.all(), Role.OPERATOR)
    sync_now(locations)
    return Status(202, {"regions": locations.count()})
