"""Words and pickers that make fields friendlier. A field works without them."""

from pcsdash.aws.pickers import Picker
from pcsdash.pcs.fields import Field, Impact, Shape
from pcsdash.web.wording import value_words

PICKERS = {
    "networking.subnetIds": Picker.SUBNETS,
    "networking.securityGroupIds": Picker.SECURITY_GROUPS,
    "subnetIds": Picker.SUBNETS,
    "securityGroupIds": Picker.SECURITY_GROUPS,
    "customLaunchTemplate.id": Picker.LAUNCH_TEMPLATES,
    "instanceConfigs": Picker.INSTANCE_TYPES,
    "iamInstanceProfileArn": Picker.INSTANCE_PROFILES,
    "amiId": Picker.IMAGES,
    "sshKeyName": Picker.KEY_PAIRS,
}

# What one entry of a list is called.
NOUNS = {
    "arguments": "argument",
    "computeNodeGroupConfigurations": "node group",
    "instanceConfigs": "instance type",
    "jobSubmitPlugins": "plugin",
    "nodeBootstrapped": "script",
    "nodeReady": "script",
    "securityGroupIds": "security group",
    "subnetIds": "subnet",
}

MEMBER_LABELS = {
    "checksum": "SHA-256 checksum (optional)",
    "executionPolicy": "Runs on",
    "s3VersionId": "S3 version ID (optional)",
}

_HINTS = {
    "name": "Letters, digits and hyphens, starting with a letter.",
    "size": "Small manages up to 32 instances, medium 512 and large 2,048.",
    "networking.subnetIds": "Exactly one, for the controller.",
    "networking.networkType": "IPv6 needs a subnet that has it.",
    "slurmConfiguration.jobSubmitPlugins": "A Starlark script in S3 that sees each job on the controller.",
    "instanceConfigs": "They must agree in architecture, vCPU count and GPU count.",
    "amiId": "Empty: the launch template's AMI.",
    "launchTemplateMode": "Managed needs an AMI and security groups.",
    "customLaunchTemplate.version": "A version number, such as 1.",
    "iamInstanceProfileArn": "The profile's ARN.",
    "sshKeyName": "Empty: no key pair is set here.",
    "nodeLifecycleActions.stages.nodeBootstrapped": "From s3:// or https://, run in order.",
    "nodeLifecycleActions.scriptCachingPolicy": "It counts only while there is a script.",
    "computeNodeGroupConfigurations": "The node groups that run this queue's jobs.",
}


def hint_for(row: Field) -> str:
    if row.shape is Shape.NUMBER and row.default is not None:
        words = value_words(row, row.default)
        return f"Empty: {words[0].lower()}{words[1:]}."
    return _HINTS.get(row.key, "")


def consequence_of(row: Field) -> str:
    """A short warning for a field that is disruptive to change on an existing resource."""
    return "Replaces nodes" if row.impact is Impact.REPLACES_NODES else ""
