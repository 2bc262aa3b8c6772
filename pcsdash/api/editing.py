"""Routes to create, delete and export resources, to set their owner, and to list Slurm settings."""

from datetime import datetime
from typing import Annotated, Any, Self

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from pydantic import StrictBool, WithJsonSchema, model_validator

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body, ChangeOut, Reason
from pcsdash.changes import exporting, planning
from pcsdash.changes.models import Change, Step
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.ownership import flag_owner, owner_of
from pcsdash.pcs.exports import Export, Format
from pcsdash.pcs.kinds import Kind
from pcsdash.slurm.catalogue import SETTINGS, Scope
from pcsdash.text import storable

router = Router(tags=["editing"])

# The values are listed inline, because the OpenAPI schema's `Format` is the format of a report.
CodeFormat = Annotated[Format, WithJsonSchema({"type": "string", "enum": [each.value for each in Format]})]


class Create(Reason):
    kind: Kind
    spec: dict[str, Any] = Field(description="As in `GET resources`, with the `name`")
    account: str = Field("", description="The account's ID")
    region: str = ""
    cluster: str = Field("", description="The cluster's ARN")

    @model_validator(mode="after")
    def _require_parent(self) -> Self:
        given = {name for name in ("account", "region", "cluster") if getattr(self, name)}
        if given != ({"account", "region"} if self.kind is Kind.CLUSTER else {"cluster"}):
            raise ValueError(
                "give `account` (its ID) and `region` for a cluster, or else only `cluster` (its ARN)"
            )
        return self


class Delete(Reason):
    arn: str
    name: str = Field(description="The resource's name, to confirm")
    with_dependants: StrictBool = Field(False, description="Also delete what depends on it")
    create_again: StrictBool = Field(False, description="Then create it again. Only if it is CREATE_FAILED.")


class Owner(Body):
    owner: str = Field(description="The tool's name, or an empty string for none")


class OwnerOut(Schema):
    owner: str = Field(description="From the tags, or else the flag")
    flag: str = Field(description="The name that was set here")


class ExportOut(Schema):
    format: CodeFormat
    filename: str
    text: str
    notes: list[str]
    read_at: datetime | None = Field(description="When the resource was read from AWS")


class StepExportOut(Schema):
    arn: str | None
    name: str
    export: ExportOut | None
    error: str | None = Field(description="Why the step has no `export`")


class ChangeExportOut(Schema):
    steps: list[StepExportOut]


class SettingOut(Schema):
    scope: Scope
    name: str
    help: str
    takes: str = Field(alias="type.hint")
    suggestions: list[str] = Field(alias="type.suggestions")
    min_version: str | None
    needs_accounting: bool


class CatalogueOut(Schema):
    items: list[SettingOut]
    next: None = None


def _resource(request: ApiRequest, resource_id: int) -> Resource:
    return get_object_or_404(scoped(request.user, Resource.objects.all()), pk=resource_id)


@router.post("changes/create", response={201: ChangeOut})
@needs(Role.OPERATOR)
def plan_create(request: ApiRequest, body: Create) -> Any:
    """Plan a new cluster, node group or queue.

    Give `account` and `region` for a cluster, or else only `cluster`. Nothing is sent until the change is
    applied.
    """
    parent: Location | Resource
    if body.cluster:
        (parent,) = planning.find_targets(request.user, [body.cluster])
    else:
        locations = scoped(request.user, Location.objects.all())
        parent = get_object_or_404(locations, account_id=storable(body.account), region=storable(body.region))
    return Status(
        201, planning.plan_create(request.user, body.kind, parent, body.spec, body.reason, body.ticket)
    )


@router.post("changes/delete", response={201: ChangeOut})
@needs(Role.ADMIN)
def plan_delete(request: ApiRequest, body: Delete) -> Any:
    """Plan the deletion of a resource.

    Nothing is sent until the change is applied.
    """
    (resource,) = planning.find_targets(request.user, [body.arn])
    options = body.model_dump(include={"with_dependants", "create_again"})
    change = planning.plan_delete(request.user, resource, body.name, body.reason, body.ticket, **options)
    return Status(201, change)


@router.get("changes/{int:change_id}/export", response=ChangeExportOut)
@needs(Role.VIEWER)
def export_change(request: ApiRequest, change_id: int, format: CodeFormat = Format.CLI) -> Any:
    """Export a change's steps as code, in order.

    The code is built on a fresh read of AWS. A step that cannot be exported has an `error` instead.
    """
    change = get_object_or_404(scoped(request.user, Change.objects.all()), pk=change_id)
    exporting.log_export(request.user, change, format)
    return {"steps": [_step_export(*pair) for pair in exporting.change_as_code(change, format)]}


def _step_export(step: Step, export: Export | None) -> dict[str, Any]:
    why = exporting.why_unexportable(step)
    return {"arn": step.arn or None, "name": step.name, "export": export, "error": why or None}


@router.get("resources/{int:resource_id}/export", response=ExportOut)
@needs(Role.VIEWER)
def export_resource(
    request: ApiRequest, resource_id: int, format: CodeFormat = Format.CLI, whole: bool = False
) -> Any:
    """Export the code that would create a resource as it is now.

    `resource_id` is the `id` in `GET resources`. Each export is an `export.made` event. With `whole`, a
    cluster comes with its node groups and queues, as `cloudformation` or, with import blocks, `terraform`.
    """
    resource = _resource(request, resource_id)
    export = (exporting.cluster_as_code if whole else exporting.resource_as_code)(resource, format)
    exporting.log_export(request.user, resource, format)
    return export


@router.put("resources/{int:resource_id}/owner", response=OwnerOut)
@needs(Role.OPERATOR)
def set_owner(request: ApiRequest, resource_id: int, body: Owner) -> Any:
    """Record which tool manages a resource.

    The resource's tags take precedence.
    """
    resource = _resource(request, resource_id)
    flag_owner(request.user, resource, body.owner)
    return {"owner": owner_of(resource), "flag": resource.owner_flag}


@router.get("settings", response=CatalogueOut)
@needs(Role.VIEWER)
def list_settings(request: ApiRequest, scope: Scope | None = None) -> Any:
    """List the Slurm settings that PCS is known to accept."""
    return {"items": [setting for setting in SETTINGS if scope in (None, setting.scope)]}
