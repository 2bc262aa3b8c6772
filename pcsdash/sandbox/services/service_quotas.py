"""Service Quotas: EC2's vCPU quotas, and PCS's quota of clusters."""

from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import JsonProtocol
from pcsdash.sandbox.service import Codes, Request, Service

_CLUSTERS = ("pcs", "L-0ADE95E3")
_VCPU_CODES = {
    "L-1216C47A", "L-34B43A08", "L-DB2E81BA", "L-3819A6DF", "L-417A185B", "L-7212CCBC", "L-F7808C92",
    "L-2C3B7624", "L-6B0D517C", "L-1945791B", "L-B5D1601B", "L-6E869C2A", "L-85EED4F7", "L-74FC7D96",
    "L-88CF9481", "L-7295265B", "L-E3A00192", "L-43DA4232",
}  # fmt: skip
# Far above AWS's own, so that only a quota that was seeded gets in the way.
_DEFAULT_VCPUS = 10_000_000


def _reply(request: Request, clusters: int, vcpus: int | None) -> Json:
    service, code = request.params["ServiceCode"], request.params["QuotaCode"]
    is_vcpus = service == "ec2" and code in _VCPU_CODES
    value = clusters if (service, code) == _CLUSTERS else vcpus if is_vcpus else None
    if value is None:
        raise AwsError("NoSuchResourceException", "The specified quota does not exist.")
    return {"Quota": {"ServiceCode": service, "QuotaCode": code, "Value": float(value), "Adjustable": True}}


def get_service_quota(request: Request) -> Json:
    """A vCPU quota that was not seeded has no applied value."""
    applied = request.region.quotas.get(request.params["QuotaCode"])
    return _reply(request, request.world.behaviour.max_clusters, applied)


def get_default_quota(request: Request) -> Json:
    return _reply(request, 5, _DEFAULT_VCPUS)


SERVICE = Service(
    "service-quotas",
    JsonProtocol("1.1"),
    Codes(invalid="IllegalArgumentException", throttled="TooManyRequestsException"),
    {"GetServiceQuota": get_service_quota, "GetAWSDefaultServiceQuota": get_default_quota},
)
