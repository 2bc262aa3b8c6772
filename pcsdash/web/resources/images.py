"""The AMIs in use, and the form that replaces them."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.changes.ami_replacement import plan_replacement
from pcsdash.fleet.filtersets import ResourceFilter
from pcsdash.fleet.models import Resource
from pcsdash.live.images import ImageUse
from pcsdash.live.surveys import images_in_use
from pcsdash.pcs.kinds import Kind
from pcsdash.web import refusals
from pcsdash.web.coverage import coverage_of
from pcsdash.web.downloads import csv_export, wants_csv
from pcsdash.web.guard import UserRequest, needs


def parameter_field(label: str) -> forms.CharField:
    return forms.CharField(
        label=label,
        required=False,
        help_text="It is read in each group's account and region, and {arch} stands for the group's "
        "architecture. AWS's own is /aws/service/pcs/ami/dlami-base-ubuntu2404/{arch}/latest/ami-id.",
    )


class ReplaceForm(forms.Form):
    parameter = parameter_field("Or take the new AMIs from an SSM parameter")

    def __init__(self, data: Any, uses: list[ImageUse]) -> None:
        super().__init__(data)
        self.uses = {use.ami: use for use in uses}
        for ami, use in self.uses.items():
            box = forms.TextInput({"list": f"picker-images-{use.location_id}", "autocomplete": "off"})
            label = f"New AMI for {use.image or ami}"
            self.fields[ami] = forms.CharField(label=label, required=False, widget=box)

    def rows(self) -> Iterator[tuple[ImageUse, forms.BoundField, bool]]:
        """Each AMI, its box, and whether it is the first to need its region's picker."""
        first = {use.location_id: use for use in reversed(self.uses.values())}
        return ((use, self[ami], first[use.location_id] is use) for ami, use in self.uses.items())

    def choice(self) -> dict[str, Any]:
        amis = {ami: new for ami in self.uses if (new := self.cleaned_data[ami])}
        parameter = self.cleaned_data["parameter"]
        return {"amis": amis, "parameter": parameter, "old": list(self.uses) if parameter else ()}


def _filters(request: UserRequest, role: Role) -> ResourceFilter:
    resources = scoped(request.user, Resource.objects.live(), role)
    return ResourceFilter.of_kind(request.GET, resources, Kind.NODE_GROUP)


@needs(Role.VIEWER)
def image_list(request: UserRequest) -> HttpResponseBase:
    filters = _filters(request, Role.VIEWER)
    uses = images_in_use(filters.qs)
    if wants_csv(request) and filters.is_valid():
        header = [
            "AMI",
            "Region",
            "Groups",
            "Old nodes",
            "Name",
            "Architecture",
            "Created",
            "Deprecated",
            "Slurm",
        ]
        return csv_export(request, "the images", "images.csv", header, map(_cells, uses))
    query = request.GET.copy()
    for name in ("ami", "region"):
        query.pop(name, None)
    context = {
        "uses": uses,
        "form": filters.form,
        "coverage": coverage_of(request.user),
        "today": timezone.now().date(),
        "filters": list(request.GET.lists()),
        "other_filters": query.urlencode(),
        "is_expected": any(use.is_expected for use in uses),
    }
    return render(request, "resources/images.html", context)


def _cells(use: ImageUse) -> list[object]:
    known: list[object] = [None] * 5
    if it := use.image:
        known = [it.name, it.architecture, it.created_on, it.deprecated_on, " ".join(it.slurm_versions)]
    return [use.ami, use.region, use.groups, use.old_nodes, *known]


@needs(Role.OPERATOR)
def replace_images(request: UserRequest) -> HttpResponse:
    """The query holds the list's filters, and the AMIs that were selected, as `old`."""
    groups, selected = _filters(request, Role.OPERATOR).qs, request.GET.getlist("old")
    uses = [use for use in images_in_use(groups) if use.ami and use.ami in selected]
    form = ReplaceForm(request.POST if request.method == "POST" and uses else None, uses)
    if form.is_valid():
        with refusals.shown(form):
            return redirect("change", plan_replacement(request.user, groups, **form.choice()).pk)
    context = {"form": form, "groups": sum(use.groups for use in uses)}
    return render(request, "resources/replace_images.html", context, status=422 if form.errors else 200)


urlpatterns = [
    path("node-groups/images/", image_list, name="image-list"),
    path("node-groups/images/replace/", replace_images, name="image-replace"),
]
