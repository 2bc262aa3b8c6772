import sys
from pathlib import Path
from urllib.parse import urlencode

import click

from pcsdash.refusals import Invalid
from pcsdash.reports import formats, integrity
from pcsdash.reports.files import replacing
from pcsdash.reports.models import Format
from pcsdash.reports.selection import Selection


@click.group("audit")
def group() -> None:
    """Export and verify the audit log."""


@group.command()
@click.option("--format", "format_name", type=click.Choice(Format.values), required=True)
@click.option("--since", metavar="DATE", help="Such as 2026-03-04, 'March 2026' or '7 days ago'. UTC.")
@click.option("--until", metavar="DATE", help="The whole of this day or period is included.")
@click.option("--account", multiple=True, help="A name or an ID. This and the next three options can repeat.")
@click.option("--resource", multiple=True, help="An ARN, ID or name. A cluster includes its children.")
@click.option("--actor", multiple=True, help="A user's name.")
@click.option("--action", multiple=True, help="Such as resource.changed, or just resource.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Default: stdout.")
def export(format_name: str, output: Path | None, **filters: str | tuple[str, ...] | None) -> None:
    """Write events as CSV or JSON Lines, or a whole report as XLSX or HTML."""
    format, stdout = Format(format_name), sys.stdout.buffer
    output = None if output == Path("-") else output
    if format is Format.XLSX and not output and stdout.isatty():
        raise click.UsageError("XLSX cannot be shown on a terminal. Give --output FILE.")
    if output and not output.parent.is_dir():
        raise click.ClickException(f"Cannot write {output}: there is no folder {output.parent}.")
    try:
        given = {name: value for name, value in filters.items() if value}
        selection = Selection(None, urlencode(given, doseq=True, errors="replace"))
    except Invalid as error:
        raise click.UsageError(f"--{error}") from error
    if not output:
        stdout.writelines(formats.export(selection, format))
        return
    # A pipe or a device such as /dev/stdout must be written to, not replaced.
    is_special = output.is_symlink() or (output.exists() and not output.is_file())
    with output.open("wb") if is_special else replacing(output) as file:
        file.writelines(formats.export(selection, format))
    click.echo(f"Wrote {selection.count:,} events to {output}.", err=True)


@group.command()
def verify() -> None:
    """Check every event and checkpoint. If the chain is broken, print where, and exit with status 1."""
    _show(integrity.verify())


@group.command()
def checkpoint() -> None:
    """Verify the log and sign a checkpoint now. The workers also do this on a schedule."""
    _show(integrity.check(whole=True))


def _show(verdict: integrity.Verdict) -> None:
    if not verdict.ok:
        raise click.ClickException(verdict.message)
    click.echo(verdict.message)
