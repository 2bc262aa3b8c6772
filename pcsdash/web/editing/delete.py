"""Deleting a resource, and first whatever AWS requires to go before it."""

from django import forms
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render

from pcsdash.access.models import Role
from pcsdash.changes.planning import dependants_of, plan_delete
from pcsdash.fleet.models import Resource
from pcsdash.fleet.ownership import owner_of
from pcsdash.pcs.kinds import CREATE_FAILED
from pcsdash.refusals import Refusal
from pcsdash.web.editing.lookup import found, resources
from pcsdash.web.guard import UserRequest, needs


class DeleteForm(forms.Form):
    def __init__(self, data: QueryDict | None, resource: Resource, dependants: list[Resource]) -> None:
        super().__init__(data)
        if dependants:
            label = (
                "Delete it too"
                if len(dependants) == 1
                else f"Delete these {len(dependants)} too, in this order"
            )
            self.fields["with_dependants"] = forms.BooleanField(label=label, required=False)
        if resource.status == CREATE_FAILED:
            label = "Then create it again, with the same configuration"
            self.fields["create_again"] = forms.BooleanField(label=label, required=False)
        box = forms.TextInput({"autocomplete": "off", "spellcheck": "false", "data-not-kept": True})
        self.fields["name"] = forms.CharField(label=f"Type {resource.name} to confirm", widget=box)


@needs(Role.ADMIN)
def delete(request: UserRequest, pk: int) -> HttpResponse:
    resource = found(request, resources(), pk, Role.ADMIN)
    data = request.POST if request.method == "POST" else None
    form = DeleteForm(data, resource, dependants_of(resource))
    form.initial["create_again"] = "create_again" in request.GET
    if form.is_valid():
        typed = form.cleaned_data.pop("name")
        try:
            return redirect("change", plan_delete(request.user, resource, typed, **form.cleaned_data).pk)
        except Refusal as refusal:
            # Planning has read the cluster again, and may have found more dependants.
            form = DeleteForm(data, resource, dependants_of(resource))
            form.add_error(None if typed == resource.name else "name", str(refusal))
    context = {
        "form": form,
        "resource": resource,
        "dependants": dependants_of(resource),
        "owner": owner_of(resource),
    }
    return render(request, "editing/delete.html", context, status=422 if form.errors else 200)
