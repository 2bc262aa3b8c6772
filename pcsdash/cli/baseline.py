"""`pcsdash baseline`: keep a server's baselines in a folder of YAML files. It needs no database."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from pcsdash.cli.server import CannotCheck, Server, ServerError, server_options
from pcsdash.iac import baselines
from pcsdash.iac.baselines import Definition, definition_of
from pcsdash.iac.files import Unreadable
from pcsdash.text import printable

_EXISTING = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group("baseline")
def group() -> None:
    """Keep baselines in a folder of YAML files, one to a file."""


@group.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@server_options
def export(folder: Path, url: str | None, token: str | None) -> None:
    """Write the server's baselines to FOLDER. A file that already says the same is left as it is."""
    server = Server.at(url, token)
    saved = list(server.items("baselines"))
    with _file_errors():
        folder.mkdir(parents=True, exist_ok=True)
        files = _with_account_ids(server, baselines.read_folder(folder))
    pairs = baselines.paired(files, saved)
    paths = {each["id"]: path for path, each in pairs.items()}
    for each in saved:
        path = paths.get(each["id"]) or baselines.new_path(folder, each["name"])
        if is_changed := files.get(path) != definition_of(each):
            with _file_errors():
                baselines.write_file(path, definition_of(each))
        _say(f"{'Wrote' if is_changed else 'Unchanged:'} {path}")
    for path in sorted(files.keys() - pairs.keys()):
        _say(f"Not on the server: {path}")
    if not saved:
        _say("The server has no baselines.")


@group.command()
@click.argument("folder", type=_EXISTING)
@click.option("--prune", is_flag=True, help="Remove the server's baselines that have no file.")
@click.option("--dry-run", is_flag=True, help="Print what would change, and change nothing.")
@server_options
def apply(folder: Path, prune: bool, dry_run: bool, url: str | None, token: str | None) -> None:
    """Make the server's baselines match FOLDER. Nothing changes in AWS."""
    server = Server.at(url, token)
    with _file_errors():
        files = _with_account_ids(server, baselines.read_folder(folder))
    saved = list(server.items("baselines"))
    pairs = baselines.paired(files, saved)
    # One bad file must stop the others, so all are tried before any is saved.
    changed = [path for path, each in files.items() if not _is_saved(server, path, each, pairs.get(path))]
    for path, definition in files.items():
        if path not in changed:
            _say(f"Unchanged: {definition['name']}")
            continue
        method, route = ("PUT", f"baselines/{pairs[path]['id']}") if path in pairs else ("POST", "baselines")
        if not dry_run:
            _send(server, method, route, path, definition)
        done, would = ("Changed", "Would change") if path in pairs else ("Added", "Would add")
        _say(f"{would if dry_run else done}: {definition['name']}")
    kept = {each["id"] for each in pairs.values()}
    for each in (each for each in saved if each["id"] not in kept):
        if prune and not dry_run:
            _send(server, "DELETE", f"baselines/{each['id']}", each["name"])
        fate = (
            "Kept, though it has no file (see --prune)"
            if not prune
            else "Would remove"
            if dry_run
            else "Removed"
        )
        _say(f"{fate}: {each['name']}")


@group.command()
@click.argument("folder", type=_EXISTING)
@server_options
def check(folder: Path, url: str | None, token: str | None) -> None:
    """List the resources that depart from the baselines in FOLDER, whether or not those have been applied.

    The exit status is 1 if a departure is not muted, and 2 if a file cannot be read or the server asked.
    """
    server = Server.at(url, token)
    with _file_errors():
        files = baselines.read_folder(folder)
    if not files:
        raise CannotCheck(f"{folder} has no YAML files.")
    try:
        answers = {path: _send(server, "POST", "baselines/check", path, each) for path, each in files.items()}
    except ServerError as error:
        raise CannotCheck(error.message) from error
    for path, answer in answers.items():
        unsaved = "" if answer["is_saved"] else f" The server does not have this version of {path}."
        unread = f" Not checked, as their tags are not known: {answer['unread']}." if answer["unread"] else ""
        counts = f"{len(answer['departures'])} of {answer['selected']} depart."
        _say(f"{files[path]['name']}: {counts}{unread}{unsaved}")
        for each in answer["departures"]:
            _say(f"  {'(muted) ' if each['is_muted'] else ''}{each['message']} {each['arn']}")
    if not all(each["is_muted"] for answer in answers.values() for each in answer["departures"]):
        raise click.exceptions.Exit(1)


def _is_saved(server: Server, path: Path, definition: Definition, saved: Mapping[str, Any] | None) -> bool:
    """The server has the last word, since it tidies what it saves, such as the case of a region."""
    if saved and definition_of(saved) == definition:
        return True
    return bool(_send(server, "POST", "baselines/check", path, definition)["is_saved"] and saved)


def _with_account_ids(server: Server, files: dict[Path, Definition]) -> dict[Path, Definition]:
    """A file may give an account's name, where the server gives its ID."""
    ids: dict[str, str] = {}
    for path, definition in files.items():
        account = definition.get("account", "")
        if account and not (len(account) == 12 and account.isdigit()) and account not in ids:
            ids[account] = _send(server, "POST", "baselines/check", path, definition)["account_id"]
        if account in ids:
            definition["account"] = ids[account]
    baselines.refuse_repeats(files)
    return files


def _send(server: Server, method: str, route: str, about: object, body: Definition | None = None) -> Any:
    try:
        return server.call(method, route, body)
    except ServerError as error:
        raise ServerError(printable(f"{about}: {error.message}")) from error


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except (Unreadable, OSError) as error:
        raise CannotCheck(printable(str(error))) from error


def _say(line: str) -> None:
    click.echo(printable(line))
