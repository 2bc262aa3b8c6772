"""Node groups' instances, as EC2 describes them."""

from datetime import UTC, datetime

from pcsdash.sandbox import catalogue, nodes
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.state import Instance, Kind, Region
from pcsdash.sandbox.world import World

_STATE_CODES = {"running": 16, "shutting-down": 32, "terminated": 48}
_LIFECYCLES = {"SPOT": "spot", "CAPACITY_BLOCK": "capacity-block"}


def instances_of(world: World, region: Region, *, catch_up: bool) -> list[Json]:
    found: list[Json] = []
    for cluster in region.clusters.values():
        if catch_up:
            nodes.reconcile(world, cluster)
        for group in cluster.live_children(Kind.NODE_GROUP):
            found.extend(describe(world, region, instance) for instance in group.nodes.instances)
    return found


def describe(world: World, region: Region, instance: Instance) -> Json:
    group, number = instance.group, instance.sequence
    subnet = group["subnetIds"][0]
    zone = dict(zip(catalogue.SUBNETS, "abc", strict=True)).get(subnet, "a")
    configs = group["instanceConfigs"]
    described = {
        "InstanceId": instance.id,
        "ImageId": group.get("amiId") or nodes.template_data(group).get("ImageId", catalogue.AMI),
        "InstanceType": configs[number % len(configs)]["instanceType"],
        "LaunchTime": datetime.fromtimestamp(int(instance.launched), UTC),
        "State": {"Name": instance.state, "Code": _STATE_CODES[instance.state]},
        "Placement": {"AvailabilityZone": region.name + zone},
        "Tags": [{"Key": key, "Value": value} for key, value in _tags(world, group).items()],
    }
    if lifecycle := _LIFECYCLES.get(group.get("purchaseOption", "")):
        described["InstanceLifecycle"] = lifecycle
    if instance.shut_itself_down:
        # EC2 gives no time for such an end.
        return described | _ended("User initiated", "Client.InstanceInitiatedShutdown", "Instance")
    if instance.ended is not None:
        ended = datetime.fromtimestamp(instance.ended, UTC)
        return described | _ended(
            f"User initiated ({ended:%Y-%m-%d %H:%M:%S} GMT)", "Client.UserInitiatedShutdown", "User"
        )
    address = f"10.0.{2 + number // 250 % 14}.{4 + number % 250}"
    return described | {"SubnetId": subnet, "VpcId": catalogue.VPC, "PrivateIpAddress": address}


def _ended(transition: str, code: str, initiator: str) -> Json:
    reason = {"Code": code, "Message": f"{code}: {initiator} initiated shutdown"}
    return {"StateTransitionReason": transition, "StateReason": reason}


def _tags(world: World, group: Json) -> dict[str, str]:
    template = group.get("customLaunchTemplate")
    if template is None or not world.behaviour.instances_name_custom_template:
        template = {"id": catalogue.PCS_OWN_TEMPLATE, "version": "1"}
    known = catalogue.LAUNCH_TEMPLATES.get(template["id"])
    return {
        "aws:pcs:cluster-id": group["clusterId"],
        "aws:pcs:compute-node-group-id": group["id"],
        "AWSPCSManaged": "",
        "aws:ec2launchtemplate:id": template["id"],
        "aws:ec2launchtemplate:version": known.number(template["version"]) if known else template["version"],
    }
