"""AWS's quotas. An account may have had a default raised, so passing one is never refused."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypedDict

from pcsdash.pcs.facts import instance_types, purchase_option
from pcsdash.pcs.fields import MAXIMUM
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.spec import Spec

QUOTAS = {Kind.CLUSTER: 5, Kind.NODE_GROUP: 10, Kind.QUEUE: 10}
TAG_QUOTA = 50
INSTANCE_LIMITS = {"SMALL": 32, "MEDIUM": 512, "LARGE": 2048}
CLUSTER_QUOTA = "L-0ADE95E3"

# EC2's vCPU quotas: the letters that start a type's name, the class, and its On-Demand and Spot codes.
_CLASSES = (
    ("hpc", "HPC", "L-F7808C92", ""),
    ("trn", "Trn", "L-2C3B7624", "L-6B0D517C"),
    ("inf", "Inf", "L-1945791B", "L-B5D1601B"),
    ("dl", "DL", "L-6E869C2A", "L-85EED4F7"),
    ("g|gr|vt", "G and VT", "L-DB2E81BA", "L-3819A6DF"),
    ("p", "P", "L-417A185B", "L-7212CCBC"),
    ("f", "F", "L-74FC7D96", "L-88CF9481"),
    ("x", "X", "L-7295265B", "L-E3A00192"),
    ("u", "High Memory", "L-43DA4232", ""),
    ("[acdhimrtz]|im|is", "Standard", "L-1216C47A", "L-34B43A08"),
)


class Size(TypedDict):
    """Of one instance."""

    vcpus: int
    gpus: int


@dataclass(frozen=True, order=True)
class VcpuQuota:
    name: str  # such as "On-Demand P"
    code: str

    def shortfall(self, region: str, needed: int, allowed: int) -> str:
        return (
            f"At their maximums, the node groups in {region} need {needed:,} vCPUs of {self.name} instances, "
            f"and the quota is {allowed:,}."
        )

    @property
    def remedy(self) -> str:
        return (
            f"Ask for more in Service Quotas (EC2, {self.code}), or lower the maximums. Launches beyond the "
            "quota fail, and the account's other instances count against it too."
        )


def size_of(group: Spec, sizes: Mapping[str, Size]) -> Size | None:
    """PCS makes a group's instance types agree on vCPUs and GPUs, so any one of them answers."""
    return next((sizes[name] for name in instance_types(group) if name in sizes), None)


def vcpu_quota_of(group: Spec) -> VcpuQuota | None:
    """None for reserved capacity, and for a group that can draw on more than one quota."""
    quotas = {_quota_of(name, purchase_option(group)) for name in instance_types(group)}
    return quotas.pop() if len(quotas) == 1 else None


def _quota_of(instance_type: str, option: str) -> VcpuQuota | None:
    for letters, name, on_demand, spot in _CLASSES:
        if re.match(rf"({letters})[\d-]", instance_type):
            word, code = {"ONDEMAND": ("On-Demand", on_demand), "SPOT": ("Spot", spot)}.get(option, ("", ""))
            return VcpuQuota(f"{word} {name}", code) if code else None
    return None


def vcpus_needed(groups: Iterable[Spec], sizes: Mapping[str, Size]) -> Counter[VcpuQuota]:
    """What the groups take of each quota, if all are at their maximum."""
    needed: Counter[VcpuQuota] = Counter()
    for group in groups:
        if (quota := vcpu_quota_of(group)) and (size := size_of(group, sizes)):
            needed[quota] += size["vcpus"] * (dig(group, MAXIMUM) or 0)
    return needed
