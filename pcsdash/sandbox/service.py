"""The interface between the gateway and each simulated service."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pcsdash.sandbox.calls import Call
from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.faults import Fault, Rule
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import WireProtocol
from pcsdash.sandbox.state import Region
from pcsdash.sandbox.world import World

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Request:
    world: World
    region: Region
    call: Call
    params: Json
    faults: Sequence[Rule[Fault | AwsError]] = ()


Handler = Callable[[Request], Json]


@dataclass(frozen=True, slots=True)
class Codes:
    """The error codes that every service has, though each service spells them differently."""

    invalid: str = "ValidationException"
    denied: str = "AccessDeniedException"
    throttled: str = "ThrottlingException"
    internal: str = "InternalFailure"
    unknown_key: str = "UnrecognizedClientException"
    expired: str = "ExpiredTokenException"
    unknown_operation: str = "UnknownOperationException"
    bad_page: str = "InvalidNextTokenException"
    denied_status: int = 400
    throttled_status: int = 400


QUERY_CODES = Codes(
    invalid="ValidationError",
    denied="AccessDenied",
    throttled="Throttling",
    unknown_key="InvalidClientTokenId",
    expired="ExpiredToken",
    unknown_operation="InvalidAction",
    bad_page="InvalidInput",
    denied_status=403,
)


@dataclass(frozen=True, slots=True)
class Service:
    name: str
    """botocore's name for it."""
    protocol: WireProtocol
    codes: Codes
    operations: Mapping[str, Handler]


def page_token(position: int) -> str:
    return base64.urlsafe_b64encode(f"page:{position}".encode()).decode()


def page_position(token: str, codes: Codes) -> int:
    try:
        return int(base64.urlsafe_b64decode(token).decode().removeprefix("page:"))
    except ValueError:
        raise AwsError(codes.bad_page, "The pagination token is not valid.") from None


def page(
    request: Request, codes: Codes, items: Sequence[Item], size: int, token: str = "NextToken"
) -> tuple[list[Item], Json]:
    """One page by offset, and the reply member with the next page's token, if there is a next page."""
    start = page_position(request.params[token], codes) if request.params.get(token) else 0
    end = start + min(size, request.world.behaviour.page_size or size)
    return list(items[start:end]), {token: page_token(end)} if end < len(items) else {}
