"""The fixed EC2 and IAM resources that every account has in every region. Seeded resources use them."""

from datetime import UTC, datetime
from typing import NamedTuple

from pcsdash.sandbox.model import Json

CREATED = datetime(2025, 1, 15, 9, tzinfo=UTC)

VPC = "vpc-0a1b2c3d4e5f60001"
OTHER_VPC = "vpc-0a1b2c3d4e5f60002"
SUBNETS = ("subnet-0a1b2c3d4e5f60001", "subnet-0a1b2c3d4e5f60002", "subnet-0a1b2c3d4e5f60003")
OTHER_SUBNET = "subnet-0a1b2c3d4e5f60004"
"""In `OTHER_VPC`, so no group of a seeded cluster can use it."""
SECURITY_GROUPS = ("sg-0a1b2c3d4e5f60001", "sg-0a1b2c3d4e5f60002", "sg-0a1b2c3d4e5f60003")
KEY_PAIRS = ("hpc-admin", "break-glass")

AMI = "ami-0a1b2c3d4e5f62511"
BROKEN_AMI = "ami-0badbadbadbad2605"
"""PCS accepts it, but its nodes never join their cluster."""
IMAGES = {
    "ami-0a1b2c3d4e5f62405": ("x86_64", "24.05"),
    "ami-0a1b2c3d4e5f62411": ("x86_64", "24.11"),
    "ami-0a1b2c3d4e5f62505": ("x86_64", "25.05"),
    AMI: ("x86_64", "25.11"),
    BROKEN_AMI: ("x86_64", "26.05"),
    "ami-0a1b2c3d4e5f62605": ("x86_64", "26.05"),
    "ami-0a1b2c3d4e5fa2511": ("arm64", "25.11"),
    "ami-0a1b2c3d4e5fa2605": ("arm64", "26.05"),
}
"""ID to architecture and Slurm version."""
DLAMIS = {"x86_64": "ami-0d1a2b3c4d5e6f086", "arm64": "ami-0d1a2b3c4d5e6fa64"}
"""AWS's own images, which its public parameters name."""


class Template(NamedTuple):
    name: str
    versions: list[Json]
    """Version 1, which is the default, comes first."""

    def number(self, version: str) -> str:
        return {"$Default": "1", "$Latest": str(len(self.versions))}.get(version, version)

    def data(self, version: str) -> Json | None:
        return {str(number): data for number, data in enumerate(self.versions, 1)}.get(self.number(version))


LAUNCH_TEMPLATE = "lt-0a1b2c3d4e5f60001"
PCS_OWN_TEMPLATE = "lt-0a1b2c3d4e5f60009"
_PLAIN: Json = {"ImageId": AMI, "SecurityGroupIds": [SECURITY_GROUPS[0]]}
LAUNCH_TEMPLATES = {
    LAUNCH_TEMPLATE: Template(
        "hpc-compute",
        [_PLAIN, _PLAIN | {"KeyName": KEY_PAIRS[0]}, _PLAIN | {"ImageId": "ami-0a1b2c3d4e5f62605"}],
    ),
    "lt-0a1b2c3d4e5f60002": Template(
        "gpu-capacity-block",
        [
            {
                "InstanceType": "p5.48xlarge",
                "InstanceMarketOptions": {"MarketType": "capacity-block"},
                "NetworkInterfaces": [
                    {"DeviceIndex": 0, "InterfaceType": "efa", "Groups": [SECURITY_GROUPS[0]]}
                ],
            }
        ],
    ),
    PCS_OWN_TEMPLATE: Template("pcs-compute-do-not-delete", [_PLAIN]),
}

INSTANCE_PROFILE = "AWSPCS-compute"
INSTANCE_PROFILES = {
    INSTANCE_PROFILE: "/AWSPCS-compute",
    "hpc-login": "/aws-pcs/hpc-login",
    "web-server": "/web-server",
}
"""Name to its role's path and name. PCS accepts only the first two."""
