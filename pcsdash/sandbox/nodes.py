"""The instances behind node groups, and the jobs on them. They are updated whenever they are read."""

import time
from collections.abc import Iterator

from pcsdash.sandbox import catalogue, scaling_log
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.state import Capacity, Instance, Job, Kind, Resource
from pcsdash.sandbox.world import World

_REPLACING_FIELDS = (
    "amiId",
    "securityGroupIds",
    "sshKeyName",
    "customLaunchTemplate",
    "nodeLifecycleActions",
    "instanceHealthChecks",
)
_WITHOUT_INSTANCES = ("CREATING", "CREATE_FAILED", "DELETING", "SUSPENDING", "SUSPENDED", "RESUMING")
_TERMINATED_VISIBLE_SECONDS = 3600


def reconcile(world: World, cluster: Resource) -> None:
    """Launch, replace and terminate instances to suit the documents, and note the cluster's capacity."""
    first_read = not cluster.capacity
    desired = actual = used = 0
    for group in cluster.live_children(Kind.NODE_GROUP):
        wanted = _wanted(group)
        _reconcile_group(world, group, wanted)
        desired += wanted
        actual += len(group.nodes.running)
        used += len(list(placements(group)))
    when = cluster.document["createdAt"].timestamp() if first_read else time.time()
    sample = Capacity(when, desired, actual, used)
    if first_read or cluster.capacity[-1][1:] != sample[1:]:
        cluster.capacity.append(sample)


def placements(group: Resource) -> Iterator[tuple[int, Job]]:
    """Each running job with the number of its node. A job that has no node to itself waits."""
    free = (n for n in range(1, len(group.nodes.running) + 1) if n not in group.nodes.drained)
    return zip(free, (job for job in group.nodes.jobs if job.reason is None), strict=False)


def can_join(group: Resource, instance: Instance) -> bool:
    return group.nodes.boot != "churn" and instance.group.get("amiId") != catalogue.BROKEN_AMI


def _wanted(group: Resource) -> int:
    if group.status in _WITHOUT_INSTANCES or group.cluster.status == "SUSPENDED":
        return 0
    nodes, scaling = group.nodes, group.document["scalingConfiguration"]
    demand = max(nodes.demand, len(nodes.drained) + sum(job.reason is None for job in nodes.jobs))
    wanted = min(max(demand, scaling["minInstanceCount"]), scaling["maxInstanceCount"])
    if block := nodes.block:
        wanted = min(wanted, block.size if block.state == "active" else 0)
    return int(wanted)


def _reconcile_group(world: World, group: Resource, wanted: int) -> None:
    nodes, behaviour, moment = group.nodes, world.behaviour, time.time()
    if nodes.boot == "never":
        if _elapsed(nodes.last_failure, behaviour.launch_retry_seconds, moment):
            nodes.last_failure = moment
            for _ in range(wanted):
                scaling_log.write(group, "LAUNCH_FAILED", nodes.launch_error, moment)
        wanted = 0
    for instance in nodes.running[wanted:]:
        instance.stopping = moment
    if group.status != "UPDATING":
        _mark_outdated(group, moment)
    for instance in nodes.instances:
        if instance.ended is not None:
            continue
        if instance.stopping is not None:
            due = _elapsed(instance.stopping, behaviour.termination_seconds, moment)
        elif not can_join(group, instance):
            life = behaviour.churn_seconds if nodes.boot == "churn" else behaviour.failed_boot_seconds
            due = instance.shut_itself_down = _elapsed(instance.launched, life, moment)
        else:
            seconds = behaviour.replacement_seconds
            due = not nodes.held and _elapsed(instance.marked, seconds and seconds * instance.turn, moment)
        if due:
            end(group, instance, moment)
    nodes.instances = [
        i for i in nodes.instances if moment - (i.ended or moment) < _TERMINATED_VISIBLE_SECONDS
    ]
    # A group that is read for the first time has had its instances all along.
    launched = moment if nodes.seen else group.document["createdAt"].timestamp()
    nodes.seen = True
    for _ in range(wanted - len(nodes.running)):
        launch(world, group, launched)


def _elapsed(since: float | None, seconds: float | None, moment: float) -> bool:
    return since is not None and seconds is not None and moment - since >= seconds


def _mark_outdated(group: Resource, moment: float) -> None:
    unmarked = [instance for instance in group.nodes.running if instance.marked is None]
    outdated = [instance for instance in unmarked if _recipe(instance.group) != _recipe(group.document)]
    for number, instance in enumerate(outdated, 1):
        instance.marked, instance.turn = moment, number / len(outdated)
        scaling_log.write(group, "PENDING_REPLACEMENT", "NODE_GROUP_UPDATE", moment, instance.id)


def _recipe(document: Json) -> list[object]:
    return [document.get(field) for field in _REPLACING_FIELDS]


def launch(world: World, group: Resource, moment: float) -> Instance:
    identifier = f"i-0{world.token(16, '0123456789abcdef')}"
    instance = Instance(identifier, next(world.sequence), group.document, moment)
    group.nodes.instances.append(instance)
    scaling_log.write(group, "LAUNCHED", "SCHEDULER_REQUESTED", moment, identifier)
    if can_join(group, instance):
        scaling_log.write(group, "REGISTERED", "REGISTER_SUCCESS", moment, identifier)
        scaling_log.write(group, "ACTIVE", "BOOTSTRAP_SUCCESS", moment, identifier)
    return instance


def end(group: Resource, instance: Instance, moment: float) -> None:
    instance.ended = moment
    reason = "SCHEDULER_REQUESTED" if instance.marked is None else "NODE_GROUP_UPDATE"
    reason = reason if can_join(group, instance) else "BOOTSTRAP_FAILED"
    scaling_log.write(group, "TERMINATED", reason, moment, instance.id)


def console_output(group: Resource, instance: Instance) -> str:
    lines = ["[    0.000000] Linux version 6.1.0", "cloud-init: running modules:final"]
    if instance.group.get("amiId") == catalogue.BROKEN_AMI:
        lines.append("cloud-init: /opt/aws/pcs/bin/pcs_bootstrap_init.sh: No such file or directory")
    elif not can_join(group, instance):
        lines.append(
            "pcs_bootstrap: the role is not authorized to perform: pcs:RegisterComputeNodeGroupInstance"
        )
    return "\r\n".join(lines) if group.nodes.console is None else group.nodes.console


def template_data(group: Json) -> Json:
    """What the group's launch template says, if the sandbox knows that template."""
    reference = group.get("customLaunchTemplate", {})
    template = catalogue.LAUNCH_TEMPLATES.get(reference.get("id"))
    return (template.data(reference["version"]) if template else None) or {}
