from django.conf import settings

from pcsdash.celery import app
from pcsdash.live import progress, surveys
from pcsdash.live.models import Checklist, Survey
from pcsdash.work import LeaseLost, enqueue, every

# So that a backlog of surveys, as after an outage, leaves room in the queue for syncs.
SURVEYS_PER_SWEEP = 40


@app.task(throws=(LeaseLost,))
def survey(key: str) -> None:
    surveys.take(key)


@app.task(throws=(LeaseLost,))
def poll_checklist(pk: int) -> None:
    progress.poll(pk)


@every(settings.WATCH_SECONDS)
def sweep() -> None:
    surveys.tidy()
    for pk in Checklist.due().values_list("pk", flat=True):
        enqueue(poll_checklist, pk)
    for key in Survey.due().order_by("due_at").values_list("pk", flat=True)[:SURVEYS_PER_SWEEP]:
        enqueue(survey, key)
