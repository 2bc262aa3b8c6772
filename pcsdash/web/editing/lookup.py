"""Finding what a request names, within the user's scope."""

from enum import StrEnum
from typing import TypeVar

from django.db.models import Model, QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from pcsdash.access.models import Role
from pcsdash.access.scope import require, scoped
from pcsdash.fleet.models import Resource
from pcsdash.web.guard import UserRequest

E = TypeVar("E", bound=StrEnum)
M = TypeVar("M", bound=Model)


def found(request: UserRequest, rows: QuerySet[M], pk: int | str, role: Role = Role.VIEWER) -> M:
    """Get the row, and require the role on its account. A row outside the user's scope is a 404."""
    if not (str(pk).isascii() and str(pk).isdigit() and len(str(pk)) < 19):
        raise Http404("No such thing.")
    row = get_object_or_404(scoped(request.user, rows), pk=pk)
    require(request.user, role, [row.serializable_value("account_id")])
    return row


def resources() -> QuerySet[Resource]:
    """All resources, including deleted ones, so that a form for one shows an error and keeps its text."""
    return Resource.objects.select_related("cluster", "location__account", "account")


def member_of(choices: type[E], word: str) -> E:
    try:
        return choices(word)
    except ValueError:
        raise Http404(f"There is no {word[:100]!r}. Use {', '.join(choices)}.") from None
