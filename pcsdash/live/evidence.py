"""Collects evidence for the open health gates, from the surveys. `changes.health` judges it."""

from collections.abc import Callable, Mapping
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from pcsdash.aws.instances import Instance
from pcsdash.changes.models import Gate
from pcsdash.fleet.models import Evidence, Resource
from pcsdash.live import instances, slurm
from pcsdash.live.models import Survey, Topic
from pcsdash.pcs.kinds import Kind

# By instance ID, the fields of `changes.health.Node` that a source knows.
Nodes = dict[str, dict[str, Any]]

# EC2's `StateReason` codes for an end that neither PCS nor a person asked for.
_CRASHES = {
    "Client.InstanceInitiatedShutdown": "shut itself down",
    "Client.InternalError": "failed to launch",
    "Client.InvalidSnapshot.NotFound": "could not find its AMI's snapshot",
    "Client.VolumeLimitExceeded": "exceeded the EBS volume limit",
}


def poll_seconds() -> float:
    """How often the sources are read while a gate is open."""
    return float(min(settings.SYNC_SECONDS, 6 * settings.WATCH_SECONDS))


def gated() -> QuerySet[Resource]:
    return Resource.objects.live().filter(pk__in=Gate.objects.open().values("step__resource"))


def wanted() -> list[tuple[Topic, Resource]]:
    """The surveys that the open gates need. A cluster that Slurm cannot be asked about is recorded so."""
    surveys = []
    for resource in gated().select_related("account", "cluster__account"):
        if resource.kind == Kind.NODE_GROUP:
            surveys.append((Topic.INSTANCES, resource))
        if not (why := slurm.why_unavailable(resource.cluster or resource)):
            surveys.append((Topic.SLURM, resource))
        elif resource.kind == Kind.CLUSTER:
            is_off = not slurm.lacks_endpoint(resource)
            error = why if is_off else "Its REST API is on, but AWS shows no endpoint or key for it."
            values = {"tried_at": timezone.now(), "off": is_off, "error": error}
            Evidence.objects.update_or_create(values, resource=resource, source=Topic.SLURM)
    return surveys


def store(survey: Survey, found: Any) -> None:
    """Record the survey that was just taken for each gated resource that it covers."""
    if (collect := _COLLECTORS.get(Topic(survey.topic))) is None:
        return
    for resource in gated().filter(location=survey.location_id):
        if survey.cluster_id not in (None, resource.cluster_id or resource.pk):
            continue
        values: dict[str, Any] = {name: getattr(survey, name) for name in ("tried_at", "error", "denied")}
        values["off"] = False
        if not survey.error:
            values |= {"read_at": survey.read_at, "nodes": collect(resource, found)}
        Evidence.objects.update_or_create(values, resource=resource, source=survey.topic)


def forget_unused() -> None:
    unused = Evidence.objects.exclude(resource__in=gated())
    if unused.exists():
        unused.delete()


def _from_ec2(group: Resource, by_group: Mapping[str, list[Instance]]) -> Nodes:
    return {
        each.id: {
            "launched_at": each.launched_at.isoformat(),
            "running": each.state == "running",
            "ended_at": each.ended_at and each.ended_at.isoformat(),
            "outdated": instances.is_outdated(each, group, {}),
            # "Server." codes are EC2's own doing: Spot, a lack of capacity, or a retired host.
            "reclaimed": each.end_code.startswith("Server."),
            "crash": _CRASHES.get(each.end_code),
        }
        for each in by_group.get(group.aws_id, ())
    }


def _from_slurm(resource: Resource, nodes: Nodes) -> Nodes:
    """Nodes are matched by instance ID, so those of the cluster's other groups do no harm."""
    return nodes if resource.kind == Kind.NODE_GROUP else {}


# Each takes a gated resource, and what its survey found.
_COLLECTORS: dict[Topic, Callable[[Resource, Any], Nodes]] = {
    Topic.INSTANCES: _from_ec2,
    Topic.SLURM: _from_slurm,
}
