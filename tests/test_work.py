from graphlib import TopologicalSorter

import grimp
import pytest
from django.utils import timezone

from pcsdash import broker, work
from pcsdash.alerts.models import Destination
from pcsdash.celery import DEFAULT_QUEUE, STEPS_QUEUE, app


def example(pk):
    Destination.claim(pk)


@pytest.fixture
def rows(db):
    return [
        Destination.objects.create(fingerprint=str(n), position=n, cursor=0, due_at=work.from_now(seconds))
        for n, seconds in enumerate((-10, -30, -20, 3600))
    ]


@pytest.fixture
def queued(monkeypatch):
    """Declares a job on the steps queue, and lists the messages that reach the broker."""
    messages = []
    monkeypatch.setattr(work, "_JOBS", {})
    monkeypatch.setitem(app.conf, "beat_schedule", {})

    def publish(task, pk):
        messages.append((app.amqp.router.route({}, task.name)["queue"].name, pk))

    monkeypatch.setattr(broker, "publish", publish)

    work.job(Destination, STEPS_QUEUE, per_sweep=2)(example)

    return messages


def test_beat_sweeps_a_jobs_due_rows_onto_its_queue_oldest_first(
    rows, queued, django_capture_on_commit_callbacks
):
    (entry,) = app.conf.beat_schedule.values()
    assert entry["options"]["queue"] == STEPS_QUEUE
    with django_capture_on_commit_callbacks(execute=True):
        work.sweep(DEFAULT_QUEUE)
        app.tasks[entry["task"]](*entry["args"])
    assert queued == [(STEPS_QUEUE, rows[1].pk), (STEPS_QUEUE, rows[2].pk)]


def test_waking_a_row_makes_it_due_and_queues_it_after_the_commit(
    rows, queued, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        rows[3].wake()
        assert queued == []
    assert queued == [(STEPS_QUEUE, rows[3].pk)]
    assert Destination.claim(rows[3].pk)


def test_a_job_needs_a_queue_that_workers_serve():
    with pytest.raises(ValueError, match="No worker serves the queue 'slow'"):
        work.job(Destination, "slow")


def test_a_row_is_taken_until_it_is_released_or_its_lease_ends(rows):
    first = Destination.claim(rows[0].pk)
    assert Destination.claim(rows[0].pk) is None
    assert Destination.claim(rows[1].pk)
    first.release()
    second = Destination.claim(rows[0].pk)
    assert Destination.claim(rows[0].pk) is None
    second.renew(leased_until=timezone.now())
    assert Destination.claim(rows[0].pk)


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("pcsdash", cache_dir=None, exclude_type_checking_imports=True)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # A CycleError names the modules.
    assert order.index("pcsdash.reports.building") < order.index("pcsdash.reports.tasks")


def test_a_row_is_queued_again_only_once_it_moves_or_its_message_may_be_lost(
    rows, queued, monkeypatch, settings, django_capture_on_commit_callbacks
):
    monkeypatch.setattr(work, "_queued", {})
    monkeypatch.setattr(broker, "publish", lambda task, pk: queued.append(pk) or True)

    def sweep():
        queued.clear()
        with django_capture_on_commit_callbacks(execute=True):
            work.sweep(STEPS_QUEUE)
        return queued

    assert sweep() == [rows[1].pk, rows[2].pk]
    assert sweep() == []
    Destination.claim(rows[2].pk).release(due_at=work.from_now(-15))
    assert sweep() == [rows[2].pk]
    settings.WATCH_SECONDS = 0
    assert sweep() == [rows[1].pk, rows[2].pk]
