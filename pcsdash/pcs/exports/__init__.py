"""A planned step, or a resource as it stands, as an AWS CLI command, CloudFormation or Terraform."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from pcsdash.pcs.exports import aws_cli, cloudformation, terraform
from pcsdash.pcs.exports.subject import Subject
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.situation import Situation
from pcsdash.pcs.spec import Document, spec_of

__all__ = ["CLUSTER_FORMATS", "Export", "Format", "export", "export_cluster", "export_resource"]


class Format(StrEnum):
    CLI = "cli"
    CLOUDFORMATION = "cloudformation"
    TERRAFORM = "terraform"

    @property
    def label(self) -> str:
        return {"cli": "AWS CLI", "cloudformation": "CloudFormation", "terraform": "Terraform"}[self]

    @property
    def extension(self) -> str:
        return {"cli": "sh", "cloudformation": "yaml", "terraform": "tf"}[self]


@dataclass(frozen=True)
class Export:
    format: Format
    filename: str  # Letters, digits, hyphens and one dot.
    text: str
    notes: list[str]  # To be shown beside the text. YAML and HCL also carry them as comments.
    read_at: datetime | None = None  # When the resource was read from AWS. A create reads nothing.


_WRITERS = {
    Format.CLI: aws_cli.write,
    Format.CLOUDFORMATION: cloudformation.write,
    Format.TERRAFORM: terraform.write,
}
# The AWS CLI cannot wait for a cluster to become ACTIVE, which its node groups need.
_CLUSTER_WRITERS = {
    Format.CLOUDFORMATION: cloudformation.write_cluster,
    Format.TERRAFORM: terraform.write_cluster,
}
CLUSTER_FORMATS = tuple(_CLUSTER_WRITERS)


def export(format: Format, situation: Situation, document: Document | None = None) -> Export:
    """Export one step. `document` is AWS's latest document of the target. A create has none."""
    if situation.operation is Operation.CREATE:
        document = {}
    elif document is None:
        raise ValueError(f"Exporting a step that is to {situation.operation} needs its target's document.")
    subject = Subject(
        operation=situation.operation,
        kind=situation.target.kind,
        region=situation.region,
        cluster_id=situation.cluster.id if situation.cluster else situation.target.id,
        spec=situation.after or situation.target.spec,
        edits=situation.edits,
        document=document,
    )
    return _export(format, subject)


def export_resource(format: Format, kind: Kind, document: Document, tags: Mapping[str, str] | None) -> Export:
    """Export the code that would create the resource as it is now."""
    return _export(format, _existing(kind, document, tags))


def export_cluster(
    format: Format, family: Iterable[tuple[Kind, Document, Mapping[str, str] | None]]
) -> Export:
    """Export a cluster with its node groups and queues, in one of the CLUSTER_FORMATS."""
    subjects = sorted((_existing(*each) for each in family), key=lambda each: list(Kind).index(each.kind))
    text, notes = _CLUSTER_WRITERS[format](subjects)
    return Export(format, f"{'-'.join(subjects[0].name_words)}.{format.extension}", text, notes)


def _existing(kind: Kind, document: Document, tags: Mapping[str, str] | None) -> Subject:
    return Subject(
        operation=Operation.CREATE,
        kind=kind,
        region=document["arn"].split(":")[3],
        cluster_id=document.get("clusterId") or document["id"],
        spec=spec_of(kind, document, tags),
        edits=[],
        document=document,
    )


def _export(format: Format, subject: Subject) -> Export:
    text, notes = _WRITERS[format](subject)
    filename = "-".join([*subject.kind.split("_"), *subject.name_words])
    return Export(format, f"{filename}.{format.extension}", text, notes)
