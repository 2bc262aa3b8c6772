"""Editing a resource, and saying which tool manages it."""

from functools import partial

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.changes import drafts
from pcsdash.changes.models import Step
from pcsdash.changes.planning import plan_update
from pcsdash.changes.situations import situation_of
from pcsdash.fleet.ownership import flag_owner, owner_of
from pcsdash.pcs.kinds import UPDATE_FAILED, Kind, Operation
from pcsdash.pcs.patches import as_it_stands
from pcsdash.web import refusals
from pcsdash.web.editing.causes import shown_at_fields
from pcsdash.web.editing.lookup import found, resources
from pcsdash.web.editing.spec_forms import EditForm
from pcsdash.web.forms.row_forms import RowForm
from pcsdash.web.guard import UserRequest, needs


@needs(Role.OPERATOR)
def edit(request: UserRequest, pk: int) -> HttpResponse:
    resource = found(request, resources(), pk, Role.OPERATOR)
    if request.method == "POST":
        form = EditForm(request.POST, resource)
    elif step_pk := request.GET.get("from_step"):
        step = found(request, Step.objects.filter(resource=resource, operation=Operation.UPDATE), step_pk)
        form = EditForm(None, resource, step.edits)
    else:
        form = EditForm(None, resource)
    if form.is_valid() and form.edits:
        drafts.refresh([resource])
        resource.refresh_from_db()
        form.refuse_overwriting(resource.spec)
    if form.is_valid():
        with shown_at_fields(form, lambda edits: situation_of(Operation.UPDATE, resource, edits)):
            return redirect("change", plan_update(request.user, {resource: form.patch}).pk)
    context: dict[str, object] = {"form": form, "resource": resource, "owner": owner_of(resource)}
    if resource.status == UPDATE_FAILED:
        context |= {"has_failed": True, "failures": resource.document.get("errorInfo", ())}
    return render(request, "editing/edit.html", context, status=422 if form.errors else 200)


@needs(Role.OPERATOR)
@require_POST
def resend(request: UserRequest, pk: int) -> HttpResponse:
    """Plan an update that changes nothing, which clears UPDATE_FAILED after a temporary fault."""
    resource = found(request, resources(), pk, Role.OPERATOR)
    with refusals.shown(request):
        change = plan_update(request.user, {resource: partial(as_it_stands, Kind(resource.kind))})
        return redirect("change", change.pk)
    return redirect("resource-edit", resource.pk)


class OwnerForm(RowForm):
    owner = forms.CharField(
        label="Managed by",
        max_length=100,
        required=False,
        help_text="Such as “Terraform, in the hpc-infra repository”. Leave it empty if no tool manages it.",
    )


@needs(Role.OPERATOR)
def set_owner(request: UserRequest, pk: int) -> HttpResponse:
    resource = found(request, resources(), pk, Role.OPERATOR)
    form = OwnerForm(
        request.POST if request.method == "POST" else None, initial={"owner": resource.owner_flag}
    )
    if form.is_valid():
        with refusals.shown(form):
            flag_owner(request.user, resource, form.cleaned_data["owner"])
            messages.success(request, f"{resource.title} is managed by {owner_of(resource) or 'no tool'}.")
            return redirect("resource", resource.pk)
    context = {"form": form, "resource": resource, "owner": owner_of(resource)}
    return render(request, "editing/owner.html", context, status=422 if form.errors else 200)
