"""What workers record about themselves: that they are running, and how many AWS calls they make."""

from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from pcsdash.aws.calls import take_counts
from pcsdash.celery import DEFAULT_QUEUE, STEPS_QUEUE
from pcsdash.fleet.models import CallCount, Pulse
from pcsdash.work import from_now


def beat(queue: str) -> None:
    """Record a heartbeat, which shows that beat, the broker and a worker of this queue are running."""
    pulse = Pulse(queue=queue, at=timezone.now())
    Pulse.objects.bulk_create([pulse], update_conflicts=True, update_fields=["at"], unique_fields=["queue"])


def silent_queues() -> dict[str, datetime | None]:
    """The queues that no worker has served lately, each with the last time that one did."""
    seen = dict(Pulse.objects.values_list("queue", "at"))
    grace = 3 * settings.WATCH_SECONDS + 15
    # Beat's message on the default queue may wait its turn behind syncs.
    limits = {STEPS_QUEUE: from_now(-grace), DEFAULT_QUEUE: from_now(-grace - settings.SYNC_SECONDS)}
    return {queue: seen.get(queue) for queue, limit in limits.items() if seen.get(queue, limit) <= limit}


def stale_before() -> datetime:
    """A location last synced before this has missed several syncs."""
    return from_now(-3 * settings.SYNC_SECONDS - settings.LEASE_SECONDS)


def store_call_counts() -> None:
    """Add this process's counts to the totals in the database."""
    if not (counts := take_counts()):
        return
    with transaction.atomic():
        # In one order everywhere, so that two processes cannot deadlock.
        for (service, outcome), number in sorted(counts.items()):
            row, _ = CallCount.objects.get_or_create(service=service, outcome=outcome)
            CallCount.objects.filter(pk=row.pk).update(count=F("count") + number)
