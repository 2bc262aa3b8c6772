from datetime import datetime
from typing import Any

from ninja import Router, Schema, Status

from pcsdash.access.models import Account, Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.fleet.filtersets import ResourceFilter
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.ownership import owner_of
from pcsdash.fleet.tasks import sync_now
from pcsdash.pcs.kinds import Kind

router = Router(tags=["fleet"])


class ResourceOut(Schema):
    id: int
    arn: str
    kind: Kind
    name: str
    status: str
    account_id: str
    region: str
    cluster_arn: str
    owner: str
    modified_at: datetime
    spec: dict[str, Any]

    @staticmethod
    def resolve_owner(resource: Resource) -> str:
        return owner_of(resource)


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
    "resources", response=listing.Listing[ResourceOut], openapi_extra=listing.parameters(ResourceFilter)
)
@needs(Role.VIEWER)
def list_resources(request: ApiRequest) -> Any:
    resources = scoped(request.user, Resource.objects.live().defer("document"))
    return listing.page(request, listing.filtered(request, ResourceFilter, resources), ["id"])


@router.get("accounts", response=listing.Listing[AccountOut], openapi_extra=listing.parameters())
@needs(Role.VIEWER)
def list_accounts(request: ApiRequest) -> Any:
    return listing.page(request, scoped(request.user, Account.objects.prefetch_related("locations")), ["id"])


@router.post("sync", response={202: dict[str, int]})
@needs(Role.OPERATOR)
def sync(request: ApiRequest) -> Any:
    """Ask for a full sync of every region of the accounts that the caller operates."""
    locations = scoped(request.user, Location.objects.all(), Role.OPERATOR)
    sync_now(locations)
    return Status(202, {"regions": locations.count()})
