"""Creating, updating and deleting compute node groups."""

from pcsdash.sandbox.behaviour import Behaviour
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.pcs import transitions
from pcsdash.sandbox.pcs.documents import merge_slurm, without
from pcsdash.sandbox.pcs.node_group_rules import check_node_group
from pcsdash.sandbox.pcs.queues import group_ids
from pcsdash.sandbox.pcs.reading import find, find_parent
from pcsdash.sandbox.service import Request
from pcsdash.sandbox.state import Kind

_NOT_COPIED = (
    "clusterIdentifier",
    "computeNodeGroupIdentifier",
    "computeNodeGroupName",
    "clientToken",
    "tags",
    "slurmConfiguration",
)
_CLEARED_WHEN_EMPTY = ("amiId", "sshKeyName", "securityGroupIds")


def create(request: Request) -> Json:
    cluster, name = find_parent(request), request.params["computeNodeGroupName"]
    transitions.require_room_for_child(
        cluster, Kind.NODE_GROUP, name, request.world.behaviour.max_node_groups
    )
    blank = {"name": name, "purchaseOption": "ONDEMAND", "launchTemplateMode": "CUSTOM"}
    document = _merged(blank, request.params, request.world.behaviour)
    check_node_group(request, cluster, {}, document)
    if request.world.behaviour.reorders_instance_types:
        document["instanceConfigs"] = document["instanceConfigs"][::-1]
    return transitions.begin_create(request, Kind.NODE_GROUP, cluster, document)


def update(request: Request) -> Json:
    group = find(Kind.NODE_GROUP, request)
    transitions.require_updatable_child(request.world, group)

    def change(document: Json) -> Json:
        return _merged(document, request.params, request.world.behaviour)

    check_node_group(request, group.cluster, group.document, change(group.document))
    return transitions.begin_update(request.world, group, change)


def delete(request: Request) -> Json:
    group = find(Kind.NODE_GROUP, request)
    transitions.require_idle(group)
    transitions.require_idle(group.cluster)
    if any(group.id in group_ids(queue.document) for queue in group.cluster.live_children(Kind.QUEUE)):
        reason = "because the cluster has associated queues."
        raise transitions.conflict(
            group, f"AWS PCS can't delete the compute node group you specified {reason}"
        )
    return transitions.begin_delete(request.world, group)


def _merged(document: Json, params: Json, behaviour: Behaviour) -> Json:
    sent = without(params, _NOT_COPIED)
    cleared = [key for key in _CLEARED_WHEN_EMPTY if key in sent and not sent[key]]
    if sent.get("launchTemplateMode") == "MANAGED":
        cleared.append("customLaunchTemplate")
    if sent.get("nodeLifecycleActions", {}).get("stages") == {}:
        del sent["nodeLifecycleActions"]
        if behaviour.empty_stages == "clear":
            cleared.append("nodeLifecycleActions")
    merged = merge_slurm(without(document | sent, cleared), params.get("slurmConfiguration"), behaviour)
    return _with_defaults(merged) if behaviour.fills_defaults else merged


def _with_defaults(document: Json) -> Json:
    if document.get("purchaseOption") == "SPOT":
        spot = {"allocationStrategy": "price-capacity-optimized", **document.get("spotOptions", {})}
        document = document | {"spotOptions": spot}
    if actions := document.get("nodeLifecycleActions"):
        defaults = {"onError": "TERMINATE", "executionPolicy": "FIRST_BOOT_ONLY"}
        stages = {
            stage: [defaults | script for script in scripts] for stage, scripts in actions["stages"].items()
        }
        actions = {"scriptCachingPolicy": "CACHE_ONCE", **actions, "stages": stages}
        document = document | {"nodeLifecycleActions": actions}
    return document
