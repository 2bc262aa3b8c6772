"""Syncing a location under its lease, and deciding when it is next due."""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection
from django.utils import timezone

from pcsdash.audit.log import log, transaction
from pcsdash.aws.errors import AwsError, BadCredentials, Denied, NoAnswer, Throttled
from pcsdash.celery import DEFAULT_QUEUE
from pcsdash.fleet.crawl import Crawl, Failure
from pcsdash.fleet.health import beat, stale_before
from pcsdash.fleet.models import Location
from pcsdash.fleet.problems import SYNC_SOURCE, Finding, reconcile
from pcsdash.fleet.record import confirm_problems
from pcsdash.work import LeaseLost

LOCATIONS_AT_ONCE = 6

_ADVICE = {
    BadCredentials: "Give the workers credentials for this account: boto3's chain, or its profile or role.",
    Denied: "Attach the read policy from the account's page, and check the role's trust policy.",
    NoAnswer: "Check that the workers can reach AWS in this region, and that PCS is offered there.",
    Throttled: "AWS is limiting calls. If this lasts, raise PCSDASH_SYNC_SECONDS.",
}


def sync_if_due(location_id: int) -> None:
    if location := Location.claim(location_id):
        _sync(location, full=False)
        # Beat's messages queue behind syncs, so a worker with a long backlog would otherwise look stopped.
        beat(DEFAULT_QUEUE)


def sync_all(full: bool = False) -> list[str]:
    """Sync every location in this process, each after any sync in progress. Returns what failed."""
    ids = list(Location.objects.values_list("pk", flat=True))
    if connection.in_atomic_block:  # Other threads could not see this transaction's rows.
        return [failure for pk in ids for failure in _sync_in_turn(pk, full)]

    def in_thread(pk: int) -> list[str]:
        try:
            return _sync_in_turn(pk, full)
        finally:
            connection.close()

    with ThreadPoolExecutor(LOCATIONS_AT_ONCE) as pool:
        futures = [pool.submit(copy_context().run, in_thread, pk) for pk in ids]
        return [failure for future in futures for failure in future.result()]


def _sync_in_turn(pk: int, full: bool) -> list[str]:
    while (location := Location.claim(pk, even_if_early=True)) is None:
        if not Location.objects.filter(pk=pk).exists():
            return []
        time.sleep(0.2)
    try:
        return [f"{location}: {finding.message}" for finding in _sync(location, full)]
    except LeaseLost:
        return [f"{location}: the sync was taken over by a worker, or the region was removed."]


def _sync(location: Location, full: bool) -> list[Finding]:
    started = timezone.now()
    full = full or location.full_due_at is None or location.full_due_at <= started
    with Crawl(location, location.place(), location.renew, full=full) as crawl:
        try:
            crawl.everything()
        except AwsError as error:
            return _finish(location, started, [Failure("the clusters", error)], listed=False, full=False)
    return _finish(location, started, crawl.failures, listed=True, full=full)


def _finish(
    location: Location, started: datetime, failures: list[Failure], *, listed: bool, full: bool
) -> list[Finding]:
    findings = _findings(failures)
    row = Location.objects.filter(pk=location.pk)
    with transaction():
        if location.tried_at and location.tried_at < stale_before():
            summary = f"Sync of {location} has resumed after a gap"
            log("sync.resumed", summary, about=location.subject, since=location.tried_at.isoformat())
        location.release(tried_at=timezone.now())
        if listed:
            row.filter(imported_at=None).update(imported_at=started)
        if all(failure.only_tags for failure in failures):
            row.update(synced_at=started)
            confirm_problems(location)
        # Each time moves on only if "Sync now" has not asked for another in the meantime.
        row.filter(due_at=location.due_at).update(due_at=_next_due(started))
        if full:
            # The first interval is cut short at random, which spreads the locations' full syncs out.
            share = 1 if location.imported_at else random.uniform(0.25, 1)
            following = started + timedelta(seconds=settings.FULL_SYNC_SECONDS * share)
            row.filter(full_due_at=location.full_due_at).update(full_due_at=following)
        reconcile(SYNC_SOURCE, location, findings)
    return findings


def _next_due(started: datetime) -> datetime:
    # A sync starts just after a sweep, so a whole interval later it would just miss one.
    early = min(settings.WATCH_SECONDS, settings.SYNC_SECONDS) / 2
    return started + timedelta(seconds=settings.SYNC_SECONDS - early)


def _findings(failures: list[Failure]) -> list[Finding]:
    """One finding for each kind of error, in AWS's words."""
    by_code: defaultdict[str, list[Failure]] = defaultdict(list)
    for failure in failures:
        by_code[failure.error.code].append(failure)
    return [
        Finding(
            code,
            f"Cannot read {first.what}{f' and {len(rest)} more' if rest else ''}. {first.error}",
            advice=_ADVICE.get(type(first.error), ""),
        )
        for code, (first, *rest) in by_code.items()
    ]
