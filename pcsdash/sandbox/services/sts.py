"""STS, and identifying the caller of each call."""

import re
import secrets
import time
from datetime import UTC, datetime

from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import QueryProtocol
from pcsdash.sandbox.service import QUERY_CODES, Codes, Request, Service
from pcsdash.sandbox.state import partition_of
from pcsdash.sandbox.world import Session, World

SECRET_KEY = "sandbox-secret-key"
_USER_KEY = re.compile(r"SANDBOX([A-Z])(\d{12})")
_USERS = {"D": "dashboard", "O": "operator"}


def access_key(account: str, *, outsider: bool = False) -> str:
    """A user's key names its account, so that it works before anything is seeded and after a reset."""
    if not re.fullmatch(r"[0-9]{12}", account):
        raise ValueError(f"An account ID is twelve digits, not {account!r}.")
    return f"SANDBOX{'O' if outsider else 'D'}{account}"


def authenticate(world: World, key: str, region: str, codes: Codes) -> tuple[str, str, str | None]:
    """The account, the caller's ARN and the role session's name. Signatures are not checked."""
    partition = partition_of(region)
    session = world.sessions.get(key)
    if session and world.partition(session.account) == partition:
        if session.expires <= time.time():
            message = "The security token included in the request is expired"
            raise AwsError(codes.expired, message, codes.denied_status)
        return session.account, _session_arn(partition, session), session.name
    user = _USER_KEY.fullmatch(key)
    if user and user[1] in _USERS and world.partition(user[2]) == partition:
        return user[2], f"arn:{partition}:iam::{user[2]}:user/{_USERS[user[1]]}", None
    message = "The security token included in the request is invalid."
    raise AwsError(codes.unknown_key, message, codes.denied_status)


def _session_arn(partition: str, session: Session) -> str:
    return f"arn:{partition}:sts::{session.account}:assumed-role/{session.role}/{session.name}"


def get_caller_identity(request: Request) -> Json:
    call = request.call
    user = f"AROA{call.account}:{call.session_name}" if call.session_name else f"AIDA{call.account}"
    return {"Account": call.account, "Arn": call.caller, "UserId": user}


def assume_role(request: Request) -> Json:
    world, params, arn = request.world, request.params, request.params["RoleArn"]
    if (
        arn not in world.roles
        or not arn.startswith(f"arn:{request.region.partition}:")
        or world.roles[arn] not in (None, params.get("ExternalId"))
    ):
        message = (
            f"User: {request.call.caller} is not authorized to perform: sts:AssumeRole on resource: {arn}"
        )
        raise AwsError("AccessDenied", message, 403)
    seconds = world.behaviour.credential_seconds
    expires = time.time() + (params.get("DurationSeconds", 3600) if seconds is None else seconds)
    session = Session(arn.split(":")[4], arn.rpartition("/")[2], params["RoleSessionName"], expires)
    key = f"SANDBOXS{secrets.token_hex(6).upper()}"
    world.sessions[key] = session
    return {
        "Credentials": {
            "AccessKeyId": key,
            "SecretAccessKey": SECRET_KEY,
            "SessionToken": "sandbox-session-token",
            "Expiration": datetime.fromtimestamp(expires, UTC),
        },
        "AssumedRoleUser": {
            "AssumedRoleId": f"AROA{session.account}:{session.name}",
            "Arn": _session_arn(request.region.partition, session),
        },
    }


SERVICE = Service(
    "sts", QueryProtocol(), QUERY_CODES, {"GetCallerIdentity": get_caller_identity, "AssumeRole": assume_role}
)
