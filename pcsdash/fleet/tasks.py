from typing import Any

from celery import signals
from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from pcsdash.celery import DEFAULT_QUEUE
from pcsdash.fleet import discovery, health
from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.health import store_call_counts
from pcsdash.fleet.models import Discovery, Location
from pcsdash.fleet.sync import sync_if_due
from pcsdash.work import enqueue, every, job, queue_due


@job(Location, own_sweep=True)
def sync(location_id: int) -> None:
    sync_if_due(location_id)


@every(min(settings.WATCH_SECONDS, settings.SYNC_SECONDS))
def queue_due_syncs() -> None:
    health.beat(DEFAULT_QUEUE)
    queue_due(Location)


@every(settings.SYNC_SECONDS)
def evaluate_findings() -> None:
    evaluate_all()
    discovery.report_problems()


@job(Discovery)
def discover(pk: int) -> None:
    discovery.take_turn(pk)


@signals.task_postrun.connect
def count_calls(**_: Any) -> None:
    store_call_counts()


def sync_now(locations: QuerySet[Location]) -> None:
    """Ask for a full sync of each location, now or as soon as its current sync ends."""
    for pk in list(locations.values_list("pk", flat=True)):
        Location.objects.filter(pk=pk).update(due_at=timezone.now(), full_due_at=timezone.now())
        enqueue(sync, pk)
