"""`pcsdash doctor`, and the checks that it runs."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import click
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import ProgrammingError, connection, transaction
from django.template.defaultfilters import filesizeformat

from pcsdash import broker, disk
from pcsdash.access.models import Account
from pcsdash.audit.chain import load_key
from pcsdash.audit.models import Head
from pcsdash.aws import event_queue, pcs
from pcsdash.aws.calls import Place
from pcsdash.aws.credentials import Patience, identity_of
from pcsdash.aws.errors import AwsError, BadCredentials, Denied, RegionDisabled, Throttled
from pcsdash.aws.permissions import WRITE
from pcsdash.aws.simulator import denials
from pcsdash.celery import QUEUES, STEPS_QUEUE
from pcsdash.cli import startup
from pcsdash.cli.failures import cause_of
from pcsdash.fleet import health
from pcsdash.fleet.accounts import sign_in_advice
from pcsdash.fleet.models import Location
from pcsdash.pcs.kinds import Kind
from pcsdash.reports import listener

_SCP = "Ask the organization's admins to allow PCS in this region, or remove the region from the account."


@dataclass(frozen=True)
class Result:
    words: str
    remedy: str | None = None  # None when all is well; empty when the words already say what to do


@dataclass(frozen=True)
class Check:
    run: Callable[[], Iterator[Result]]
    needs: tuple[str, ...] = ()
    remedy: str = ""  # for an error that `run` raises


def _disk() -> Iterator[Result]:
    if (free := disk.free_bytes()) < disk.LEAST_FREE_BYTES:
        yield Result(f"the disk that holds {settings.DATA_DIR} is full", "Free some space on it.")
        return
    with tempfile.TemporaryFile(dir=settings.DATA_DIR, buffering=0) as file:  # A quota shows only on a write.
        file.write(bytes(disk.LEAST_FREE_BYTES))
    yield Result(f"{filesizeformat(free)} free for {settings.DATA_DIR}")


def _database() -> Iterator[Result]:
    if settings.EMBEDDED:
        startup.open_database()
    elif connection.vendor == "postgresql":
        # Only a write shows that the server's disk is full. This one touches no table of ours.
        # The role may not be allowed it.
        with suppress(ProgrammingError), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("CREATE TEMP TABLE room AS SELECT generate_series(1, 10000); DROP TABLE room")
    if pending := startup.pending_migrations():
        yield Result(f"it lacks {pending} migrations", "Run `pcsdash migrate`.")
    else:
        yield Result(f"{connection.display_name}, {connection.settings_dict['NAME']}, up to date")


def _audit_key() -> Iterator[Result]:
    if head := Head.objects.filter(event_id__gt=0).first():
        load_key(head.key_fingerprint)
        yield Result("the audit key matches the log (`pcsdash audit verify` checks the events)")
    else:
        yield Result("the audit key will be made with the first event")


def _broker() -> Iterator[Result]:
    try:
        broker.refuse_cluster_mode()
    except ImproperlyConfigured as error:
        yield Result(str(error), "")
        return
    waiting = sum(broker.waiting().values())
    yield Result(f"{'SQLite' if broker.is_embedded() else 'Redis'}, messages waiting: {waiting}")


def _worker() -> Iterator[Result]:
    silent, waiting = health.silent_queues(), broker.waiting()
    for queue in QUEUES:
        name = "steps" if queue == STEPS_QUEUE else "background"
        if queue not in silent:
            yield Result(f"the {name} queue is being served")
            continue
        since = f"since {seen:%Y-%m-%d %H:%M:%S} UTC" if (seen := silent[queue]) else "yet"
        remedy = "Start `pcsdash worker`, or more of them, with this DATABASE_URL and REDIS_URL."
        if not waiting[queue]:
            remedy = "No tasks are queued either. Start `pcsdash up`, or both beat and worker."
        yield Result(f"no worker has served the {name} queue {since}", remedy)


def _beat() -> Iterator[Result]:
    # The background queue may be silent for a long time, so only the steps queue shows that beat is running.
    if STEPS_QUEUE not in health.silent_queues():
        yield Result("its scheduled tasks reach a worker")
        return
    # If no worker is running, beat's messages pile up in the broker.
    before, seconds = sum(broker.waiting().values()), 2 * settings.WATCH_SECONDS + 1
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(0.2)
        if sum(broker.waiting().values()) > before or STEPS_QUEUE not in health.silent_queues():
            yield Result("its scheduled tasks reach the broker")
            return
    yield Result(
        f"it sent no task in {seconds:g} s", "Start `pcsdash beat` with this REDIS_URL, or `pcsdash up`."
    )


def _events() -> Iterator[Result]:
    if settings.EVENT_QUEUE_URL:
        event_queue.receive(settings.EVENT_QUEUE_URL, wait_seconds=0, hide_seconds=0)
        yield Result("the event queue can be read")


def _accounts() -> Iterator[Result]:
    accounts = list(Account.objects.prefetch_related("locations"))
    if not accounts:
        yield Result("there is none yet: add one in the dashboard, or with `pcsdash account add`")
    with ThreadPoolExecutor(8) as pool:
        for results in pool.map(_account, accounts):
            yield from results


def _account(account: Account) -> list[Result]:
    try:
        caller = identity_of(account.login()).arn
    except AwsError as error:
        return [Result(f"{account}: {error}", _remedy(error, sign_in_advice(account.login())))]
    results = [Result(f"{account}: calls as {caller}")]
    for location in account.locations.all():
        try:
            results.append(Result(f"{location}: {_try_each_read(location.place(Patience.INTERACTIVE))}"))
        except AwsError as error:
            remedy = f"Give {caller} the read policy from the account's page."
            results.append(Result(f"{location}: {error}", _remedy(error, remedy)))
        if account.writable:
            results.append(_write_permissions(location))
    return results


def _write_permissions(location: Location) -> Result:
    """Check IAM's write permissions. Denying some, such as deletes, may be deliberate; denying all fails."""
    try:
        denied = denials(location.place(Patience.INTERACTIVE), WRITE.actions)
    except AwsError as error:
        return Result(f"{location}: writes are not checked, as IAM's simulator call failed. {error}")
    if len(denied) < len(WRITE.actions):
        names = [
            f"{it.action} (service control policy)" if it.by_organization else it.action for it in denied
        ]
        return Result(
            f"{location}: IAM allows every PCS write" + (f" but {', '.join(names)}" if names else "")
        )
    if all(it.by_organization for it in denied):
        return Result(
            f"{location}: it is writable, but a service control policy denies every PCS write", _SCP
        )
    remedy = "Attach the write policy from the account's page, or make the account read-only."
    return Result(f"{location}: it is writable, but IAM allows no PCS write on all resources", remedy)


def _try_each_read(place: Place) -> str:
    """Make each call that a sync makes, once, on the first cluster and its first node group and queue."""
    clusters = pcs.list_resources(place, Kind.CLUSTER)
    if not clusters:
        return "may list clusters, and has none"
    cluster = clusters[0]
    pcs.get(place, cluster.address)
    pcs.get_tags(place, cluster.arn)
    for kind in (Kind.NODE_GROUP, Kind.QUEUE):
        for child in pcs.list_resources(place, kind, cluster.address.cluster_id)[:1]:
            pcs.get(place, child.address)
    return f"may list clusters, and read {cluster.name}"


def _remedy(error: AwsError, if_refused: str) -> str:
    if isinstance(error, RegionDisabled):
        return "Enable the region in the AWS account, or remove it from the account in pcsdash."
    if "service control policy" in error.message:
        return _SCP
    if isinstance(error, BadCredentials | Denied):
        return if_refused
    if isinstance(error, Throttled):
        return "Try again. If it lasts, raise PCSDASH_SYNC_SECONDS."
    return "Check that this machine can reach that AWS endpoint, and that PCS is offered in the region."


CHECKS = {
    "disk": Check(_disk, remedy="Free some space, or check PCSDASH_DATA_DIR."),
    "database": Check(
        _database, ("disk",), remedy="Check that it runs, and DATABASE_URL or PCSDASH_DATA_DIR."
    ),
    "key": Check(_audit_key, ("database",)),
    "broker": Check(_broker, remedy="Check that Redis runs, and that REDIS_URL points at it."),
    "worker": Check(_worker, ("database", "broker")),
    "beat": Check(_beat, ("database", "broker")),
    "accounts": Check(_accounts, ("database",)),
    "events": Check(_events, remedy=listener.ADVICE),
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(CHECKS)))
def doctor(parts: tuple[str, ...]) -> None:
    """Check the set-up, or only the named parts, and print how to fix any failure. Writes nothing to AWS."""
    wrong: list[str] = []
    for name, check in CHECKS.items():
        wanted = not parts or name in parts
        # A requested part's dependencies are checked too, but shown only if they fail.
        if not wanted and not any(name in CHECKS[part].needs for part in parts):
            continue
        if missing := [need for need in check.needs if need in wrong]:
            click.echo(f"skip  {name}: it needs the {missing[0]}")
            continue
        try:
            results = list(check.run())
        except Exception as error:
            if not (cause := cause_of(error)):
                raise
            results = [Result(cause, check.remedy)]
        if name in parts and not results:
            click.echo(f"skip  {name}: it is not set up")
        for result in results:
            if result.remedy is not None:
                click.echo(f"{click.style('FAIL', fg='red', bold=True)}  {name}: {result.words}")
                click.echo(f"      {result.remedy}\n" if result.remedy else "", nl=False)
            elif wanted:
                click.echo(f"{click.style('ok', fg='green')}    {name}: {result.words}")
        if any(result.remedy is not None for result in results):
            wrong.append(name)
    if wrong:
        raise click.ClickException(f"Something is wrong with: {', '.join(wrong)}.")
