"""A resource's whole state in CloudFormation's schema, which Terraform's awscc provider shares."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import count
from textwrap import wrap
from typing import Any

from pcsdash.pcs.edits import leaves
from pcsdash.pcs.exports.subject import Subject
from pcsdash.pcs.fields import IDLE_TIME, QUEUE_GROUPS, Field, Path, field_at, fields_of
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.model import service_model
from pcsdash.pcs.paths import dig, put
from pcsdash.pcs.requests import with_stages

# Where the schema's name is not the API's.
_RENAMED = {
    "clusterIdentifier": "clusterId",
    "id": "templateId",
    **{f"{kind.member}Name": "name" for kind in Kind},
}
ELSEWHERE = (
    "In another account or region, also replace the subnets, security groups, AMIs, launch templates and "
    "instance profiles."
)


@dataclass(frozen=True)
class UsersMap:
    """Tags, or a GRES record: its keys are users' text, where all other keys are the schema's."""

    entries: Mapping[str, str]


@dataclass(frozen=True)
class Reference:
    """The ID of another resource in the same file."""

    kind: Kind
    label: str


@dataclass(frozen=True)
class Declaration:
    properties: dict[str, Any]
    fields: list[Field]  # Those that are declared.
    notes: list[str]


def declare(subject: Subject, spell: Callable[[str], str], *, omitting_removes: bool = False) -> Declaration:
    """The resource as it will be, with each property's name spelt by `spell`.

    `omitting_removes` says that the tool removes an AMI or a key pair when its property is left out.
    """
    body = deepcopy(subject.creation().params)
    notes = subject.unknown_fields()
    for path, value in _update_leaves(subject):
        field = field_at(subject.kind, path)
        if field is None:
            continue
        if value == "" and omitting_removes:
            notes.append(
                f"{field.label} is removed by this change: delete {'.'.join(map(spell, path))} from your "
                "template, and the stack update removes it."
            )
        # Other omitted properties may keep their old value, so a cleared one is stated if the schema allows.
        elif value == "" or (value == -1 and path == IDLE_TIME):
            notes.append(
                f"{field.label} is removed by this change, which the schema cannot say: leaving it out may "
                "keep the old value. Use the AWS CLI command for that."
            )
        else:
            put(body, path, value)
    if subject.kind is Kind.QUEUE and not body.setdefault(QUEUE_GROUPS[0], []):
        notes.append("The queue has no node groups. To make it anew, give it at least one.")
    shape = service_model().operation_model(Operation.CREATE.on(subject.kind)).input_shape
    # The name and the cluster say what the resource is, so they come first.
    ordered = dict(sorted(with_stages(body).items(), key=lambda item: item[0] not in _RENAMED))
    fields = [field for field in fields_of(subject.kind) if dig(body, field.path) is not None]
    return Declaration(_spelt(shape, ordered, spell), fields, notes)


def declare_together(
    subjects: Sequence[Subject], spell: Callable[[str], str], label_of: Callable[[Subject], str]
) -> list[tuple[str, Subject, Declaration]]:
    """Existing resources, each with a label of its own, and with references in place of each other's IDs."""
    references: dict[str, Reference] = {}
    for subject in subjects:
        base = label_of(subject)
        candidates = (Reference(subject.kind, f"{base}{number if number > 1 else ''}") for number in count(1))
        references[subject.document["id"]] = next(one for one in candidates if one not in references.values())
    declared = []
    for subject in subjects:
        declaration = declare(subject, spell)
        groups = declaration.properties.get(spell("computeNodeGroupConfigurations"), ())
        for holder in (declaration.properties, *groups):
            for key in holder.keys() & {spell("clusterId"), spell("computeNodeGroupId")}:
                holder[key] = references.get(holder[key], holder[key])
        declared.append((references[subject.document["id"]].label, subject, declaration))
    return declared


def _update_leaves(subject: Subject) -> list[tuple[Path, Any]]:
    """What the update call sends."""
    if subject.operation is not Operation.UPDATE:
        return []
    return [leaf for call in subject.calls() if not call.is_tagging for leaf in leaves(call.params)]


def _spelt(shape: Any, value: Any, spell: Callable[[str], str]) -> Any:
    if shape.type_name == "map":
        return UsersMap(value)
    if shape.type_name == "list":
        return [_spelt(shape.member, item, spell) for item in value]
    if shape.type_name == "structure":
        return {
            spell(_RENAMED.get(key, key)): _spelt(shape.members[key], member, spell)
            for key, member in value.items()
            if key in shape.members
        }
    return value


def comments(notes: Iterable[str]) -> str:
    """Notes as # comments, which YAML and HCL share. Nothing in a note can end its comment."""
    lines = (line for note in notes for line in wrap(_printable(note), 100, break_on_hyphens=False))
    return "".join(f"# {line}\n" for line in lines)


def _printable(text: str) -> str:
    return text.encode("unicode_escape").decode()
