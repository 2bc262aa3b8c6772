"""The template as a Terraform module for the aws provider, laid out as `terraform fmt` would."""

import json
from collections.abc import Iterator
from textwrap import indent
from typing import Any

from botocore import xform_name

from pcsdash.aws.role_template import documents
from pcsdash.aws.role_template.options import Options

_REFERENCES = {
    "AWS::Partition": "data.aws_partition.pcsdash.partition",
    "Role": "aws_iam_role.pcsdash.name",
    "Role.Arn": "aws_iam_role.pcsdash.arn",
    "Bus": "aws_cloudwatch_event_bus.pcsdash.name",
    "Bus.Arn": "aws_cloudwatch_event_bus.pcsdash.arn",
    "Queue": "aws_sqs_queue.pcsdash.url",
    "Queue.Arn": "aws_sqs_queue.pcsdash.arn",
    "QueueRule": "aws_cloudwatch_event_rule.pcsdash.name",
    "QueueRule.Arn": "aws_cloudwatch_event_rule.pcsdash.arn",
    "ForwarderRole": "aws_iam_role.pcsdash_forwarder.name",
    "ForwarderRole.Arn": "aws_iam_role.pcsdash_forwarder.arn",
    "ForwarderRule": "aws_cloudwatch_event_rule.pcsdash_forwarder.name",
}


def for_one_account(options: Options) -> str:
    blocks = ['data "aws_partition" "pcsdash" {}\n']
    if not options.no_role:
        blocks += _role(options)
    if options.events:
        blocks += _queue(options)
    if options.events or options.event_bus:
        blocks += _forwarder(options)
    text, references, variables = "\n".join(blocks), dict(_REFERENCES), []
    for name, each in documents.inputs_in(text).items():
        references[name] = f"var.{xform_name(name)}"
        default = {"default": value} if (value := getattr(options, each.option)) else {}
        variables.append(_block(f'variable "{xform_name(name)}"', description=each.description, **default))
    text = "\n".join([*variables, text])
    for name, expression in references.items():
        # An argument that is only a reference needs no quotes. In a JSON document it keeps them.
        text = text.replace(f'= "${{{name}}}"', f"= {expression}").replace(
            f"${{{name}}}", f"${{{expression}}}"
        )
    return text


def _role(options: Options) -> Iterator[str]:
    yield _resource("iam_role", name=options.role_name, assume_role_policy=documents.trust_policy(options))
    yield _resource("iam_role_policy", name="pcsdash", role="${Role}", policy=documents.role_policy(options))
    yield _block('output "role_arn"', value="${Role.Arn}")


def _queue(options: Options) -> Iterator[str]:
    bus = {"event_bus_name": "${Bus}"}
    yield _resource("cloudwatch_event_bus", name=documents.BUS_NAME)
    if options.organization_id:
        yield _resource("cloudwatch_event_bus_policy", **bus, policy=documents.bus_policy())
    yield _resource(
        "sqs_queue",
        name=documents.QUEUE_NAME,
        message_retention_seconds=documents.QUEUE_RETENTION_SECONDS,
        sqs_managed_sse_enabled=True,
    )
    yield _resource("sqs_queue_policy", queue_url="${Queue}", policy=documents.queue_policy())
    yield _resource("cloudwatch_event_rule", name="pcsdash", **bus, event_pattern=documents.PATTERN)
    yield _resource("cloudwatch_event_target", **bus, rule="${QueueRule}", arn="${Queue.Arn}")
    yield _block('output "event_queue_url"', description="For PCSDASH_EVENT_QUEUE_URL", value="${Queue}")
    yield _block('output "event_bus_arn"', description="For other regions and accounts", value="${Bus.Arn}")


def _forwarder(options: Options) -> Iterator[str]:
    label, trust = "pcsdash_forwarder", documents.forwarder_trust_policy()
    yield _resource("iam_role", label, name_prefix="pcsdash-forwarder-", assume_role_policy=trust)
    yield _resource(
        "iam_role_policy", label, role="${ForwarderRole}", policy=documents.forwarder_policy(options)
    )
    yield _resource("cloudwatch_event_rule", label, name="pcsdash-forwarder", event_pattern=documents.PATTERN)
    yield _resource(
        "cloudwatch_event_target",
        label,
        rule="${ForwarderRule}",
        arn=documents.bus_arn(options),
        role_arn="${ForwarderRole.Arn}",
    )


def _resource(kind: str, label: str = "pcsdash", /, **arguments: Any) -> str:
    return _block(f'resource "aws_{kind}" "{label}"', **arguments)


def _block(header: str, **arguments: Any) -> str:
    width = max(map(len, arguments))
    lines = (f"  {name:{width}} = {_value(value)}\n" for name, value in arguments.items())
    return f"{header} {{\n{''.join(lines)}}}\n"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"<<-JSON\n{indent(json.dumps(value, indent=2), '    ')}\n  JSON"
    return json.dumps(value)
