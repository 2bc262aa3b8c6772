"""A Terraform resource for the awscc provider, laid out as `terraform fmt` would."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from botocore import xform_name

from pcsdash.pcs.exports.declaration import (
    ELSEWHERE,
    Declaration,
    Reference,
    UsersMap,
    comments,
    declare,
    declare_together,
)
from pcsdash.pcs.exports.subject import Subject
from pcsdash.pcs.kinds import Kind, Operation

# The provider's schemas of this date lack the fields that the field table marks as recent.
_SCHEMA_DATE = "2026-08-07"
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def write(subject: Subject) -> tuple[str, list[str]]:
    resource_type, label = type_of(subject.kind), _label(subject)
    if subject.operation is Operation.DELETE:
        notes = [f"To delete {subject.document['arn']}, remove its {resource_type} block and apply."]
        return comments(notes), notes
    declaration = declare(subject, xform_name)
    notes = [
        f"For an awscc provider in {subject.region}.",
        *declaration.notes,
        *_provider(subject, declaration),
    ]
    if subject.document:
        notes.append(
            "This resource exists. Copy its arguments into the block that manages it, or adopt it with: "
            f"terraform import {resource_type}.{label} {subject.document['arn']}"
        )
    return (
        f'{comments(notes)}resource "{resource_type}" "{label}" {_value(declaration.properties, "")}\n',
        notes,
    )


def write_cluster(subjects: Sequence[Subject]) -> tuple[str, list[str]]:
    notes = [
        f"For an awscc provider in {subjects[0].region}, with Terraform 1.5 or later, or OpenTofu.",
        "The import blocks adopt the existing resources. Apply only if the plan replaces nothing.",
        f"To make a copy instead, delete the import blocks and rename the cluster. {ELSEWHERE}",
    ]
    blocks, imports = [], []
    for label, subject, declaration in declare_together(subjects, xform_name, _label):
        notes += [
            f"{subject.title}: {note}" for note in (*declaration.notes, *_provider(subject, declaration))
        ]
        blocks.append(f'resource "{type_of(subject.kind)}" "{label}" {_value(declaration.properties, "")}\n')
        target, arn = f"{type_of(subject.kind)}.{label}", _string(subject.document["arn"])
        imports.append(f"import {{\n  to = {target}\n  id = {arn}\n}}\n")
    return "\n".join([comments(notes), *blocks, *imports]), notes


def type_of(kind: Kind) -> str:
    return f"awscc_pcs_{xform_name(kind.noun)}"


def _label(subject: Subject) -> str:
    return "_".join(subject.name_words).lower()


def _provider(subject: Subject, declaration: Declaration) -> Iterator[str]:
    units = sorted({field.unit for field in declaration.fields if field.recent}, key=lambda unit: unit[::-1])
    newer = [".".join(map(xform_name, unit)) for unit in units]
    if newer:
        yield f"These need an awscc provider with schemas newer than {_SCHEMA_DATE}: {', '.join(newer)}."
    if subject.kind is Kind.CLUSTER and subject.document:
        yield "An old awscc provider may replace a cluster whose slurm_configuration differs: read the plan."


def _value(value: Any, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, Reference):
        # The provider's `id` is the ARN.
        return f"{type_of(value.kind)}.{value.label}.{xform_name(value.kind.noun)}_id"
    if isinstance(value, UsersMap):
        return _object({_string(key): text for key, text in value.entries.items()}, indent)
    if isinstance(value, dict):
        return _object(value, indent)
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        return "[\n" + "".join(f"{inner}{_value(item, inner)},\n" for item in value) + f"{indent}]"
    if isinstance(value, list):
        return f"[{', '.join(map(_string, value))}]"
    return _string(value) if isinstance(value, str) else json.dumps(value)


def _object(members: dict[str, Any], indent: str) -> str:
    inner = indent + "  "
    rendered = [(key, _value(member, inner)) for key, member in members.items()]
    lines = []
    # The equals signs line up within each run of one-line values.
    for is_long, group in groupby(rendered, key=lambda pair: "\n" in pair[1]):
        run = list(group)
        width = 0 if is_long else max(len(key) for key, _ in run)
        lines += [f"{inner}{key:{width}} = {text}\n" for key, text in run]
    return "{\n" + "".join(lines) + indent + "}" if lines else "{}"


def _string(text: str) -> str:
    escaped = "".join(map(_character, text))
    # ${ and %{ begin templates, and are escaped by doubling the sign. A third sign in front of those
    # would be ambiguous, so it is written by its code.
    escaped = re.sub(r"[$%](?=[$%]+\{)", lambda sign: _code(sign[0]), escaped)
    return '"' + re.sub(r"([$%])\{", r"\1\1{", escaped) + '"'


def _character(character: str) -> str:
    return _ESCAPES.get(character) or (character if character.isprintable() else _code(character))


def _code(character: str) -> str:
    return f"\\u{ord(character):04x}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08x}"
