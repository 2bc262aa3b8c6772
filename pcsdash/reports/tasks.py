from django.conf import settings
from django.core.cache import cache

from pcsdash.celery import app
from pcsdash.reports import attribution, building, integrity, schedules
from pcsdash.reports.models import Report
from pcsdash.work import enqueue, every, job, queue_due

WHOLE_LOG_IN_FULL_SYNCS = 96  # a day, by default
_VERIFIED = "audit-log-verified"


@job(Report, own_sweep=True)
def build_report(pk: int) -> None:
    building.build(pk)


@app.task
def investigate(account_id: str, region: str) -> None:
    attribution.investigate(account_id, region)


@every(settings.SYNC_SECONDS)
def queue_due_work() -> None:
    schedules.run_due()
    queue_due(Report)
    attribution.open_inquiries()
    for account_id, region in attribution.places_due():
        enqueue(investigate, account_id, region)
    schedules.report_failures()
    building.prune()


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
