"""Reads each topic under a lease, and decides when.

A region's topics are polled all the time. A cluster's topics are billed by the call, so they are read only
when a page, a checklist or a health gate asks for them.
"""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from pcsdash.audit.log import transaction
from pcsdash.aws import capacity, logs, secrets
from pcsdash.aws.credentials import Patience
from pcsdash.aws.errors import AwsError, Denied
from pcsdash.aws.instances import PAGE, Instance, list_instances
from pcsdash.fleet.models import Location, Resource
from pcsdash.live import evidence, images, instances, slurm
from pcsdash.live.models import Survey, Topic
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.text import storable
from pcsdash.work import from_now

CAPACITY_SPAN = timedelta(hours=24)
# For how many sync intervals an answer stays fresh, when a page or a checklist asks.
_FRESH_FOR = {
    Topic.INSTANCES: 1,
    Topic.LOGS: 2,
    Topic.IMAGES: 5,
    Topic.CAPACITY: 5,
    Topic.SLURM: 1,
    Topic.SECRET: 0.5,
}
# How many sync intervals pass between reads when nothing asks.
_UNASKED = {Topic.INSTANCES: instances.POLL_SYNCS, Topic.LOGS: 60, Topic.IMAGES: 60}

Wanted = tuple[Topic, Resource]


def find(wanted: Iterable[Wanted]) -> list[Survey]:
    """Each topic's survey for its resource's region or cluster, as last stored. This writes nothing."""
    blanks = [Survey.blank(topic, each.location_id, each.cluster_id or each.pk) for topic, each in wanted]
    stored = Survey.objects.in_bulk([blank.key for blank in blanks])
    return [stored.get(blank.key, blank) for blank in blanks]


def ask(wanted: Iterable[Wanted], max_age: float | None = None) -> list[Survey]:
    """Like `find`, and make the stale ones due. `max_age`, in seconds, overrides the topic's own limit."""
    found = find(wanted)
    # Sorted, so that two callers cannot deadlock.
    stale = sorted({survey for survey in found if needs_asking(survey, max_age)}, key=str)
    for survey in stale:
        survey.due_at = timezone.now()
    Survey.objects.bulk_create(stale, update_conflicts=True, update_fields=["due_at"], unique_fields=["key"])
    return found


def images_in_use(resources: QuerySet[Resource]) -> list[images.ImageUse]:
    """The AMIs of the node groups among these, as last read. A worker then refreshes what is stale."""
    groups = list(images.with_amis(resources))
    one_per_region = {group.location_id: group for group in groups}
    return images.uses_of(groups, ask((Topic.IMAGES, group) for group in one_per_region.values()))


def needs_asking(survey: Survey, max_age: float | None = None) -> bool:
    limit = from_now(-(max_age or _FRESH_FOR[Topic(survey.topic)] * settings.SYNC_SECONDS))
    is_due = survey.due_at is not None and survey.due_at <= timezone.now()
    return not is_due and (survey.tried_at is None or survey.tried_at < limit)


def tidy() -> None:
    """Schedule surveys for new regions and open gates, and delete those that may no longer be shown."""
    clusters = Resource.objects.live().filter(kind=Kind.CLUSTER, location=OuterRef("pk"))
    # First syncs get the workers before any survey does.
    is_importing = Location.objects.filter(tried_at=None, leased_until__gt=timezone.now()).exists()
    for topic in () if is_importing else _UNASKED:
        surveyed = Survey.objects.filter(topic=topic, location=OuterRef("pk"))
        new = Location.objects.filter(~Exists(surveyed), Exists(clusters)).exclude(imported_at=None)
        blanks = [Survey.blank(topic, pk) for pk in new.values_list("pk", flat=True)]
        for blank in blanks:
            blank.due_at = timezone.now()
        Survey.objects.bulk_create(blanks, ignore_conflicts=True)
    switched_off = Q(topic=Topic.SLURM, location__account__slurm_view=False)
    unwanted = Survey.objects.filter(switched_off | Q(cluster__gone_at__isnull=False))
    if unwanted.exists():
        unwanted.delete()
    if for_gates := evidence.wanted():
        ask(for_gates, evidence.poll_seconds())
    evidence.forget_unused()


def take(key: str) -> None:
    """Run one survey if it is due. A failure is shown in its panel, and opens no problem."""
    if not (survey := Survey.claim(key)):
        return
    started = timezone.now()
    syncs = _UNASKED.get(Topic(survey.topic))
    tried = {"tried_at": started, "due_at": from_now(syncs * settings.SYNC_SECONDS) if syncs else None}
    is_census = survey.topic == Topic.INSTANCES
    for_gates: Any = None
    try:
        found = _instances(survey) if is_census else []
        data = {} if is_census else storable(_read(survey, started))
        # Slurm's list of instances is only for the health gate.
        for_gates = data.pop("instances", {})
        failure, outcome = None, {"data": data, "read_at": started}
    except AwsError as error:
        # The last data stays, with its age, unless the permission to read it is gone.
        failure, outcome = error, {"data": {}, "read_at": None} if isinstance(error, Denied) else {}
    with transaction():
        survey.location.hold()
        survey.release(
            error=storable(str(failure or "")), denied=isinstance(failure, Denied), **tried, **outcome
        )
        if is_census and failure is None:
            for_gates = instances.take_census(survey.location, found, started)
        elif is_census and survey.denied:
            instances.forget_census(survey.location)
        evidence.store(survey, for_gates)


def _instances(survey: Survey) -> list[Instance]:
    found = []
    for instance in list_instances(survey.location.place(Patience.BULK)):
        found.append(instance)
        if len(found) % PAGE == 0:
            survey.renew()
    return found


def _read(survey: Survey, now: datetime) -> dict[str, Any]:
    # Surveys share their workers with the syncs, so they use short timeouts.
    place, cluster = survey.location.place(Patience.INTERACTIVE), survey.cluster
    if survey.topic == Topic.IMAGES:
        return images.read_images(survey.location, place)
    if cluster is None:
        return {"sources": [asdict(source) for source in logs.list_sources(place)]}
    if survey.topic == Topic.CAPACITY:
        return {"points": capacity.read_capacity(place, cluster.aws_id, now - CAPACITY_SPAN, now)}
    if survey.topic == Topic.SECRET:
        return asdict(secrets.versions_of(place, secret_of(cluster).get("secretArn", "")))
    # The switch may have been turned off since a page asked.
    if why := slurm.why_unavailable(cluster):
        raise Denied("Unavailable", why)
    return slurm.read_slurm(place, cluster, {} if survey.error else survey.data, survey.renew)


def secret_of(cluster: Resource) -> dict[str, str]:
    """The `secretArn` and `secretVersion` of the key with which the cluster's nodes authenticate."""
    return dig(cluster.document, ("slurmConfiguration", "authKey")) or {}
