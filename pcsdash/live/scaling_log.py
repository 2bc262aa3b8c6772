"""Follows each cluster's scaling log, and keeps only each node group's failures since its last success."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from pydantic import TypeAdapter

from pcsdash.aws.calls import Place
from pcsdash.aws.errors import Denied
from pcsdash.aws.scaling_log import Transition, read_transitions
from pcsdash.fleet.models import Resource
from pcsdash.live.log_delivery import logs_of
from pcsdash.live.models import Survey, Topic
from pcsdash.pcs.quotas import INSTANCE_LIMITS

REPEATED = 3
BOOTSTRAP_FAILED = "BOOTSTRAP_FAILED"
# How far back the first read goes, and how long a failure counts if nothing follows it.
REMEMBERED = timedelta(hours=24)
# AWS does not say how late a record can be delivered. The cursor stays this far behind the present.
_LATENESS = timedelta(minutes=15)
RECORDS_PER_READ = 20_000


@dataclass
class Streak:
    """A group's failures for one reason."""

    count: int
    since: float
    times: list[float]  # of the latest few
    instance_id: str = ""  # these three are from the latest record
    instance_type: str = ""
    ec2_error: str = ""


@dataclass
class GroupLog:
    streaks: dict[str, Streak] = field(default_factory=dict)  # by reason code
    replacing: list[str] = field(default_factory=list)  # the instances that PCS is draining to replace


_GROUPS = TypeAdapter(dict[str, GroupLog])


def groups_in(survey: Survey) -> dict[str, GroupLog]:
    """By group ID."""
    return _GROUPS.validate_python(survey.data.get("groups", {}))


def log_group_of(cluster: Resource, deliveries: Survey) -> tuple[str, str]:
    """The log group that has the cluster's scaling log, or else why there is none to read."""
    if not deliveries.read_at:
        why = f"Its log deliveries could not be listed. {deliveries.error}"
        return (
            "",
            f"pcsdash has not found the cluster's scaling log yet. {why * bool(deliveries.error)}".strip(),
        )
    (log,) = (log for log in logs_of(cluster, deliveries.data["sources"]) if log.type == "PCS_SCALING_LOGS")
    if not log.destinations:
        return "", "The cluster's scaling log is off."
    own = f":logs:{cluster.region}:{cluster.account_id}:log-group:"
    if name := next((each.name for each in log.destinations if own in each.arn), ""):
        return name, ""
    return "", "The cluster's scaling log does not go to a CloudWatch log group in its own account."


def read_log(
    place: Place, cluster: Resource, before: dict[str, Any], now: datetime, renew: Callable[[], None]
) -> tuple[dict[str, Any], list[Transition]]:
    """The survey's new data, and the records that were read.

    `settled` sums up the records before the cursor. Those after it are read again each time and added to a
    copy, so a late record takes its place in the order, and none is counted twice.
    """
    name, why = log_group_of(cluster, Survey.stored(Topic.LOGS, cluster.location_id))
    if why:
        raise Denied("Unavailable", why)
    oldest = (now - REMEMBERED).timestamp()
    if before.get("cursor", 0) < oldest:
        before = {"cursor": int(oldest), "settled": {}, "groups": {}}
    records: list[Transition] = []
    for record in islice(read_transitions(place, name, cluster.aws_id, before["cursor"]), RECORDS_PER_READ):
        records.append(record)
        if len(records) % 1000 == 0:
            renew()
    records.sort(key=lambda record: record.time)
    is_behind = len(records) == RECORDS_PER_READ
    cursor = max(before["cursor"], int((now - _LATENESS).timestamp()))
    if is_behind:  # It always moves, even if all the records are from one millisecond.
        cursor = max(records[-1].time, round(before["cursor"] + 0.001, 3))
    settled = _added(_GROUPS.validate_python(before["settled"]), [r for r in records if r.time < cursor])
    current = _added(deepcopy(settled), [r for r in records if r.time >= cursor])
    return {
        "cursor": cursor,
        "settled": _GROUPS.dump_python(settled),
        # A failure may have a success in the part that is still unread.
        "groups": before["groups"] if is_behind else _GROUPS.dump_python(current),
        "is_behind": is_behind,
    }, records


def _added(groups: dict[str, GroupLog], records: list[Transition]) -> dict[str, GroupLog]:
    for record in records:
        group = groups.setdefault(record.group_id, GroupLog())
        if record.status == "LAUNCH_FAILED" or record.reason == BOOTSTRAP_FAILED:
            group.streaks[record.reason] = _extended(group.streaks.get(record.reason), record)
        elif record.status == "ACTIVE":
            group.streaks.clear()
        elif record.status == "LAUNCHED":  # which does not show that nodes boot
            group.streaks = {key: each for key, each in group.streaks.items() if key == BOOTSTRAP_FAILED}
        if record.status == "PENDING_REPLACEMENT" and record.instance_id:
            group.replacing = [*group.replacing[-INSTANCE_LIMITS["LARGE"] :], record.instance_id]
        elif record.status == "TERMINATED" and record.instance_id in group.replacing:
            group.replacing.remove(record.instance_id)
    return {key: group for key, group in groups.items() if group.streaks or group.replacing}


def _extended(streak: Streak | None, record: Transition) -> Streak:
    if streak is None or record.time - streak.times[-1] > REMEMBERED.total_seconds():
        streak = Streak(0, record.time, [])
    times = [*streak.times, record.time][-REPEATED:]
    details = (record.instance_id, record.instance_type, record.ec2_error)
    return Streak(streak.count + 1, streak.since, times, *details)
