"""Slurm's own view of a cluster, reduced to counts. No job's name, user or command is kept."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from pcsdash.aws import secrets
from pcsdash.aws.calls import Place
from pcsdash.aws.slurmrest import Job, Node, SlurmRest
from pcsdash.fleet.models import Resource
from pcsdash.live import drained
from pcsdash.live.models import Survey, Topic
from pcsdash.pcs.facts import setting, version_of
from pcsdash.pcs.fields import SLURM_REST
from pcsdash.pcs.paths import dig
from pcsdash.slurm import versions

MAX_NODES_LISTED = 200
_HOLDS_NODES = {"RUNNING", "CONFIGURING", "SUSPENDED"}
_POWERED_DOWN = {"POWERED_DOWN", "POWERING_DOWN"}
# PCS names a node after its group: "gpu-3", or in a host list "gpu-[1-4,7]".
_HOSTS = re.compile(r"(?:[^,\[]|\[[^\[\]]*\])+")
_NUMBER = re.compile(r"-(?:\d+|\[[\d,-]+\])$")


def why_unavailable(cluster: Resource) -> str:
    """Why Slurm is not asked about this cluster, or ""."""
    if not cluster.account.slurm_view:
        return "It is off for this account, as it reads each cluster's JWT key. An admin can turn it on."
    if not (_endpoint(cluster) and _key_arn(cluster)):
        return "This cluster's Slurm REST API is off. From Slurm 25.05, Edit can turn it on."
    private = (setting(cluster.spec, "PrivateData") or "").lower()
    if "job" in private or "partition" in private:
        return "The cluster's PrivateData hides jobs from pcsdash, which asks as a user with no privilege."
    return ""


def lacks_endpoint(cluster: Resource) -> bool:
    """Whether Slurm should be asked, and its REST API is on, but AWS does not say how to reach it."""
    is_on = cluster.account.slurm_view and dig(cluster.spec, SLURM_REST) == "STANDARD"
    return is_on and not (_endpoint(cluster) and _key_arn(cluster))


def read_slurm(
    place: Place, cluster: Resource, before: dict[str, Any], renew: Callable[[], None]
) -> dict[str, Any]:
    """Raises an AwsError. It asks for the API's version again whenever the Slurm version has changed."""
    rest, api = _connect(place, cluster, before)
    renew()
    jobs, nodes = rest.jobs(api), rest.nodes(api)
    counts = _count_jobs(jobs) | _count_nodes(nodes, drained.being_replaced(cluster))
    release = version_of(cluster.spec)
    return {"api_version": api, "release": release, **counts, "instances": _by_instance(nodes)}


def read_job(place: Place, cluster: Resource, job_id: str) -> list[Job]:
    survey = Survey.stored(Topic.SLURM, cluster.location_id, cluster.pk)
    rest, api = _connect(place, cluster, {} if survey.error else survey.data)
    return rest.job(api, job_id)


def _connect(place: Place, cluster: Resource, before: dict[str, Any]) -> tuple[SlurmRest, str]:
    """A client, and the version of the API to use."""
    endpoint, release = _endpoint(cluster), version_of(cluster.spec)
    rest = SlurmRest(
        endpoint.get("privateIpAddress") or endpoint.get("ipv6Address", ""),
        endpoint.get("port", ""),
        secrets.signing_key(place, _key_arn(cluster)),
        names_user=not versions.at_least(release, "26.05"),
    )
    return rest, before["api_version"] if before.get("release") == release else rest.newest_version()


def _by_instance(nodes: list[Node]) -> dict[str, dict[str, Any]]:
    """For the health gate: whether each instance has joined, or why it is out of service."""
    return {
        node.instance_id: {
            "joined": _has_joined(node),
            "fault": (node.reason[:300] or ", ".join(sorted(_faults(node)))) if _faults(node) else None,
        }
        for node in nodes
        if node.instance_id
    }


def _has_joined(node: Node) -> bool:
    """A state that we do not know proves nothing."""
    is_ready = not node.states.isdisjoint({"IDLE", "ALLOCATED", "MIXED"})
    return is_ready and _state(node) in ("idle", "busy")


def _count_jobs(jobs: list[Job]) -> dict[str, Any]:
    running = [job for job in jobs if job.states & _HOLDS_NODES]
    pending = [job for job in jobs if "PENDING" in job.states]
    in_queue = Counter(queue for job in running for queue in job.queues)
    reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for job in pending:
        for queue in job.queues:
            reasons[queue][job.reason] += 1
    queues = [
        {
            "name": name,
            "running": in_queue[name],
            "pending": reasons[name].total(),
            "reasons": [{"reason": reason, "jobs": count} for reason, count in reasons[name].most_common()],
        }
        for name in sorted({*in_queue, *reasons})
    ]
    on_group = Counter(name for job in running for name in _groups_in(job.nodes))
    return {"running": len(running), "pending": len(pending), "queues": queues, "groups": dict(on_group)}


def _groups_in(host_list: str) -> set[str]:
    """Nodes with another form of name count under "", which matches no group."""
    names = {_NUMBER.sub("", each) if _NUMBER.search(each) else "" for each in _HOSTS.findall(host_list)}
    return names or {""}


def _count_nodes(nodes: list[Node], replaced: set[str]) -> dict[str, Any]:
    out = [
        {
            "name": node.name,
            "states": sorted(_faults(node)),
            "reason": node.reason[:300],
            "is_fault": drained.has_fault(node, replaced),
        }
        for node in nodes
        if _faults(node)
    ]
    listed = sorted(out, key=lambda node: not node["is_fault"])[:MAX_NODES_LISTED]
    return {"node_states": dict(Counter(map(_state, nodes))), "out_of_service": len(out), "nodes": listed}


def _faults(node: Node) -> frozenset[str]:
    """A node that is off, or still booting, is not expected to respond."""
    is_up = node.states.isdisjoint({*_POWERED_DOWN, "POWERING_UP"})
    return node.states & (drained.OUT_OF_SERVICE | ({"NOT_RESPONDING"} if is_up else set()))


def _state(node: Node) -> str:
    if _faults(node):
        return "out of service"
    if node.states & _POWERED_DOWN:
        return "powered down"
    if "POWERING_UP" in node.states:
        return "starting"
    return "busy" if node.states & {"ALLOCATED", "MIXED", "COMPLETING"} else "idle"


def _endpoint(cluster: Resource) -> dict[str, str]:
    return next((each for each in cluster.document.get("endpoints", ()) if each["type"] == "SLURMRESTD"), {})


def _key_arn(cluster: Resource) -> str:
    return dig(cluster.document, ("slurmConfiguration", "jwtAuth", "jwtKey", "secretArn")) or ""
