"""Asking IAM whether an action would be allowed: the only way to check a write without making it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pcsdash.aws.calls import Place, pages
from pcsdash.aws.credentials import identity_of


@dataclass(frozen=True)
class Denial:
    action: str
    by_organization: bool  # by a service control policy, which no policy of the account's can override


def denials(place: Place, actions: Sequence[str]) -> list[Denial]:
    """The actions that the login may not use on every resource in the region. Raises an AwsError."""
    # Without this key, a policy that denies all but some regions denies everything.
    region = {
        "ContextKeyName": "aws:RequestedRegion",
        "ContextKeyType": "string",
        "ContextKeyValues": [place.region],
    }
    results = pages(
        place,
        "iam:SimulatePrincipalPolicy",
        "EvaluationResults",
        "Marker",
        PolicySourceArn=place.login.role_arn or _principal(identity_of(place.login).arn),
        ActionNames=list(actions),
        ContextEntries=[region],
    )
    return [
        Denial(
            result["EvalActionName"],
            not result.get("OrganizationsDecisionDetail", {}).get("AllowedByOrganizations", True),
        )
        for result in results
        if result["EvalDecision"] != "allowed"
    ]


def _principal(caller: str) -> str:
    """The caller's IAM principal. The simulator accepts a role, but not an assumed-role session."""
    prefix, is_session, names = caller.partition(":assumed-role/")
    return f"{prefix.replace(':sts:', ':iam:')}:role/{names.partition('/')[0]}" if is_session else caller
