"""Verifying the chain, in constant memory, while other processes keep appending to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import DataError
from django.db.models import Max

from pcsdash.audit.chain import COLUMNS, digest_of
from pcsdash.audit.models import Event, Head

_BATCH = 2000


class Broken(Exception):
    """The message names the first event that cannot be trusted."""

    def __init__(self, event_id: int, fault: str) -> None:
        super().__init__(f"Event {event_id} {fault}.")
        self.event_id = event_id


@dataclass(frozen=True)
class Link:
    """A position in the chain. Its digest covers every event up to that position."""

    event_id: int
    digest: str
    witness: str = ""  # what says so, for messages


ORIGIN = Link(0, "")


def walk(
    key: bytes, known: Sequence[Link] = (), start: Link = ORIGIN, pulse: Callable[[], None] = lambda: None
) -> Link:
    """Check each event after `start`, and that the chain passes through the known links. Returns its end.

    Raises Broken. Calls `pulse` between batches.
    """
    # Read the newest event before the head, so that a concurrent write cannot appear to be past the head.
    newest = Event.objects.aggregate(id=Max("id"))["id"] or 0
    head = Head.objects.filter(pk=1).first() or Head()
    links = [*known, Link(head.event_id, head.digest, "the chain's head")]
    marked = {link.event_id for link in links}
    if start != ORIGIN:
        stored = Event.objects.filter(id=start.event_id).values_list("digest", flat=True).first()
        if stored is None:
            raise Broken(start.event_id, f"is missing, though {start.witness} vouches for it")
        _compare(start.event_id, stored, [start])
    elif stray := Event.objects.filter(id__lt=1).values_list("id").first():
        raise Broken(stray[0], "was forged: the chain starts at 1")

    position, previous = start.event_id, start.digest
    for *values, digest in _rows(position, max(newest, head.event_id), pulse):
        position += 1
        if values[0] != position:
            raise Broken(position, f"is missing: the next one in the log is {values[0]}")
        if not _matches(key, previous, values, digest):
            raise Broken(position, "does not match its digest: it was edited, moved or forged")
        if position in marked:
            _compare(position, digest, links)
        previous = digest

    for link in links:
        if link.event_id > position:
            raise Broken(
                position + 1, f"is missing: the log was cut, as {link.witness} is at {link.event_id}"
            )
    if position > head.event_id:
        raise Broken(head.event_id + 1, "lies beyond the chain's head, which was moved back")
    return Link(position, previous)


def _compare(event_id: int, digest: str, links: Sequence[Link]) -> None:
    for link in links:
        if link.event_id == event_id and link.digest != digest:
            raise Broken(event_id, f"is not the one that {link.witness} vouches for: the tail was replaced")


def _matches(key: bytes, previous: str, values: Sequence[Any], digest: str) -> bool:
    try:
        return digest_of(key, previous, values) == digest
    except (AttributeError, TypeError):  # SQLite lets any column hold a value of any type
        return False


def _rows(after: int, last: int, pulse: Callable[[], None]) -> Iterator[tuple[Any, ...]]:
    events = Event.objects.filter(id__lte=last).order_by("id").values_list(*COLUMNS, "digest")
    size = _BATCH
    while True:
        try:
            rows = list(events.filter(id__gt=after)[:size])
        except (DataError, ValueError) as error:
            if size == 1:
                raise Broken(after + 1, f"was edited, and cannot be read ({error})") from error
            size = 1  # go on one by one, to name the event
            continue
        if not rows:
            return
        yield from rows
        after = rows[-1][0]
        pulse()
