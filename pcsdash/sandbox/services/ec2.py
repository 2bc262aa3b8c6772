"""EC2's Describe calls for what node groups are made from, and for their instances."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from pcsdash.sandbox import catalogue, nodes
from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.instance_types import INSTANCE_TYPES, InstanceType
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import Ec2Protocol
from pcsdash.sandbox.service import Codes, Request, Service, page
from pcsdash.sandbox.services.ec2_instances import instances_of
from pcsdash.sandbox.state import Kind, Region, Resource

CODES = Codes(
    invalid="InvalidParameterValue",
    denied="UnauthorizedOperation",
    throttled="RequestLimitExceeded",
    internal="InternalError",
    unknown_key="AuthFailure",
    expired="RequestExpired",
    unknown_operation="InvalidAction",
    bad_page="InvalidPaginationToken",
    denied_status=403,
    throttled_status=503,
)


def _at(value: Any, path: list[str]) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _at(item, path)
    elif not path:
        yield str(value).lower() if isinstance(value, bool) else str(value)
    elif path[0] in value:
        yield from _at(value[path[0]], path[1:])


def _filtered(request: Request, items: list[Json], paths: dict[str, str]) -> list[Json]:
    """Apply `Filters`, given the dotted path that each filter's name stands for."""
    paths = paths | {"tag-key": "Tags.Key"}
    for entry in request.params.get("Filters", []):
        name = entry.get("Name", "")
        if name not in paths and not name.startswith("tag:"):
            raise AwsError(CODES.invalid, f"The filter '{name}' is invalid")
        globs = (
            re.escape(value).replace(r"\*", ".*").replace(r"\?", ".") for value in entry.get("Values", [])
        )
        matches = re.compile("|".join(globs)).fullmatch
        items = [item for item in items if any(map(matches, _filter_values(item, name, paths)))]
    return items


def _filter_values(item: Json, name: str, paths: dict[str, str]) -> Iterator[str]:
    if name in paths:
        return _at(item, paths[name].split("."))
    return (tag["Value"] for tag in item.get("Tags", []) if tag["Key"] == name.removeprefix("tag:"))


def _chosen(request: Request, items: list[Json], parameter: str, member: str, code: str) -> list[Json]:
    """Keep what a parameter such as `SubnetIds` names. Naming what does not exist is an error."""
    wanted = request.params.get(parameter)
    if not wanted:
        return items
    if missing := set(wanted) - {item[member] for item in items}:
        raise AwsError(code, f"The {member} '{min(missing)}' does not exist")
    return [item for item in items if item[member] in wanted]


def _paged(request: Request, member: str, items: list[Json]) -> Json:
    if request.params.get("DryRun"):
        raise AwsError("DryRunOperation", "Request would have succeeded, but DryRun flag is set.", 412)
    shown, more = page(request, CODES, items, request.params.get("MaxResults") or 1000)
    return {member: shown, **more}


def describe_subnets(request: Request) -> Json:
    subnets = [
        {
            "SubnetId": identifier,
            "VpcId": catalogue.VPC if identifier in catalogue.SUBNETS else catalogue.OTHER_VPC,
            "OwnerId": request.region.account,
            "State": "available",
            "AvailabilityZone": request.region.name + zone,
            "CidrBlock": f"10.0.{number * 16}.0/20",
            "AvailableIpAddressCount": 4091,
            "Tags": [
                {"Key": "Name", "Value": f"{'hpc' if identifier in catalogue.SUBNETS else 'web'}-{zone}"}
            ],
        }
        for number, (identifier, zone) in enumerate(
            zip([*catalogue.SUBNETS, catalogue.OTHER_SUBNET], "abca", strict=True)
        )
    ]
    subnets = _chosen(request, subnets, "SubnetIds", "SubnetId", "InvalidSubnetID.NotFound")
    paths = {
        "subnet-id": "SubnetId",
        "vpc-id": "VpcId",
        "state": "State",
        "availability-zone": "AvailabilityZone",
    }
    return _paged(request, "Subnets", _filtered(request, subnets, paths))


def describe_security_groups(request: Request) -> Json:
    purposes = {
        "hpc-cluster": "Controller and nodes",
        "hpc-ssh": "SSH to login nodes",
        "hpc-storage": "File systems",
    }
    groups = [
        {"GroupId": identifier, "GroupName": name, "Description": purposes[name], "VpcId": catalogue.VPC}
        for identifier, name in zip(catalogue.SECURITY_GROUPS, purposes, strict=True)
    ]
    groups = _chosen(request, groups, "GroupIds", "GroupId", "InvalidGroup.NotFound")
    groups = _chosen(request, groups, "GroupNames", "GroupName", "InvalidGroup.NotFound")
    paths = {"group-id": "GroupId", "group-name": "GroupName", "vpc-id": "VpcId"}
    return _paged(request, "SecurityGroups", _filtered(request, groups, paths))


def describe_launch_templates(request: Request) -> Json:
    found = [
        {
            "LaunchTemplateId": identifier,
            "LaunchTemplateName": template.name,
            "CreateTime": catalogue.CREATED,
            "DefaultVersionNumber": 1,
            "LatestVersionNumber": len(template.versions),
        }
        for identifier, template in catalogue.LAUNCH_TEMPLATES.items()
    ]
    found = _chosen(
        request, found, "LaunchTemplateIds", "LaunchTemplateId", "InvalidLaunchTemplateId.NotFound"
    )
    code = "InvalidLaunchTemplateName.NotFoundException"
    found = _chosen(request, found, "LaunchTemplateNames", "LaunchTemplateName", code)
    found = _filtered(request, found, {"launch-template-name": "LaunchTemplateName"})
    return _paged(request, "LaunchTemplates", found)


def describe_launch_template_versions(request: Request) -> Json:
    named = request.params.get("LaunchTemplateId") or request.params.get("LaunchTemplateName")
    known = catalogue.LAUNCH_TEMPLATES | request.region.templates
    templates = {key: each for key, each in known.items() if named in (None, key, each.name)}
    if not templates:
        raise AwsError("InvalidLaunchTemplateId.NotFound", f"The launch template '{named}' does not exist")
    wanted = request.params.get("Versions", [])
    versions = [
        {
            "LaunchTemplateId": identifier,
            "LaunchTemplateName": template.name,
            "VersionNumber": number,
            "DefaultVersion": number == 1,
            "CreateTime": catalogue.CREATED,
            "LaunchTemplateData": data,
        }
        for identifier, template in templates.items()
        for number, data in enumerate(template.versions, 1)
        if not wanted or str(number) in map(template.number, wanted)
    ]
    if not versions:
        raise AwsError("InvalidLaunchTemplateId.VersionNotFound", f"Could not find version {wanted[0]}")
    paths = {"is-default-version": "DefaultVersion", "image-id": "LaunchTemplateData.ImageId"}
    return _paged(request, "LaunchTemplateVersions", _filtered(request, versions, paths))


def _instance_type(name: str, facts: InstanceType) -> Json:
    gpus = {"Gpus": [{"Name": facts.gpu_name, "Manufacturer": "NVIDIA", "Count": facts.gpus}]}
    return {
        "InstanceType": name,
        "CurrentGeneration": True,
        "ProcessorInfo": {"SupportedArchitectures": [facts.architecture]},
        "VCpuInfo": {"DefaultVCpus": facts.vcpus},
        "MemoryInfo": {"SizeInMiB": facts.memory_gib * 1024},
        **({"GpuInfo": gpus} if facts.gpus else {}),
    }


def describe_instance_types(request: Request) -> Json:
    types = [_instance_type(name, facts) for name, facts in INSTANCE_TYPES.items()]
    types = _chosen(request, types, "InstanceTypes", "InstanceType", "InvalidInstanceType")
    paths = {
        "instance-type": "InstanceType",
        "current-generation": "CurrentGeneration",
        "processor-info.supported-architecture": "ProcessorInfo.SupportedArchitectures",
    }
    return _paged(request, "InstanceTypes", _filtered(request, types, paths))


def describe_key_pairs(request: Request) -> Json:
    pairs = [
        {"KeyName": name, "KeyPairId": f"key-0a1b2c3d4e5f6000{number}", "KeyType": "ed25519"}
        for number, name in enumerate(catalogue.KEY_PAIRS, 1)
    ]
    pairs = _chosen(request, pairs, "KeyNames", "KeyName", "InvalidKeyPair.NotFound")
    return {"KeyPairs": _filtered(request, pairs, {"key-name": "KeyName", "key-pair-id": "KeyPairId"})}


def _images_in(region: Region) -> list[Json]:
    own = [
        {
            "ImageId": identifier,
            "Name": f"hpc-al2023-{architecture}-slurm-{version}"
            + "-broken" * (identifier == catalogue.BROKEN_AMI),
            "Architecture": architecture,
            "CreationDate": f"20{version.replace('.', '-')}-28T09:00:00.000Z",
            **({"DeprecationTime": "2026-05-28T09:00:00.000Z"} if version == "24.05" else {}),
        }
        for identifier, (architecture, version) in catalogue.IMAGES.items()
    ]
    public = [
        {
            "ImageId": identifier,
            "Name": f"aws-pcs-ready-dlami-base-ubuntu2404-{architecture}-20261102",
            "Description": "PCS Agent: 1.6.0-1. Slurm: 25.05.7-1, 25.11.2-1, 26.05.1-1.",
            "Architecture": architecture,
            "CreationDate": "2026-11-02T09:00:00.000Z",
            "OwnerId": "999988887777",
            "ImageOwnerAlias": "amazon",
        }
        for architecture, identifier in catalogue.DLAMIS.items()
    ]
    images = {each["ImageId"]: each for each in own + public} | region.images
    return [{"State": "available", "OwnerId": region.account, **each} for each in images.values() if each]


def describe_images(request: Request) -> Json:
    images = _chosen(request, _images_in(request.region), "ImageIds", "ImageId", "InvalidAMIID.NotFound")
    if asked := request.params.get("Owners"):
        owners = {request.region.account if each == "self" else each for each in asked}
        images = [each for each in images if owners & {each["OwnerId"], each.get("ImageOwnerAlias")}]
    if not request.params.get("IncludeDisabled"):
        images = [each for each in images if each["State"] != "disabled"]
    paths = {"image-id": "ImageId", "name": "Name", "state": "State", "architecture": "Architecture"}
    return _paged(request, "Images", _filtered(request, images, paths))


def describe_instances(request: Request) -> Json:
    # Instances hold still between the pages of one listing.
    instances = instances_of(request.world, request.region, catch_up="NextToken" not in request.params)
    instances = _chosen(request, instances, "InstanceIds", "InstanceId", "InvalidInstanceID.NotFound")
    paths = {
        "instance-id": "InstanceId",
        "instance-state-name": "State.Name",
        "instance-type": "InstanceType",
        "image-id": "ImageId",
        "subnet-id": "SubnetId",
        "vpc-id": "VpcId",
    }
    reservations = [
        {
            "ReservationId": "r" + each["InstanceId"][1:],
            "OwnerId": request.region.account,
            "Instances": [each],
        }
        for each in _filtered(request, instances, paths)
    ]
    return _paged(request, "Reservations", reservations)


def _node_groups(region: Region) -> Iterator[Resource]:
    return (group for cluster in region.clusters.values() for group in cluster.live_children(Kind.NODE_GROUP))


def get_console_output(request: Request) -> Json:
    wanted = request.params["InstanceId"]
    for group in _node_groups(request.region):
        if instance := next((each for each in group.nodes.instances if each.id == wanted), None):
            output = base64.b64encode(nodes.console_output(group, instance).encode()).decode()
            return {"InstanceId": wanted, **({"Output": output} if output else {})}
    raise AwsError("InvalidInstanceID.NotFound", f"The instance ID '{wanted}' does not exist")


def describe_capacity_reservations(request: Request) -> Json:
    found = []
    for group in _node_groups(request.region):
        if block := group.nodes.block:
            nodes.reconcile(request.world, group.cluster)
            size = 0 if block.state == "scheduled" else block.size
            size_tag = "aws:ec2capacityreservation:incrementalRequestedQuantity"
            found.append(
                {
                    "CapacityReservationId": block.id,
                    "OwnerId": request.region.account,
                    "ReservationType": "capacity-block",
                    "State": block.state,
                    "InstanceType": group.document["instanceConfigs"][0]["instanceType"],
                    "AvailabilityZone": f"{request.region.name}a",
                    "TotalInstanceCount": size,
                    "AvailableInstanceCount": max(size - len(group.nodes.running), 0),
                    "Tags": [{"Key": size_tag, "Value": str(block.size)}],
                    "StartDate": block.starts,
                    "EndDate": block.ends,
                    "EndDateType": "limited",
                }
            )
    code = "InvalidCapacityReservationId.NotFound"
    found = _chosen(request, found, "CapacityReservationIds", "CapacityReservationId", code)
    return _paged(request, "CapacityReservations", _filtered(request, found, {"state": "State"}))


SERVICE = Service(
    "ec2",
    Ec2Protocol(),
    CODES,
    {
        "DescribeSubnets": describe_subnets,
        "DescribeSecurityGroups": describe_security_groups,
        "DescribeLaunchTemplates": describe_launch_templates,
        "DescribeLaunchTemplateVersions": describe_launch_template_versions,
        "DescribeInstanceTypes": describe_instance_types,
        "DescribeKeyPairs": describe_key_pairs,
        "DescribeImages": describe_images,
        "DescribeInstances": describe_instances,
        "GetConsoleOutput": get_console_output,
        "DescribeCapacityReservations": describe_capacity_reservations,
    },
)
