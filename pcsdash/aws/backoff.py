"""Backing off from a service that does not answer in one region of one account.

Calls to it fail at once, so it holds few threads and sockets. Each process finds this out for itself.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from botocore.exceptions import ConnectTimeoutError, ReadTimeoutError
from django.conf import settings

from pcsdash.aws.errors import AwsError, NoAnswer

TIMEOUTS = (ConnectTimeoutError, ReadTimeoutError)
# No further call starts while this many have waited this long, and none has been answered meanwhile.
MOST_OVERDUE = 8
OVERDUE_SECONDS = 2
LONGEST_PAUSE_IN_SYNCS = 2


@dataclass
class _Service:
    waiting: list[float] = field(default_factory=list)  # when each call in flight began
    answered_at: float = float("-inf")
    timed_out_at: float = float("-inf")
    timeouts: int = 0  # in a row, counting calls that overlap as one

    def is_silent(self, now: float) -> bool:
        if self.answered_at > now - OVERDUE_SECONDS:
            return False
        overdue = sum(self.answered_at < began < now - OVERDUE_SECONDS for began in self.waiting)
        if not self.timeouts:
            return overdue >= MOST_OVERDUE
        pause = settings.WATCH_SECONDS * (2 ** min(self.timeouts - 1, 20) - 1)
        longest = LONGEST_PAUSE_IN_SYNCS * settings.SYNC_SECONDS
        return overdue > 0 or now < self.timed_out_at + min(pause, longest)


_services: defaultdict[Hashable, _Service] = defaultdict(_Service)
_lock = threading.Lock()


@contextmanager
def unless_silent(account: Hashable, region: str, name: str) -> Iterator[None]:
    """Wrap one read. Raises NoAnswer in its place if the service is not answering."""
    began = time.monotonic()
    with _lock:
        service = _services[account, region, name]
        if service.is_silent(began):
            message = f"AWS has not answered recent calls in {region}, so pcsdash is backing off."
            raise NoAnswer("Unreachable", message)
        service.waiting.append(began)
    timed_out = False
    try:
        yield
    except AwsError as error:
        timed_out = isinstance(error.__cause__, TIMEOUTS)
        raise
    finally:
        with _lock:
            service.waiting.remove(began)
            if not timed_out:
                service.answered_at, service.timeouts = time.monotonic(), 0
            elif began > max(service.answered_at, service.timed_out_at):
                service.timed_out_at, service.timeouts = time.monotonic(), service.timeouts + 1


def forget() -> None:
    with _lock:
        _services.clear()
