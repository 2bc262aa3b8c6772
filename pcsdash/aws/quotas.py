"""An account's quotas in a region, and the sizes of the instance types that count against them."""

from collections.abc import Callable, Iterable
from typing import Any

from pcsdash.aws.calls import Place, call, pages
from pcsdash.aws.errors import AwsError
from pcsdash.pcs.quotas import CLUSTER_QUOTA, Size


def read_sizes(place: Place, instance_types: Iterable[str]) -> dict[str, Size]:
    """A type that the region does not offer is left out."""
    named = [{"Name": "instance-type", "Values": sorted(instance_types)}]
    return {
        each["InstanceType"]: Size(
            vcpus=each["VCpuInfo"]["DefaultVCpus"],
            gpus=sum(gpu.get("Count", 0) for gpu in each.get("GpuInfo", {}).get("Gpus", ())),
        )
        for each in pages(place, "ec2:DescribeInstanceTypes", "InstanceTypes", Filters=named)
    }


def read_quotas(
    place: Place, codes: Iterable[str], renew: Callable[[], None] = lambda: None
) -> dict[str, int]:
    """By code. One that Service Quotas does not have in the region is left out."""
    values = {}
    for code in sorted(codes):
        renew()
        if (value := _value(place, code)) is not None:
            values[code] = int(value)
    return values


def _value(place: Place, code: str) -> float | None:
    quota = {"ServiceCode": "pcs" if code == CLUSTER_QUOTA else "ec2", "QuotaCode": code}
    # A quota that was never changed may have no applied value.
    applied = _value_in(lambda: call(place, "servicequotas:GetServiceQuota", **quota))
    if applied is not None:
        return applied
    return _value_in(lambda: call(place, "servicequotas:GetAWSDefaultServiceQuota", **quota))


def _value_in(read: Callable[[], dict[str, Any]]) -> float | None:
    try:
        value: float | None = read().get("Quota", {}).get("Value")
    except AwsError as error:
        if error.code == "NoSuchResourceException":
            return None
        raise
    return value
