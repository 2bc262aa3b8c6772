"""The matrix: a row for each setting, and a column for each of the chosen resources."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.changes.planning import find_targets
from pcsdash.fleet.comparison import ORDER, Matrix, Setting, compare, settings_of
from pcsdash.fleet.filtersets import ResourceFilter, ids_text
from pcsdash.fleet.models import Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid
from pcsdash.web.downloads import csv_export, wants_csv
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.lists import page_of
from pcsdash.web.refusals import shown
from pcsdash.web.resources.lists import toolbar
from pcsdash.web.wording import label_of, value_words

COLUMNS_PER_PAGE = 20
NOT_SET, NOT_READ = "not set", "could not be read"


@dataclass(frozen=True)
class Line:
    """A setting as the page shows it."""

    section: str
    label: str
    cells: list[tuple[str, str]]  # text and CSS classes
    setting: Setting
    usual: str
    odd_ids: str


@needs(Role.VIEWER)
def matrix_page(request: UserRequest) -> HttpResponseBase:
    kind = Kind(request.GET["kind"]) if request.GET.get("kind") in list(Kind) else Kind.CLUSTER
    filters = ResourceFilter.of_kind(request.GET, scoped(request.user, Resource.objects.live()), kind)
    differences_only = request.GET.get("show") == "differences"

    if wants_csv(request) and filters.is_valid():
        everything = list(_headings(filters.qs))
        settings = [each for each in settings_of(kind, filters.qs) if each.differs or not differences_only]
        labels = (": ".join(filter(None, label_of(each.path, kind))) for each in settings)
        header = ["Name", "Cluster", "Account", "Region", *labels, "ARN"]
        what, rows = f"a comparison of {kind.label}s", _csv_rows(everything, settings)
        used = filters.form.cleaned_data
        return csv_export(request, what, f"{kind}s-compared.csv", header, rows, used, len(everything))

    page = page_of(request, filters.qs.only("name"), ORDER, COLUMNS_PER_PAGE)
    resources = list(_headings(Resource.objects.filter(pk__in=[each.pk for each in page.items])))
    matrix = compare(kind, filters.qs, resources)
    differing = [each for each in matrix.settings if each.differs]
    context = {
        **toolbar(request, kind, filters),
        "kinds": list(Kind),
        "page": page,
        "resources": resources,
        "matrix": matrix,
        "differing": len(differing),
        "differences_only": differences_only,
        "lines": [
            _line(each, resources, matrix) for each in (differing if differences_only else matrix.settings)
        ],
    }
    # The kind has its own control, so it gets no chip.
    del filters.form.fields["kind"]
    return render(request, "resources/compare.html", context)


@needs(Role.VIEWER)
@require_POST
def compare_selected(request: UserRequest) -> HttpResponse:
    """Turn the selected rows into a URL that can be shared."""
    with shown(request):
        if not (arns := request.POST.getlist("arn")):
            raise Invalid("Nothing was selected. Select the rows to compare.")
        resources = find_targets(request.user, arns)
        if len({each.kind for each in resources}) > 1:
            raise Invalid("Only resources of one kind can be compared.")
        query = {"kind": resources[0].kind, "ids": ids_text(each.pk for each in resources)}
        return redirect(reverse("compare", query=query))
    return redirect("compare")


def _headings(resources: QuerySet[Resource]) -> QuerySet[Resource]:
    needed = ("name", "arn", "region", "tags_known", "account__name", "cluster__name")
    return resources.select_related("account", "cluster").only(*needed).order_by(*ORDER)


def _line(setting: Setting, resources: Sequence[Resource], matrix: Matrix) -> Line:
    label, entry = label_of(setting.path, setting.field.kind if setting.field else None)
    cells = []
    for resource in resources:
        value = setting.values.get(resource.pk)
        text = NOT_READ if setting.is_unknown(resource) else _words(setting, value)
        css = ("absent" if value is None else "", "odd" if resource.pk in setting.odd else "")
        cells.append((text, " ".join(filter(None, css))))
    section = label if entry else setting.field.section if setting.field else "Other"
    odd_ids = ids_text(sorted(setting.odd)) if matrix.is_whole else ""
    return Line(section, entry or label, cells, setting, _words(setting, setting.usual), odd_ids)


def _words(setting: Setting, value: Any) -> str:
    return NOT_SET if value is None else value_words(setting.field, value) or '""'


def _csv_rows(resources: Sequence[Resource], settings: list[Setting]) -> Iterator[list[object]]:
    """A row for each resource, since a sheet has far more rows than columns."""

    def cell(setting: Setting, resource: Resource) -> str:
        if setting.is_unknown(resource):
            return NOT_READ
        return _words(setting, setting.values[resource.pk]) if resource.pk in setting.values else ""

    for it in resources:
        place = [(it.cluster or it).name, it.account.name, it.region]
        yield [it.name, *place, *(cell(setting, it) for setting in settings), it.arn]


urlpatterns = [
    path("compare/", matrix_page, name="compare"),
    path("compare/selected/", compare_selected, name="compare-selected"),
]
