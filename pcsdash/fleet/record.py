"""Storing reads of AWS in the mirror. Nothing else changes a resource's document."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from pcsdash.audit.log import UNKNOWN, log, transaction
from pcsdash.audit.models import Event, Outcome
from pcsdash.aws.errors import Denied
from pcsdash.fleet.models import Location, Problem, Resource, Revision
from pcsdash.fleet.problems import (
    FINDINGS_SOURCE,
    FLAPS,
    STATUS_SOURCE,
    Finding,
    flap_period_start,
    reconcile,
    resolve_all,
)
from pcsdash.fleet.reading import Reading
from pcsdash.pcs.edits import Edit, diff, dump_edits, load_edits, missing
from pcsdash.pcs.fields import field_at
from pcsdash.pcs.kinds import DELETED, SUSPENDED, UPDATE_FAILED, Kind, has_failed
from pcsdash.pcs.spec import same
from pcsdash.text import storable

# How long after a write AWS may still answer with the document from before it.
STALE_READS = timedelta(minutes=2)
ATTEMPT = "resource.attempted_outside"

# What differs each time that AWS reports the same error: a request's ID, and the time.
_PASSING_DETAILS = re.compile(
    r"request[ _-]?id\W{1,4}[\w-]+|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*",
    re.IGNORECASE,
)

_MIRRORED = [
    "name", "status", "status_since", "modified_at", "document", "spec", "tags_known", "read_failed",
    "tags_denied", "read_at", "gone_at",
]  # fmt: skip


def record(location: Location, readings: Sequence[Reading]) -> None:
    """Store what was read, with its events, revisions and problems. A cluster must precede its children."""
    if not readings:
        return
    with transaction():
        location.hold()
        known = location.resources.in_bulk([reading.arn for reading in readings], field_name="arn")
        new = [reading for reading in readings if reading.document and reading.arn not in known]
        moved = _add(location, [reading for reading in new if reading.address.kind is Kind.CLUSTER])
        moved += _add(location, [reading for reading in new if reading.address.kind is not Kind.CLUSTER])
        fresh = [
            (known[reading.arn], reading)
            for reading in readings
            if reading.arn in known and not _is_outdated(reading, known[reading.arn])
        ]
        checked = moved + [resource for resource, _ in fresh]
        moved += [resource for resource, reading in fresh if _update(resource, reading)]
        Resource.objects.bulk_update([resource for resource, _ in fresh], ["read_at"])
        now = timezone.now()
        Revision.objects.bulk_create(
            Revision(resource=resource, at=now, status=resource.status, spec=resource.spec)
            for resource in moved
        )
        if gone := [resource for resource in moved if resource.gone_at]:
            resolve_all(Q(resource__in=gone), "its resource was deleted")
        reconcile(STATUS_SOURCE, location, [f for r in checked for f in _findings(r)], among=checked)


def _is_outdated(reading: Reading, resource: Resource) -> bool:
    if reading.started < resource.read_at:
        return True
    if not reading.document or timezone.now() - resource.modified_at > STALE_READS:
        return False
    return datetime.fromisoformat(reading.document["modifiedAt"]) < resource.modified_at


def _add(location: Location, readings: list[Reading]) -> list[Resource]:
    if not readings:
        return []
    clusters = dict(location.resources.filter(kind=Kind.CLUSTER).values_list("aws_id", "pk"))
    ours = set(location.expected_creations.values_list("kind", "cluster_id", "name"))
    resources = []
    for reading in readings:
        kind = reading.address.kind
        parent_id = "" if kind is Kind.CLUSTER else reading.address.cluster_id
        if parent_id and parent_id not in clusters:
            continue  # Its cluster could not be read. The next sync finds them both.
        resource = Resource(
            arn=reading.arn,
            account_id=location.account_id,
            location=location,
            region=location.region,
            kind=kind.value,
            aws_id=reading.address.id,
            cluster_id=clusters.get(parent_id),
            tags_known=False,
            spec={"tags": {}},
        )
        _copy(reading, resource)
        resources.append(resource)
        created = datetime.fromisoformat(resource.document["createdAt"])
        is_news = location.imported_at is not None and created >= location.imported_at
        if is_news and (kind, parent_id, resource.name) not in ours:
            _log_outside("created", resource, created)
        else:
            log("resource.discovered", f"Found {resource}", about=resource.subject, status=resource.status)
    return Resource.objects.bulk_create(resources)


def _update(resource: Resource, reading: Reading) -> bool:
    """Update the row, and return whether its status or spec changed."""
    old = Resource(**{name: getattr(resource, name) for name in _MIRRORED})
    if reading.document:
        _copy(reading, resource)
    elif not resource.gone_at:
        resource.status, resource.gone_at = DELETED, timezone.now()
        resource.status_since = resource.gone_at
    if any(getattr(old, name) != getattr(resource, name) for name in _MIRRORED if name != "read_at"):
        resource.save(update_fields=_MIRRORED)
    resource.read_at = reading.started

    edits = [edit for edit in diff(Kind(resource.kind), old.spec, resource.spec) if not _is_noise(edit)]
    if dropped := _dropped_by_our_update(resource, edits):
        # The step finds them here, fails, and logs them.
        resource.expected_edits += dump_edits(dropped)
        resource.save(update_fields=["expected_edits"])
    # Tags that are read for the first time have not changed.
    outside = [edit for edit in edits if not _is_ours(resource, edit) and (old.tags_known or not edit.is_tag)]
    if outside:
        _log_outside("changed", resource, old.read_at, outside)
    elif _failed_outside(resource, old):
        # AWS has rolled the values back, so only CloudTrail can say what they were.
        summary = f"{resource.title} had a failed update from outside pcsdash"
        log(
            ATTEMPT,
            summary,
            actor=UNKNOWN,
            about=resource.subject,
            outcome=Outcome.FAILED,
            since=old.read_at.isoformat(),
        )
    if resource.status != old.status and resource.gone_at and not resource.expected_gone:
        _log_outside("deleted", resource, old.read_at)
    elif resource.status != old.status:
        summary = f"{resource.title} went from {old.status} to {resource.status}"
        log("resource.status", summary, about=resource.subject, before=old.status, after=resource.status)
    return bool(edits) or resource.status != old.status


def _copy(reading: Reading, resource: Resource) -> None:
    document, spec = storable(reading.document), storable(reading.spec)
    if reading.tags is None:
        spec["tags"] = resource.spec["tags"]
    if document["status"] != resource.status:
        resource.status, resource.status_since = document["status"], timezone.now()
    resource.name, resource.document, resource.spec = document["name"], document, spec
    resource.modified_at = datetime.fromisoformat(document["modifiedAt"])
    resource.tags_known = resource.tags_known or reading.tags is not None
    resource.tags_denied = isinstance(reading.tags_error, Denied)
    resource.read_failed = reading.tags is None and not resource.tags_denied
    resource.read_at, resource.gone_at = reading.started, None


def _is_noise(edit: Edit) -> bool:
    return edit.is_tag and any(fnmatchcase(edit.path[-1], pattern) for pattern in settings.NOISY_TAGS)


def _is_ours(resource: Resource, edit: Edit) -> bool:
    """Whether a step in flight explains the edit. It may move either way, as a failed write rolls back."""
    kind = Kind(resource.kind)
    return any(
        expected.path == edit.path
        and any(same(kind, edit.path, edit.after, value) for value in (expected.after, expected.before))
        for expected in load_edits(resource.expected_edits)
    )


def _failed_outside(resource: Resource, old: Resource) -> bool:
    """Whether an update has failed since the last read, and no step of ours sent it."""
    if resource.status != UPDATE_FAILED or resource.expected_edits:
        return False
    if old.status == UPDATE_FAILED:
        # Tagging may move `modifiedAt` too, so it takes a new error to show another attempt.
        is_new_error = resource.document.get("errorInfo") != old.document.get("errorInfo")
        return is_new_error and resource.modified_at != old.modified_at
    if not resource.cluster:
        return True
    # A cluster's update can fail in its children, and its step ends at the first of them.
    endings = Event.objects.filter(arn=resource.cluster_arn, action="step.failed", time__gte=old.status_since)
    return not (resource.cluster.expected_edits or (old.status != "ACTIVE" and endings.exists()))


def _dropped_by_our_update(resource: Resource, edits: list[Edit]) -> list[Edit]:
    """The values that went missing or back to their default, unasked, now that a step's update shows.

    Anything that takes a new value is somebody else's edit, or a value that AWS derives.
    """
    kind = Kind(resource.kind)
    expected = [edit for edit in load_edits(resource.expected_edits) if not edit.is_tag]
    if len(missing(kind, resource.spec, expected)) == len(expected):
        return []

    def is_dropped(edit: Edit) -> bool:
        if field := field_at(kind, edit.path):
            return edit.before is not None and edit.after in (None, field.default)
        # A member that is newer than the field table may be no setting at all, unless it stands beside ours.
        return edit.after is None and any(edit.path[0] == ours.path[0] for ours in expected)

    named = {edit.path for edit in expected}
    return [edit for edit in edits if not edit.is_tag and edit.path not in named and is_dropped(edit)]


def _times_rewritten(resource: Resource, edits: Sequence[Edit]) -> int:
    """How often lately just these tags were changed outside pcsdash, counting this time, up to FLAPS + 1."""
    if not edits or not all(edit.is_tag for edit in edits):
        return 0
    events = Event.objects.filter(arn=resource.arn, action="resource.changed_outside").order_by("-id")
    recent = [event for event in events.only("time", "diff")[: 4 * FLAPS] if event.time > flap_period_start()]
    paths = {edit.path for edit in edits}
    return 1 + min(sum(paths <= {edit.path for edit in load_edits(each.diff)} for each in recent), FLAPS)


def _log_outside(verb: str, resource: Resource, since: datetime, edits: Sequence[Edit] = ()) -> None:
    summary, times = f"{resource.title} was {verb} outside pcsdash", _times_rewritten(resource, edits)
    if times == FLAPS:
        summary += ". The tag is flapping, so it raises no more alerts. PCSDASH_NOISY_TAGS can hide it"
    repeated: dict[str, Any] = {"repeated": True} if times > FLAPS else {}
    log(
        f"resource.{verb}_outside",
        summary,
        actor=UNKNOWN,
        about=resource.subject,
        diff=edits,
        since=since.isoformat(),
        **repeated,
    )


def _findings(resource: Resource) -> Iterator[Finding]:
    if resource.gone_at:
        return
    if has_failed(resource.status) or resource.status == SUSPENDED:
        yield Finding(resource.status, f"{resource.title} is {resource.status}.", resource)
    for entry in resource.document.get("errorInfo", ()):
        message = entry.get("message", "")
        yield Finding(
            entry.get("code") or "ErrorInfo", message, resource, about=_PASSING_DETAILS.sub("", message)
        )


def confirm_problems(location: Location) -> None:
    """Mark problems as seen again when a listing shows that their resource has not changed."""
    unmoved = Problem.objects.open().filter(source__in=(STATUS_SOURCE, FINDINGS_SOURCE), location=location)
    with transaction():
        location.hold()
        unmoved.exclude(resource__read_failed=True).update(last_seen=timezone.now())
