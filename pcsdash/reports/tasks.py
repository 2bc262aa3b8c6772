from typing import Any

from celery import signals
from django.conf import settings
from django.core.cache import cache

from pcsdash.celery import DEFAULT_QUEUE, app
from pcsdash.fleet.problems import reconcile_alarms
from pcsdash.reports import attribution, building, forwarded, integrity, listener, schedules
from pcsdash.reports.models import ForwardedCall, Report
from pcsdash.work import enqueue, every, job, queue_due

WHOLE_LOG_IN_FULL_SYNCS = 96  # a day, by default
_VERIFIED = "audit-log-verified"


@job(Report, own_sweep=True)
def build_report(pk: int) -> None:
    building.build(pk)


@app.task
def investigate(account_id: str, region: str) -> None:
    attribution.investigate(account_id, region)


@job(ForwardedCall)
def follow_call(key: str) -> None:
    forwarded.follow(key)


@signals.worker_ready.connect
def listen(sender: Any, **_: Any) -> None:
    """Each background worker reads the event queue. SQS gives a message to one of them."""
    if settings.EVENT_QUEUE_URL and DEFAULT_QUEUE in sender.app.amqp.queues.consume_from:
        reader = listener.Listener(settings.EVENT_QUEUE_URL)
        signals.worker_shutdown.connect(lambda **_: reader.stop(), weak=False)
        reader.start()


@every(settings.SYNC_SECONDS)
def queue_due_work() -> None:
    schedules.run_due()
    queue_due(Report)
    attribution.open_inquiries()
    for account_id, region in attribution.places_due():
        enqueue(investigate, account_id, region)
    schedules.report_failures()
    building.prune()
    forwarded.prune()
    if not settings.EVENT_QUEUE_URL:
        reconcile_alarms(listener.SOURCE, [])


@every(settings.SYNC_SECONDS)
def move_checkpoint() -> None:
    integrity.check(whole=False)


@every(settings.FULL_SYNC_SECONDS)
def verify_log_if_due() -> None:
    """The time of the last check is stored, since a beat that restarts daily would never reach a day."""
    if not cache.get(_VERIFIED) or integrity.has_alarm():
        verify_log()


@app.task
def verify_log() -> None:
    integrity.check(whole=True)
    cache.set(_VERIFIED, True, WHOLE_LOG_IN_FULL_SYNCS * settings.FULL_SYNC_SECONDS)
