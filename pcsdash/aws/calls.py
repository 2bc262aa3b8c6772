"""Making one AWS call, or reading every page of a listing."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

from botocore import xform_name
from botocore.awsrequest import AWSRequest

from pcsdash import threads
from pcsdash.aws.backoff import TIMEOUTS, unless_silent
from pcsdash.aws.credentials import Login, Patience, forget, identity_of
from pcsdash.aws.errors import BadCredentials, NoAnswer, Throttled, translated, type_of
from pcsdash.aws.permissions import CALLABLE

# The services whose prefix in IAM is not their name in botocore.
SDK_NAMES = {"servicequotas": "service-quotas"}
# A write that has waited longer for credentials is not sent, since its lease and its read may be out of date.
LATEST_WRITE_SECONDS = 15


@dataclass(frozen=True)
class Place:
    """Where to call AWS: an account and a region, with the timeout and retry policy to use."""

    login: Login
    region: str
    patience: Patience = Patience.BACKGROUND


def call(place: Place, action: str, **params: Any) -> dict[str, Any]:
    """Call an IAM action such as `ec2:DescribeSubnets`. Raises an AwsError."""
    assert action in CALLABLE, f"{action} is missing from the IAM policies in aws.permissions"
    service, operation = action.split(":")
    if place.patience is Patience.WRITE:  # It follows a read, and its caller must know whether it was sent.
        return threads.run(lambda: _call(place, service, operation, params))
    with unless_silent(place.login.account_id or place.login, place.region, service):
        return threads.run(lambda: _call(place, service, operation, params))


def pages(place: Place, action: str, key: str, token: str = "NextToken", **params: Any) -> Iterator[Any]:
    """The items under `key` on every page. Only a missing token ends a listing: a page may be empty."""
    seen = set()
    while True:
        reply = call(place, action, **params)
        yield from reply.get(key, ())
        if not (following := reply.get(token)):
            return
        if following in seen:
            raise NoAnswer("EndlessListing", f"{action} gave the same page token twice.")
        seen.add(following)
        params[token] = following


def ready(place: Place, service: str) -> Any:
    """The client, with its credentials already loaded, so that the next call is not delayed by loading."""
    with unless_silent(place.login, place.region, "credentials"):
        return threads.run(lambda: _client(place, service))


def _client(place: Place, service: str) -> Any:
    identity = identity_of(place.login, place.patience)
    with translated():
        client = identity.client(SDK_NAMES.get(service, service), place.region, place.patience)
    if client not in _counted:  # registering again is harmless, but takes 3% of a call's CPU time
        client.meta.events.register("response-received", _count, unique_id="pcsdash-count")
        client.meta.events.register("response-received", _give_up, unique_id="pcsdash-give-up")
        client.meta.events.register("before-sign.pcs", _sign_cheaply, unique_id="pcsdash-sign")
        _counted.add(client)
    return client


def request_id_of(reply: dict[str, Any]) -> str:
    return str(reply.get("ResponseMetadata", {}).get("RequestId", ""))


def _call(place: Place, service: str, operation: str, params: dict[str, Any]) -> dict[str, Any]:
    deadline = time.monotonic() + LATEST_WRITE_SECONDS

    def attempt() -> dict[str, Any]:
        client = _client(place, service)
        with identity_of(place.login, place.patience).calling(place.region):
            if place.patience is Patience.WRITE and time.monotonic() > deadline:
                raise BadCredentials("SlowCredentials", "Credentials were slow to load, so nothing was sent.")
            reply: dict[str, Any] = getattr(client, xform_name(operation))(**params)
        return reply

    try:
        return attempt()
    except BadCredentials as error:
        # Credentials can be revoked or expire early. AWS rejected the call, so a read is safe to repeat.
        forget(place.login)
        if place.patience is Patience.WRITE or not error.request_id:
            raise
        return attempt()


class _JsonRequest(AWSRequest):
    """botocore prepares a whole request each time that its signer reads the body, which is four times."""

    @property
    def body(self) -> Any:
        return self.data


def _sign_cheaply(request: AWSRequest, **_: Any) -> None:
    if isinstance(request.data, bytes) and request.data:
        request.__class__ = _JsonRequest


def _give_up(exception: Exception | None, context: dict[str, Any], **_: Any) -> None:
    """Retry a timeout only once. The SDK's further attempts are for errors that come quickly."""
    if isinstance(exception, TIMEOUTS) and context["retries"]["attempt"] > 1:
        raise exception


_counts: Counter[tuple[str, str]] = Counter()
_counts_lock = threading.Lock()
_counted: WeakSet[Any] = WeakSet()


def _count(event_name: str, parsed_response: dict[str, Any] | None, **_: Any) -> None:
    """Count each attempt, as the SDK's retries would otherwise hide throttling."""
    error = {"Code": ""} if parsed_response is None else parsed_response.get("Error")
    throttled = error and type_of(error.get("Code", ""), 0) is Throttled
    outcome = "throttled" if throttled else "error" if error else "ok"
    with _counts_lock:
        _counts[event_name.split(".")[1], outcome] += 1


def take_counts() -> Counter[tuple[str, str]]:
    """Return and reset this process's counts of attempts, by (service, ok | error | throttled)."""
    with _counts_lock:
        counts = _counts.copy()
        _counts.clear()
    return counts
