"""PCS's write calls as CloudTrail recorded them, and which of them explain an outside change."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from pydantic import TypeAdapter

from pcsdash.aws.calls import Place, pages
from pcsdash.fleet.models import Resource
from pcsdash.pcs.edits import Edit, diff, missing
from pcsdash.pcs.fields import field_at
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.spec import Spec, spec_of
from pcsdash.slurm import passwords
from pcsdash.text import storable

TAG, UNTAG = "TagResource", "UntagResource"

# Other services have calls of the same names, and can have very many.
_MOST_RECORDS = 1000


class TooManyRecords(Exception):
    """The search was given up, so an older call may have been missed."""


@dataclass(frozen=True)
class TrailCall:
    operation: str
    time: datetime
    actor: str
    address: str
    user_agent: str
    from_console: bool
    request_id: str
    trail_event_id: str
    request: dict[str, Any]
    response: dict[str, Any]


CALLS = TypeAdapter(TrailCall)  # to and from JSON


def look_up(place: Place, operation: str, start: datetime, end: datetime) -> Iterator[TrailCall]:
    """The successful calls of one operation, newest first. A search by source would mostly find pcsdash's own
    polls.

    Raises TooManyRecords after the last one that is read.
    """
    by_name = [{"AttributeKey": "EventName", "AttributeValue": operation}]
    window: dict[str, Any] = {"StartTime": start, "EndTime": end, "MaxResults": 50}
    entries = pages(place, "cloudtrail:LookupEvents", "Events", LookupAttributes=by_name, **window)
    for number, entry in enumerate(entries):
        if number == _MOST_RECORDS:
            raise TooManyRecords(
                f"Only the newest {_MOST_RECORDS:,} {operation} calls in CloudTrail were read."
            )
        if call := call_of(json.loads(entry["CloudTrailEvent"])):
            yield call


def call_of(record: dict[str, Any]) -> TrailCall | None:
    """The call in a CloudTrail record, if it is PCS's and succeeded. Its settings' passwords are hidden."""
    if record.get("eventSource") != "pcs.amazonaws.com" or record.get("errorCode"):
        return None
    identity = record.get("userIdentity") or {}
    names = (identity.get(key) for key in ("arn", "invokedBy", "principalId", "accountId"))
    request = passwords.masked(record.get("requestParameters") or {})
    return TrailCall(
        operation=str(record["eventName"]),
        time=datetime.fromisoformat(record["eventTime"]).astimezone(UTC),
        actor=str(next(filter(None, names), "an unnamed principal")),
        address=str(record.get("sourceIPAddress", "")),
        user_agent=str(record.get("userAgent", "")),
        from_console=record.get("sessionCredentialFromConsole") == "true",
        request_id=str(record.get("requestID", "")),
        trail_event_id=str(record.get("eventID", "")),
        request={name: value for name, value in request.items() if _has_its_type(name, value)},
        response=passwords.masked(dict(record.get("responseElements") or {})),
    )


def _has_its_type(name: str, value: Any) -> bool:
    """CloudTrail puts a placeholder where it hides a parameter."""
    if name.endswith(("Identifier", "Name", "Arn", "Token")):
        return isinstance(value, str)
    if name == "tagKeys":
        return isinstance(value, list | str)
    return name != "tags" or isinstance(value, dict)


def tagged_arn(call: TrailCall) -> str:
    return str(storable(unquote(call.request.get("resourceArn", ""))))


def concerns(call: TrailCall, resource: Resource) -> bool:
    """Whether the call was about the resource. Records list no resources, and a request may use a name or an
    ID.
    """
    kind = Kind(resource.kind)
    if call.operation in (TAG, UNTAG):
        return tagged_arn(call) == resource.arn
    if arn := dig(call.response, (kind.member, "arn")):
        return bool(arn == resource.arn)
    given = call.request.get(f"{kind.member}Identifier") or call.request.get(f"{kind.member}Name")
    cluster = resource.cluster
    in_its_cluster = not cluster or call.request.get("clusterIdentifier") in (cluster.aws_id, cluster.name)
    return in_its_cluster and given in (resource.aws_id, resource.name)


def author_of(kind: Kind, edit: Edit, calls: Sequence[TrailCall]) -> TrailCall | None:
    """The call that made the edit, among one resource's calls, oldest first.

    Lists are sent whole, so later calls repeat a value that an earlier one brought in.
    """
    author, held = None, False
    for call in calls:
        if (asks := _asks_for(kind, edit, call)) is not None:
            author = call if asks and not held else author
            held = asks
    return author


def edits_asked(kind: Kind, spec: Spec, call: TrailCall) -> list[Edit]:
    """The edits that an update would have made to the spec."""
    try:
        edits = diff(kind, spec, spec_of(kind, call.request, None))
    except (AttributeError, KeyError, TypeError):  # CloudTrail hides or cuts some parameters
        return []
    return [edit for edit in edits if field_at(kind, edit.path) and _asks_for(kind, edit, call)]


def _asks_for(kind: Kind, edit: Edit, call: TrailCall) -> bool | None:
    """Whether the call asks for the edit's new value, or None if it says nothing of that field."""
    if edit.is_tag:
        key, tags, removed = edit.path[1], call.request.get("tags") or {}, call.request.get("tagKeys") or []
        if call.operation == UNTAG:
            return edit.after is None if key in ([removed] if isinstance(removed, str) else removed) else None
        return tags[key] == edit.after if call.operation == TAG and key in tags else None
    field = field_at(kind, edit.path)
    if dig(call.request, field.unit if field else edit.path) is None:
        return None
    if (
        field
        and field.scope
        and isinstance(edit.after, str)
        and passwords.password_in(edit.path[-1], edit.after)
    ):
        edit = replace(edit, after=passwords.HIDDEN)  # as it is in the call
    try:
        return not missing(kind, spec_of(kind, call.request, None), [edit])
    except (AttributeError, KeyError, TypeError):  # CloudTrail hides or cuts some parameters
        return None
