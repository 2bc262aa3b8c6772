"""Finding an organization's clusters, and adding their accounts read-only.

A run lists the accounts, and then tries a few in each turn, so that no task is long and another worker can
continue it. It only ever adds accounts and regions, and none that needs an admin's decision.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from pcsdash import threads
from pcsdash.access.models import Account, Role, User
from pcsdash.access.scope import require
from pcsdash.audit.log import SYSTEM, log, transaction
from pcsdash.aws.calls import Place
from pcsdash.aws.credentials import Login, forget
from pcsdash.aws.errors import AwsError, Denied, RegionDisabled
from pcsdash.aws.organizations import active_accounts
from pcsdash.aws.pcs import count_clusters
from pcsdash.aws.role_template.options import check_text
from pcsdash.fleet.accounts import (
    add_account,
    change_account,
    checked_admin,
    checked_regions,
    identify,
    removed_regions,
    was_removed,
)
from pcsdash.fleet.models import Discovery, Member, Problem
from pcsdash.fleet.problems import Finding, reconcile_alarms
from pcsdash.refusals import Invalid, Refusal, WrongState, checked_text
from pcsdash.text import storable

Result = Member.Result
Counts = dict[str, int | AwsError]

ACCOUNTS_AT_ONCE = 8
_PATTERNS = {
    "role_name": (r"([\w+=,.@-]{1,64}/){0,7}[\w+=,.@-]{1,64}", "an IAM role's name, such as pcsdash"),
    "unit": (r"|r-[a-z0-9]{4,32}|ou-[a-z0-9]{4,32}-[a-z0-9]{8,32}", "a unit's ID, such as ou-ab12-cd34ef56"),
    "management_account": (r"|\d{12}", "an account ID of twelve digits"),
}
_WHO_MAY_LIST = (
    "Only the management account or a delegated administrator may list them. Use a profile of one, or name "
    "the management account if its role has the discovery feature."
)


def discoveries_for(user: User) -> QuerySet[Discovery]:
    require(user, Role.ADMIN, [None])
    return Discovery.objects.prefetch_related("members").order_by("-started_at")


def start_discovery(
    role_name: str,
    *,
    actor: User | str,
    unit: str = "",
    profile: str = "",
    external_id: str | None = None,
    management_account: str | None = None,
    region: str | None = None,
    daily: bool | None = None,
) -> Discovery:
    """Start a run, in place of any with the same role, unit and profile. None keeps that run's value."""
    actor = checked_admin(actor, None)
    texts = {"role_name": role_name, "unit": unit, "management_account": management_account or ""}
    texts = {name: text.strip() for name, text in texts.items()}
    for name, (pattern, words) in _PATTERNS.items():
        if not re.fullmatch(pattern, texts[name], flags=re.ASCII):
            raise Invalid(f"{texts[name][:100]!r} is not {words}.")
    if external_id := external_id and external_id.strip():
        check_text("external_id", external_id)
    key: dict[str, Any] = {"role_name": texts["role_name"], "unit": texts["unit"]}
    key["profile"] = checked_text("The profile", profile, 128)
    options = {
        "external_id": external_id,
        "management_account": management_account and texts["management_account"],
        "region": None if region is None else checked_regions([region])[0],
        "daily": daily,
    }
    values: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    # A worker that is in the middle of the run before this one loses its lease.
    values |= {"lease": None, "leased_until": None, **_new_run(actor)}
    with transaction():
        first = {"region": "us-east-1", **values}
        discovery, _ = Discovery.objects.update_or_create(**key, defaults=values, create_defaults=first)
        discovery.members.all().delete()
        log("discovery.started", f"Started discovery of {discovery}", actor=actor, daily=discovery.daily)
        discovery.wake()
    return discovery


def run_again(discovery: Discovery, *, actor: User | str) -> Discovery:
    return start_discovery(discovery.role_name, actor=actor, unit=discovery.unit, profile=discovery.profile)


def remove_discovery(discovery: Discovery, *, actor: User | str) -> None:
    """Stop it and forget its results. The accounts that it added stay."""
    actor = checked_admin(actor, None)
    with transaction():
        log("discovery.removed", f"Removed discovery of {discovery}", actor=actor)
        discovery.delete()
    report_problems()


def take_turn(pk: int) -> bool:
    """Do the next part of a run. Returns False if it is not due, or another process has it."""
    if not (discovery := Discovery.claim(pk)):
        return False
    if discovery.ended_at:
        discovery.renew(**_new_run(SYSTEM))
    pending = discovery.members.filter(outcome=Result.PENDING)
    with ThreadPoolExecutor(ACCOUNTS_AT_ONCE) as pool:
        if discovery.listed_at:
            _try_members(discovery, list(pending[:ACCOUNTS_AT_ONCE]), pool)
        else:
            _list_members(discovery, pool)
    if pending.exists():
        discovery.release()
        discovery.wake()
    else:
        next_run = discovery.started_at + timedelta(days=1) if discovery.daily else None
        discovery.release(ended_at=timezone.now(), due_at=next_run)
        report_problems()
    return True


def _new_run(actor: str) -> dict[str, Any]:
    return {"actor": actor, "started_at": timezone.now(), "listed_at": None, "ended_at": None, "error": ""}


def _list_members(discovery: Discovery, pool: ThreadPoolExecutor) -> None:
    place = Place(discovery.login(discovery.management_account), discovery.region)
    listing = pool.submit(lambda: dict(active_accounts(place, discovery.unit)))
    _await(discovery, listing)
    try:
        names, error = listing.result(), ""
    except AwsError as failure:
        advice = f" {_WHO_MAY_LIST}" if isinstance(failure, Denied) else ""
        names, error = {}, f"Cannot list the organization's accounts. {failure}{advice}"
    with transaction():
        discovery.renew(listed_at=timezone.now(), error=storable(error))
        discovery.members.all().delete()
        Member.objects.bulk_create(
            Member(discovery=discovery, aws_id=aws_id, name=storable(name)) for aws_id, name in names.items()
        )


def _try_members(discovery: Discovery, members: list[Member], pool: ThreadPoolExecutor) -> None:
    # An account that is already connected keeps its own credentials.
    own = {it.pk: it.login() for it in Account.objects.filter(pk__in=[member.aws_id for member in members])}
    searches = [pool.submit(_search, own.get(it.aws_id) or discovery.login(it.aws_id)) for it in members]
    for member, search in zip(members, searches, strict=True):
        _await(discovery, search)
        try:
            counts = search.result()
            member.regions = [region for region, it in counts.items() if isinstance(it, int) and it]
            member.detail = _unread(counts)
            if not any(isinstance(it, int) for it in counts.values()):
                raise WrongState(member.detail)
            member.outcome, note = _connect(discovery, member)
            member.detail = f"{note} {member.detail}".strip()
        except Refusal as refusal:
            member.outcome, member.detail = Result.REFUSED, str(refusal)
        with transaction():
            discovery.renew()
            member.detail = storable(member.detail)
            member.save()


def _search(login: Login) -> Counts:
    identify(login)
    try:
        return count_clusters(login)
    finally:
        forget(login)  # Most accounts have no cluster, and their sessions would only take up memory.


def _unread(counts: Counts) -> str:
    """The regions that could not be searched, with AWS's words for each cause. A disabled one is empty."""
    by_code = defaultdict(list)
    for region, result in counts.items():
        if isinstance(result, AwsError) and not isinstance(result, RegionDisabled):
            by_code[result.code].append(region)
    return " ".join(
        f"Cannot list clusters in {first}{f' and {len(rest)} more regions' if rest else ''}. {counts[first]}"
        for first, *rest in by_code.values()
    )


def _connect(discovery: Discovery, member: Member) -> tuple[Member.Result, str]:
    """Add what is new. Returns the outcome, and why any region with clusters was not added."""
    if account := Account.objects.filter(pk=member.aws_id).first():
        return _extend(account, member.regions, discovery.actor)
    if not member.regions:
        return Result.EMPTY, ""
    if was_removed(member.aws_id):
        role = discovery.login(member.aws_id).role_arn
        return (
            Result.REMOVED,
            f"An admin removed this account. To connect it again, add it with the role {role}.",
        )
    login = discovery.login(member.aws_id)
    credentials = {"profile": login.profile, "role_arn": login.role_arn, "external_id": login.external_id}
    add_account(
        _free_name(member), member.regions, actor=discovery.actor, home_region=login.region, **credentials
    )
    return Result.ADDED, ""


def _extend(account: Account, regions: list[str], actor: str) -> tuple[Member.Result, str]:
    had = list(account.locations.values_list("region", flat=True))
    new, removed = _unconnected(account, regions)
    note = f"An admin removed {', '.join(removed)}. To undo that, edit the account." if removed else ""
    if not new:
        return Result.REMOVED if removed else Result.UNCHANGED, note
    # These switches cover all of an account's regions, and the admin who set them did not know of this one.
    if account.writable or account.slurm_view:
        effect = "allow changes" if account.writable else "read the clusters' JWT keys"
        held = f"Edit the account to add {', '.join(new)}, which will also {effect} there."
        return Result.HELD, f"{held} {note}"
    change_account(account, actor=actor, regions=had + new)
    return Result.EXTENDED, note


def _unconnected(account: Account, regions: list[str]) -> tuple[list[str], list[str]]:
    """Of these regions, those that the account has never had, and those that an admin removed."""
    missing = set(regions) - set(account.locations.values_list("region", flat=True))
    removed = missing & removed_regions(account.pk) if missing else set()
    return sorted(missing - removed), sorted(removed)


def _free_name(member: Member) -> str:
    """AWS lets accounts share a name, and allows longer ones."""
    name = member.name.strip()
    if 0 < len(name) <= 64 and not Account.objects.filter(name__iexact=name).exists():
        return name
    return f"{name[:51]} {member.aws_id}".strip()


def _await(discovery: Discovery, future: Future[Any]) -> None:
    while threads.wait({future}, settings.LEASE_SECONDS / 4):
        discovery.renew()
    discovery.renew()


def report_problems() -> None:
    """Nobody watches a daily run, so its failure is a problem, and so is a region that waits for an admin."""
    failing = Discovery.objects.filter(daily=True).exclude(error="")
    advice = "Until this is fixed, new accounts and regions are not noticed. See Accounts > Discover."
    findings = [
        Finding("DiscoveryFailed", f"Discovery of {it} failed. {it.error}", about=str(it.pk), advice=advice)
        for it in failing
    ]
    # During a run, its results are incomplete.
    if not Discovery.objects.filter(daily=True, ended_at=None).exists():
        reconcile_alarms("discovery_regions", list(_held_regions()))
    reconcile_alarms("discovery", findings)


def _held_regions() -> Iterator[Finding]:
    members = Member.objects.filter(discovery__daily=True, outcome=Result.HELD)
    regions = dict(members.values_list("aws_id", "regions"))
    for account in Account.objects.filter(pk__in=regions):
        for region in _unconnected(account, regions[account.pk])[0]:
            yield Finding(
                "RegionNotAdded",
                f"Account {account} has clusters in {region}, which pcsdash does not read.",
                about=f"{account.pk}/{region}",
                severity=Problem.Severity.WARNING,
                advice="Edit the account to add the region. The account's switches will apply there too.",
            )
