"""Long-polling the event queue, in threads of a worker's own, so that a message never waits behind a sync."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.db import connection

from pcsdash import threads
from pcsdash.aws import event_queue
from pcsdash.aws.errors import AwsError
from pcsdash.fleet.problems import Finding, reconcile_alarms
from pcsdash.reports import forwarded

logger = logging.getLogger(__name__)

SOURCE = "event_queue"
ADVICE = (
    "Check PCSDASH_EVENT_QUEUE_URL, and that the workers' default credentials may receive and delete its "
    "messages. Until then, outside changes show at the next sync."
)
_READS_AT_ONCE = 8
_RETRY_SECONDS = 5


class Listener:
    def __init__(self, url: str) -> None:
        self.url = url
        self._stopping = threading.Event()
        self._reads = threads.Pool(_READS_AT_ONCE)

    def start(self) -> None:
        threading.Thread(target=self._listen, name="event-queue", daemon=True).start()

    def stop(self) -> None:
        """The calls that were stored and not yet followed stay due, for the next sweep."""
        self._stopping.set()
        self._reads.shutdown(wait=False, cancel_futures=True)

    def _listen(self) -> None:
        is_well = False
        while not self._stopping.is_set():
            # After a failure a short poll comes first, so that the problem clears at once.
            wait_seconds = event_queue.LONG_POLL_SECONDS if is_well else 0
            is_well = bool(_guarded(partial(poll, self.url, self._follow, wait_seconds)))
            if not is_well:
                self._stopping.wait(_RETRY_SECONDS)

    def _follow(self, key: str) -> None:
        if not self._stopping.is_set():
            self._reads.submit(_guarded, partial(forwarded.follow, key))


def poll(url: str, follow: Callable[[str], None], wait_seconds: int) -> bool:
    """Take one batch, and pass on each new call's key. Returns whether the queue could be read."""
    try:
        messages = event_queue.receive(url, wait_seconds)
        # All are stored before any is followed, as a change may be the work of several calls.
        for row in [row for message in messages if (row := forwarded.accept(message.body))]:
            follow(row.key)
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            list(pool.map(partial(event_queue.delete, url), messages))
    except AwsError as error:
        finding = Finding("EventQueueUnreadable", f"Cannot read the event queue. {error}", advice=ADVICE)
        reconcile_alarms(SOURCE, [finding])
        return False
    reconcile_alarms(SOURCE, [])
    return True


def _guarded(work: Callable[[], object]) -> object:
    """Run the work as Celery runs a task: a failure is logged, and ends nothing else."""
    try:
        return work()
    except Exception:
        logger.exception("The event queue's listener failed, and will try again")
        return None
    finally:
        connection.close()
