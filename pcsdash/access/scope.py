"""Who may see and do what. To a user, a row outside their scope appears not to exist."""

from collections.abc import Iterable
from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import Exists, Model, OuterRef, QuerySet

from pcsdash.access.models import Account, Role, User

M = TypeVar("M", bound=Model)


def accounts_of(user: User, role: Role = Role.VIEWER) -> set[str] | None:
    """The IDs of the accounts on which the user has the role, or None for all of them."""
    ids = {account_id for held, account_id in user.roles if held.includes(role)}
    return None if None in ids else {account_id for account_id in ids if account_id}


def scoped(user: User, rows: QuerySet[M], role: Role = Role.VIEWER) -> QuerySet[M]:
    """The rows on whose account the user has the role. A row with no account needs it on all accounts.

    A model that spans accounts names, in `SCOPED_BY`, the related rows that must all be in scope.
    """
    ids = accounts_of(user, role)
    if ids is None:
        return rows
    if parts_name := getattr(rows.model, "SCOPED_BY", None):
        link: Any = rows.model._meta.get_field(parts_name)
        parts = link.related_model.objects.filter(**{link.field.name: OuterRef("pk")})
        return rows.filter(Exists(parts), ~Exists(parts.exclude(account_id__in=ids)))
    return rows.filter(**{"pk__in" if rows.model is Account else "account_id__in": ids})


def may(user: User, role: Role, account_ids: Iterable[str | None]) -> bool:
    """Whether the user has the role on every one of the accounts. None stands for all accounts."""
    ids = accounts_of(user, role)
    return ids is None or (bool(ids) and ids.issuperset(account_ids))


def may_somewhere(user: User, role: Role) -> bool:
    return may(user, role, ())


def require(user: User, role: Role, account_ids: Iterable[str | None]) -> None:
    """Raise PermissionDenied unless the user has the role. Pages and the API log it and return 403."""
    account_ids = set(account_ids)
    if not may(user, role, account_ids):
        where = "all accounts" if None in account_ids else "every account that it touches"
        raise PermissionDenied(f"This needs the {role} role on {where}.")
