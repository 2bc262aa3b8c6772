"""Keyset paging: a late page costs the same as the first, and new rows do not shift the pages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, Generic, TypeVar

from django.core.signing import BadSignature, Signer
from django.db import connection
from django.db.models import Model, Q, QuerySet
from django.db.models.functions import Collate

from pcsdash.refusals import Invalid

M = TypeVar("M", bound=Model)
T = TypeVar("T")

PAGE_SIZE = 50
BATCH_SIZE = 1000
COUNT_CAP = 2_500
_BAD_CURSOR = "The cursor is not one that this list gave out. Start again from its first page."


@dataclass(frozen=True)
class Count:
    number: int
    capped: bool

    def __str__(self) -> str:
        return f"{self.number:,}{'+' if self.capped else ''}"


def capped_count(rows: QuerySet[Any], cap: int = COUNT_CAP) -> Count:
    number = rows.order_by().values("pk")[: cap + 1].count()
    return Count(min(number, cap), number > cap)


@dataclass(frozen=True)
class Page(Generic[M]):
    items: list[M]
    next: str | None  # cursors
    previous: str | None
    source: QuerySet[M]

    @cached_property
    def total(self) -> Count:
        return capped_count(self.source) if self.next or self.previous else Count(len(self.items), False)


def paginate(
    rows: QuerySet[M], order: Sequence[str], cursor: str | None = None, size: int = PAGE_SIZE
) -> Page[M]:
    """One page of the rows. `order` is as for `order_by`, and names only values that are never null."""
    order = total_order(order)
    signer = Signer(salt=f"page of {rows.model._meta.label} by {order}")
    try:
        forward, key = signer.unsign_object(cursor) if cursor else (True, None)
    except (BadSignature, UnicodeError):
        raise Invalid(_BAD_CURSOR) from None

    def cursor_at(item: M, onward: bool) -> str:
        values = [attrgetter(name.lstrip("-").replace("__", "."))(item) for name in order]
        return signer.sign_object([onward, [v if isinstance(v, int) else str(v) for v in values]])

    sortable, keys = _sort_keys(rows, order)
    walk = keys if forward else [name[1:] if name.startswith("-") else f"-{name}" for name in keys]
    found = list((sortable.filter(_beyond(walk, key)) if key else sortable).order_by(*walk)[: size + 1])
    more = len(found) > size
    items = found[:size] if forward else found[:size][::-1]
    has_next, has_previous = (more, bool(key)) if forward else (True, more)
    return Page(
        items,
        cursor_at(items[-1], True) if items and has_next else None,
        cursor_at(items[0], False) if items and has_previous else None,
        rows,
    )


def slice_of(items: Sequence[T], cursor: str | None, size: int = PAGE_SIZE) -> tuple[Sequence[T], str | None]:
    """One page of a list that is worked out in memory, and the cursor of the next."""
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise Invalid(_BAD_CURSOR)
    end = int(cursor or 0) + size
    return items[end - size : end], str(end) if end < len(items) else None


def batches(rows: QuerySet[M], order: Sequence[str]) -> Iterator[list[M]]:
    """All the rows, for an export. Memory use stays flat, and no database cursor is held open."""
    page = paginate(rows, order, size=BATCH_SIZE)
    yield page.items
    while page.next:
        page = paginate(rows, order, page.next, BATCH_SIZE)
        yield page.items


def total_order(order: Sequence[str]) -> list[str]:
    """The order with the primary key last, so that no two rows tie."""
    if order[-1].lstrip("-") in ("pk", "id"):
        return list(order)
    return [*order, "-pk" if order[-1].startswith("-") else "pk"]


def id_column(rows: QuerySet[Any]) -> str:
    """The column that sorts the rows by ID. A search gives its rows in order of its index's `rowid`."""
    return "rowid" if "rowid" in rows.query.annotations else "id"


def _sort_keys(rows: QuerySet[M], order: Sequence[str]) -> tuple[QuerySet[M], list[str]]:
    """The rows, and the order in terms that suit SQLite, which would put every capital letter first."""
    keys = []
    for position, term in enumerate(order):
        name = key = term.lstrip("-")
        if name == "id":
            key = id_column(rows)
        elif name.endswith("name") and connection.vendor == "sqlite":
            key = f"folded_{position}"
            rows = rows.alias(**{key: Collate(name, "NOCASE")})
        keys.append(term.removesuffix(name) + key)
    return rows, keys


def _beyond(order: Sequence[str], key: Sequence[Any]) -> Q:
    name, past = order[0].lstrip("-"), "lt" if order[0].startswith("-") else "gt"
    beyond = Q((f"{name}__{past}", key[0]))
    if len(order) == 1:
        return beyond
    # The first condition alone lets an index find the place.
    return Q((f"{name}__{past}e", key[0])) & (beyond | _beyond(order[1:], key[1:]))
