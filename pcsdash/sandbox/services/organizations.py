"""Organizations' tree of accounts, and the limits on an account's regions."""

from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import JsonProtocol
from pcsdash.sandbox.service import Codes, Request, Service, page
from pcsdash.sandbox.state import Region
from pcsdash.sandbox.world import DEFAULT_ACCOUNT, Member, World

CODES = Codes(
    invalid="InvalidInputException", throttled="TooManyRequestsException", internal="ServiceException"
)
ROOT = "r-sand"
_GLOBAL = ("iam", "organizations", "sts")


def check_region(world: World, region: Region, service: Service, caller: str, operation: str) -> None:
    """Refuse a call in a disabled region, or in one that a service control policy rules out."""
    codes = service.codes
    if not region.enabled:
        message = "The security token included in the request is invalid."
        raise AwsError(codes.unknown_key, message, codes.denied_status)
    if service.name not in _GLOBAL and not allows(world, region.account, region.name):
        message = (
            f"User: {caller} is not authorized to perform: {service.name}:{operation} "
            "with an explicit deny in a service control policy"
        )
        raise AwsError(codes.denied, message, codes.denied_status)


def allows(world: World, account: str, region: str | None) -> bool:
    return account not in world.allowed_regions or region in world.allowed_regions[account]


def _members(request: Request) -> dict[str, Member]:
    if not request.world.members:
        raise AwsError(
            "AWSOrganizationsNotInUseException", "Your account is not a member of an organization."
        )
    if request.call.account != DEFAULT_ACCOUNT:
        raise AwsError(CODES.denied, "You don't have permissions to access this resource.")
    return request.world.members


def _below(request: Request) -> dict[str, tuple[str, ...]]:
    """For each account under the parent, the units between them."""
    parent = request.params["ParentId"]
    paths = {account: (ROOT, *member.units) for account, member in _members(request).items()}
    if not (below := {key: path[path.index(parent) + 1 :] for key, path in paths.items() if parent in path}):
        raise AwsError("ParentNotFoundException", "We can't find a root or OU with the ParentId.")
    return below


def _accounts(request: Request, ids: list[str]) -> Json:
    shown, more = page(request, CODES, ids, request.params.get("MaxResults", 20))
    members = request.world.members
    return {
        "Accounts": [{"Id": it, "Name": members[it].name, "State": members[it].state} for it in shown],
        **more,
    }


def list_accounts(request: Request) -> Json:
    return _accounts(request, list(_members(request)))


def list_accounts_for_parent(request: Request) -> Json:
    return _accounts(request, [account for account, units in _below(request).items() if not units])


def list_units(request: Request) -> Json:
    units = sorted({units[0] for units in _below(request).values() if units})
    shown, more = page(request, CODES, units, request.params.get("MaxResults", 20))
    return {"OrganizationalUnits": [{"Id": unit} for unit in shown], **more}


SERVICE = Service(
    "organizations",
    JsonProtocol("1.1"),
    CODES,
    {
        "ListAccounts": list_accounts,
        "ListAccountsForParent": list_accounts_for_parent,
        "ListOrganizationalUnitsForParent": list_units,
    },
)
