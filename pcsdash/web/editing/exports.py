"""A resource or a step as code: a page with a tab for each format, and the download."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.changes.exporting import (
    change_as_archive,
    cluster_as_code,
    log_export,
    resource_as_code,
    step_as_code,
)
from pcsdash.changes.models import Change, Step
from pcsdash.fleet.models import Resource
from pcsdash.pcs.exports import CLUSTER_FORMATS, Format
from pcsdash.refusals import Refusal
from pcsdash.web.downloads import attachment
from pcsdash.web.editing.lookup import found, member_of, resources
from pcsdash.web.guard import UserRequest, needs


@needs(Role.VIEWER)
def export_resource(request: UserRequest, pk: int) -> HttpResponse:
    resource = found(request, resources(), pk)
    return _page(request, resource, {"resource": resource, "whole": "whole" in request.GET})


@needs(Role.VIEWER)
def export_step(request: UserRequest, pk: int, position: int) -> HttpResponse:
    change = get_object_or_404(scoped(request.user, Change.objects.all()), pk=pk)
    step = get_object_or_404(change.steps, position=position)
    return _page(request, step, {"step": step, "steps": change.steps.count()})


@needs(Role.VIEWER)
def export_change(request: UserRequest, pk: int) -> HttpResponse:
    change = get_object_or_404(scoped(request.user, Change.objects.all()), pk=pk)
    format = _format(request)
    log_export(request.user, change, format)
    return attachment(change_as_archive(change, format), f"change-{pk}-{format}.zip", "application/zip")


def _page(request: UserRequest, source: Resource | Step, context: dict[str, Any]) -> HttpResponse:
    format = _format(request)
    try:
        if isinstance(source, Step):
            export = step_as_code(source, format)
        else:
            export = (cluster_as_code if context["whole"] else resource_as_code)(source, format)
    except Refusal as refusal:
        return render(request, "editing/export.html", {**context, "refusal": refusal}, status=409)
    if "download" in request.GET:
        log_export(request.user, source, format)
        return attachment(export.text, export.filename, "text/plain; charset=utf-8")
    formats = CLUSTER_FORMATS if context.get("whole") else list(Format)
    return render(request, "editing/export.html", {**context, "export": export, "formats": formats})


def _format(request: UserRequest) -> Format:
    return member_of(Format, request.GET.get("format") or Format.CLI)
