"""Keeping a row for each configured destination, and what admins may see of them."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require
from pcsdash.alerts import channels
from pcsdash.alerts.models import Delivery, Destination
from pcsdash.audit.log import log, transaction
from pcsdash.audit.models import Event
from pcsdash.fleet.problems import resolve_all
from pcsdash.refusals import WrongState


def last_event_id() -> int:
    return Event.objects.order_by("-id").values_list("id", flat=True).first() or 0


def register() -> None:
    """Give each new URL a row. It gets alerts for later events only."""
    positions = dict(Destination.objects.values_list("fingerprint", "position"))
    for channel in channels.configured():
        if channel.fingerprint not in positions:
            start = {"cursor": last_event_id(), "due_at": timezone.now()}
            about = {"position": channel.position, "service": channel.service, "error": channel.fault}
            Destination.objects.get_or_create(fingerprint=channel.fingerprint, defaults=start | about)
        elif positions[channel.fingerprint] != channel.position:
            Destination.objects.filter(fingerprint=channel.fingerprint).update(position=channel.position)


def forget_removed() -> None:
    wanted = [channel.fingerprint for channel in channels.configured()]
    for destination in Destination.objects.exclude(fingerprint__in=wanted):
        with transaction():
            resolve_all(Q(source=destination.source))
            destination.delete()


def destinations_for(user: User) -> QuerySet[Destination]:
    require(user, Role.ADMIN, [None])
    return Destination.objects.all()


def deliveries_for(user: User) -> QuerySet[Delivery]:
    """Alerts cover every account, so only an admin of all accounts may read them."""
    require(user, Role.ADMIN, [None])
    return Delivery.objects.select_related("destination")


def request_test(user: User) -> int:
    """Log a test event, which is sent like any other alert. Returns the number of destinations."""
    destinations = destinations_for(user)
    with transaction():
        # Retry failing destinations now, because somebody may have just fixed them.
        if not (number := destinations.update(due_at=timezone.now())):
            raise WrongState("There is no destination. Set PCSDASH_ALERT_URLS for the workers.")
        log("alert.tested", f"{user.username} asked for a test of the alerts", actor=user.username)
    return number
