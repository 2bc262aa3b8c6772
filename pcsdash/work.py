"""Background work. Each piece is a row with a due time, which a worker claims under a lease.

To add a kind of job, subclass `Leased` and declare its task in the app's `tasks.py`:

    @job(Scan, queue=DEFAULT_QUEUE)
    def scan(pk: int) -> None:
        if row := Scan.claim(pk):
            ...  # Call row.renew() before each slow call.
            row.release(due_at=None)  # Or give the time of its next run.

A sweep queues every due row, so a lost message or a dead worker only causes a delay. `row.wake()` starts one
without waiting for the sweep. A task that raises runs again when its lease ends, so make it safe to repeat.
Use `@every` for periodic work that has no state of its own. A slow call delays no other job: see `threads`.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models, transaction
from django.db.backends.signals import connection_created
from django.db.models import Q
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from pcsdash import broker
from pcsdash.celery import DEFAULT_QUEUE, QUEUES, ROUTES, app

_RESEND_IN_SWEEPS = 6


class LeaseLost(Exception):
    """Another worker has taken the work over, so this one must stop without writing."""


def from_now(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


class Leased(models.Model):
    """Work that one worker does at a time, and that another takes over if the first one dies."""

    due_at = models.DateTimeField(null=True, db_index=True)
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)

    # The column that says when a row is due. Null means that there is nothing to do.
    due_column: ClassVar[str] = "due_at"

    class Meta:
        abstract = True

    @classmethod
    def unleased(cls) -> models.QuerySet[Self]:
        return cls._default_manager.filter(Q(leased_until=None) | Q(leased_until__lt=timezone.now()))

    @classmethod
    def due(cls) -> models.QuerySet[Self]:
        return cls.unleased().filter(**{f"{cls.due_column}__lte": timezone.now()})

    @classmethod
    def claim(cls, pk: Any, *, even_if_early: bool = False) -> Self | None:
        """Lease the row to the caller. Returns None if it is not due, or is taken."""
        lease = uuid.uuid4()
        candidates = cls.unleased() if even_if_early else cls.due()
        if not candidates.filter(pk=pk).update(lease=lease, leased_until=from_now(settings.LEASE_SECONDS)):
            return None
        return cls._default_manager.filter(pk=pk, lease=lease).first()

    @classmethod
    def claim_each(cls, rows: models.QuerySet[Self] | None = None) -> Iterator[Self]:
        """Claim the due rows one at a time, for a sweep that does their work itself."""
        for pk in list((cls.due() if rows is None else rows).values_list("pk", flat=True)):
            if row := cls.claim(pk):
                yield row

    def wake(self) -> None:
        """Make this saved row due now, and queue its job once the transaction commits."""
        values = {self.due_column: timezone.now()}
        type(self)._default_manager.filter(pk=self.pk).update(**values)
        vars(self).update(values)
        enqueue(_job_of(type(self)).task, self.pk)

    def renew(self, **values: Any) -> None:
        """Extend the lease and store the values, unless the lease has passed to somebody else."""
        self._store({"leased_until": from_now(settings.LEASE_SECONDS), **values})

    def release(self, **values: Any) -> None:
        self._store({"lease": None, "leased_until": None, **values})

    def _store(self, values: dict[str, Any]) -> None:
        mine = type(self)._default_manager.filter(pk=self.pk, lease=self.lease)
        if self.lease is None or not mine.update(**values):
            raise LeaseLost
        for name, value in values.items():
            setattr(self, name, value)


def lease_transactions() -> None:
    """Have PostgreSQL end any transaction of this process that is idle for the length of a lease.

    A process that freezes, or whose machine vanishes, would otherwise keep its row locks for hours. If it
    had locked the audit log's head, nobody could write.
    """
    connection_created.connect(_limit_idle_transactions)


def _limit_idle_transactions(connection: Any, **_: Any) -> None:
    if connection.vendor == "postgresql":
        milliseconds = min(round(settings.LEASE_SECONDS * 1000), 2**31 - 1)
        connection.connection.execute(f"SET idle_in_transaction_session_timeout = {milliseconds}")


def enqueue(task: Any, *args: Any) -> None:
    """Queue a task once the transaction commits. If the broker is down, a sweep finds the work later."""
    transaction.on_commit(lambda: broker.publish(task, *args), robust=True)


def every(seconds: float, queue: str = DEFAULT_QUEUE) -> Callable[[Callable[[], None]], Any]:
    """Make a function a task that beat sends at this interval."""

    def register(function: Callable[[], None]) -> Any:
        name = f"{function.__module__}.{function.__name__}"
        _schedule(name, name, seconds, queue)
        ROUTES[name] = {"queue": queue}
        return app.task(function)

    return register


@dataclass(frozen=True)
class _Job:
    task: Any
    queue: str
    per_sweep: int | None
    own_sweep: bool


_JOBS: dict[type[Leased], _Job] = {}


def job(
    model: type[Leased], queue: str = DEFAULT_QUEUE, *, per_sweep: int | None = None, own_sweep: bool = False
) -> Callable[[Callable[[Any], None]], Any]:
    """Make a function the task that does one row's work. It gets the row's primary key, and claims the row.

    `per_sweep` limits how many rows one sweep queues, so that a backlog leaves room for other work.
    Set `own_sweep` if the app calls `queue_due` from a periodic task of its own.
    """
    if queue not in QUEUES:
        raise ValueError(f"No worker serves the queue {queue!r}. Choose from {', '.join(QUEUES)}.")

    def register(function: Callable[[Any], None]) -> Any:
        ROUTES[f"{function.__module__}.{function.__name__}"] = {"queue": queue}
        task = app.task(throws=(LeaseLost,))(function)
        _JOBS[model] = _Job(task, queue, per_sweep, own_sweep)
        if not own_sweep:
            name = f"{__name__}.sweep"
            _schedule(f"{name}:{queue}", name, settings.WATCH_SECONDS, queue, queue)
        return task

    return register


@app.task
def sweep(queue: str) -> None:
    for model, declared in _JOBS.items():
        if declared.queue == queue and not declared.own_sweep:
            queue_due(model)


def queue_due(model: type[Leased]) -> None:
    """Queue the job of each due row, longest overdue first."""
    declared = _job_of(model)
    queue_each(declared.task, model.due().order_by(model.due_column)[: declared.per_sweep])


def queue_each(task: Any, rows: models.QuerySet[Any]) -> None:
    """Queue the task for each row, unless this process has lately done so and the row has not moved since.

    A worker that is behind would otherwise get the whole of its backlog again at each sweep.
    """
    due = list(rows.values_list("pk", rows.model.due_column, "leased_until"))

    def publish() -> None:
        for row in due:
            _publish_once(task, *row)

    if due:
        transaction.on_commit(publish, robust=True)


_queued: dict[tuple[Any, ...], float] = {}  # when each was queued, oldest first
_queued_lock = threading.Lock()


def _publish_once(task: Any, pk: Any, *state: datetime | None) -> None:
    key = (task.name, pk, *state)
    with _queued_lock:
        now = time.monotonic()
        maybe_lost = now - _RESEND_IN_SWEEPS * settings.WATCH_SECONDS
        for old in list(takewhile(lambda each: _queued[each] <= maybe_lost, _queued)):
            del _queued[old]
        if key in _queued:
            return
        _queued[key] = now
    if not broker.publish(task, pk):
        with _queued_lock:
            _queued.pop(key, None)


def _job_of(model: type[Leased]) -> _Job:
    if model not in _JOBS:
        autodiscover_modules("tasks")  # Only workers and beat load these when they start.
    return _JOBS[model]


def _schedule(entry: str, task: str, seconds: float, queue: str, *args: str) -> None:
    # Messages expire, so that they do not pile up while no worker runs.
    options = {"queue": queue, "expires": max(seconds, 30)}
    app.conf.beat_schedule[entry] = {"task": task, "args": args, "schedule": seconds, "options": options}
