"""A CloudFormation template of one resource."""

from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from pcsdash.pcs.exports.declaration import (
    ELSEWHERE,
    Reference,
    UsersMap,
    comments,
    declare,
    declare_together,
)
from pcsdash.pcs.exports.subject import Subject
from pcsdash.pcs.kinds import Operation


def write(subject: Subject) -> tuple[str, list[str]]:
    resource_type = f"AWS::PCS::{subject.kind.noun}"
    if subject.operation is Operation.DELETE:
        notes = [
            f"To delete {subject.document['arn']}, remove its {resource_type} from the template and update "
            "the stack. With DeletionPolicy: Retain, it would stay."
        ]
        return comments(notes), notes
    declaration = declare(subject, _capitalised, omitting_removes=True)
    notes = [f"For a stack in {subject.region}.", *declaration.notes]
    if subject.document:
        notes.append(
            f"This resource exists, as {subject.document['arn']}. Copy its properties into the stack that "
            "has it, keeping that stack's logical ID, or import it into one."
        )
    return _template(
        {_logical_id(subject): {"Type": resource_type, "Properties": declaration.properties}}, notes
    )


def write_cluster(subjects: Sequence[Subject]) -> tuple[str, list[str]]:
    notes = [
        f"For a stack in {subjects[0].region}.",
        "To adopt the existing resources, import them into a stack by these ARNs. An import needs a "
        "DeletionPolicy, and with Retain a resource stays when it leaves the stack.",
    ]
    resources = {}
    for label, subject, declaration in declare_together(subjects, _capitalised, _logical_id):
        notes += [f"{label}: {note}" for note in (subject.document["arn"], *declaration.notes)]
        resources[label] = {
            "Type": f"AWS::PCS::{subject.kind.noun}",
            "DeletionPolicy": "Retain",
            "UpdateReplacePolicy": "Retain",
            "Properties": declaration.properties,
        }
    return _template(resources, [*notes, f"To make a copy instead, rename the cluster. {ELSEWHERE}"])


def _template(resources: dict[str, Any], notes: list[str]) -> tuple[str, list[str]]:
    if hazards := list(_hazards(resources)):
        notes = [
            f"No template is given: CloudFormation would evaluate {', '.join(hazards)}, and has no way to "
            "escape that. Use the AWS CLI or Terraform."
        ]
        return comments(notes), notes
    template = {"AWSTemplateFormatVersion": "2010-09-09", "Resources": resources}
    return comments(notes) + yaml.serialize(_node(template), width=2**31), notes


def _logical_id(subject: Subject) -> str:
    return "".join(map(_capitalised, [*subject.name_words, subject.kind.noun]))


def _capitalised(word: str) -> str:
    return word[0].upper() + word[1:]


def _hazards(value: Any) -> Iterator[str]:
    """Users' text that is a dynamic reference or a function. Fn::Join is no escape: it is evaluated first."""
    if isinstance(value, UsersMap):
        for key, text in value.entries.items():
            if key.startswith("Fn::") or (key in ("Ref", "Condition") and len(value.entries) == 1):
                yield f"the key {key!r}"
            yield from _hazards([key, text])
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _hazards(member)
    elif isinstance(value, str) and "{{resolve:" in value:
        yield f"the dynamic reference in {value[:80]!r}".replace("{{", "{ {")


def _node(value: Any) -> yaml.Node:
    """Every text is double-quoted: parsers differ on what a bare 25.10, 1:30, 1e3 or NO is."""
    if isinstance(value, Reference):
        return _node({"Fn::GetAtt": [value.label, "Id"]})
    if isinstance(value, UsersMap):
        return _mapping([(_node(key), _node(text)) for key, text in value.entries.items()])
    if isinstance(value, dict):
        return _mapping([(_scalar("str", key), _node(member)) for key, member in value.items()])
    if isinstance(value, list):
        return yaml.SequenceNode("tag:yaml.org,2002:seq", [_node(item) for item in value])
    if isinstance(value, bool):
        return _scalar("bool", str(value).lower())
    return _scalar("str", value, '"') if isinstance(value, str) else _scalar("int", str(value))


def _mapping(pairs: list[tuple[yaml.Node, yaml.Node]]) -> yaml.Node:
    return yaml.MappingNode("tag:yaml.org,2002:map", pairs)


def _scalar(tag: str, text: str, quote: str | None = None) -> yaml.Node:
    return yaml.ScalarNode(f"tag:yaml.org,2002:{tag}", text, style=quote)
