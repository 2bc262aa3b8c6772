"""AMIs, the architectures of instance types, and the parameters and templates that name AMIs.

Each function can raise an AwsError.
"""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

from pcsdash.aws.calls import Place, call, pages
from pcsdash.aws.errors import Refused
from pcsdash.pcs.images import Image, slurm_versions_in
from pcsdash.text import storable

_VALUES_PER_FILTER = 100
_AWS_IMAGES = ["aws-pcs-sample_ami-*", "aws-pcs-ready-*"]


def describe_images(place: Place, ids: Iterable[str]) -> dict[str, Image]:
    """Those that the account can see in the region. With `ImageIds`, one missing ID would fail the call."""
    every = {"IncludeDeprecated": True, "IncludeDisabled": True}
    batches = (_images(place, Filters=filters, **every) for filters in _filters("image-id", ids))
    return {image.id: image for batch in batches for image in batch}


def offered_images(place: Place) -> list[Image]:
    """The account's own images, and those that AWS makes for PCS."""
    by_name = [{"Name": "name", "Values": _AWS_IMAGES}]
    found = [*_images(place, Owners=["self"]), *_images(place, Owners=["amazon"], Filters=by_name)]
    return [image for image in found if image.state == "available"]


def architectures_of(place: Place, instance_types: Iterable[str]) -> dict[str, list[str]]:
    return {
        each["InstanceType"]: each["ProcessorInfo"]["SupportedArchitectures"]
        for each in _types(place, instance_types)
    }


def memory_of(place: Place, instance_types: Iterable[str]) -> dict[str, int]:
    """In megabytes."""
    return {each["InstanceType"]: each["MemoryInfo"]["SizeInMiB"] for each in _types(place, instance_types)}


def _types(place: Place, instance_types: Iterable[str]) -> Iterator[dict[str, Any]]:
    for filters in _filters("instance-type", instance_types):
        yield from pages(place, "ec2:DescribeInstanceTypes", "InstanceTypes", Filters=filters)


def template_data(place: Place, template_id: str, version: str) -> dict[str, Any]:
    """What one version of a launch template says. It is empty if there is no such version."""
    try:
        reply = call(
            place, "ec2:DescribeLaunchTemplateVersions", LaunchTemplateId=template_id, Versions=[version]
        )
    except Refused as error:
        if error.code.startswith("InvalidLaunchTemplate"):
            return {}
        raise
    return next((each.get("LaunchTemplateData", {}) for each in reply["LaunchTemplateVersions"]), {})


def read_parameter(place: Place, name: str) -> str:
    """A SecureString is not decrypted."""
    return str(call(place, "ssm:GetParameter", Name=name)["Parameter"]["Value"])


def _filters(name: str, values: Iterable[str]) -> Iterator[list[dict[str, Any]]]:
    distinct = sorted(set(values))
    for start in range(0, len(distinct), _VALUES_PER_FILTER):
        yield [{"Name": name, "Values": distinct[start : start + _VALUES_PER_FILTER]}]


def _images(place: Place, **request: Any) -> Iterator[Image]:
    for each in pages(place, "ec2:DescribeImages", "Images", **request):
        name = storable(each.get("Name", ""))
        yield Image(
            id=each["ImageId"],
            name=name,
            architecture=each.get("Architecture", ""),
            state=each.get("State", "") if each.get("ImageAllowed", True) else "not allowed in this account",
            created_on=_day(each.get("CreationDate")),
            deprecated_on=_day(each.get("DeprecationTime")),
            slurm_versions=slurm_versions_in(f"{name} {each.get('Description', '')}"),
        )


def _day(time: str | None) -> date | None:
    return date.fromisoformat(time[:10]) if time else None
