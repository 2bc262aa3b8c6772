"""AWS accounts, their role template, discovering them, and asking for a sync."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status
from pydantic import Field

from pcsdash.access.models import Account, Role
from pcsdash.access.scope import require, scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body
from pcsdash.aws import role_template
from pcsdash.aws.role_template import FEATURES, Options, TemplateFormat
from pcsdash.fleet import discovery
from pcsdash.fleet.accounts import add_account, change_account, remove_account
from pcsdash.fleet.models import Location, Member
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
    slurm_view: bool
    locations: list[LocationOut]


class AccountDetail(AccountOut):
    profile: str
    role_arn: str
    external_id: str


class AccountChange(Body):
    name: str = ""
    regions: list[str] = Field([], max_length=100, description="Every region to read")
    profile: str = Field("", description="A profile in the server's AWS configuration")
    role_arn: str = Field("", description="A role to assume, with the profile's or the default credentials")
    external_id: str = ""
    writable: bool = False
    require_approval: bool = False
    slurm_view: bool = Field(False, description="Show jobs and nodes, by reading each cluster's JWT key")


class AccountIn(AccountChange):
    name: str
    regions: list[str] = Field(max_length=100, description="Every region to read")


class TemplateIn(Body):
    format: TemplateFormat = TemplateFormat.CLOUDFORMATION
    role_name: str = Options.role_name
    trust: str = Field("", description="The ARN of the role or user that pcsdash runs as")
    external_id: str = ""
    writable: bool = False
    features: list[str] = Field([], description=f"Any of {', '.join(FEATURES)}; or all")
    bucket: str = Field("", description="The S3 bucket of the `buckets` feature")
    events: bool = Field(False, description="Create the event queue, and forward PCS calls to it")
    organization_id: str = Field("", description="Let this organization's accounts forward to the queue")
    event_bus: str = Field("", description="Forward to this existing bus (an ARN), and create no queue")
    no_role: bool = Field(False, description="Leave the role out, as for an account's second region")


class TemplateOut(Schema):
    filename: str
    text: str


class DiscoveryIn(Body):
    role_name: str = Field(description="The role to try in each account")
    unit: str = Field("", description="Only the accounts under this organizational unit")
    profile: str = ""
    external_id: str | None = None
    management_account: str | None = Field(None, description="List the accounts through this account's role")
    region: str | None = Field(None, description="Where to sign in, at first us-east-1. Set it for GovCloud.")
    daily: bool | None = Field(None, description="Whether to repeat it every day")


class MemberOut(Schema):
    aws_id: str
    name: str
    outcome: Member.Result
    regions: list[str] = Field(description="Those that have clusters")
    detail: str = Field(description="Why it was refused, or which regions were not searched or added")


class DiscoveryOut(Schema):
    id: int
    role_name: str
    unit: str
    profile: str
    management_account: str
    region: str
    daily: bool
    started_at: datetime
    ended_at: datetime | None = Field(description="Null while it runs")
    error: str = Field(description="Why the accounts could not be listed")
    members: list[MemberOut] = Field(description="The organization's active accounts")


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


@router.post("accounts", response={201: AccountDetail})
@needs(Role.ADMIN)
def create_account(request: ApiRequest, body: AccountIn) -> Any:
    """Add the AWS account that the credentials belong to.

    It needs the admin role on all accounts. The answer is 422 if pcsdash cannot sign in with them.
    """
    return Status(201, add_account(actor=request.user, **body.model_dump()))


@router.post("accounts/template", response=TemplateOut)
@needs(Role.ADMIN)
def write_template(request: ApiRequest, body: TemplateIn) -> Any:
    """Write CloudFormation or Terraform that creates pcsdash's role. It changes nothing."""
    return {"filename": body.format.filename, "text": role_template.write(Options(**body.model_dump()))}


@router.get("accounts/{account_id}", response=AccountDetail)
@needs(Role.ADMIN)
def get_account(request: ApiRequest, account_id: str) -> Any:
    """Read an account, with how pcsdash signs in to it."""
    return _administered(request, account_id)


@router.patch("accounts/{account_id}", response=AccountDetail)
@needs(Role.ADMIN)
def edit_account(request: ApiRequest, account_id: str, body: AccountChange) -> Any:
    """Change the members that you give, and keep the others.

    If `regions` leaves one out, pcsdash forgets that region's resources and problems.
    """
    account = _administered(request, account_id)
    return change_account(account, actor=request.user, **body.model_dump(exclude_unset=True))


@router.delete("accounts/{account_id}", response={204: None})
@needs(Role.ADMIN)
def delete_account(request: ApiRequest, account_id: str) -> Any:
    """Forget an account, with its resources, problems and roles. Nothing changes in AWS.

    The answer is 409 while a change is writing to it.
    """
    remove_account(_administered(request, account_id), actor=request.user)
    return Status(204, None)


def _administered(request: ApiRequest, account_id: str) -> Account:
    account = get_object_or_404(scoped(request.user, Account.objects.all()), pk=account_id)
    require(request.user, Role.ADMIN, [account.pk])
    return account


@router.get("discoveries", response=listing.Listing[DiscoveryOut], openapi_extra=listing.parameters())
@needs(Role.ADMIN)
def list_discoveries(request: ApiRequest) -> Any:
    """List the discoveries, each with its latest run. It needs the admin role on all accounts."""
    return listing.page(request, discovery.discoveries_for(request.user), ["id"])


@router.post("discoveries", response={202: DiscoveryOut})
@needs(Role.ADMIN)
def start_discovery(request: ApiRequest, body: DiscoveryIn) -> Any:
    """Start adding, read-only, the organization's accounts and regions that have clusters.

    It needs the admin role on all accounts. The same role, unit and profile run the same discovery again,
    and a member that is absent or null then keeps its value.
    """
    return Status(202, discovery.start_discovery(actor=request.user, **body.model_dump()))


@router.get("discoveries/{discovery_id}", response=DiscoveryOut)
@needs(Role.ADMIN)
def get_discovery(request: ApiRequest, discovery_id: int) -> Any:
    """Read a discovery's progress. It needs the admin role on all accounts."""
    return get_object_or_404(discovery.discoveries_for(request.user), pk=discovery_id)


@router.delete("discoveries/{discovery_id}", response={204: None})
@needs(Role.ADMIN)
def delete_discovery(request: ApiRequest, discovery_id: int) -> Any:
    """Stop a discovery and its daily runs. The accounts stay. It needs the admin role on all accounts."""
    found = get_object_or_404(discovery.discoveries_for(request.user), pk=discovery_id)
    discovery.remove_discovery(found, actor=request.user)
    return Status(204, None)


@router.post("sync", response={202: dict[str, int]}, operation_id="pcsdash_api_fleet_sync")
@needs(Role.OPERATOR)
def sync(request: ApiRequest) -> Any:
    """Start a full sync of every account on which you have the operator role.

    The answer counts their `regions`.
    """
    locations = scoped(request.user, Location.objects.all(), Role.OPERATOR)
    sync_now(locations)
    return Status(202, {"regions": locations.count()})
