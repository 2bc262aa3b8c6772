"""Sends alerts. Each destination has a cursor in the audit log, which moves only after a delivery."""

import logging
from contextlib import suppress
from functools import partial

from django.conf import settings
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from pcsdash import threads
from pcsdash.alerts import channels, destinations
from pcsdash.alerts.channels import Channel, Undelivered
from pcsdash.alerts.messages import TOPICS, Message, alarm_message, messages_for
from pcsdash.alerts.models import Destination
from pcsdash.alerts.routing import routed_to
from pcsdash.audit.log import transaction
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Problem
from pcsdash.fleet.problems import Finding, reconcile_alarms, unlogged_alarms
from pcsdash.work import LeaseLost, from_now

logger = logging.getLogger(__name__)

FAILURES_TO_REPORT = 5
EVENTS_AT_ONCE = 10_000
DELIVERIES_KEPT = 200
# In units of PCSDASH_WATCH_SECONDS. By default these are one minute and ten minutes.
PAUSE_AFTER_GATHERING = 12
LONGEST_BACKOFF = 120


def deliver_due() -> None:
    destinations.register()
    destinations.forget_removed()
    by_fingerprint = {channel.fingerprint: channel for channel in channels.configured()}
    if not by_fingerprint:
        return
    _end_pauses()
    alarms = [problem for problem in unlogged_alarms() if not problem.is_muted]
    has_news = Q(cursor__lt=destinations.last_event_id()) | Q(last_alarm__lt=alarms[-1].pk if alarms else 0)
    fault_unreported = Q(failures=0) & ~Q(error="")
    behind = Destination.due().filter(has_news | fault_unreported, fingerprint__in=by_fingerprint)
    # Working destinations go first, so that they do not wait for a broken one to time out.
    for destination in Destination.claim_each(behind.order_by("failures", "position")):
        with suppress(LeaseLost):
            _catch_up(destination, by_fingerprint[destination.fingerprint], alarms)


def _end_pauses() -> None:
    """The pause after a combined message must not hold back a new problem."""
    opened = Event.objects.filter(action="problem.opened", detail__first_import=False, detail__muted=False)
    pausing = Destination.objects.filter(failures=0, due_at__gt=timezone.now())
    for destination in pausing.filter(Exists(opened.filter(id__gt=OuterRef("cursor")))):
        pausing.filter(pk=destination.pk).update(due_at=timezone.now())


def _catch_up(destination: Destination, channel: Channel, alarms: list[Problem]) -> None:
    if fault := channel.fault:
        return _note_failure(destination, fault, lasting=True)
    # Events are numbered in the order of commit, so none can turn up behind this one later.
    last = destinations.last_event_id()
    waiting = Event.objects.filter(id__gt=destination.cursor, id__lte=last, action__in=TOPICS)
    events = list(waiting.order_by("id")[:EVENTS_AT_ONCE])
    unsent = [
        each for each in alarms if each.pk > destination.last_alarm and each.source != destination.source
    ]
    news = messages_for(routed_to(destination, events), destination.source, destination.severity)
    messages = [*map(alarm_message, unsent), *news]
    for message in messages:
        destination.renew(leased_until=from_now(channels.SEND_SECONDS + settings.LEASE_SECONDS))
        try:
            threads.run(partial(channel.send, message.title, message.body, message.tone))
        except Undelivered as error:
            return _note_failure(destination, str(error))
        _note_delivery(destination, message)
    # A burst of events seldom ends within one interval, so wait longer and group what follows.
    pause = PAUSE_AFTER_GATHERING if any(message.gathered for message in messages) else 0
    cursor = events[-1].id if len(events) == EVENTS_AT_ONCE else last
    return destination.release(cursor=cursor, due_at=from_now(pause * settings.WATCH_SECONDS))


def _note_delivery(destination: Destination, message: Message) -> None:
    if destination.error:
        reconcile_alarms(destination.source, [])
    now = timezone.now()
    with transaction():
        destination.renew(**message.reaches, sent_at=now, failures=0, error="")
        destination.deliveries.create(sent_at=now, title=message.title, body=message.body)
        old = destination.deliveries.order_by("-pk").values_list("pk", flat=True)[DELIVERIES_KEPT:]
        destination.deliveries.filter(pk__in=list(old)).delete()


def _note_failure(destination: Destination, error: str, *, lasting: bool = False) -> None:
    failures = destination.failures + 1
    intervals = min(2 ** min(failures - 1, 10), LONGEST_BACKOFF)
    logger.warning("Could not deliver an alert to %s. %s", destination, error)
    if lasting or failures >= FAILURES_TO_REPORT:
        destination.renew(error=error)  # A worker that has lost the lease stops here.
        finding = Finding(
            "AlertsUndelivered",
            f"Alerts do not reach {destination}. {error}",
            advice="Check that entry of PCSDASH_ALERT_URLS, and that the workers can reach the service. "
            "The alerts wait, and are tried again for as long as the entry stays as it is.",
        )
        reconcile_alarms(destination.source, [finding])
    destination.release(failures=failures, error=error, due_at=from_now(intervals * settings.WATCH_SECONDS))
