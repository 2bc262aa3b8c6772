"""The list of each kind of resource."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import F, QuerySet
from django.http import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.changes.drafts import MAX_TARGETS
from pcsdash.fleet import extra_columns
from pcsdash.fleet.conditions import spec_text
from pcsdash.fleet.filtersets import ResourceFilter
from pcsdash.fleet.models import Resource
from pcsdash.lists.paging import PAGE_SIZE, batches
from pcsdash.pcs.kinds import ACTIVE, SUSPENDED, TRANSITIONS, UPDATE_FAILED, Kind
from pcsdash.web.coverage import coverage_of
from pcsdash.web.downloads import csv_export, wants_csv
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.lists import order_of, page_of
from pcsdash.web.refusals import shown
from pcsdash.web.resources.columns import CLUSTER, COLUMNS, LIST_NAMES, SORTS, extra_column, rows_of
from pcsdash.web.resources.table import row_html

STATUSES = (ACTIVE, *sorted({*TRANSITIONS, SUSPENDED, UPDATE_FAILED, "CREATE_FAILED", "DELETE_FAILED"}))
_OF_NODES, _OF_ALL = ("instance_type", "ami"), ("tag", "has", "lacks", "problems")
MORE_FILTERS = {
    Kind.CLUSTER: ("name", "version", *_OF_NODES, *_OF_ALL),
    Kind.NODE_GROUP: ("name", "cluster", "cluster_tag", "version", *_OF_NODES, *_OF_ALL),
    Kind.QUEUE: ("name", "cluster", "cluster_tag", "version", *_OF_ALL),
}


@needs(Role.VIEWER)
def resource_list(request: UserRequest, kind: Kind) -> HttpResponseBase:
    filters = ResourceFilter.of_kind(request.GET, scoped(request.user, Resource.objects.live()), kind)
    resources = filters.qs.select_related("account").defer("document")
    if kind is Kind.CLUSTER:
        resources = resources.annotate(version=spec_text("scheduler__version"))
    else:
        resources = resources.annotate(cluster_name=F("cluster__name"))
    first_sort = "name" if kind is Kind.CLUSTER else "cluster"
    extras = extra_columns.chosen_by(request.user, kind)
    keys = (
        first_sort,
        "name",
        "status",
        "modified",
        *(column.sort for column in COLUMNS[kind] if column.sort),
    )
    order = order_of(request, {key: SORTS[key] for key in keys})
    if order[0].lstrip("-") == "cluster_name":
        # True of every row, but it lets the database walk the clusters by name instead of sorting all rows.
        resources = resources.filter(cluster__kind=Kind.CLUSTER)

    if wants_csv(request) and filters.is_valid():
        labels = [column.label for column in COLUMNS[kind]]
        header = ["Name", "Status", "Open problems", *labels, "Modified", "Account ID", "ARN"]
        header += ["Full name", "Worst incident", *(extra_column(key).label for key in extras)]
        rows, used = _csv_rows(kind, resources, order, extras), filters.form.cleaned_data
        what = f"the {kind.label} list"
        return csv_export(request, what, f"{kind}s.csv", header, rows, used, filters.qs.count())

    # "All that match" is the list itself on one page, so what is selected is exactly what was shown.
    all_selected = request.GET.get("select") == "all"
    page = page_of(request, resources, order, MAX_TARGETS if all_selected else PAGE_SIZE)
    listed, added = rows_of(kind, page.items, extras), [extra_column(key) for key in extras]
    blank = [column for column in added if all(column.value(row) == "" for row in listed)]
    columns = [
        *(each for each in added if each not in blank),
        *(each for each in COLUMNS[kind] if each is not CLUSTER),
    ]
    context = {
        **toolbar(request, kind, filters),
        "all_selected": all_selected,
        "page": page,
        "first_sort": first_sort,
        "columns": columns,
        "blank_columns": [column.label for column in blank],
        "choices": [
            (key, extra_column(key).label, key in extras)
            for key in dict.fromkeys([*extra_columns.OFFERED[kind], *extras])
        ],
        "rows": [(row, row_html(row, columns, all_selected)) for row in listed],
    }
    return render(request, "resources/list.html", context)


@needs(Role.VIEWER)
@require_POST
def choose_columns(request: UserRequest, kind: Kind) -> HttpResponseBase:
    """Keep the user's columns, and return to the list with its filters."""
    tag = request.POST.get("tag", "").strip()
    columns = [*request.POST.getlist("column"), *([extra_columns.TAG_PREFIX + tag] if tag else [])]
    with shown(request):
        extra_columns.choose(request.user, kind, columns)
    return redirect(reverse(LIST_NAMES[kind], query=request.GET))


def toolbar(request: UserRequest, kind: Kind, filters: ResourceFilter) -> dict[str, Any]:
    """What `resources/selection.html` needs, besides the `page`."""
    query = request.GET.copy()
    for name in ("cursor", "select", "kind", "show", "format"):
        query.pop(name, None)
    return {
        "kind": kind,
        "form": filters.form,
        "filtered": bool(set(filters.form.changed_data) - {"kind"}),
        "more_filters": [filters.form[name] for name in MORE_FILTERS[kind]],
        "statuses": STATUSES,
        "coverage": coverage_of(request.user),
        "list_url": reverse(LIST_NAMES[kind]),
        "filter_query": query.urlencode(),
        "most_targets": MAX_TARGETS,
    }


def _csv_rows(
    kind: Kind, resources: QuerySet[Resource], order: Sequence[str], extras: list[str]
) -> Iterator[list[object]]:
    added = [extra_column(key) for key in extras]
    for batch in batches(resources, order):
        for row in rows_of(kind, batch, extras):
            it, cells = row.resource, [column.value(row) for column in COLUMNS[kind]]
            yield [
                it.name,
                it.status,
                row.problems,
                *cells,
                it.modified_at,
                it.account_id,
                it.arn,
                row.full_name,
                row.trouble,
                *(column.value(row) for column in added),
            ]


urlpatterns = [
    route
    for kind, name in LIST_NAMES.items()
    for route in (
        path(f"{kind.replace('_', '-')}s/", resource_list, {"kind": kind}, name=name),
        path(f"{kind.replace('_', '-')}s/columns/", choose_columns, {"kind": kind}, name=f"{kind}-columns"),
    )
]
