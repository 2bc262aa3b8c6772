"""PCS's operations, shared by clusters, node groups and queues."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pcsdash import threads
from pcsdash.aws.calls import Place, call, pages, request_id_of
from pcsdash.aws.credentials import Login, Patience
from pcsdash.aws.errors import AwsError, NotFound
from pcsdash.pcs.kinds import DELETED, Address, Kind
from pcsdash.pcs.regions import REGIONS, partition_of
from pcsdash.pcs.requests import Call
from pcsdash.pcs.spec import Document


@dataclass(frozen=True)
class Summary:
    """One row of a listing."""

    address: Address
    arn: str
    name: str
    status: str
    modified_at: datetime


@dataclass(frozen=True)
class Receipt:
    request_id: str
    document: Document | None  # deletes and tag calls return none


def list_resources(place: Place, kind: Kind, cluster_id: str = "") -> list[Summary]:
    parent = {"clusterIdentifier": cluster_id} if cluster_id else {}
    rows = pages(place, f"pcs:List{kind.noun}s", f"{kind.member}s", "nextToken", maxResults=100, **parent)
    return [
        Summary(
            Address(kind, cluster_id or row["id"], row["id"]),
            row["arn"],
            row["name"],
            row["status"],
            row["modifiedAt"],
        )
        for row in rows
    ]


def get(place: Place, address: Address) -> Document | None:
    """The resource's document, or None if AWS says that it is gone."""
    try:
        reply = call(place, f"pcs:Get{address.kind.noun}", **address.identifiers)
    except NotFound:
        return None
    document = _document(reply[address.kind.member])
    return None if document["status"] == DELETED else document


def get_tags(place: Place, arn: str) -> dict[str, str]:
    return dict(call(place, "pcs:ListTagsForResource", resourceArn=arn).get("tags", {}))


def send(place: Place, kind: Kind, request: Call) -> Receipt:
    assert place.patience is Patience.WRITE, "a write must not be retried by the SDK"
    reply = call(place, f"pcs:{request.operation}", **request.params)
    return Receipt(request_id_of(reply), _document(reply[kind.member]) if kind.member in reply else None)


def count_clusters(login: Login) -> dict[str, int | AwsError]:
    """How many clusters each PCS region of the login's partition has, or why it cannot be read."""

    def count(region: str) -> int | AwsError:
        try:
            return len(list_resources(Place(login, region, Patience.INTERACTIVE), Kind.CLUSTER))
        except AwsError as error:
            return error

    regions = [region for region in REGIONS if partition_of(region) == partition_of(login.region)]
    with ThreadPoolExecutor(len(REGIONS)) as pool:
        return threads.run(lambda: dict(zip(regions, pool.map(count, regions), strict=True)))


def _document(value: Any) -> Document:
    """Plain JSON, with times as ISO text."""
    document: Document = _plain(value)
    return document


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.astimezone(UTC).isoformat() if isinstance(value, datetime) else value
