"""Writing events. State and its events commit together, or not at all."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from typing import Any

from django.db.transaction import atomic, on_commit
from django.utils import timezone

from pcsdash.audit.chain import COLUMNS, digest_of, fingerprint_of, load_key
from pcsdash.audit.models import Event, Head, Outcome
from pcsdash.pcs.edits import Edit, dump_edits
from pcsdash.text import storable

logger = logging.getLogger("pcsdash.audit")

SYSTEM = "pcsdash"
UNKNOWN = "unknown"

_pending: ContextVar[list[Event] | None] = ContextVar("pending_events", default=None)
_source: ContextVar[str] = ContextVar("source", default="worker")


@dataclass(frozen=True)
class Subject:
    """What an event is about. The account decides who may see it."""

    account_id: str = ""
    region: str = ""
    arn: str = ""
    cluster_arn: str = ""
    name: str = ""


@contextmanager
def acting_from(source: str) -> Iterator[None]:
    """Set the source of the events logged in this block: an IP address, or "cli"."""
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)


@contextmanager
def transaction() -> Iterator[None]:
    """A database transaction whose events are appended to the chain when the outermost block ends.

    The chain's head is therefore the last lock taken, and is held briefly.
    """
    outer = _pending.get()
    events: list[Event] = []
    token = _pending.set(events)
    try:
        with atomic():
            yield
            if outer is None and events:
                _append(events)
    finally:
        _pending.reset(token)
    if outer is not None:
        outer.extend(events)


@contextmanager
def off_the_chain() -> Iterator[None]:
    """Discard this block's events. Use it only to report that the audit log cannot be written."""
    token = _pending.set([])
    try:
        yield
    finally:
        _pending.reset(token)


def log(
    action: str,
    summary: str,
    *,
    actor: str = SYSTEM,
    about: Subject | None = None,
    outcome: Outcome = Outcome.OK,
    diff: Iterable[Edit] = (),
    change_id: int | None = None,
    request_id: str = "",
    **detail: Any,
) -> None:
    """Record an event. The action is `noun.verb`, and the summary one plain sentence for the timeline."""
    columns = {
        "actor": actor,
        "source": _source.get(),
        "action": action,
        "outcome": outcome.value,
        "summary": summary,
        "change_id": change_id,
        "request_id": request_id,
        "diff": dump_edits(diff),
        "detail": detail,
        **asdict(about or Subject()),
    }
    # The digest must match what the database returns, and PostgreSQL reformats floats.
    event = Event(
        **storable(json.loads(json.dumps(columns, default=str), parse_float=str, parse_constant=str))
    )
    pending = _pending.get()
    if pending is None:
        with atomic():
            _append([event])
    else:
        pending.append(event)


def _append(events: list[Event]) -> None:
    head, _ = Head.objects.select_for_update().get_or_create(pk=1)
    key = load_key(head.key_fingerprint, may_create=head.event_id == 0 and not Event.objects.exists())
    head.key_fingerprint = fingerprint_of(key)
    now = timezone.now()
    for event in events:
        event.id, event.time = head.event_id + 1, now
        event.digest = digest_of(key, head.digest, [getattr(event, column) for column in COLUMNS])
        head.event_id, head.digest = event.id, event.digest
    Event.objects.bulk_create(events, batch_size=500)
    head.save()
    on_commit(lambda: _announce(events), robust=True)


def _announce(events: list[Event]) -> None:
    if logger.isEnabledFor(logging.INFO):
        for event in events:
            logger.info("%s", event.action, extra={"event": event.record()})
