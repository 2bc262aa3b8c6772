"""`make bench`: run the benchmarks, print each result as it comes, and end with the whole table."""

import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

import click
import django
import pytest

from benchmarks.fleet import Fleet
from benchmarks.table import Row, Table, note
from tests.support.isolation import isolate
from tests.support.programs import NOBODY_LISTENS

PARTS = (
    "sync",
    "tenfold",
    "serial",
    "cpu",
    "pages",
    "chain",
    "export",
    "outside",
    "pollers",
    "workers",
    "soak",
)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--accounts", type=click.IntRange(1, 100), default=20, show_default=True, help="In the fleet.")
@click.option("--clusters", type=click.IntRange(1, 20), default=5, show_default=True, help="In each region.")
@click.option(
    "--events",
    type=click.IntRange(0),
    default=1_000_000,
    show_default=True,
    help="With ten times the fleet. The fleet itself has a tenth.",
)
@click.option("--requests", type=click.IntRange(2), default=40, show_default=True, help="For each page.")
@click.option("--interval", type=click.IntRange(1), default=60, show_default=True, help="Between syncs.")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True, help="Of first syncs.")
@click.option("--soak", type=click.IntRange(1), default=1500, show_default=True, help="Seconds of it.")
def main(parts: tuple[str, ...], accounts: int, clusters: int, **options: int) -> None:
    """Run the named parts, or all. Exit status 1 means that a part crashed, not that it missed its goal."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    started, table = time.monotonic(), Table()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="pcsdash-bench-")))
        _load_django(folder)
        from benchmarks import exports, live, pages, soak, syncs
        from benchmarks.rig import Rig

        rig = Rig(cleanup, folder, Fleet(accounts, clusters), **options)
        measures: dict[str, Callable[[Rig], Iterable[Row]]] = {
            "sync": syncs.first_and_quiet,
            "tenfold": syncs.tenfold,
            "serial": syncs.start_serial,
            "cpu": pages.cpu_times,
            "pages": pages.latencies,
            "chain": exports.chain_checks,
            "export": exports.export_and_verify,
            "outside": live.outside_change,
            "pollers": live.pollers,
            "workers": live.two_workers,
            "soak": soak.soak,
        }
        click.echo(rig.description(), err=True)
        chosen = [(name, measures[name]) for name in PARTS if name in parts or not parts]
        if "serial" in dict(chosen):
            chosen.append(("serial", syncs.finish_serial))
        broken = [name for name, measure in chosen if not _run(name, measure(rig), table)]
        click.echo(f"\n{rig.description()} The run took {(time.monotonic() - started) / 60:.0f} min.\n")
        click.echo(table)
    if broken:
        raise click.ClickException(f"These parts broke: {', '.join(broken)}.")


def _load_django(folder: Path) -> None:
    isolate(folder / "data")
    os.environ.update(
        DJANGO_SETTINGS_MODULE="pcsdash.settings",
        PCSDASH_SECRET_KEY=os.urandom(32).hex(),
        PCSDASH_AUDIT_KEY=os.urandom(32).hex(),
        # `Deployment.connect` fills the port in.
        DATABASE_URL=f"postgres://postgres@127.0.0.1:{NOBODY_LISTENS}/postgres",
    )
    django.setup()


def _run(name: str, rows: Iterable[Row], table: Table) -> bool:
    """Run one part. If it crashes, the other parts still run."""
    note(f"Part: {name}")
    try:
        for row in rows:
            table.add(row)
    except KeyboardInterrupt:
        click.echo(table)
        raise
    except (Exception, pytest.fail.Exception):
        traceback.print_exc()
        table.add(Row(name, "Runs to its end", "It broke", met=False))
        return False
    return True


if __name__ == "__main__":
    main()
