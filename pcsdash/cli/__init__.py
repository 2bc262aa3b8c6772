"""The `pcsdash` command. Subcommands are imported on demand, so `--help` does not wait for Django."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import click

from pcsdash.cli import startup
from pcsdash.cli.failures import explained
from pcsdash.cli.supervisor import end_with_supervisor


@dataclass(frozen=True)
class Family:
    where: str  # module:attribute, within this package
    summary: str
    prepare: Callable[[], None] | None = None  # what a family that imports models needs before it runs


FAMILIES = {
    "demo": Family("demo:demo", "Try the dashboard on a sandbox fleet, without AWS."),
    "up": Family("serve:up", "Run web, worker and beat together."),
    "web": Family("serve:web", "Serve the pages and the API."),
    "worker": Family("serve:worker", "Run syncs and apply changes."),
    "beat": Family("serve:beat", "Schedule the workers' periodic tasks."),
    "migrate": Family("migrate:migrate", "Create or upgrade the database's tables.", startup.load_django),
    "doctor": Family("doctor:doctor", "Check the set-up, and print how to fix it.", startup.load_django),
    "account": Family("account:group", "Connect AWS accounts.", startup.open_database),
    "user": Family("user:group", "Manage the people who can sign in.", startup.open_database),
    "token": Family("token:group", "Manage API tokens.", startup.open_database),
    "sync": Family("sync:sync", "Sync every account now.", startup.open_database),
    "audit": Family("audit:group", "Export and verify the audit log.", startup.open_database),
    "check": Family("check:check", "Review a Terraform plan or a CloudFormation template."),
    "baseline": Family("baseline:group", "Keep a server's baselines in YAML files."),
    "filter": Family("filter:group", "Test CLI filter scripts."),
    "contract": Family("contract:contract", "Test assumptions on a throwaway cluster.", startup.load_django),
    "sandbox": Family("sandbox:sandbox", "Run a simulator of AWS PCS on this machine."),
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(FAMILIES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, family.summary) for name, family in FAMILIES.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (family := FAMILIES.get(cmd_name)):
            return None
        if family.prepare:
            startup.load_django()
        module, _, attribute = family.where.partition(":")
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), attribute)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        resolved = super().resolve_command(ctx, args)
        family = FAMILIES.get(args[0])
        if family and family.prepare and "--help" not in args and not ctx.resilient_parsing:
            from pcsdash.audit.log import acting_from

            family.prepare()
            ctx.with_resource(acting_from("cli"))
        return resolved

    def invoke(self, ctx: click.Context) -> Any:
        with explained():
            return super().invoke(ctx)


@click.group(cls=LazyGroup)
@click.version_option(package_name="pcsdash")
@click.option("--supervised", is_flag=True, hidden=True)
def main(supervised: bool) -> None:
    """A dashboard for fleets of AWS Parallel Computing Service clusters."""
    if supervised:
        end_with_supervisor()
