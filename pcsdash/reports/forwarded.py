"""PCS calls that EventBridge forwards. Each is a hint to read a resource, and names the caller.

Nothing in a message reaches the mirror: it only says what to read. So a message that is repeated, late or
wrong costs a read, and one that is lost leaves the change to the next sync.
"""

import hashlib
import json
import logging
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from pcsdash.aws.credentials import Patience
from pcsdash.aws.errors import AwsError
from pcsdash.fleet.crawl import Crawl
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.reading import read
from pcsdash.fleet.record import record
from pcsdash.pcs.kinds import Kind, Operation, in_transition
from pcsdash.reports import attribution, trail
from pcsdash.reports.models import ForwardedCall
from pcsdash.reports.trail import TrailCall
from pcsdash.text import storable
from pcsdash.work import from_now

logger = logging.getLogger(__name__)

_KINDS = {operation.on(kind): kind for operation in Operation for kind in Kind}
_WRITES = (*_KINDS, trail.TAG, trail.UNTAG)
# A Get can lag behind a write, so a call that seems to have changed nothing gets this many reads.
_MOST_IDLE_READS = 3
_FOLLOW_FOR = timedelta(minutes=15)  # a resource in transition; syncs then take over
_KEEP_FOR = timedelta(days=1)


def accept(body: str) -> ForwardedCall | None:
    """Store a message's call, unless it is known, unreadable, failed, or no write in a connected region."""
    try:
        detail = storable(json.loads(body)["detail"])
        if detail.get("eventName") not in _WRITES or not (call := trail.call_of(detail)):
            return None
        stored = trail.CALLS.dump_python(call, mode="json")
        # The envelope's account and region may be those of the bus.
        place = {"account_id": str(detail["recipientAccountId"]), "region": str(detail["awsRegion"])}
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        logger.warning(
            "Dropped a message of the event queue that is not a PCS call: %s", type(error).__name__
        )
        return None
    if not (location := Location.objects.filter(**place).first()):
        return None
    key = hashlib.sha256(json.dumps([location.pk, stored], sort_keys=True).encode()).hexdigest()
    values = {"location": location, "time": call.time, "call": stored, "due_at": timezone.now()}
    row, is_new = ForwardedCall.objects.get_or_create(key=key, defaults=values)
    return row if is_new else None


def follow(key: str) -> None:
    """Read what the call was about, and name its caller. Read again later if its effect has yet to show."""
    if not (row := ForwardedCall.claim(key)):
        return
    call, resource = trail.CALLS.validate_python(row.call), None
    with suppress(AwsError):  # The sync reports what cannot be read.
        resource = _refresh(row, call)
    attribution.name_callers(row.location)
    if resource and in_transition(resource.status):
        # A step polls its own target.
        again = not resource.expected_edits and timezone.now() - row.received_at < _FOLLOW_FOR
    else:
        has_shown = resource is not None and resource.revisions.filter(at__gte=row.received_at).exists()
        again = not has_shown and row.reads + 1 < _MOST_IDLE_READS
    row.release(reads=row.reads + 1, due_at=from_now(settings.WATCH_SECONDS / 2) if again else None)


def prune() -> None:
    old = ForwardedCall.objects.filter(received_at__lt=timezone.now() - _KEEP_FOR)
    if old.exists():
        old.delete()


def _refresh(row: ForwardedCall, call: TrailCall) -> Resource | None:
    location = row.location
    if location.imported_at is None:
        return None  # Its first sync reads everything.
    place = location.place(Patience.INTERACTIVE)
    if resource := _target(location, call):
        # One read serves a burst of calls.
        if row.reads or resource.read_at < row.received_at:
            record(location, [read(place, resource.address, resource.arn)])
            resource.refresh_from_db()
        return resource
    if call.operation.startswith("Delete"):
        return None
    # It is new to the mirror, so a listing has to find it.
    cluster = location.resources.live().filter(_named(call.request.get("clusterIdentifier")), cluster=None)
    with Crawl(location, place, row.renew) as crawl:
        if parent := cluster.first():
            crawl.family(parent)
        else:
            crawl.everything(children=_KINDS.get(call.operation) is not Kind.CLUSTER)
    return _target(location, call)


def _target(location: Location, call: TrailCall) -> Resource | None:
    if kind := _KINDS.get(call.operation):
        given = call.request.get(f"{kind.member}Identifier") or call.request.get(f"{kind.member}Name")
        likely = Q(kind=kind) & (_named(given) if given else Q())
    else:
        likely = Q(arn=trail.tagged_arn(call))
    candidates = location.resources.live().filter(likely).select_related("cluster")
    return next((each for each in candidates if trail.concerns(call, each)), None)


def _named(name_or_id: str | None) -> Q:
    return Q(aws_id=name_or_id or "") | Q(name=name_or_id or "")
