"""IAM's list of instance profiles, and its policy simulator."""

import re

from pcsdash.sandbox import catalogue
from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.faults import Fault
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import QueryProtocol
from pcsdash.sandbox.service import QUERY_CODES, Request, Service, page
from pcsdash.sandbox.services import organizations
from pcsdash.sandbox.state import Region


def _profile(region: Region, number: int, name: str) -> Json:
    role = catalogue.INSTANCE_PROFILES[name]
    path, _, role_name = role.rpartition("/")
    return {
        "Path": "/",
        "InstanceProfileName": name,
        "InstanceProfileId": f"AIPASANDBOX{number:010}",
        "Arn": region.arn("iam", f"instance-profile/{name}"),
        "CreateDate": catalogue.CREATED,
        "Roles": [
            {
                "Path": f"{path}/",
                "RoleName": role_name,
                "RoleId": f"AROASANDBOX{number:010}",
                "Arn": region.arn("iam", f"role{role}"),
                "CreateDate": catalogue.CREATED,
            }
        ],
    }


def list_instance_profiles(request: Request) -> Json:
    profiles = [_profile(request.region, *entry) for entry in enumerate(catalogue.INSTANCE_PROFILES, 1)]
    profiles = [each for each in profiles if each["Path"].startswith(request.params.get("PathPrefix", "/"))]
    shown, more = page(request, QUERY_CODES, profiles, request.params.get("MaxItems", 100), "Marker")
    return {"InstanceProfiles": shown, "IsTruncated": bool(more), **more}


def simulate_principal_policy(request: Request) -> Json:
    """There are no policies, so an action is allowed unless a fault denies it to the account."""
    if not re.fullmatch(r"arn:[\w-]+:iam::\d{12}:(user|group|role)/.+", request.params["PolicySourceArn"]):
        raise AwsError("InvalidInput", "PolicySourceArn must be a user, a group or a role.")
    denied = {
        operation
        for rule in request.faults
        if rule.effect is Fault.DENIED and rule.account in (None, request.call.account)
        for operation in rule.operations or ()
    }
    context = {
        it["ContextKeyName"]: it["ContextKeyValues"][0] for it in request.params.get("ContextEntries", ())
    }
    in_region = organizations.allows(request.world, request.call.account, context.get("aws:RequestedRegion"))
    otherwise = "allowed" if in_region else "explicitDeny"
    results = [
        {
            "EvalActionName": name,
            "EvalDecision": "implicitDeny" if name.split(":")[-1] in denied else otherwise,
            "OrganizationsDecisionDetail": {"AllowedByOrganizations": in_region},
        }
        for name in request.params["ActionNames"]
    ]
    shown, more = page(request, QUERY_CODES, results, request.params.get("MaxItems", 100), "Marker")
    return {"EvaluationResults": shown, "IsTruncated": bool(more), **more}


SERVICE = Service(
    "iam",
    QueryProtocol(),
    QUERY_CODES,
    {"ListInstanceProfiles": list_instance_profiles, "SimulatePrincipalPolicy": simulate_principal_policy},
)
