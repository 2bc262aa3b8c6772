"""Waking the steps that only wait. One listing covers many of them, which is far cheaper than their polls."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from pcsdash import threads
from pcsdash.aws import pcs
from pcsdash.aws.credentials import Patience
from pcsdash.changes.decision import Seen, StillBusy
from pcsdash.changes.models import Step
from pcsdash.changes.models.change import MOVING
from pcsdash.changes.rereading import LOCKED
from pcsdash.fleet.models import Location
from pcsdash.pcs.kinds import Kind

_THREADS = 12
Listing = tuple[int, str, str]  # a location, a kind, and for children their cluster's ID


def awaited_in(step: Step, seen: Seen) -> dict[str, str] | None:
    """The lock or the transition that a poll found the step still waiting for, as `Step.waits_for`."""
    if seen is LOCKED:
        return {"lock": step.lock_name}
    if not isinstance(seen, StillBusy):
        return None
    busy = seen.resources[0]
    cluster = "" if busy.kind is Kind.CLUSTER else step.cluster_arn.rpartition("/")[2]
    return {"kind": busy.kind.value, "cluster": cluster, "id": busy.id, "status": busy.status}


def sleeping() -> QuerySet[Step]:
    steps = Step.objects.filter(due_at__gt=timezone.now()).exclude(waits_for=None)
    return steps.filter(Q(change__state__in=MOVING) | Q(lock__isnull=False))


def wake_those_ready() -> list[int]:
    """Make due, and return, each sleeping step unless its wait is known to go on."""
    locks = set(Step.objects.exclude(lock=None).values_list("lock", flat=True))
    ready = []
    by_listing: defaultdict[Listing, list[tuple[int, str, str]]] = defaultdict(list)
    rows: Any = sleeping().order_by().values_list("pk", "location", "waits_for")
    for pk, location_id, awaited in rows:
        if "lock" not in awaited:
            listing = (location_id, awaited["kind"], awaited["cluster"])
            by_listing[listing].append((pk, awaited["id"], awaited["status"]))
        elif awaited["lock"] not in locks:
            ready.append(pk)
    for listing, statuses in _list(list(by_listing)).items():
        ready += [pk for pk, aws_id, status in by_listing[listing] if statuses.get(aws_id) != status]
    sleeping().filter(pk__in=ready).update(due_at=timezone.now())
    return ready


def _list(listings: list[Listing]) -> dict[Listing, dict[str, str]]:
    """The statuses in each listing, by ID. One that fails or is slow is empty, so its steps poll."""
    locations = Location.objects.select_related("account").in_bulk({pk for pk, _, _ in listings if pk})
    places = {pk: location.place(Patience.INTERACTIVE) for pk, location in locations.items()}

    def statuses(pk: int, kind: str, cluster: str) -> dict[str, str]:
        rows = pcs.list_resources(places[pk], Kind(kind), cluster) if pk in places else []
        return {row.address.id: row.status for row in rows}

    pool = ThreadPoolExecutor(_THREADS)
    calls = {listing: pool.submit(statuses, *listing) for listing in listings}
    late = threads.wait(calls.values(), max(settings.WATCH_SECONDS, 5))
    pool.shutdown(wait=False, cancel_futures=True)
    return {each: {} if call in late or call.exception() else call.result() for each, call in calls.items()}
