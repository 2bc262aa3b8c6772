"""Putting a version, and the script that installs it, in S3."""

import re
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from pcsdash.access.models import Account, Role, User
from pcsdash.access.scope import require, scoped
from pcsdash.audit.log import Subject, log, transaction
from pcsdash.audit.models import Outcome
from pcsdash.aws.calls import Place, call
from pcsdash.aws.credentials import Patience
from pcsdash.aws.errors import AwsError
from pcsdash.filters.installer import checksum, installer
from pcsdash.filters.models import Case, CaseResult, Publication, Version
from pcsdash.filters.results import checks_of, run_cases
from pcsdash.fleet.models import Resource
from pcsdash.pcs.fields import STAGES
from pcsdash.pcs.paths import dig
from pcsdash.refusals import Invalid, WrongState

DEFAULT_PREFIX = "pcsdash/cli-filters"


def publications(user: User) -> QuerySet[Publication]:
    """Those that the user can see, newest first. `fails_cases` is true unless every case passes."""
    rows = Publication.objects.select_related("version__script", "account").defer("version__source")
    cases = Case.objects.filter(script=OuterRef("version__script"))
    passed = CaseResult.objects.filter(version=OuterRef(OuterRef("version")), passed=True).values("case")
    marked: QuerySet[Publication] = rows.annotate(fails_cases=Exists(cases.exclude(pk__in=passed)))
    return scoped(user, marked)


def likely_bucket(user: User, accounts: QuerySet[Account]) -> dict[str, Any]:
    """The `account` and `bucket` of the user's last publication, or else of a node group's script."""
    if last := publications(user).filter(account__in=accounts, published_by=user.username).first():
        return {"account": last.account, "bucket": last.bucket}
    groups = Resource.objects.live().filter(account__in=accounts, spec__has_key=STAGES[0])
    for account, spec in groups.order_by("pk").values_list("account", "spec")[:20]:
        for scripts in (dig(spec, STAGES) or {}).values():
            for script in scripts:
                if match := re.match(r"s3://([^/]+)", dig(script, ("scriptSource", "scriptLocation")) or ""):
                    return {"account": account, "bucket": match[1]}
    return {}


def publish(
    user: User,
    version: Version,
    account: Account,
    bucket: str,
    *,
    key_prefix: str = DEFAULT_PREFIX,
    despite_cases: bool = False,
) -> Publication:
    """Upload a version to S3. No node is affected: keys hold a checksum, so no other file is replaced."""
    require(user, Role.OPERATOR, [account.pk])
    if not account.writable:
        raise WrongState(f"{account} is read-only. An admin can make it writable.")
    install_script = installer(version.content)
    publication = Publication(
        version=version,
        account=account,
        bucket=_bucket(bucket),
        folder=_folder(key_prefix, version),
        installer_checksum=checksum(install_script),
    )
    _require_passing(version, despite_cases)

    record: dict[str, Any] = {
        "actor": user.username,
        "about": Subject(account.pk, name=version.script.name),
        "location": publication.script_location,
        "checksum": version.checksum,
        "despite_cases": despite_cases,
    }
    # Log the attempt first, so that no write to AWS goes unrecorded.
    log("filter.publishing", f"Began to publish the CLI filter {publication}", **record)
    place = Place(account.login(user.username), account.home_region, Patience.INTERACTIVE)
    try:
        for key, body in (
            (publication.script_key, version.content),
            (publication.installer_key, install_script),
        ):
            call(place, "s3:PutObject", Bucket=publication.bucket, Key=key, Body=body)
    except AwsError as error:
        summary = f"Could not publish {publication}: {error}"
        log("filter.published", summary, outcome=Outcome.FAILED, request_id=error.request_id, **record)
        raise WrongState(summary) from error
    with transaction():
        publication, _ = Publication.objects.update_or_create(
            account=account,
            bucket=publication.bucket,
            folder=publication.folder,
            installer_checksum=publication.installer_checksum,
            defaults={"version": version, "published_by": user.username},
        )
        log("filter.published", f"Published the CLI filter {publication}", **record)
    return publication


def _require_passing(version: Version, despite_cases: bool) -> None:
    if version.fault:
        raise WrongState(f"{version} is broken, so it cannot be published. {version.fault}")
    run_cases(version)
    failing = [f"“{check.case}”" for check in checks_of(version) if not check.passed]
    if failing and not despite_cases:
        raise WrongState(
            f"{version} has not passed {', '.join(failing)}. Fix it, or publish despite failing cases."
        )


def _bucket(text: str) -> str:
    bucket = text.strip().removeprefix("s3://").removesuffix("/")
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", bucket):
        raise Invalid("Give only the bucket's name: 3 to 63 lower-case letters, digits, dots and hyphens.")
    return bucket


def _folder(prefix: str, version: Version) -> str:
    parts = [part for part in prefix.strip().split("/") if part]
    if len(prefix) > 300 or not all(re.fullmatch(r"[\w=-][\w.=-]*", part, re.ASCII) for part in parts):
        raise Invalid(
            "A prefix is up to 300 letters, digits and the signs . _ - = /, and no part starts with a dot."
        )
    return "/".join([*parts, version.script.name, f"v{version.number}-{version.checksum[:12]}"])
