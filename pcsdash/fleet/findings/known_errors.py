"""Errors from PCS whose cause is known. AWS publishes no list of codes, so most are matched by their text."""

import re
from dataclasses import dataclass

_GUIDE = "https://docs.aws.amazon.com/pcs/latest/userguide/{}.html"


@dataclass(frozen=True)
class KnownError:
    cause: str
    fix: str
    url: str


def _known(cause: str, fix: str, page: str) -> KnownError:
    return KnownError(cause, fix, _GUIDE.format(page))


# The first pattern that is found in "code: message" wins.
_KNOWN = {
    r"settings of the cluster might be incompatible": _known(
        "Slurm would not start with the new custom settings, so AWS rolled them back. Some combinations "
        "pass AWS's checks and fail only when they are applied.",
        "Turn on the scheduler logs, which name the setting. Correct it and try again.",
        "slurm-custom-settings-troubleshooting",
    ),
    r"IamInstanceProfileNotFound|Instance Profile \S+ cannot be found": _known(
        "The instance profile does not exist, or was so new that IAM did not show it to PCS yet.",
        "Check the profile's ARN and try again. A node group that is CREATE_FAILED must be deleted first.",
        "security-instance-profiles",
    ),
    r"role associated with the instance profile": _known(
        "The role inside the instance profile is not one that PCS may use.",
        "Use a role whose name starts with AWSPCS or whose path has /aws-pcs/, and allow it "
        "pcs:RegisterComputeNodeGroupInstance.",
        "security-instance-profiles",
    ),
    r"Scheduler version not found|doesn't support the scheduler version": _known(
        "AWS does not offer that Slurm version, or no longer does.",
        "Choose a version before its end of life. An upgrade goes up by at most three releases.",
        "slurm-versions",
    ),
    r"is only supported for Slurm version": _known(
        "The setting is newer than the cluster's Slurm.",
        "Leave it out, or upgrade the cluster first.",
        "working-with_clusters_version_update",
    ),
    r"can't delete the compute node group .* associated queues": _known(
        "A queue still sends jobs to this node group.",
        "Take the node group out of each queue, or delete those queues, and delete it again.",
        "working-with_cng_delete",
    ),
    r"can't delete the cluster .* associated queues": _known(
        "The cluster still has queues or node groups.",
        "Delete its queues, then its node groups, and then the cluster.",
        "working-with_clusters_delete",
    ),
    r"either specify Groups for each network interface": _known(
        "The launch template gives security groups both for the instance and for its network interfaces.",
        "Make a version of the template that gives them in one place, and point the node group at it.",
        "working-with_cng_update",
    ),
    r"must specify at least 1 security group": _known(
        "Neither the node group nor its launch template names a security group.",
        "Give the node group a security group, or use a template version that has one.",
        "working-with_cng_instance-settings",
    ),
    r"has no image ID set, and the request doesn.t specify an amiId": _known(
        "Neither the node group nor its launch template names an AMI.",
        "Give the node group an AMI, or use a template version that has one.",
        "working-with_cng_instance-settings",
    ),
    r"Cannot use securityGroupIds with a launch template that defines NetworkInterfaces": _known(
        "The launch template defines network interfaces, as for EFA, so the node group cannot have security "
        "groups of its own.",
        "Remove the node group's security groups, and name them on each of the template's interfaces.",
        "working-with_cng_instance-settings",
    ),
    r"couldn.t find the key pair you specified in sshKeyName": _known(
        "This account has no key pair of that name in the region.",
        "Correct the name, or import the key pair into the region.",
        "working-with_cng_instance-settings",
    ),
    r"don.t have permission to perform ec2:DescribeKeyPairs": _known(
        "PCS looks the key pair up with the caller's permissions, which lack ec2:DescribeKeyPairs.",
        "Attach the current write policy to the role that pcsdash uses in this account.",
        "working-with_cng_instance-settings",
    ),
    r"1 or more required parameters are missing": _known(
        "AWS does not say which. It has been seen to answer so for a new cluster with no security group.",
        "Check that the request names both a subnet and a security group.",
        "working-with_clusters_create",
    ),
    r"more than 50 user tags": _known(
        "A resource takes at most 50 tags of your own.",
        "Remove some tags before you add others.",
        "service-endpoints-quotas",
    ),
    r"ServiceQuotaExceeded": _known(
        "A quota is used up. AWS also says this while another cluster is being created in the region.",
        "Wait for that cluster, delete what is not needed, or ask AWS for a higher quota.",
        "service-endpoints-quotas",
    ),
    r"^SUSPENDED: ": _known(
        "AWS suspends a cluster whose Slurm version is past its grace period, or has a serious "
        "vulnerability. Its controller, instances and jobs have ended.",
        "Export the configuration and make a new cluster on a supported version. Then delete this one, "
        "which still counts against the quota.",
        "slurm-versions_faq",
    ),
    r"\bCREATE_FAILED\b": _known(
        "AWS accepted the request and could not create the resource. It keeps its name until it is deleted.",
        "Fix the cause. Then delete it and create it again: its Delete page can plan both as one change.",
        "troubleshooting",
    ),
    r"^UPDATE_FAILED: ": _known(
        "AWS accepted an update and could not complete it.",
        "Send a corrected update or, after a passing fault, the same one again.",
        "working-with_clusters_update_troubleshooting",
    ),
}


def known_error(code: str, message: str) -> KnownError | None:
    text = f"{code}: {message[:2000]}"
    return next((known for pattern, known in _KNOWN.items() if re.search(pattern, text)), None)
