"""The template as a CloudFormation stack, for one account or with StackSets for an organization."""

import json
from dataclasses import replace
from typing import Any

import yaml

from pcsdash.aws.role_template import documents
from pcsdash.aws.role_template.documents import Json
from pcsdash.aws.role_template.options import Options, TemplateFormat

_TARGETS = {
    "OrganizationalUnitIds": {
        "Type": "CommaDelimitedList",
        "Description": "The organization's root (r-...), or the units (ou-...) whose accounts to connect",
    },
    "CallAs": {
        "Type": "String",
        "Description": "SELF in the management account, or DELEGATED_ADMIN",
        "AllowedValues": ["SELF", "DELEGATED_ADMIN"],
        "Default": "SELF",
    },
}
_REGIONS = {"Type": "CommaDelimitedList", "Description": "The regions from which to forward PCS calls"}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True  # CloudFormation refuses them.

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def for_one_account(options: Options) -> str:
    return _text(_stack(options))


def for_an_organization(options: Options) -> str:
    """One stack that deploys to every account. Roles go to one region, and forwarding rules to each."""
    # No service control policy limits the management account, so its role cannot launch instances.
    stack = _stack(replace(options, writable=False, features=[*options.features, "discovery"]))
    parameters, resources = stack["Parameters"], stack["Resources"]
    parameters |= _TARGETS
    member = replace(options, format=TemplateFormat.CLOUDFORMATION, events=False)
    # StackSets skip the management account, so its own resources are in this stack. A delegated
    # administrator is not skipped, and would get them twice.
    stack["Conditions"] = {"InManagementAccount": {"Fn::Equals": [{"Ref": "CallAs"}, "SELF"]}}
    for part in (resources, stack["Outputs"]):
        for name in part.keys() & {"Role", "RoleArn", "ForwarderRole", "ForwarderRule"}:
            part[name]["Condition"] = "InManagementAccount"
    if not options.no_role:
        role = _stack(replace(member, event_bus=""))
        resources["Roles"] = _stack_set("roles", role, [{"Ref": "AWS::Region"}], options)
    if options.events or options.event_bus:
        parameters["Regions"] = _REGIONS
        forwarder = _template(_forwarder(member), {}, member)
        resources["Forwarders"] = _stack_set("forwarders", forwarder, {"Ref": "Regions"}, options)
    return _text(stack)


def _stack(options: Options) -> Json:
    resources, outputs = {}, {}
    if not options.no_role:
        resources["Role"] = _role(documents.trust_policy(options), documents.role_policy(options))
        resources["Role"]["Properties"]["RoleName"] = options.role_name
        outputs["RoleArn"] = {"Value": "${Role.Arn}"}
    if options.events:
        resources |= _queue(options)
        outputs["EventQueueUrl"] = {"Description": "For PCSDASH_EVENT_QUEUE_URL", "Value": "${Queue}"}
        outputs["EventBusArn"] = {"Description": "For other regions and accounts", "Value": "${Bus.Arn}"}
    if options.events or options.event_bus:
        resources |= _forwarder(options)
    return _template(resources, outputs, options)


def _role(trust: Json, policy: Json) -> Json:
    policies = [{"PolicyName": "pcsdash", "PolicyDocument": policy}]
    return _resource("IAM::Role", AssumeRolePolicyDocument=trust, Policies=policies)


def _queue(options: Options) -> Json:
    resources = {
        "Bus": _resource("Events::EventBus", Name=documents.BUS_NAME),
        "Queue": _resource(
            "SQS::Queue",
            QueueName=documents.QUEUE_NAME,
            MessageRetentionPeriod=documents.QUEUE_RETENTION_SECONDS,
            SqsManagedSseEnabled=True,
        ),
        "QueueRule": _resource(
            "Events::Rule",
            EventBusName="${Bus}",
            EventPattern=documents.PATTERN,
            Targets=[{"Id": "queue", "Arn": "${Queue.Arn}"}],
        ),
        "QueuePolicy": _resource(
            "SQS::QueuePolicy", Queues=["${Queue}"], PolicyDocument=documents.queue_policy()
        ),
    }
    if options.organization_id or options.format is TemplateFormat.STACKSET:
        [statement] = documents.bus_policy()["Statement"]
        resources["BusPolicy"] = _resource(
            "Events::EventBusPolicy", EventBusName="${Bus}", StatementId=statement["Sid"], Statement=statement
        )
    return resources


def _forwarder(options: Options) -> Json:
    target = {"Id": "pcsdash", "Arn": documents.bus_arn(options), "RoleArn": "${ForwarderRole.Arn}"}
    return {
        "ForwarderRole": _role(documents.forwarder_trust_policy(), documents.forwarder_policy(options)),
        "ForwarderRule": _resource("Events::Rule", EventPattern=documents.PATTERN, Targets=[target]),
    }


def _stack_set(name: str, template: Json, regions: Any, options: Options) -> Json:
    values = {key: f"${{{key}}}" for key in template["Parameters"]}
    if "EventBusArn" in values:
        values["EventBusArn"] = documents.bus_arn(options)
    units = {"OrganizationalUnitIds": {"Ref": "OrganizationalUnitIds"}}
    stack_set = _resource(
        "CloudFormation::StackSet",
        StackSetName=f"${{AWS::StackName}}-{name}",
        PermissionModel="SERVICE_MANAGED",
        CallAs="${CallAs}",
        Capabilities=["CAPABILITY_NAMED_IAM"],
        AutoDeployment={"Enabled": True, "RetainStacksOnAccountRemoval": False},
        # One account's failure must not roll back the others.
        OperationPreferences={
            "FailureTolerancePercentage": 100,
            "MaxConcurrentPercentage": 100,
            "RegionConcurrencyType": "PARALLEL",
        },
        StackInstancesGroup=[{"DeploymentTargets": units, "Regions": regions}],
        Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in values.items()],
    )
    resolved: Json = _resolved(stack_set)
    resolved["Properties"]["TemplateBody"] = _text(template)
    return resolved


def _resource(kind: str, **properties: Any) -> Json:
    return {"Type": f"AWS::{kind}", "Properties": properties}


def _template(resources: Json, outputs: Json, options: Options) -> Json:
    parameters = {}
    for name, each in documents.inputs_in(json.dumps(resources)).items():
        parameters[name] = {"Type": "String", "Description": each.description, "AllowedPattern": each.pattern}
        if default := getattr(options, each.option):
            parameters[name]["Default"] = default
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": "Connects AWS Parallel Computing Service to pcsdash",
        "Parameters": parameters,
        "Conditions": {},
        "Resources": _resolved(resources),
        "Outputs": _resolved(outputs),
    }


def _resolved(value: Any) -> Any:
    """The value with each `${Name}` as an intrinsic function."""
    if isinstance(value, dict):
        return {key: _resolved(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item) for item in value]
    if not isinstance(value, str) or "${" not in value:
        return value
    if not (value.startswith("${") and value.endswith("}")):
        return {"Fn::Sub": value}
    name = value[2:-1]
    return {"Fn::GetAtt": name.split(".")} if "." in name else {"Ref": name}


def _text(template: Json) -> str:
    sections = {name: section for name, section in template.items() if section}
    return yaml.dump(sections, Dumper=_Dumper, sort_keys=False, width=200)
