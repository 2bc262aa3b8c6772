"""The read-only part of slurmrestd, in the shapes of v0.0.43.

All clusters share the sandbox's port as their endpoint, so the token's signing key identifies the cluster.
"""

import json
import re
import time
from collections.abc import Callable

import jwt

from pcsdash.sandbox import nodes
from pcsdash.sandbox.instance_types import INSTANCE_TYPES, InstanceType
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.pcs.documents import is_on
from pcsdash.sandbox.pcs.queues import group_ids
from pcsdash.sandbox.server import HttpReply, HttpRequest
from pcsdash.sandbox.services.secretsmanager import key_of
from pcsdash.sandbox.state import Job, Kind, Resource
from pcsdash.sandbox.world import World

OPERATIONS = {
    "openapi": "SlurmOpenApi",
    "ping": "SlurmPing",
    "jobs": "SlurmJobs",
    "job": "SlurmJob",
    "nodes": "SlurmNodes",
}
"""The operation name of each route, as used in the call log and for faults."""

_IDENTITY = {"name", "gecos", "dir", "shell", "gids"}
_UNKNOWN_TYPE = InstanceType("x86_64", 4, 8)


def serves(request: HttpRequest) -> bool:
    """Whether this is a Slurm request. An AWS-signed request for such a path is for a bucket of that name."""
    signed = request.headers.get("authorization", "").startswith("AWS4")
    return request.path.startswith(("/slurm/", "/openapi")) and not signed


def route(world: World, request: HttpRequest) -> str | None:
    if request.method != "GET":
        return None
    if request.path.rstrip("/") in ("/openapi/v3", "/openapi", "/openapi.json"):
        return "openapi"
    match = re.fullmatch(r"/slurm/([^/]+)/(?:(ping|jobs|nodes)/?|(job)/[^/]+)", request.path)
    return match[2] or match[3] if match and match[1] in world.behaviour.slurm_api_versions else None


def authenticate(world: World, request: HttpRequest) -> Resource | None:
    """The cluster whose current key signed the token, if the token has the claims that PCS demands."""
    headers = request.headers
    token = headers.get("x-slurm-user-token") or headers.get("authorization", "").removeprefix("Bearer ")
    for cluster in (cluster for region in world.regions.values() for cluster in region.clusters.values()):
        if cluster.secret is None or not is_on(cluster.document, "slurmRest"):
            continue
        try:
            claims = jwt.decode(
                token,
                key_of(cluster.secret),
                ["HS256"],
                options={"require": ["exp", "iat", "uid", "gid", "id"]},
            )
        except jwt.InvalidTokenError:
            continue
        return cluster if isinstance(claims["id"], dict) and claims["id"].keys() >= _IDENTITY else None
    return None


def refusal(status: int, number: int, error: str) -> HttpReply:
    errors = [{"description": error, "error_number": number, "error": error, "source": "slurmrestd"}]
    return _reply(status, {"errors": errors, "warnings": []})


def answer(world: World, cluster: Resource, name: str, path: str = "") -> HttpReply:
    if name == "openapi":
        versions = world.behaviour.slurm_api_versions
        paths: Json = {f"/slurm/{version}/{view}/": {"get": {}} for version in versions for view in _VIEWS}
        info = {"title": "Slurm REST API", "version": f"Slurm-{cluster.version}.1"}
        return _reply(200, {"openapi": "3.0.3", "info": info, "paths": paths})
    if cluster.status not in ("ACTIVE", "UPDATE_FAILED"):
        return refusal(502, 1800, "Unable to contact slurm controller (connect failure)")
    nodes.reconcile(world, cluster)
    major, _, minor = cluster.version.partition(".")
    version = {"major": major, "minor": minor, "micro": "1"}
    meta = {"slurm": {"cluster": cluster.name, "release": f"{cluster.version}.1", "version": version}}
    if name != "job":
        view = _VIEWS[name](cluster)
    elif jobs := [job for job in _jobs(cluster)["jobs"] if path.endswith(f"/{job['job_id']}")]:
        view = {"jobs": jobs}
    else:
        return refusal(404, 2017, "Invalid job id specified")
    return _reply(200, view | {"meta": meta, "errors": [], "warnings": []})


def _reply(status: int, body: Json) -> HttpReply:
    return HttpReply(status, json.dumps(body).encode(), {"Content-Type": "application/json"})


def _number(value: float | None) -> Json:
    return {"set": value is not None, "infinite": False, "number": int(value or 0)}


def _ping(cluster: Resource) -> Json:
    ping = {"hostname": "slurmctld-primary", "pinged": "UP", "latency": 900, "mode": "primary"}
    return {"pings": [ping | {"responding": True, "primary": True}]}


def _jobs(cluster: Resource) -> Json:
    jobs: list[Json] = []
    for group in cluster.live_children(Kind.NODE_GROUP):
        placed = {job.id: f"{group.name}-{number}" for number, job in nodes.placements(group)}
        jobs.extend(_job(job, placed.get(job.id), group) for job in group.nodes.jobs)
    return {"jobs": jobs, "last_update": _number(time.time()), "last_backfill": _number(time.time())}


def _job(job: Job, node: str | None, group: Resource) -> Json:
    return {
        "job_id": job.id,
        "name": job.name,
        "user_name": job.user,
        "partition": job.queue,
        "job_state": ["RUNNING" if node else "PENDING"],
        "state_reason": "None" if node else job.reason or "Resources",
        "nodes": node or "",
        "node_count": _number(1),
        "cpus": _number(_hardware(group).vcpus),
        "submit_time": _number(job.submitted),
        "start_time": _number(job.submitted if node else 0),
        "time_limit": _number(1440),
    }


def _hardware(group: Resource) -> InstanceType:
    return INSTANCE_TYPES.get(group.document["instanceConfigs"][0]["instanceType"], _UNKNOWN_TYPE)


def _nodes(cluster: Resource) -> Json:
    """Slurm lists a node for each instance that a group may have. Nodes with no instance are powered down."""
    listed = []
    for group in cluster.live_children(Kind.NODE_GROUP):
        hardware, running = _hardware(group), dict(enumerate(group.nodes.running, 1))
        busy = dict(nodes.placements(group))
        queues = [
            queue.name for queue in cluster.live_children(Kind.QUEUE) if group.id in group_ids(queue.document)
        ]
        for number in range(1, group.document["scalingConfiguration"]["maxInstanceCount"] + 1):
            reason = group.nodes.drained.get(number, "")
            flags = [
                "CLOUD",
                *(["DRAIN"] if reason else []),
                *([] if number in running else ["POWERED_DOWN"]),
            ]
            if number in group.nodes.powering_down:
                flags += ["DRAIN", "POWER_DOWN"]
            if number in running and not nodes.can_join(group, running[number]):
                flags += ["POWERING_UP", "NOT_RESPONDING"]
            listed.append(
                {
                    "name": f"{group.name}-{number}",
                    "state": ["ALLOCATED" if number in busy else "IDLE", *flags],
                    "reason": reason,
                    "reason_set_by_user": "root" if reason else "",
                    "partitions": queues,
                    "cpus": hardware.vcpus,
                    "alloc_cpus": hardware.vcpus if number in busy else 0,
                    "real_memory": hardware.memory_gib * 1024,
                    "gres": f"gpu:{hardware.gpus}" if hardware.gpus else "",
                    "instance_id": running[number].id if number in running else "",
                }
            )
    return {"nodes": listed, "last_update": _number(time.time())}


_VIEWS: dict[str, Callable[[Resource], Json]] = {"ping": _ping, "jobs": _jobs, "nodes": _nodes}
