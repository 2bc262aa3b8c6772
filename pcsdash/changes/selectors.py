"""Checking the parts of a selector that baselines and freezes share."""

from pcsdash.access.models import Account, User
from pcsdash.access.scope import scoped
from pcsdash.refusals import Invalid, checked_text


def account_id_for(user: User, text: str) -> str | None:
    """The ID of the account with this name or ID. No text stands for all accounts."""
    if not (text := checked_text("The account", text, 200)):
        return None
    accounts = scoped(user, Account.objects.all())
    if not (account := accounts.filter(pk=text).first() or accounts.filter(name=text).first()):
        raise Invalid(f"There is no account {text!r}.")
    return account.pk


def checked_tag(label: str, text: str) -> str:
    tag = checked_text(label, text, 400)
    if tag.startswith("="):
        raise Invalid(f"{label} needs a key, as in env=prod.")
    return tag
