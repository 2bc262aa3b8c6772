"""Choices for forms' pickers. Each needs one optional permission, and forms work without it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any

from pcsdash.aws.calls import Place, call, pages
from pcsdash.aws.images import offered_images

# PCS creates these from users' launch templates. They must never be passed back to PCS.
_PCS_OWN_TEMPLATES = "pcs-*-do-not-delete"


class Picker(StrEnum):
    SUBNETS = "subnets"
    SECURITY_GROUPS = "security-groups"
    LAUNCH_TEMPLATES = "launch-templates"
    IMAGES = "images"
    KEY_PAIRS = "key-pairs"
    INSTANCE_TYPES = "instance-types"
    INSTANCE_PROFILES = "instance-profiles"

    @property
    def label(self) -> str:
        return self.replace("-", " ")


@dataclass(frozen=True)
class Option:
    value: str
    label: str


def options(place: Place, picker: Picker) -> list[Option]:
    """The picker's options, sorted. Raises an AwsError."""
    found = _LISTERS[picker](place)
    by_value = picker in (Picker.INSTANCE_TYPES, Picker.KEY_PAIRS)
    return sorted(found, key=lambda option: option.value if by_value else option.label.lower())


def _option(value: str, *facts: object) -> Option:
    return Option(value, " · ".join(str(fact) for fact in facts if fact))


def _subnets(place: Place) -> Iterator[Option]:
    for subnet in pages(place, "ec2:DescribeSubnets", "Subnets"):
        name = next((tag["Value"] for tag in subnet.get("Tags", ()) if tag["Key"] == "Name"), "")
        ipv6 = subnet.get("Ipv6CidrBlockAssociationSet") and "IPv6"
        facts = (subnet.get(key) for key in ("AvailabilityZone", "CidrBlock", "VpcId"))
        yield _option(subnet["SubnetId"], name, *facts, ipv6)


def _security_groups(place: Place) -> Iterator[Option]:
    for group in pages(place, "ec2:DescribeSecurityGroups", "SecurityGroups"):
        yield _option(group["GroupId"], group.get("GroupName"), group.get("VpcId"))


def _launch_templates(place: Place) -> Iterator[Option]:
    for template in pages(place, "ec2:DescribeLaunchTemplates", "LaunchTemplates"):
        if not fnmatchcase(name := template["LaunchTemplateName"], _PCS_OWN_TEMPLATES):
            default, latest = template["DefaultVersionNumber"], template["LatestVersionNumber"]
            yield _option(template["LaunchTemplateId"], name, f"default version {default}, latest {latest}")


def _images(place: Place) -> Iterator[Option]:
    for image in offered_images(place):
        slurm = image.slurm_versions and f"Slurm {', '.join(image.slurm_versions)}"
        yield _option(image.id, image.name, image.architecture, slurm, image.created_on)


def _key_pairs(place: Place) -> Iterator[Option]:
    for pair in call(place, "ec2:DescribeKeyPairs").get("KeyPairs", ()):
        yield _option(pair["KeyName"], pair.get("KeyType"))


def _instance_types(place: Place) -> Iterator[Option]:
    for each in pages(place, "ec2:DescribeInstanceTypes", "InstanceTypes", MaxResults=100):
        yield _option(each["InstanceType"], *_hardware(each))


def _hardware(instance_type: dict[str, Any]) -> Iterator[str]:
    if cpus := instance_type.get("VCpuInfo", {}).get("DefaultVCpus"):
        yield f"{cpus} vCPUs"
    if memory := instance_type.get("MemoryInfo", {}).get("SizeInMiB"):
        yield f"{memory / 1024:g} GiB"
    for gpu in instance_type.get("GpuInfo", {}).get("Gpus", ()):
        yield f"{gpu.get('Count', 1)} {gpu.get('Name', '')} GPU"
    yield from instance_type.get("ProcessorInfo", {}).get("SupportedArchitectures", ())


def _instance_profiles(place: Place) -> Iterator[Option]:
    for profile in pages(place, "iam:ListInstanceProfiles", "InstanceProfiles", token="Marker"):
        roles = (f"role {role['RoleName']}" for role in profile.get("Roles", ()))
        yield _option(profile["Arn"], profile["InstanceProfileName"], *roles)


_LISTERS: dict[Picker, Callable[[Place], Iterator[Option]]] = {
    Picker.SUBNETS: _subnets,
    Picker.SECURITY_GROUPS: _security_groups,
    Picker.LAUNCH_TEMPLATES: _launch_templates,
    Picker.IMAGES: _images,
    Picker.KEY_PAIRS: _key_pairs,
    Picker.INSTANCE_TYPES: _instance_types,
    Picker.INSTANCE_PROFILES: _instance_profiles,
}
