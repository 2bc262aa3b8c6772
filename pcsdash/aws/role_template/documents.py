"""The policies, patterns and inputs that every format shares.

A `${Name}` in them is written as in CloudFormation's Fn::Sub, and each writer resolves it.
"""

import json
from dataclasses import dataclass
from typing import Any

from pcsdash.aws import permissions
from pcsdash.aws.role_template.options import FEATURES, PATTERNS, Options

Json = dict[str, Any]

BUS_NAME = "pcsdash"
QUEUE_NAME = "pcsdash-events"
QUEUE_RETENTION_SECONDS = 3600  # By then a full sync has read whatever a message could point to.
PATTERN = {
    "source": ["aws.pcs"],
    "detail-type": ["AWS API Call via CloudTrail"],
    "detail": {
        "eventSource": ["pcs.amazonaws.com"],
        "eventName": [{"anything-but": ["RegisterComputeNodeGroupInstance"]}],  # Every booting node calls it.
    },
}
_EVENTBRIDGE = {"Service": "events.amazonaws.com"}


@dataclass(frozen=True)
class Input:
    """A parameter or variable. Its option, if given, is its default."""

    option: str
    description: str

    @property
    def pattern(self) -> str:
        return PATTERNS[self.option][0]


_INPUTS = {
    "TrustedPrincipalArn": Input("trust", "The IAM role or user that the pcsdash server runs as"),
    "BucketName": Input("bucket", "The S3 bucket that pcsdash may use"),
    "OrganizationId": Input("organization_id", "The organization whose accounts may forward events"),
    "EventBusArn": Input("event_bus", "The event bus in front of pcsdash's queue"),
}


def inputs_in(text: str) -> dict[str, Input]:
    return {name: each for name, each in _INPUTS.items() if f"${{{name}}}" in text}


def trust_policy(options: Options) -> Json:
    statement: Json = {"Principal": {"AWS": "${TrustedPrincipalArn}"}, "Action": "sts:AssumeRole"}
    if options.external_id:
        statement["Condition"] = {"StringEquals": {"sts:ExternalId": options.external_id}}
    return _allow(statement)


def role_policy(options: Options) -> Json:
    partition, wanted = "${AWS::Partition}", {FEATURES[name].sid for name in options.features}
    policy = permissions.read_policy(partition)
    if options.writable:
        policy["Statement"] += permissions.write_policy(partition)["Statement"]
    policy["Statement"] += permissions.optional_policy(partition, only=wanted)["Statement"]
    return dict(json.loads(json.dumps(policy).replace(permissions.BUCKET, "${BucketName}")))


def forwarder_trust_policy() -> Json:
    return _allow({"Principal": _EVENTBRIDGE, "Action": "sts:AssumeRole"})


def bus_arn(options: Options) -> str:
    return "${Bus.Arn}" if options.events else "${EventBusArn}"


def forwarder_policy(options: Options) -> Json:
    return _allow({"Action": "events:PutEvents", "Resource": bus_arn(options)})


def bus_policy() -> Json:
    members = {"StringEquals": {"aws:PrincipalOrgID": "${OrganizationId}"}}
    statement = {"Principal": "*", "Action": "events:PutEvents", "Resource": "${Bus.Arn}"}
    return _allow({"Sid": "Organization", **statement, "Condition": members})


def queue_policy() -> Json:
    queue = {"Resource": "${Queue.Arn}"}
    from_the_rule = {"ArnEquals": {"aws:SourceArn": "${QueueRule.Arn}"}}
    return _allow(
        {"Principal": _EVENTBRIDGE, "Action": "sqs:SendMessage", **queue, "Condition": from_the_rule},
        {
            "Principal": {"AWS": "${TrustedPrincipalArn}"},
            "Action": [*permissions.EVENT_QUEUE.actions],
            **queue,
        },
    )


def _allow(*statements: Json) -> Json:
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **each} for each in statements]}
