from typing import Any

from celery import signals
from django.conf import settings

from pcsdash.alerts import delivery, destinations
from pcsdash.celery import STEPS_QUEUE
from pcsdash.work import every


@every(settings.WATCH_SECONDS)
def deliver() -> None:
    delivery.deliver_due()


@every(settings.WATCH_SECONDS, STEPS_QUEUE)
def deliver_beside_steps() -> None:
    """Both queues send alerts, so that a backlog of syncs or of steps delays none."""
    if settings.ALERT_URLS:
        delivery.deliver_due()


@signals.worker_ready.connect
def register_destinations(**_: Any) -> None:
    """Runs before the first sync, so that a new destination gets the alerts which that sync raises."""
    destinations.register()
