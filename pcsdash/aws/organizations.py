"""The accounts of an AWS organization."""

from collections.abc import Iterator
from typing import Any

from pcsdash.aws.calls import Place, pages


def active_accounts(place: Place, unit: str = "") -> Iterator[tuple[str, str]]:
    """The ID and name of each active account: all of them, or those at any depth under a unit."""
    accounts = _under(place, unit) if unit else pages(place, "organizations:ListAccounts", "Accounts")
    for account in accounts:
        # AWS is retiring `Status` in favour of `State`.
        if account.get("State", account.get("Status")) == "ACTIVE":
            yield account["Id"], account.get("Name", "")


def _under(place: Place, unit: str) -> Iterator[dict[str, Any]]:
    yield from pages(place, "organizations:ListAccountsForParent", "Accounts", ParentId=unit)
    for child in pages(
        place, "organizations:ListOrganizationalUnitsForParent", "OrganizationalUnits", ParentId=unit
    ):
        yield from _under(place, child["Id"])
