"""What every list page does with its URL."""

from collections.abc import Mapping, Sequence

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, QueryDict

from pcsdash.lists.paging import PAGE_SIZE, M, Page, paginate
from pcsdash.refusals import Invalid


def with_default(request: HttpRequest, name: str, value: str) -> QueryDict:
    """The query, with this value for a parameter that is missing or empty."""
    query = request.GET.copy()
    query[name] = query.get(name) or value
    return query


def page_of(request: HttpRequest, rows: QuerySet[M], order: Sequence[str], size: int = PAGE_SIZE) -> Page[M]:
    """The page that `?cursor=` names, or the first if that one is no longer there."""
    if cursor := request.GET.get("cursor"):
        try:
            if (page := paginate(rows, order, cursor, size)).items:
                return page
        except Invalid:
            if "HX-Request" not in request.headers:
                messages.warning(request, "That link to a later page is not valid, so this is the first.")
    return paginate(rows, order, size=size)


def order_of(request: HttpRequest, sorts: Mapping[str, Sequence[str]]) -> list[str]:
    """The columns for `?sort=key` or `?sort=-key`. The first key is the default."""
    key = request.GET.get("sort", "")
    if key.startswith("-") and key[1:] in sorts:
        return [name[1:] if name.startswith("-") else f"-{name}" for name in sorts[key[1:]]]
    return list(sorts.get(key) or next(iter(sorts.values())))
