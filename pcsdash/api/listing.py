"""Lists: `{"items": [...], "next": URL or null}`."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from ninja import Schema

from pcsdash.lists.paging import paginate, slice_of
from pcsdash.refusals import Invalid

M = TypeVar("M", bound=Model)
T = TypeVar("T")

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000

# For `openapi_extra`, since `page` reads these itself.
_PAGING = {
    "limit": f"Items on a page, from 1 to {MAX_LIMIT}. The default is {DEFAULT_LIMIT}.",
    "cursor": "As given in `next`",
}


class Listing(Schema, Generic[T]):
    items: list[T]
    next: str | None


def page(
    request: HttpRequest, rows: QuerySet[M], order: Sequence[str], item: Callable[[M], Any] = lambda row: row
) -> dict[str, Any]:
    found = paginate(rows, order, request.GET.get("cursor"), _limit(request))
    return {"items": [item(row) for row in found.items], "next": _url_at(request, found.next)}


def page_in_memory(request: HttpRequest, items: Sequence[Any]) -> dict[str, Any]:
    found, following = slice_of(items, request.GET.get("cursor"), _limit(request))
    return {"items": found, "next": _url_at(request, following)}


def _limit(request: HttpRequest) -> int:
    limit = request.GET.get("limit", str(DEFAULT_LIMIT))
    if not (limit.isascii() and limit.isdigit() and len(limit) < 9 and 1 <= int(limit) <= MAX_LIMIT):
        raise Invalid(f"limit must be a number from 1 to {MAX_LIMIT}.")
    return int(limit)


def _url_at(request: HttpRequest, cursor: str | None) -> str | None:
    query = request.GET.copy()
    query["cursor"] = cursor or ""
    return request.build_absolute_uri(f"{request.path}?{query.urlencode()}") if cursor else None


def filtered(request: HttpRequest, filter_set: Any, rows: QuerySet[M], **typed: object) -> QuerySet[M]:
    """The rows that pass the list's FilterSet. `typed` has the filters that are arguments of the handler."""
    query = request.GET.copy()
    for name, value in typed.items():
        query[name] = "" if value is None else str(value).lower()
    filters = filter_set(query, rows)
    if not filters.is_valid():
        raise Invalid(filters.faults())
    passed: QuerySet[M] = filters.qs
    return passed


def parameters(filter_set: Any = None, typed: Collection[str] = (), *, paged: bool = True) -> dict[str, Any]:
    """The `openapi_extra` of a list: its paging and its filters. ninja describes the `typed` ones itself."""
    filters = filter_set.base_filters if filter_set else {}
    described = [_filter_parameter(name, each) for name, each in filters.items() if name not in typed]
    paging = [_query_parameter(name, text) for name, text in _PAGING.items() if paged]
    return {"parameters": described + paging}


def _filter_parameter(name: str, filter: Any) -> dict[str, Any]:
    text = ": ".join(str(part) for part in (filter.label, filter.extra.get("help_text")) if part)
    choices = [value for value, _ in filter.extra.get("choices", ())]
    return _query_parameter(name, text, **{"enum": choices} if choices else {})


def _query_parameter(name: str, description: str, **schema: Any) -> dict[str, Any]:
    return {"in": "query", "name": name, "description": description, "schema": {"type": "string", **schema}}
