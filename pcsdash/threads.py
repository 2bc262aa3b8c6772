"""The thread pool of the workers and the web server, in which a slow reply delays nobody else.

A thread that has waited half a second for another machine *stands aside*: it closes its database connection,
and the pool starts a thread in its place. `aws.calls.call` does this by itself. For any other slow call use
`run`, and to wait for calls that you have started in threads of your own use `wait`.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from django.db import connections

T = TypeVar("T")

STALL_SECONDS = 0.5
# Each holds a socket, and macOS allows a process 256. Past this number, a waiting thread keeps its place.
MOST_ASIDE = 100
# How long a thread waits for room to resume. It may hold a lease, so it cannot wait for ever.
RESUME_SECONDS = 5

_local = threading.local()


class Pool(Executor):
    """Runs `size` tasks at once, not counting those that stand aside."""

    def __init__(self, size: int) -> None:
        self._size, self._aside, self._is_open = size, 0, True
        self._threads: set[threading.Thread] = set()
        self._tasks: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        lock = threading.RLock()
        self._changed, self._freed = threading.Condition(lock), threading.Condition(lock)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            self._tasks.append((future, partial(fn, *args, **kwargs)))
            self._changed.notify()
            self._fill()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._changed:
            self._is_open = False
            while cancel_futures and self._tasks:
                self._tasks.pop()[0].cancel()
            self._changed.notify_all()
            running = list(self._threads)
        for thread in running if wait else ():
            thread.join()

    @contextmanager
    def standing_aside(self) -> Iterator[None]:
        with self._changed:
            self._aside += 1
            self._freed.notify()
            self._fill()
        for connection in connections.all(initialized_only=True):
            if not connection.in_atomic_block:
                connection.close()
        try:
            yield
        finally:
            with self._changed:
                # Many may be answered at once, and each then opens a database connection.
                self._freed.wait_for(
                    lambda: len(self._threads) - self._aside < 2 * self._size, RESUME_SECONDS
                )
                self._aside -= 1

    @property
    def _vacancies(self) -> int:
        return self._size + min(self._aside, MOST_ASIDE) - len(self._threads)

    def _fill(self) -> None:
        if self._tasks and self._vacancies > 0:
            thread = threading.Thread(target=self._serve, daemon=True)
            self._threads.add(thread)
            thread.start()

    def _serve(self) -> None:
        _local.pool = self
        while task := self._next():
            _settle(*task)
        connections.close_all()

    def _next(self) -> tuple[Future[Any], Callable[[], Any]] | None:
        """The next task, or None if this thread must end."""
        with self._changed:
            self._changed.wait_for(lambda: self._tasks or self._vacancies < 0 or not self._is_open)
            if self._tasks and self._vacancies >= 0:
                return self._tasks.popleft()
            self._threads.remove(threading.current_thread())
            self._changed.notify()  # In case this thread was woken for a task.
            self._freed.notify()
            return None


def run(function: Callable[[], T]) -> T:
    """Call a function that waits for another machine. It must not use the database."""
    if not hasattr(_local, "pool"):
        return function()
    future: Future[T] = Future()
    threading.Thread(target=copy_context().run, args=(_settle, future, function), daemon=True).start()
    wait([future])
    return future.result()


def wait(calls: Iterable[Future[T]], timeout: float | None = None) -> set[Future[T]]:
    """Wait for the calls, and stand aside once none has ended for a while. Returns those still pending."""
    pending = set(calls)
    deadline = None if timeout is None else time.monotonic() + timeout

    def left() -> float | None:
        return None if deadline is None else max(deadline - time.monotonic(), 0)

    pool: Pool | None = getattr(_local, "pool", None)
    while pool and pending and (left() or timeout is None):
        done, pending = futures.wait(pending, min(STALL_SECONDS, left() or STALL_SECONDS))
        if not done:
            with pool.standing_aside():
                return futures.wait(pending, left()).not_done
    return futures.wait(pending, left()).not_done


def _settle(future: Future[T], function: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)
