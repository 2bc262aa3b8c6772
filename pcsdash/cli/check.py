"""`pcsdash check`: review a Terraform plan or a CloudFormation template. It needs no database and no AWS."""

from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import BinaryIO

import click

from pcsdash.cli.server import CannotCheck, Server, ServerError, server_options
from pcsdash.iac import checking, reports
from pcsdash.iac.declared import Action, Declared
from pcsdash.iac.files import Unreadable
from pcsdash.iac.review import Result
from pcsdash.pcs.situation import Notice
from pcsdash.text import printable, storable


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--parameter", "pairs", multiple=True, metavar="NAME=VALUE", help="A template's parameter.")
@click.option("--strict", is_flag=True, help="Exit with 1 on a warning too.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@server_options
def check(
    file: BinaryIO,
    pairs: tuple[str, ...],
    strict: bool,
    markdown: bool,
    as_json: bool,
    url: str | None,
    token: str | None,
) -> None:
    """Review FILE: the output of `terraform show -json PLAN`, or a CloudFormation template.

    With a URL and a token, a pcsdash server adds what it knows of the clusters. The exit status is 0 with no
    refusal, 1 with one, and 2 if the file cannot be read or the server cannot be asked.
    """
    if markdown and as_json:
        raise click.UsageError("Give --markdown or --json, not both.")
    if not all("=" in pair for pair in pairs):
        raise click.UsageError("Write each --parameter as NAME=VALUE.")
    parameters = dict(pair.split("=", 1) for pair in pairs)
    ask = partial(_ask, Server.at(url, token)) if token else None
    try:
        report = checking.check(file, parameters, datetime.now(UTC).date(), ask)
    except Unreadable as error:
        raise CannotCheck(printable(f"Cannot check {getattr(file, 'name', 'the input')}. {error}")) from error
    except ServerError as error:
        raise CannotCheck(error.message) from error
    write = reports.as_json if as_json else reports.as_markdown if markdown else reports.as_text
    click.echo(write(report))
    if as_json and not report.resources:
        click.echo(reports.nothing_found(report), err=True)
    if any(each.refusals or (strict and each.warnings) for each in report.resources):
        raise click.exceptions.Exit(1)


def _ask(server: Server, resources: list[Declared]) -> list[Result]:
    answer = server.call("POST", "checks", {"resources": storable([asdict(each) for each in resources])})
    return [
        Result(
            each["address"],
            Action(each["action"]),
            *(
                [Notice(notice["code"], notice["message"]) for notice in each[name]]
                for name in ("refusals", "warnings", "impacts", "unchecked")
            ),
        )
        for each in answer["resources"]
    ]
