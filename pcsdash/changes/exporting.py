"""Steps and resources as code. An export reads AWS first, and works on read-only accounts too."""

from collections.abc import Iterable
from dataclasses import replace
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from pcsdash.access.models import User
from pcsdash.audit.log import log
from pcsdash.changes import drafts
from pcsdash.changes.journal import shared_subject
from pcsdash.changes.models import Change, Step
from pcsdash.changes.situations import family_of, situation_of, situation_of_new
from pcsdash.fleet.models import Resource
from pcsdash.pcs import exports
from pcsdash.pcs.edits import conflicts, describe_conflicts, missing
from pcsdash.pcs.entries import rebased
from pcsdash.pcs.exports import Export, Format
from pcsdash.pcs.kinds import ACTIVE, Kind, Operation
from pcsdash.refusals import Invalid, WrongState

_IN_ORDER = "Run the steps in order. Within a cluster, let each finish before you start the next.\n"


def resource_as_code(resource: Resource, format: Format) -> Export:
    """The code that would create the resource as it is now."""
    errors = _read_again([resource])
    resource = Resource.objects.get(pk=resource.pk)
    export = exports.export_resource(format, Kind(resource.kind), resource.document, resource.spec["tags"])
    return _built_on(resource, export, errors)


def cluster_as_code(cluster: Resource, format: Format) -> Export:
    """A cluster with its node groups and queues, which refer to one another."""
    if cluster.kind != Kind.CLUSTER or format not in exports.CLUSTER_FORMATS:
        raise Invalid("Only a cluster can be exported whole, and only as CloudFormation or Terraform.")
    errors = _read_again(family_of(cluster.pk))
    family, cluster = family_of(cluster.pk), Resource.objects.get(pk=cluster.pk)
    if cluster.gone_at:
        raise WrongState(f"{cluster.title} no longer exists.")
    export = exports.export_cluster(format, [(Kind(r.kind), r.document, r.spec["tags"]) for r in family])
    # Each child is named only if something is wrong with it.
    notes = [
        f"{child.title}: {note}"
        for child in family
        if child != cluster and (child.arn in errors or not child.tags_known)
        for note in _built_on(child, replace(export, notes=[]), errors).notes
    ]
    notes += [f"{each.title} is {each.status}." for each in family if each.status != ACTIVE]
    return _built_on(cluster, _with_notes(export, notes), errors)


def step_as_code(step: Step, format: Format) -> Export:
    """The step's edits, made to its target as it is now, so that every list is complete."""
    if why := why_unexportable(step):
        raise WrongState(why)
    return _step_as_code(step, format, _read_again(_targets([step])))


def change_as_code(change: Change, format: Format) -> list[tuple[Step, Export | None]]:
    """Each step with its code, or with None if `why_unexportable` has a reason."""
    steps = list(change.steps.select_related("resource", "location"))
    errors = _read_again(_targets(step for step in steps if not why_unexportable(step)))
    return [(step, None if why_unexportable(step) else _step_as_code(step, format, errors)) for step in steps]


def change_as_archive(change: Change, format: Format) -> bytes:
    """A ZIP file with each step's code, numbered in order, and all their notes in NOTES.txt."""
    steps, notes = change_as_code(change, format), []
    with ZipFile(content := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for step, export in steps:
            number = str(step.position + 1).zfill(len(str(len(steps))))
            if export is None:
                notes.append(f"{number}: {why_unexportable(step)}\n")
                continue
            if export.text:
                archive.writestr(f"{number}-{export.filename}", export.text)
            notes.append(f"{number}: {step}\n" + "".join(f"  - {note}\n" for note in export.notes))
        archive.writestr("NOTES.txt", "\n".join([_IN_ORDER, *notes]))
    return content.getvalue()


def log_export(user: User, source: Resource | Step | Change, format: Format) -> None:
    """Log a download or a REST export. Showing the code on a page is not logged."""
    parts = source.steps.all() if isinstance(source, Change) else [source]
    about = shared_subject([part.subject for part in parts])
    log(
        "export.made",
        f"Exported {source} as {format.label}",
        actor=user.username,
        about=about,
        format=format.value,
    )


def why_unexportable(step: Step) -> str:
    if step.location_id is None or (step.operation != Operation.CREATE and step.resource_id is None):
        return f"The region of {step} is no longer synced, so there is nothing to build its code on."
    if step.error and not step.edit_rows:
        return f"No edits could be planned for {step}: {step.error}"
    return ""


def _targets(steps: Iterable[Step]) -> list[Resource]:
    return [step.resource for step in steps if step.resource and step.operation != Operation.CREATE]


def _read_again(resources: list[Resource]) -> dict[str, str]:
    return drafts.refresh([resource for resource in resources if not resource.gone_at])


def _step_as_code(step: Step, format: Format, errors: dict[str, str]) -> Export:
    kind, operation = Kind(step.kind), Operation(step.operation)
    notes = _cautions(step)
    if operation is Operation.CREATE:
        assert step.location
        cluster = None if kind is Kind.CLUSTER else Resource.objects.get(arn=step.cluster_arn)
        situation = situation_of_new(step.location, kind, cluster, step.edits)
        return _with_notes(exports.export(format, situation), notes)
    resource = Resource.objects.get(arn=step.arn)
    edits = (
        step.edits + missing(kind, resource.spec, step.pinned_edits) if operation is Operation.UPDATE else []
    )
    if moved := conflicts(kind, resource.spec, missing(kind, resource.spec, edits)):
        notes.append(
            f"It has changed since this was planned. {describe_conflicts(kind, resource.spec, moved)}"
        )
        merged = {edit.path: edit.after for edit in rebased(kind, resource.spec, moved)}
        edits = [replace(edit, after=merged.get(edit.path, edit.after)) for edit in edits]
    export = exports.export(format, situation_of(operation, resource, edits), resource.document)
    return _with_notes(_built_on(resource, export, errors), notes)


def _cautions(step: Step) -> list[str]:
    """Exported code has no preview, so it carries the warnings. `owned` applies only to a write from here."""
    notes = [f"This step was not carried out here: {step.error}"] if step.error else []
    notes += [warning["message"] for warning in step.warnings if warning["code"] != "owned"]
    return [*notes, f"It was planned for account {step.account_id}."]


def _built_on(resource: Resource, export: Export, errors: dict[str, str]) -> Export:
    """Add when the resource was read, and what that read lacks."""
    when = f"{resource.read_at:%Y-%m-%d %H:%M:%S} UTC"
    if resource.gone_at:
        notes = [f"{resource.title} no longer exists."]
    elif error := errors.get(resource.arn):
        notes = [f"It could not be read just now, so this may undo any change made since {when}. {error}"]
    else:
        notes = [f"Read from AWS at {when}. If it changes before you run this, export it again."]
    if not resource.tags_known:
        notes.append(
            "Its tags could not be read, so they may be missing here. Add them before you deploy this."
        )
    return replace(_with_notes(export, notes), read_at=resource.read_at)


def _with_notes(export: Export, notes: list[str]) -> Export:
    return replace(export, notes=[*notes, *export.notes])
