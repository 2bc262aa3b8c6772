"""What each topic's survey reads from AWS, how often, and what else is updated from it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from pcsdash.aws import capacity, logs, quotas, secrets
from pcsdash.aws.calls import Place
from pcsdash.aws.credentials import Patience
from pcsdash.aws.errors import Denied
from pcsdash.aws.instances import PAGE, list_instances
from pcsdash.fleet.models import Limits, Resource
from pcsdash.live import (
    console,
    drained,
    images,
    instances,
    launches,
    reservations,
    scaling_log,
    slurm,
    usage,
)
from pcsdash.live.models import Survey, Topic
from pcsdash.pcs.facts import instance_types
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.quotas import CLUSTER_QUOTA, vcpu_quota_of
from pcsdash.pcs.spec import Spec
from pcsdash.text import storable

CAPACITY_SPAN = timedelta(hours=24)


class Result(NamedTuple):
    data: dict[str, Any]  # for the survey's row
    found: Any = None  # for `Reader.store` and the health gates


@dataclass(frozen=True)
class Reader:
    read: Callable[[Survey, Place, datetime], Result]  # raises an AwsError
    # In sync intervals: how long an answer is fresh when something asks, and how often it is read unasked.
    fresh_for: float
    every: int | None = None
    # Runs in the transaction that stores the survey, after a failed read too. It returns `found`.
    store: Callable[[Survey, Any], Any] = lambda survey, found: found
    patience: Patience = Patience.INTERACTIVE


def secret_of(cluster: Resource) -> dict[str, str]:
    """The `secretArn` and `secretVersion` of the key with which the cluster's nodes authenticate."""
    return dig(cluster.document, ("slurmConfiguration", "authKey")) or {}


def _cluster(survey: Survey) -> Resource:
    assert survey.cluster
    return survey.cluster


def _group_specs(survey: Survey) -> list[Spec]:
    return list(survey.location.resources.live().filter(kind=Kind.NODE_GROUP).values_list("spec", flat=True))


def _read_instances(survey: Survey, place: Place, now: datetime) -> Result:
    found = []
    for instance in list_instances(place):
        found.append(instance)
        if len(found) % PAGE == 0:
            survey.renew()
    return Result({}, found)


def _store_instances(survey: Survey, found: Any) -> Any:
    if survey.denied:
        instances.forget_census(survey.location)
    elif survey.read_at and not survey.error:
        return instances.take_census(survey.location, found, survey.read_at)
    return None


def _read_deliveries(survey: Survey, place: Place, now: datetime) -> Result:
    return Result({"sources": [asdict(source) for source in logs.list_sources(place)]})


def _read_images(survey: Survey, place: Place, now: datetime) -> Result:
    return Result(images.read_images(survey.location, place))


def _read_sizes(survey: Survey, place: Place, now: datetime) -> Result:
    """A type's size never changes, so only new types cost a call."""
    known = Limits.of(survey.location_id).sizes
    new = {name for spec in _group_specs(survey) for name in instance_types(spec)} - known.keys()
    return Result({}, known | quotas.read_sizes(place, new) if new else None)


def _store_sizes(survey: Survey, sizes: Any) -> None:
    if sizes:
        Limits.objects.update_or_create({"sizes": sizes}, location=survey.location)


def _read_quotas(survey: Survey, place: Place, now: datetime) -> Result:
    codes = {quota.code for spec in _group_specs(survey) if (quota := vcpu_quota_of(spec))}
    return Result(quotas.read_quotas(place, {CLUSTER_QUOTA, *codes}, survey.renew))


def _store_quotas(survey: Survey, _: Any) -> None:
    Limits.objects.update_or_create({"quotas": survey.data}, location=survey.location)


def _read_reservations(survey: Survey, place: Place, now: datetime) -> Result:
    return Result(reservations.read_reservations(survey.location, place, survey.renew))


def _read_usage(survey: Survey, place: Place, now: datetime) -> Result:
    return Result(*usage.read_usage(survey.location, place, survey.data, now, survey.renew))


def _read_capacity(survey: Survey, place: Place, now: datetime) -> Result:
    return Result(
        {"points": capacity.read_capacity(place, _cluster(survey).aws_id, now - CAPACITY_SPAN, now)}
    )


def _read_secret(survey: Survey, place: Place, now: datetime) -> Result:
    return Result(asdict(secrets.versions_of(place, secret_of(_cluster(survey)).get("secretArn", ""))))


def _read_slurm(survey: Survey, place: Place, now: datetime) -> Result:
    # The switch may have been turned off since a page asked.
    if why := slurm.why_unavailable(_cluster(survey)):
        raise Denied("Unavailable", why)
    data = slurm.read_slurm(place, _cluster(survey), {} if survey.error else survey.data, survey.renew)
    by_instance = storable(data.pop("instances"))
    return Result(data, by_instance)


def _store_slurm(survey: Survey, found: Any) -> Any:
    drained.report(_cluster(survey), survey.data)
    return found


def _read_scaling_log(survey: Survey, place: Place, now: datetime) -> Result:
    return Result(*scaling_log.read_log(place, _cluster(survey), survey.data, now, survey.renew))


def _read_consoles(survey: Survey, place: Place, now: datetime) -> Result:
    deaths = launches.recent_deaths(_cluster(survey))
    return Result(console.read_causes(place, deaths, survey.data, survey.renew))


def _store_launches(survey: Survey, found: Any) -> Any:
    launches.report(_cluster(survey))
    return found


READERS = {
    Topic.INSTANCES: Reader(_read_instances, 1, instances.POLL_SYNCS, _store_instances, Patience.BULK),
    Topic.LOGS: Reader(_read_deliveries, 2, 60),
    Topic.IMAGES: Reader(_read_images, 5, 60),
    Topic.SIZES: Reader(_read_sizes, 1, 5, _store_sizes),
    Topic.QUOTAS: Reader(_read_quotas, 5, 60, _store_quotas),
    Topic.RESERVATIONS: Reader(_read_reservations, 2, 5, lambda survey, _: reservations.report(survey)),
    Topic.USAGE: Reader(
        _read_usage,
        60,
        360,
        lambda survey, rows: usage.store(survey.location, rows or [], timezone.now()),
        Patience.BULK,
    ),
    Topic.CAPACITY: Reader(_read_capacity, 5),
    Topic.SLURM: Reader(_read_slurm, 1, 15, _store_slurm),
    Topic.SECRET: Reader(_read_secret, 0.5),
    Topic.SCALING: Reader(_read_scaling_log, 1, 2, _store_launches, Patience.BULK),
    Topic.CONSOLE: Reader(_read_consoles, 2, None, _store_launches),
}
