"""What PCS refuses in a compute node group. An update is judged only on what it touches."""

from pcsdash.sandbox import catalogue, nodes
from pcsdash.sandbox.errors import invalid, over_quota
from pcsdash.sandbox.instance_types import INSTANCE_TYPES, InstanceType
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.pcs.settings import check_gres, check_settings
from pcsdash.sandbox.pcs.versions import require_version
from pcsdash.sandbox.service import Request
from pcsdash.sandbox.state import Kind, Resource

_INSTANCES_BY_SIZE = {"SMALL": 32, "MEDIUM": 512, "LARGE": 2048}
_RESERVED = ("CAPACITY_BLOCK", "INTERRUPTIBLE_CAPACITY_RESERVATION")
_TEMPLATE_FIELDS = {"launchTemplateMode", "customLaunchTemplate", "amiId", "securityGroupIds"}


def check_node_group(request: Request, cluster: Resource, old: Json, new: Json) -> None:
    """`old` is empty for a create."""
    params = request.params
    if params.get("subnetIds") == []:
        raise invalid("A compute node group needs at least 1 subnet.", "subnetIds")
    _check_references(request, cluster, new)
    if not old:
        _check_instance_types(new)
    if not old or params.keys() & _TEMPLATE_FIELDS:
        _check_template(params, new)
    if params.keys() & {"purchaseOption", "launchTemplateMode"}:
        _check_purchase(cluster, new)
    if "scalingConfiguration" in params:
        _check_scaling(request, cluster, new)
    if "nodeLifecycleActions" in params:
        _check_lifecycle_actions(request, params["nodeLifecycleActions"]["stages"])
    if "instanceHealthChecks" in params:
        _check_health_checks(cluster, new)
    sent = params.get("slurmConfiguration", {})
    check_settings(Kind.NODE_GROUP, sent, old, cluster.version, request.world.behaviour)
    check_gres(sent, new.get("slurmConfiguration", {}), cluster.version)
    if "scaleDownIdleTimeInSeconds" in sent:
        field = "slurmConfiguration.scaleDownIdleTimeInSeconds"
        require_version(
            cluster.version, "25.11", "slurmConfiguration parameter scaleDownIdleTimeInSeconds", field
        )
        if sent["scaleDownIdleTimeInSeconds"] == 0:
            raise invalid("scaleDownIdleTimeInSeconds must be -1 or at least 1.", field)


def _check_references(request: Request, cluster: Resource, group: Json) -> None:
    """IDs that the sandbox does not list are accepted, unless the check is switched on."""
    params, strict = request.params, request.world.behaviour.checks_references
    home = cluster.document["networking"].get("subnetIds", [])
    if catalogue.OTHER_SUBNET in params.get("subnetIds", []) and catalogue.OTHER_SUBNET not in home:
        raise invalid("The subnets must be in the same VPC as the cluster.", "subnetIds")
    if strict and "customLaunchTemplate" in params and not nodes.template_data(group):
        raise invalid("The launch template or its version cannot be found.", "customLaunchTemplate")
    if "iamInstanceProfileArn" in params:
        name = params["iamInstanceProfileArn"].rpartition("/")[2]
        role = catalogue.INSTANCE_PROFILES.get(name)
        if role is None and strict:
            raise invalid(f"Instance Profile {name} cannot be found. (Service: Iam, Status Code: 404)")
        if role and "/AWSPCS" not in role and "/aws-pcs/" not in role:
            raise invalid(
                "AWS PCS can't access a role associated with the instance profile because the role ARN is "
                "invalid. For more information, see CreateComputeNodeGroup or UpdateComputeNodeGroup in the "
                "API reference."
            )


def _known_types(group: Json) -> list[InstanceType]:
    names = (config.get("instanceType") for config in group["instanceConfigs"])
    return [INSTANCE_TYPES[name] for name in names if name in INSTANCE_TYPES]


def _check_instance_types(group: Json) -> None:
    if not group["instanceConfigs"] or not all(
        config.get("instanceType") for config in group["instanceConfigs"]
    ):
        raise invalid("A compute node group needs at least 1 instance type.", "instanceConfigs")
    if len({(each.architecture, each.vcpus, each.gpus) for each in _known_types(group)}) > 1:
        message = "Instance types must have the same architecture, number of vCPUs and number of GPUs."
        raise invalid(message, "instanceConfigs")


def _check_template(params: Json, group: Json) -> None:
    if group.get("securityGroupIds") and "NetworkInterfaces" in nodes.template_data(group):
        advice = "either specify Groups for each network interface, or specify SecurityGroupIds."
        raise invalid(f"In a launch template, {advice}", "securityGroupIds")
    if group.get("launchTemplateMode") != "MANAGED":
        if "customLaunchTemplate" not in group:
            raise invalid(
                "customLaunchTemplate is required when launchTemplateMode is CUSTOM.", "customLaunchTemplate"
            )
    elif "customLaunchTemplate" in params:
        raise invalid(
            "customLaunchTemplate can't be specified when launchTemplateMode is MANAGED.",
            "customLaunchTemplate",
        )
    else:
        for field in ("amiId", "securityGroupIds"):
            if not group.get(field):
                raise invalid(f"{field} is required when launchTemplateMode is MANAGED.", field)


def _check_purchase(cluster: Resource, group: Json) -> None:
    option = group.get("purchaseOption")
    if option == "CAPACITY_BLOCK":
        require_version(cluster.version, "24.05", "The purchase option CAPACITY_BLOCK", "purchaseOption")
    if option == "INTERRUPTIBLE_CAPACITY_RESERVATION" and cluster.region.partition == "aws-us-gov":
        raise invalid(f"The purchase option {option} isn't available in this Region.", "purchaseOption")
    if option in _RESERVED and group.get("launchTemplateMode") == "MANAGED":
        raise invalid(f"The purchase option {option} requires a custom launch template.", "purchaseOption")


def _check_scaling(request: Request, cluster: Resource, group: Json) -> None:
    field = "scalingConfiguration"
    low, high = group[field]["minInstanceCount"], group[field]["maxInstanceCount"]
    if low > high:
        raise invalid("minInstanceCount can't be greater than maxInstanceCount.", field)
    if 0 < low < high:
        require_version(cluster.version, "24.05", "A mix of static and dynamic instances", field)
    if request.world.behaviour.caps_instances:
        others = (other for other in cluster.live_children(Kind.NODE_GROUP) if other.id != group.get("id"))
        cap = _INSTANCES_BY_SIZE[cluster.document["size"]]
        if high + sum(other.document[field]["maxInstanceCount"] for other in others) > cap:
            raise over_quota(f"The total of maxInstanceCount in the cluster can't be more than {cap}.")


def _check_lifecycle_actions(request: Request, stages: Json) -> None:
    field = "nodeLifecycleActions.stages"
    if not stages and request.world.behaviour.empty_stages == "refuse":
        raise invalid("At least 1 lifecycle stage is required.", field)
    for scripts in stages.values():
        if len({script["name"] for script in scripts}) < len(scripts):
            raise invalid("The scripts of a lifecycle stage must have unique names.", field)


def _check_health_checks(cluster: Resource, group: Json) -> None:
    field = "instanceHealthChecks"
    checks = group[field]
    require_version(cluster.version, "26.05", field, field)
    if not checks:
        raise invalid("instanceHealthChecks can't be empty.", field)
    if "healthMonitoring" in checks:
        _check_switch(checks["healthMonitoring"], "mode", f"{field}.healthMonitoring")
    if "deepHealthChecks" in checks:
        on_start = checks["deepHealthChecks"].get("onStart", {})
        _check_switch(on_start, "profile", f"{field}.deepHealthChecks.onStart")
        if on_start["profile"] != "NONE" and not all(each.gpus for each in _known_types(group)):
            raise invalid(
                "Deep health checks require instance types with NVIDIA GPUs.", f"{field}.deepHealthChecks"
            )


def _check_switch(check: Json, switch: str, field: str) -> None:
    if switch not in check:
        raise invalid(f"{field}.{switch} is required.", field)
    if check[switch] == "NONE" and "repairAction" in check:
        raise invalid(f"repairAction can't be specified when {switch} is NONE.", field)
