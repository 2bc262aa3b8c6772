"""Collects evidence for the open health gates, from the surveys. `changes.health` judges it."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from pcsdash.aws.instances import Instance
from pcsdash.aws.scaling_log import Transition
from pcsdash.changes.models import Gate
from pcsdash.fleet.models import Evidence, Resource
from pcsdash.live import instances, launches, scaling_log, slurm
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
    logged = Survey.objects.filter(topic=Topic.SCALING)
    for resource in gated().select_related("account", "cluster__account"):
        if resource.kind == Kind.NODE_GROUP:
            surveys.append((Topic.INSTANCES, resource))
            if logged.filter(cluster=resource.cluster_id).exists():
                surveys.append((Topic.SCALING, resource))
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
            if survey.topic == Topic.SCALING:
                values["failed_launches"] = _failed_launches(resource, survey)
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


def _from_scaling_log(group: Resource, records: list[Transition]) -> Nodes:
    nodes: Nodes = {}
    for each in records:
        if each.group_id == group.aws_id and each.instance_id:
            if each.status in ("LAUNCHED", "REGISTERED"):
                nodes.setdefault(each.instance_id, {"booted": False})
            elif each.status == "ACTIVE":
                nodes[each.instance_id] = {"booted": True}
            elif each.reason == scaling_log.BOOTSTRAP_FAILED:
                nodes[each.instance_id] = {"booted": False, "crash": "failed to boot"}
    return nodes


def _failed_launches(group: Resource, survey: Survey) -> list[dict[str, Any]]:
    """Nodes that die while booting are judged one by one, since they may be from before the write."""
    log = scaling_log.groups_in(survey).get(group.aws_id, scaling_log.GroupLog())
    return [
        {
            "repeated_since": datetime.fromtimestamp(streak.times[0], UTC).isoformat(),
            "message": launches.failure_of(group, reason, streak).message,
            "is_shortage": reason != "LAUNCH_ERROR",
        }
        for reason, streak in log.streaks.items()
        if streak.count >= scaling_log.REPEATED and reason != scaling_log.BOOTSTRAP_FAILED
    ]


# Each takes a gated resource, and what its survey found.
_COLLECTORS: dict[Topic, Callable[[Resource, Any], Nodes]] = {
    Topic.INSTANCES: _from_ec2,
    Topic.SLURM: _from_slurm,
    Topic.SCALING: _from_scaling_log,
}
