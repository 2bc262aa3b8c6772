import threading
import time

import pytest

from pcsdash import threads
from tests.support.programs import wait_for


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(threads, "STALL_SECONDS", 0.01)
    with threads.Pool(2) as pool:
        yield pool


@pytest.fixture
def reply(pool):
    reply = threading.Event()
    yield reply
    reply.set()


def test_tasks_that_wait_for_a_reply_make_room_and_the_extra_threads_then_end(pool, reply):
    before = set(threading.enumerate())
    waiting = [pool.submit(threads.run, reply.wait) for _ in range(10)]
    assert pool.submit(lambda: "served").result(60) == "served"
    assert not any(future.done() for future in waiting)
    reply.set()
    assert all(future.result(60) for future in waiting)
    wait_for(lambda: len(set(threading.enumerate()) - before) == 2, "the pool to shrink")


def test_only_so_many_stand_aside(pool, reply, monkeypatch):
    monkeypatch.setattr(threads, "MOST_ASIDE", 3)
    tasks = [pool.submit(threads.run, reply.wait) for _ in range(8)]
    wait_for(lambda: tasks[4].running(), "five tasks to start")
    assert threads.wait(tasks[5:], 0.1) == set(tasks[5:])
    assert not any(task.running() for task in tasks[5:])


def test_an_error_reaches_the_caller(pool):
    with pytest.raises(ZeroDivisionError):
        pool.submit(threads.run, lambda: 1 / 0).result(60)


def test_threads_that_are_answered_together_resume_a_few_at_a_time(pool, reply, monkeypatch):
    monkeypatch.setattr(threads, "RESUME_SECONDS", 60)
    waiting, running, peaks = [], [], []

    def task():
        with pool.standing_aside():
            waiting.append(True)
            reply.wait()
        running.append(True)
        peaks.append(len(running))
        time.sleep(0.01)
        running.pop()

    tasks = [pool.submit(task) for _ in range(30)]
    wait_for(lambda: len(waiting) == 30, "every task to stand aside")
    reply.set()
    assert [each.result(60) for each in tasks] == [None] * 30
    assert max(peaks) <= 4
