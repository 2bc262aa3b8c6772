"""Adding, changing and removing an account, together with its regions.

`actor` is the user who asks, and must be an admin. A caller on the server, such as the command line,
has no role to check, and gives only its name for the audit log.
"""

import re
from collections.abc import Iterable
from typing import Any

from django.db import IntegrityError
from django.db.models import Q, QuerySet
from django.utils import timezone

from pcsdash import threads
from pcsdash.access.models import Account, Role, User
from pcsdash.access.scope import require
from pcsdash.audit.log import log, transaction
from pcsdash.audit.models import Event, Outcome
from pcsdash.aws.credentials import Login, forget, identity_of
from pcsdash.aws.errors import AwsError, BadCredentials, Denied
from pcsdash.fleet.models import Location
from pcsdash.fleet.problems import resolve_all
from pcsdash.pcs.edits import Edit, load_edits
from pcsdash.pcs.regions import is_region, partition_of
from pcsdash.refusals import Invalid, WrongState, checked_text

_TEXTS = {
    "name": "The name",
    "profile": "The profile",
    "role_arn": "The role",
    "external_id": "The external ID",
}
_SWITCHES = ("writable", "require_approval", "slurm_view")


def add_account(name: str, regions: Iterable[str], *, actor: User | str, **options: Any) -> Account:
    """Add the account that the credentials belong to, and pin it to that ID. Options are Account's fields."""
    actor = checked_admin(actor, None)
    regions = checked_regions(regions)
    account = Account(name=name, **{"home_region": regions[0], **options})
    _check(account)
    account.id = identify(account.login())
    if twin := Account.objects.filter(pk=account.id).first():
        raise Invalid(
            f"These credentials are for AWS account {account.id}, which is already added as {twin}."
        )
    try:
        with transaction():
            account.save(force_insert=True)
            _add_locations(account, regions)
            edits = _edits({}, _settings(account, regions))
            log("account.added", f"Added account {account}", actor=actor, about=account.subject, diff=edits)
    except IntegrityError as error:
        raise Invalid(f"Account {account} has just been added by somebody else.") from error
    return account


def change_account(
    account: Account, *, actor: User | str, regions: Iterable[str] | None = None, **options: Any
) -> Account:
    """Change the given fields. A region that is left out loses its mirror; its events stay."""
    actor = checked_admin(actor, account.pk)
    account = Account.objects.get(pk=account.pk)
    had = list(account.locations.order_by("pk").values_list("region", flat=True))
    before, old_login = _settings(account, had), account.login()
    regions = checked_regions(had if regions is None else regions)
    if partition_of(regions[0]) != account.partition:
        raise Invalid(f"Account {account} is in the {account.partition} partition, and {regions[0]} is not.")
    for option, value in options.items():
        setattr(account, option, value)
    _check(account)
    # An account whose credentials are broken can still be made read-only.
    if account.login() != old_login:
        identify(account.login())
    if account.home_region in had and account.home_region not in regions:
        account.home_region = regions[0]
    with transaction():
        account.save(update_fields=["home_region", *options])
        _remove_locations(account.locations.exclude(region__in=regions))
        _add_locations(account, [region for region in regions if region not in had])
        if edits := _edits(before, _settings(account, regions)):
            log(
                "account.changed",
                f"Changed account {account}",
                actor=actor,
                about=account.subject,
                diff=edits,
            )
    return account


def remove_account(account: Account, *, actor: User | str) -> None:
    """Forget the account and its mirror. Nothing changes in AWS, and its events and changes stay."""
    actor = checked_admin(actor, account.pk)
    with transaction():
        _remove_locations(account.locations.all())
        log("account.removed", f"Removed account {account}", actor=actor, about=account.subject)
        account.delete()


def was_removed(account_id: str) -> bool:
    """Whether an admin has ever removed the account. Only the audit log remembers."""
    return _events(account_id, "account.removed").exists()


def removed_regions(account_id: str) -> set[str]:
    """The regions that an admin has ever removed from the account, whether or not it has them again."""
    diffs = _events(account_id, "account.changed").values_list("diff", flat=True)
    edits = [edit for diff in diffs for edit in load_edits(diff) if edit.path == ("regions",)]
    return {region for edit in edits for region in edit.before or () if region not in edit.after}


def _events(account_id: str, action: str) -> QuerySet[Event]:
    return Event.objects.filter(account_id=account_id, action=action, outcome=Outcome.OK)


def identify(login: Login) -> str:
    """Reload the credentials, and return their AWS account ID."""
    forget(login)
    try:
        return threads.run(lambda: identity_of(login)).account_id
    except AwsError as error:
        advice = f"{sign_in_advice(login)} " if isinstance(error, BadCredentials | Denied) else ""
        raise Invalid(f"Could not sign in to AWS. {advice}{error}") from error


def sign_in_advice(login: Login) -> str:
    """What to check when there are no credentials, or AWS refuses them."""
    source = f"the profile {login.profile}" if login.profile else "the default credentials"
    trust = ", and the role's trust policy and external ID" if login.role_arn else ""
    return f"Check {source} where pcsdash runs{trust}."


def checked_regions(regions: Iterable[str]) -> list[str]:
    regions = list(dict.fromkeys(region.strip().lower() for region in regions))
    if not regions:
        raise Invalid("Choose at least one region.")
    for region in regions:
        if not is_region(region):
            raise Invalid(f"{region!r} is not a region's name, such as us-east-1.")
        if partition_of(region) != partition_of(regions[0]):
            raise Invalid(f"{regions[0]} and {region} are in different partitions, so in different accounts.")
    return regions


def checked_admin(actor: User | str, account_id: str | None) -> str:
    """The actor's name, after checking the admin role on the account. None stands for all accounts."""
    if isinstance(actor, str):
        return actor
    require(actor, Role.ADMIN, [account_id])
    return actor.username


def _check(account: Account) -> None:
    for name, label in _TEXTS.items():
        limit: Any = getattr(Account._meta.get_field(name), "max_length", None)
        setattr(account, name, checked_text(label, getattr(account, name), limit, required=name == "name"))
    if Account.objects.filter(name__iexact=account.name).exclude(pk=account.pk).exists():
        raise Invalid(f"There is already an account named {account.name}.")
    if account.role_arn and not re.fullmatch(r"arn:aws[a-z-]*:iam::\d{12}:role/\S+", account.role_arn):
        raise Invalid(
            f"{account.role_arn!r} is not a role's ARN, such as arn:aws:iam::123456789012:role/pcsdash."
        )
    if account.external_id and not account.role_arn:
        raise Invalid("An external ID needs a role to assume.")


def _add_locations(account: Account, regions: list[str]) -> None:
    Location.objects.bulk_create(Location(account=account, region=r, due_at=timezone.now()) for r in regions)


def _remove_locations(locations: QuerySet[Location]) -> None:
    for location in locations:
        location.hold()
        writing = location.resources.filter(~Q(expected_edits=[]) | Q(expected_gone=True))
        if writing.exists() or location.expected_creations.exists():
            raise WrongState(f"A change is writing to {location}. Wait for it to end.")
        resolve_all(Q(location=location))
        location.delete()


def _settings(account: Account, regions: list[str]) -> dict[str, Any]:
    return {name: getattr(account, name) for name in (*_TEXTS, *_SWITCHES)} | {"regions": sorted(regions)}


def _edits(before: dict[str, Any], after: dict[str, Any]) -> list[Edit]:
    def shown(name: str, value: Any) -> Any:
        # Viewers can read events, and an external ID is best kept from them.
        return "(hidden)" if name == "external_id" and value else value

    changed = [name for name in after if (before.get(name) or None) != (after[name] or None)]
    return [Edit((name,), shown(name, before.get(name)), shown(name, after[name])) for name in changed]
