"""The IAM actions that pcsdash needs, and the policies that grant them.

Each row of OPTIONAL is also a switch of the role template.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

BUCKET = "YOUR-BUCKET"


@dataclass(frozen=True)
class Need:
    sid: str
    purpose: str
    actions: tuple[str, ...]
    # Actions that AWS requires of the caller while it serves those calls, though pcsdash does not make them.
    implied: tuple[str, ...] = ()


def _actions(service: str, names: str) -> tuple[str, ...]:
    return tuple(f"{service}:{name}" for name in names.split())


READ = Need(
    "ReadPcs",
    "See clusters, node groups and queues",
    _actions("pcs", "ListClusters GetCluster ListComputeNodeGroups GetComputeNodeGroup ListQueues GetQueue")
    + _actions("pcs", "ListTagsForResource"),
)
WRITE = Need(
    "WritePcs",
    "Create, change, tag and delete them",
    _actions("pcs", "CreateCluster UpdateCluster DeleteCluster CreateQueue UpdateQueue DeleteQueue")
    + _actions("pcs", "CreateComputeNodeGroup UpdateComputeNodeGroup DeleteComputeNodeGroup")
    + _actions("pcs", "TagResource UntagResource"),
    _actions("ec2", "CreateFleet CreateNetworkInterface CreateTags RunInstances GetSecurityGroupsForVpc")
    + _actions("ec2", "DescribeImages DescribeInstanceTypeOfferings DescribeInstanceTypes DescribeKeyPairs")
    + _actions("ec2", "DescribeLaunchTemplates DescribeLaunchTemplateVersions DescribeSecurityGroups")
    + _actions("ec2", "DescribeSubnets DescribeVpcs DescribeCapacityReservations DescribeCapacityBlocks")
    + _actions("ec2", "DescribeCapacityBlockStatus")
    + _actions("iam", "GetInstanceProfile"),
)
OPTIONAL = (
    Need(
        "Pickers",
        "Offer lists to choose from in forms",
        _actions("ec2", "DescribeSubnets DescribeSecurityGroups DescribeLaunchTemplates DescribeKeyPairs")
        + _actions("ec2", "DescribeInstanceTypes")
        + _actions("iam", "ListInstanceProfiles"),
    ),
    Need(
        "Images",
        "Name and check AMIs",
        _actions("ec2", "DescribeImages DescribeInstanceTypes DescribeLaunchTemplateVersions"),
    ),
    Need("ImageParameters", "Read an AMI's ID from an SSM parameter", _actions("ssm", "GetParameter")),
    Need("Attribution", "Name who made an outside change", _actions("cloudtrail", "LookupEvents")),
    Need("Instances", "Show each node group's instances", _actions("ec2", "DescribeInstances")),
    Need("Capacity", "Chart capacity, node-hours and idle time", _actions("cloudwatch", "GetMetricData")),
    Need("InstanceSizes", "Count vCPUs and GPUs", _actions("ec2", "DescribeInstanceTypes")),
    Need("ScalingLog", "Say why launches fail", _actions("logs", "FilterLogEvents")),
    Need("ConsoleOutput", "Say why a node died while booting", _actions("ec2", "GetConsoleOutput")),
    Need(
        "Quotas",
        "Compare node groups with the vCPU quotas, and read the cluster quota",
        _actions("servicequotas", "GetServiceQuota GetAWSDefaultServiceQuota"),
    ),
    Need(
        "CapacityBlocks",
        "Show each node group's Capacity Block, and warn before it ends",
        _actions("ec2", "DescribeLaunchTemplateVersions DescribeCapacityReservations"),
    ),
    Need(
        "LogDelivery",
        "Show where logs are delivered",
        _actions("logs", "DescribeDeliverySources DescribeDeliveries DescribeDeliveryDestinations"),
    ),
    Need("SecretRotation", "See a cluster's secret rotate", _actions("secretsmanager", "DescribeSecret")),
    Need("SlurmView", "Read jobs and nodes with the JWT key", _actions("secretsmanager", "GetSecretValue")),
    Need("Doctor", "Let `pcsdash doctor` check the write policy", _actions("iam", "SimulatePrincipalPolicy")),
    Need(
        "Discovery",
        "List the organization's accounts, from its management account",
        _actions("organizations", "ListAccounts ListAccountsForParent ListOrganizationalUnitsForParent"),
    ),
    Need(
        "Buckets",
        "Publish filter scripts, reports and checkpoints; set a job submit plugin",
        _actions("s3", "PutObject GetObject"),
        _actions("s3", "GetObjectVersion"),
    ),
)
# For the server's own credentials. The queue's policy grants it, which is enough within one account.
EVENT_QUEUE = Need("EventQueue", "Read the event queue", _actions("sqs", "ReceiveMessage DeleteMessage"))

CALLABLE = frozenset(action for need in (READ, WRITE, *OPTIONAL, EVENT_QUEUE) for action in need.actions)


def read_policy(partition: str = "aws") -> dict[str, Any]:
    return _policy(_statement(READ, partition))


def write_policy(partition: str = "aws") -> dict[str, Any]:
    """The write policy, to attach together with the read policy."""
    roles = ("AWSPCS*", "*/AWSPCS*", "aws-pcs/*", "*/aws-pcs/*")
    secrets = _actions("secretsmanager", "CreateSecret RotateSecret TagResource")
    return _policy(
        _statement(WRITE, partition),
        _allow("ClusterSecrets", secrets, _secrets(partition)),
        _allow("PassNodeRoles", ("iam:PassRole",), [f"arn:{partition}:iam::*:role/{role}" for role in roles])
        | {"Condition": {"StringEquals": {"iam:PassedToService": "ec2.amazonaws.com"}}},
        _allow("ServiceLinkedRoles", ("iam:CreateServiceLinkedRole",), "*")
        | {
            "Condition": {"StringEquals": {"iam:AWSServiceName": ["pcs.amazonaws.com", "spot.amazonaws.com"]}}
        },
    )


def optional_policy(partition: str = "aws", only: Collection[str] | None = None) -> dict[str, Any]:
    """The optional policy. Statements are independent: remove any whose feature you do not want."""
    return _policy(*(_statement(need, partition) for need in OPTIONAL if only is None or need.sid in only))


def _statement(need: Need, partition: str) -> dict[str, Any]:
    resources: dict[str, str | list[str]] = {
        "secretsmanager": _secrets(partition),
        "s3": f"arn:{partition}:s3:::{BUCKET}/*",
        # Other parameters may hold secrets.
        "ssm": [f"arn:{partition}:ssm:*:*:parameter/{path}" for path in ("aws/service/*", "ami/*")],
    }
    service = need.actions[0].partition(":")[0]
    # Other log groups and consoles may hold secrets.
    if need.sid == "ScalingLog":
        resources[service] = [f"arn:{partition}:logs:*:*:log-group:*{word}*" for word in ("pcs", "PCS")]
    statement = _allow(need.sid, need.actions + need.implied, resources.get(service, "*"))
    if need.sid == "ConsoleOutput":
        statement["Condition"] = {"Null": {"aws:ResourceTag/AWSPCSManaged": "false"}}
    return statement


def _secrets(partition: str) -> str:
    return f"arn:{partition}:secretsmanager:*:*:secret:pcs!*"


def _allow(sid: str, actions: tuple[str, ...], resource: str | list[str]) -> dict[str, Any]:
    return {"Sid": sid, "Effect": "Allow", "Action": list(actions), "Resource": resource}


def _policy(*statements: dict[str, Any]) -> dict[str, Any]:
    return {"Version": "2012-10-17", "Statement": list(statements)}
