"""Asking IAM whether an action would be allowed: the only way to check a write without making it."""

from collections.abc import Sequence

from pcsdash.aws.calls import Place, pages
from pcsdash.aws.credentials import identity_of


def denied_among(place: Place, actions: Sequence[str]) -> list[str]:
    """The actions that the login's policies do not allow on every resource. Raises an AwsError."""
    results = pages(
        place,
        "iam:SimulatePrincipalPolicy",
        "EvaluationResults",
        "Marker",
        PolicySourceArn=place.login.role_arn or _principal(identity_of(place.login).arn),
        ActionNames=list(actions),
    )
    return [result["EvalActionName"] for result in results if result["EvalDecision"] != "allowed"]


def _principal(caller: str) -> str:
    """The caller's IAM principal. The simulator accepts a role, but not an assumed-role session."""
    prefix, is_session, names = caller.partition(":assumed-role/")
    return f"{prefix.replace(':sts:', ':iam:')}:role/{names.partition('/')[0]}" if is_session else caller
