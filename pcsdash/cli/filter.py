"""`pcsdash filter`: the filter test bench, for a terminal or CI. It needs no database and no AWS."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, TextIO

import click

from pcsdash.filters import bench

VERDICT_COLOURS = {"accepted": "green", "rejected": "red", "broken": "red", "unknown": "yellow"}


@click.group("filter")
def group() -> None:
    """Work with Slurm CLI filter scripts."""


@group.command("test")
@click.argument("script", type=click.File("rb"))
@click.argument("words", metavar="-- [sbatch|srun|salloc] ARGS", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option(
    "--slurm-version", type=click.Choice(bench.SLURM_VERSIONS), default=bench.DEFAULT_SLURM, show_default=True
)
@click.option(
    "--lua-version", type=click.Choice(bench.LUA_VERSIONS), help="The Lua that Slurm was built with."
)
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="A variable of the user's environment.")
@click.option(
    "--node",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    help="A YAML file that says what the node's files, commands and modules give.",
)
def test(
    script: BinaryIO,
    words: tuple[str, ...],
    as_json: bool,
    slurm_version: str,
    lua_version: str | None,
    env: tuple[str, ...],
    node: TextIO | None,
) -> None:
    """Run SCRIPT on a job submission, without submitting anything.

    If the arguments name a job script that exists, its #SBATCH lines are read too. The exit status is 0 for
    every verdict, including a rejection.
    """
    try:
        environment, described = bench.read_environment(env), bench.read_node(node.read() if node else "")
        submission = bench.Submission(words, "", environment, slurm_version, lua_version, described)
        result = bench.run(script.read(), _with_job_script(submission))
    except bench.SubmissionError as error:
        raise click.UsageError(str(error)) from error
    if as_json:
        click.echo(json.dumps(result.as_json(), indent=2))
    else:
        _print(result)


def _with_job_script(submission: bench.Submission) -> bench.Submission:
    name = bench.job_script_name(submission)
    if name is None:
        return submission
    try:
        return replace(submission, job_script=Path(name).read_bytes().decode(errors="surrogateescape"))
    except FileNotFoundError:
        click.echo(f"There is no file {name}, so only the command line counts.", err=True)
        return submission
    except OSError as error:
        raise click.FileError(name, error.strerror) from error


def _print(result: bench.Result) -> None:
    verdict = click.style(result.verdict, fg=VERDICT_COLOURS[result.verdict], bold=True)
    caveat = ", with warnings" if result.verdict is bench.Verdict.ACCEPTED and result.warnings else ""
    click.echo(f"{verdict}{caveat} (Slurm {result.slurm_version}, Lua {result.lua_version})")
    for message in result.messages:
        loud = message.level is bench.Level.WARNING
        click.secho(f"  {_harmless(str(message))}", fg="yellow" if loud else None, bold=loud)
    for change in result.changes:
        where = f" of component {change.component}" if len(result.components) > 1 else ""
        before, after = ("not set" if value is None else value for value in (change.before, change.after))
        click.echo(_harmless(f"  changed {change.option}{where}: {before} -> {after}"))


def _harmless(text: str) -> str:
    """Keep a script's output from moving the cursor, which could overwrite the verdict."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)
