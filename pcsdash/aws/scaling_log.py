"""A cluster's scaling log in CloudWatch Logs, and the console output of its instances."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pcsdash.aws.calls import Place, call, pages
from pcsdash.aws.errors import Refused
from pcsdash.text import storable

_NEEDED = ("compute_node_group_id", "status_code", "reason_code")


@dataclass(frozen=True)
class Transition:
    """One record: a node of the group reached this status, for this reason."""

    time: float
    group_id: str
    status: str
    reason: str
    instance_id: str = ""
    instance_type: str = ""
    ec2_error: str = ""


def read_transitions(place: Place, log_group: str, cluster_id: str, since: float) -> Iterator[Transition]:
    """The cluster's records from that Unix time on, oldest first. Many clusters may share a log group."""
    stream = f"AWSLogs/PCS/{cluster_id}/node_lifecycle"
    request = {"logGroupName": log_group, "logStreamNamePrefix": stream, "startTime": round(since * 1000)}
    readable = unreadable = 0
    for event in pages(place, "logs:FilterLogEvents", "events", "nextToken", **request):
        if not event["logStreamName"].startswith(stream):
            continue
        if transition := _transition(event):
            readable += 1
            yield transition
        else:
            unreadable += 1
    # To return nothing would say that no launch has failed.
    if unreadable and not readable:
        raise Refused(
            "UnreadableLog",
            f"The scaling log in {log_group} is not JSON with the fields {', '.join(_NEEDED)}. "
            "Give its delivery the json output format and every record field.",
        )


def _transition(event: dict[str, Any]) -> Transition | None:
    try:
        record = json.loads(event["message"])
        details = record.get("details") or {}
        optional = [details.get(name) or "" for name in ("instance_id", "instance_type", "ec2_error_code")]
        texts = [storable(str(value)[:100]) for value in (*(record[name] for name in _NEEDED), *optional)]
    except (ValueError, KeyError, AttributeError, RecursionError):
        return None
    return Transition(event["timestamp"] / 1000, *texts)


def read_console(place: Place, instance_id: str) -> str:
    """Empty until EC2 has the output, and once EC2 has forgotten the instance. It may hold secrets."""
    try:
        return str(call(place, "ec2:GetConsoleOutput", InstanceId=instance_id).get("Output", ""))
    except Refused as error:
        if error.code.startswith("InvalidInstanceID"):
            return ""
        raise
