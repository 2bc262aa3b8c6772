"""Counting the jobs that run on the resources that a change would affect."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from django.conf import settings

from pcsdash.changes.models import Change, StepState
from pcsdash.fleet.models import Resource
from pcsdash.live import slurm, surveys
from pcsdash.live.models import Topic
from pcsdash.live.panels import PanelState
from pcsdash.pcs.kinds import Kind
from pcsdash.work import from_now

MAX_CLUSTERS_ASKED = 50
_JOBS_TRUSTED_SECONDS = 240
# The codes of warnings that a change can kill, delay or reject jobs.
HARMS = {
    "lowers_maximum", "replaces_nodes", "detaches_node_groups", "no_node_groups", "pauses_submissions",
    "upgrade", "deletes_cluster", "deletes_node_group", "deletes_queue",
}  # fmt: skip


@dataclass(frozen=True)
class JobsAtRisk:
    arn: str
    name: str
    cluster: str
    running: int | None  # None: not known
    pending: int | None  # a node group has none of its own
    reading: PanelState


def _can_harm_jobs(warnings: Iterable[dict[str, str]]) -> bool:
    return any(warning["code"] in HARMS for warning in warnings)


def jobs_at_risk(change: Change, *, ask: bool = False) -> list[JobsAtRisk]:
    """The jobs on each target that the change can harm, in accounts that have the Slurm view turned on."""
    steps = change.steps.filter(state=StepState.PENDING, resource__account__slurm_view=True)
    steps = steps.select_related("resource__account", "resource__cluster__account")
    return jobs_on(
        [step.resource for step in steps if step.resource and _can_harm_jobs(step.warnings)], ask=ask
    )


def unseen_accounts(change: Change, counts: Iterable[JobsAtRisk]) -> list[str]:
    """The names of the accounts that have a target whose jobs could be harmed, and were not counted."""
    counted = {row.arn for row in counts if row.running is not None or not row.reading.error}
    steps = change.steps.filter(state=StepState.PENDING).exclude(resource=None)
    rows = steps.values_list("resource__account__name", "arn", "warnings")
    return sorted({name for name, arn, warnings in rows if arn not in counted and _can_harm_jobs(warnings)})


def jobs_on(resources: list[Resource], *, ask: bool = False) -> list[JobsAtRisk]:
    """The job counts of these resources. With `ask`, workers are asked to refresh stale counts."""
    lookup = surveys.ask if ask else surveys.find
    reasons = {cluster: slurm.why_unavailable(cluster) for cluster in {r.cluster or r for r in resources}}
    available = [
        cluster for cluster in dict.fromkeys(r.cluster or r for r in resources) if not reasons[cluster]
    ]
    asked = available[:MAX_CLUSTERS_ASKED]
    found = dict(zip(asked, lookup((Topic.SLURM, cluster) for cluster in asked), strict=True))
    children = Resource.objects.live().filter(cluster__in=asked)
    names = set(children.values_list("cluster_id", "kind", "name"))
    rows = []
    for resource in resources:
        cluster = resource.cluster or resource
        survey = found.get(cluster)
        why = reasons[cluster] or f"Only the first {MAX_CLUSTERS_ASKED} clusters are queried."
        # An outdated count is worse than none, because someone will base a decision on it.
        is_known = (
            survey
            and survey.read_at
            and survey.read_at > from_now(-_JOBS_TRUSTED_SECONDS - settings.SYNC_SECONDS)
        )
        reading = PanelState.of(survey) if survey else PanelState("off", error=why)
        running, pending = None, None
        if survey and is_known:
            if all((cluster.pk, resource.kind, name) in names for name in _names(resource, survey.data)):
                running, pending = _jobs(resource, survey.data)
            else:
                reading = replace(reading, error=_unmatched(resource, survey.data))
        rows.append(JobsAtRisk(resource.arn, resource.name, cluster.name, running, pending, reading))
    return rows


def by_queue(counted: dict[str, Any], names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The jobs of each of a cluster's queues, by name. A queue whose count is not known is left out."""
    found = {queue["name"]: queue for queue in counted.get("queues", ())}
    idle = {name: {"name": name, "running": 0, "pending": 0, "reasons": []} for name in names}
    return idle | found if counted and found.keys() <= idle.keys() else found


def _names(resource: Resource, counted: dict[str, Any]) -> list[str]:
    """Slurm's names for the resources of this kind that have jobs.

    A name that matches nothing in PCS could refer to this resource, so its count is then unknown.
    """
    if resource.kind == Kind.NODE_GROUP:
        return list(counted["groups"])
    return [queue["name"] for queue in counted["queues"]] if resource.kind == Kind.QUEUE else []


def _unmatched(resource: Resource, counted: dict[str, Any]) -> str:
    label = Kind(resource.kind).label
    return f"Some jobs cannot be matched to a {label}. The whole cluster has {counted['running']:,} running."


def _jobs(resource: Resource, counted: dict[str, Any]) -> tuple[int, int | None]:
    if resource.kind == Kind.NODE_GROUP:
        return counted["groups"].get(resource.name, 0), None
    if resource.kind == Kind.QUEUE:
        counted = next((queue for queue in counted["queues"] if queue["name"] == resource.name), {})
    return counted.get("running", 0), counted.get("pending", 0)
