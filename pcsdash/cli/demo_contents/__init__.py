"""What the demo's database holds at the start. It is all made through the product's own functions."""

import click

from pcsdash.access.models import Role, User
from pcsdash.access.people import COMMAND_LINE, add_user
from pcsdash.alerts import destinations
from pcsdash.audit.log import acting_from
from pcsdash.cli.demo_contents import changes, filters, live
from pcsdash.fleet.accounts import add_account
from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.models import Resource
from pcsdash.fleet.sync import sync_all
from pcsdash.live import surveys
from pcsdash.live.load import ask_for_jobs
from pcsdash.live.models import Survey, Topic
from pcsdash.sandbox import Sandbox
from pcsdash.sandbox.demo import DemoAccount


def furnish(accounts: list[DemoAccount]) -> tuple[User, User]:
    """Connect and read the accounts, and return an admin and an operator."""
    with acting_from("cli"):
        admin, operator = (
            add_user(role.value, role, [None], by=None) for role in (Role.ADMIN, Role.OPERATOR)
        )
        _connect(*accounts)
    if failures := sync_all(full=True):
        raise click.ClickException(f"The demo could not read its sandbox: {failures[0]}")
    with acting_from("cli"):
        filters.seed(admin)
        live.seed(admin)
        _count_jobs(admin)
        changes.seed(admin, operator)
        changes.roll_out_a_broken_ami(operator)
    return admin, operator


def cause_mishaps(sandbox: Sandbox) -> None:
    """After the first import, somebody makes two mistakes in the AWS console, and pcsdash finds them."""
    evaluate_all()
    destinations.register()
    queue = Resource.objects.get(cluster__name="eda-regression", kind="queue", name="signoff")
    sandbox.edit(queue.arn, actor="hpc-admin", settings={"Default": "YES"})
    group = Resource.objects.get(cluster__name="cfd-prod", kind="node_group", name="viz")
    sandbox.edit(group.arn, actor="hpc-admin", scaling=(0, 0))
    sync_all()
    evaluate_all()


def _count_jobs(user: User) -> None:
    """So that the first page has them."""
    ask_for_jobs(user)
    for key in list(Survey.objects.filter(topic=Topic.SLURM).values_list("pk", flat=True)):
        surveys.take(key)


def _connect(by_default: DemoAccount, by_role: DemoAccount, by_profile: DemoAccount) -> None:
    """One account for each way to get credentials, and for each degree of trust."""
    add_account(by_default.name, list(by_default.regions), actor=COMMAND_LINE, writable=True, slurm_view=True)
    add_account(
        by_role.name,
        list(by_role.regions),
        actor=COMMAND_LINE,
        role_arn=by_role.role_arn or "",
        external_id=by_role.external_id or "",
        writable=True,
        require_approval=True,
    )
    add_account(by_profile.name, list(by_profile.regions), actor=COMMAND_LINE, profile=by_profile.name)
