"""CloudTrail's event history of the PCS calls that were really received."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime
from uuid import NAMESPACE_OID, uuid5

from pcsdash.sandbox.calls import Call
from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import JsonProtocol
from pcsdash.sandbox.service import Codes, Request, Service, page_position, page_token
from pcsdash.sandbox.state import Region, TrailEntry
from pcsdash.sandbox.world import World

CODES = Codes()
_HISTORY_SECONDS = 90 * 86400
_NAMESAKES = {
    **dict.fromkeys(
        ["CreateCluster", "UpdateCluster", "DeleteCluster", "TagResource", "UntagResource"], "ecs"
    ),
    **dict.fromkeys(["CreateQueue", "UpdateQueue", "DeleteQueue"], "mediaconvert"),
}


def record(world: World, region: Region, call: Call, result: Json | None = None, message: str = "") -> None:
    """Record a call. `message` is its error message, if it failed."""
    if not call.is_write:
        region.trail_reads.append(TrailEntry(next(world.sequence), call, None, message))
        return
    region.trail.append(TrailEntry(next(world.sequence), call, result, message))
    if world.event_queue:
        world.event_queue.add(world.uuid(), json.dumps(_envelope(world, region.trail[-1]), default=_iso))
    if world.behaviour.trail_namesakes and call.operation in _NAMESAKES:
        resource = world.resources.get(call.arn or "")
        name = resource.name if resource else "default"
        namesake = replace(
            call,
            service=_NAMESAKES[call.operation],
            params={"cluster": name} if _NAMESAKES[call.operation] == "ecs" else {"name": name},
            request_id=world.uuid(),
            caller=region.arn("iam", "user/other-service"),
            access_key="",
            session_name=None,
            error=None,
        )
        region.trail.append(TrailEntry(next(world.sequence), namesake, None))


def lookup_events(request: Request) -> Json:
    params, behaviour = request.params, request.world.behaviour
    _limit_rate(request)
    attributes = params.get("LookupAttributes", [])
    if len(attributes) > 1:
        raise AwsError(
            "InvalidLookupAttributesException", "You cannot specify more than one lookup attribute."
        )
    if params.get("StartTime", 0) > params.get("EndTime", float("inf")):
        raise AwsError("InvalidTimeRangeException", "The start time must be before the end time.")
    if behaviour.trail_delay_seconds is None:
        return {"Events": []}
    delivered = time.time() - behaviour.trail_delay_seconds
    start = max(params.get("StartTime", 0), time.time() - _HISTORY_SECONDS)
    entries = [
        entry
        for entry in (*request.region.trail, *request.region.trail_reads)
        if entry.call.time <= delivered
        and start <= int(entry.call.time) <= params.get("EndTime", delivered)
        and all(_summary(entry).get(each["AttributeKey"]) == each["AttributeValue"] for each in attributes)
    ]
    entries.sort(key=lambda entry: (entry.call.time, entry.sequence), reverse=True)
    if "NextToken" in params:
        # A token names an entry, not an offset, since new events arrive at the front.
        sequence = page_position(params["NextToken"], CODES)
        entries = entries[next((n for n, e in enumerate(entries) if e.sequence == sequence), len(entries)) :]
    size = min(params.get("MaxResults", 50), behaviour.page_size or 50)
    events = [
        _summary(entry) | {"Resources": [], "CloudTrailEvent": json.dumps(_record(entry), default=_iso)}
        for entry in entries[:size]
    ]
    return {"Events": events} | ({"NextToken": page_token(entries[size].sequence)} if entries[size:] else {})


def _limit_rate(request: Request) -> None:
    limit, moment = request.world.behaviour.trail_calls_per_second, time.monotonic()
    recent = [each for each in request.region.trail_lookups if moment - each < 1]
    if limit is not None and len(recent) >= limit:
        raise AwsError(CODES.throttled, "Rate exceeded")
    request.region.trail_lookups = [*recent, moment]


def _iso(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}000Z"


def _summary(entry: TrailEntry) -> Json:
    call = entry.call
    return {
        "EventId": str(uuid5(NAMESPACE_OID, call.request_id)),
        "EventName": call.operation,
        "EventSource": f"{call.service}.amazonaws.com",
        "EventTime": datetime.fromtimestamp(int(call.time), UTC),
        "ReadOnly": "true" if call.operation.startswith(("Get", "List")) else "false",
        "AccessKeyId": call.access_key,
        "Username": call.caller.rpartition("/")[2],
    }


def _identity(call: Call) -> Json:
    identity = {"arn": call.caller, "accountId": call.account, "accessKeyId": call.access_key}
    name = call.caller.rpartition("/")[2]
    if ":assumed-role/" not in call.caller:
        return {"type": "IAMUser", "principalId": f"AIDA{call.account}", **identity, "userName": name}
    role = call.caller.split("/")[1]
    role_arn = f"arn:{call.caller.split(':')[1]}:iam::{call.account}:role/{role}"
    issuer = {"type": "Role", "arn": role_arn, "accountId": call.account, "userName": role}
    principal = f"AROA{call.account}:{name}"
    return {
        "type": "AssumedRole",
        "principalId": principal,
        **identity,
        "sessionContext": {"sessionIssuer": issuer},
    }


def _record(entry: TrailEntry) -> Json:
    """The full CloudTrail record. PCS's records have no `resources` array."""
    call, summary = entry.call, _summary(entry)
    return {
        "eventVersion": "1.09",
        "userIdentity": _identity(call),
        "eventTime": f"{summary['EventTime']:%Y-%m-%dT%H:%M:%SZ}",
        "eventSource": summary["EventSource"],
        "eventName": call.operation,
        "awsRegion": call.region,
        "sourceIPAddress": "192.0.2.10",
        "userAgent": call.user_agent,
        **({"errorCode": call.error, "errorMessage": entry.message} if call.error else {}),
        "requestParameters": call.params or None,
        "responseElements": entry.result or None,
        "requestID": call.request_id,
        "eventID": summary["EventId"],
        "readOnly": summary["ReadOnly"] == "true",
        "eventType": "AwsApiCall",
        "managementEvent": True,
        "recipientAccountId": call.account,
        "eventCategory": "Management",
        **({"sessionCredentialFromConsole": "true"} if call.user_agent.startswith("Mozilla") else {}),
    }


def _envelope(world: World, entry: TrailEntry) -> Json:
    """The record as EventBridge delivers it."""
    detail = _record(entry)
    return {
        "version": "0",
        "id": world.uuid(),
        "detail-type": "AWS API Call via CloudTrail",
        "source": "aws.pcs",
        "account": entry.call.account,
        "time": detail["eventTime"],
        "region": entry.call.region,
        "resources": [],
        "detail": detail,
    }


SERVICE = Service("cloudtrail", JsonProtocol("1.1"), CODES, {"LookupEvents": lookup_events})
