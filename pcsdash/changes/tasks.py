import threading

from django.conf import settings

from pcsdash.celery import STEPS_QUEUE, app
from pcsdash.changes import large_plans, restores, steps, watching, waves
from pcsdash.changes.baselines import checking
from pcsdash.changes.models import Baseline, Change, Plan, Repeat, Restore, Step, StepState
from pcsdash.changes.models.change import STARTED
from pcsdash.fleet import health
from pcsdash.work import enqueue, every, job, queue_due, queue_each

FULL_CHECK_SECONDS = 15 * 60
_sweeping = threading.Lock()


@app.task
def advance(step_id: int) -> None:
    steps.advance(step_id)
    # Its end may have released the next wave.
    if ended := Step.objects.filter(pk=step_id, due_at=None).first():
        _queue_due_steps(change_id=ended.change_id, state=StepState.PENDING)
        _queue_baseline_check(ended)


@app.task
def release(change_id: int) -> None:
    waves.release(change_id)
    _queue_due_steps(change_id=change_id)


@job(Restore, STEPS_QUEUE, own_sweep=True)
def poll_restore(change_id: int) -> None:
    restores.poll_restore(change_id)


@job(Repeat, STEPS_QUEUE, own_sweep=True)
def poll_repeat(change_id: int) -> None:
    restores.poll_repeat(change_id)


@job(Plan, STEPS_QUEUE, own_sweep=True)
def plan(pk: int) -> None:
    large_plans.carry_out(pk)


@app.task
def watch() -> None:
    _queue_due_steps(pk__in=watching.wake_those_ready())


@every(settings.WATCH_SECONDS, STEPS_QUEUE)
def sweep() -> None:
    """Find all the work that is due, including what a dead worker or a lost message left behind."""
    health.beat(STEPS_QUEUE)
    # Sweeps that outlast their interval would otherwise take every thread, and all do the same work.
    if _sweeping.acquire(blocking=False):
        try:
            _sweep()
        finally:
            _sweeping.release()


def _sweep() -> None:
    if asleep := set(watching.sleeping().values_list("change", flat=True)):
        enqueue(watch)
    # A paused change is included, because its health gate can still fail. One with neither a gate nor a
    # window has nothing to decide while a step sleeps.
    changes = Change.objects.filter(state__in=STARTED).exclude(pk__in=asleep, soak_seconds=0, not_after=None)
    for pk in list(changes.values_list("pk", flat=True)):
        waves.release(pk)
    _queue_due_steps()
    queue_due(Restore)
    queue_due(Repeat)
    queue_due(Plan)


@app.task
def check_baseline(baseline_id: int) -> None:
    if baseline := Baseline.objects.filter(pk=baseline_id).first():
        checking.check(baseline)
        checking.confirm(baseline)


@app.task
def check_resource(resource_id: int, kind: str) -> None:
    for baseline in Baseline.objects.filter(kind=kind):
        checking.check(baseline, [resource_id])


@every(settings.SYNC_SECONDS)
def check_moved_resources() -> None:
    checking.check_moved()


@every(FULL_CHECK_SECONDS)
def check_all_baselines() -> None:
    """Check every baseline, to find what changed while no worker was running."""
    for pk in Baseline.objects.values_list("pk", flat=True):
        enqueue(check_baseline, pk)


def _queue_baseline_check(ended: Step) -> None:
    if ended.resource_id and ended.sent_at and Baseline.objects.filter(kind=ended.kind).exists():
        enqueue(check_resource, ended.resource_id, ended.kind)


def _queue_due_steps(**only: object) -> None:
    queue_each(advance, steps.due_steps().filter(**only))
