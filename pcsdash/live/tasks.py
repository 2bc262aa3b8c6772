from django.conf import settings

from pcsdash.live import progress, surveys
from pcsdash.live.models import Checklist, Survey
from pcsdash.work import every, job, queue_due

# So that a backlog of surveys, as after an outage, leaves room in the queue for syncs.
SURVEYS_PER_SWEEP = 40


@job(Survey, per_sweep=SURVEYS_PER_SWEEP, own_sweep=True)
def survey(key: str) -> None:
    surveys.take(key)


@job(Checklist, own_sweep=True)
def poll_checklist(pk: int) -> None:
    progress.poll(pk)


@every(settings.WATCH_SECONDS)
def sweep() -> None:
    surveys.tidy()
    queue_due(Checklist)
    queue_due(Survey)
