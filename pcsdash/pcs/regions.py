"""Where PCS runs. botocore's model lists no regions for it."""

import re

REGIONS = (
    "us-east-1", "us-east-2", "us-west-1", "us-west-2", "ca-central-1", "sa-east-1", "af-south-1",
    "eu-central-1", "eu-north-1", "eu-south-1", "eu-south-2", "eu-west-1", "eu-west-2", "eu-west-3",
    "ap-south-1", "ap-south-2", "ap-northeast-1", "ap-northeast-2", "ap-northeast-3", "ap-southeast-1",
    "ap-southeast-2", "ap-southeast-3", "ap-southeast-4", "ap-southeast-5", "ap-southeast-6",
    "us-gov-east-1", "us-gov-west-1",
)  # fmt: skip

# Every other region of the `aws` partition, including any that AWS adds, is off until an account enables it.
_ON_BY_DEFAULT = (
    "us-east-1", "us-east-2", "us-west-1", "us-west-2", "ca-central-1", "sa-east-1", "eu-central-1",
    "eu-north-1", "eu-west-1", "eu-west-2", "eu-west-3", "ap-south-1", "ap-northeast-1", "ap-northeast-2",
    "ap-northeast-3", "ap-southeast-1", "ap-southeast-2",
)  # fmt: skip


def is_opt_in(region: str) -> bool:
    return partition_of(region) == "aws" and region not in _ON_BY_DEFAULT


def is_region(name: str) -> bool:
    """Whether the name has a region's form. One that is not in REGIONS may simply be newer."""
    return len(name) <= 32 and re.fullmatch(r"[a-z]{2,4}(-[a-z]+)+-[0-9]{1,2}", name) is not None


def partition_of(region: str) -> str:
    if region.startswith("us-gov-"):
        return "aws-us-gov"
    return "aws-cn" if region.startswith("cn-") else "aws"


def console_url(region: str, service: str, fragment: str = "") -> str:
    host = {
        "aws": f"{region}.console.aws.amazon.com",
        "aws-us-gov": "console.amazonaws-us-gov.com",
        "aws-cn": "console.amazonaws.cn",
    }[partition_of(region)]
    return f"https://{host}/{service}/home?region={region}#{fragment}"
