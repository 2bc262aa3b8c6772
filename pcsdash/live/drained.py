"""Tells the nodes that are drained for a fault from those that PCS is replacing or powering down."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pcsdash.aws.slurmrest import Node
from pcsdash.fleet.models import Problem, Resource
from pcsdash.fleet.problems import Finding, reconcile
from pcsdash.live import scaling_log
from pcsdash.live.models import Census, Survey, Topic
from pcsdash.pcs.kinds import Kind

SOURCE = "drained"
_NAMED = 3
OUT_OF_SERVICE = {"DOWN", "DRAIN", "FAIL", "INVALID_REG"}
_GOING = {"POWER_DOWN", "POWER_DRAIN", "POWERING_DOWN", "POWERED_DOWN", "REBOOT_REQUESTED", "REBOOT_ISSUED"}
# AWS does not publish the reasons that PCS gives.
_BY_PCS = re.compile(r"(?i)node.?group.?update|^(?=.*\bPCS\b).*(replac|updat|scal|power)")
_ADVICE = (
    "No job starts on such a node, and its instance is still billed. Fix the cause and run "
    "scontrol update NodeName=NAME State=RESUME, or use State=POWER_DOWN_ASAP to have PCS replace it."
)


def being_replaced(cluster: Resource) -> set[str]:
    """The instances that are outdated, or that the scaling log says PCS is draining."""
    counted = Census.objects.filter(group__cluster=cluster, old__gt=0).values_list("instances", flat=True)
    logged = scaling_log.groups_in(Survey.stored(Topic.SCALING, cluster.location_id, cluster.pk))
    old = {row["id"] for rows in counted for row in rows if row["old"]}
    return old.union(*(group.replacing for group in logged.values()))


def has_fault(node: Node, replaced: set[str]) -> bool:
    is_routine = node.states & _GOING or node.instance_id in replaced or _BY_PCS.search(node.reason[:300])
    return bool(node.states & OUT_OF_SERVICE and not is_routine)


def report(cluster: Resource, counted: dict[str, Any]) -> None:
    """`counted` is the data of the cluster's Slurm survey."""
    groups = list(cluster.children.live().filter(kind=Kind.NODE_GROUP).defer("document", "spec"))
    findings = _findings(cluster, {group.name: group for group in groups}, counted.get("nodes", []))
    reconcile(SOURCE, cluster.location, findings, among=[cluster, *groups])


def _findings(
    cluster: Resource, groups: dict[str, Resource], nodes: list[dict[str, Any]]
) -> Iterator[Finding]:
    faulty = defaultdict(list)
    for node in nodes:
        if node.get("is_fault"):
            owner = groups.get(node["name"].rpartition("-")[0], cluster)
            faulty[owner].append(f"{node['name']} ({node['reason'] or 'no reason given'})")
    for owner, named in faulty.items():
        more = f", and {len(named) - _NAMED:,} more" if len(named) > _NAMED else ""
        message = f"Slurm has drained or downed {', '.join(named[:_NAMED])}{more}."
        yield Finding("NodeDrained", message, owner, severity=Problem.Severity.WARNING, advice=_ADVICE)
