"""`pcsdash contract`: asking AWS itself the questions that its documentation leaves open."""

import re
import time

import click
from django.conf import settings

from pcsdash.aws.credentials import Login
from pcsdash.cli.contract.assumptions import not_asked
from pcsdash.cli.contract.questions import ask_all
from pcsdash.cli.contract.subject import Subject

_ARN = re.compile(r"arn:aws[a-z-]*:pcs:([a-z0-9-]+):([0-9]{12}):cluster/(\w+)", re.ASCII)
PLAN = """\
This writes to the cluster, so use one that you can throw away. It will:
  - create a node group that can launch no instance, and a queue, both named pcsdash-test-...
  - tag and update those two, and then delete them
  - raise the cluster's scale-down idle time by a second, and then put it back
Each update may pause job submission.
"""


@click.command()
@click.argument("cluster_arn")
@click.option("--allow-writes", is_flag=True, help="Run it. Without this, it only says what it would write.")
@click.option("--profile", default="", help="A profile of the AWS configuration files.")
@click.option("--role-arn", default="", help="A role to assume, with the profile's or the default keys.")
@click.option("--external-id", default="", help="The external ID that the role's trust policy asks for.")
@click.option(
    "--trail-minutes",
    type=click.IntRange(0, 120),
    default=20,
    show_default=True,
    help="How long to wait for CloudTrail.",
)
def contract(cluster_arn: str, allow_writes: bool, trail_minutes: int, **credentials: str) -> None:
    """Test pcsdash's assumptions about AWS on a throwaway cluster, and print AWS's answers.

    The cluster must be ACTIVE, and have a node group to copy. The answers hold no account details.
    """
    if not (parts := _ARN.fullmatch(cluster_arn)):
        raise click.UsageError("Give a cluster's ARN, as in arn:aws:pcs:REGION:ACCOUNT:cluster/pcs_abc123.")
    click.echo(PLAN, err=True)
    if not allow_writes:
        raise click.UsageError("Nothing was sent to AWS. To run it, add --allow-writes.")
    region, account_id, cluster_id = parts.groups()
    login = Login(region, account_id, **credentials)
    with Subject(login, cluster_id, pause=lambda: time.sleep(settings.WATCH_SECONDS)) as subject:
        click.echo(f"AWS PCS with Slurm {subject.original['scheduler']['version']}")
        for question, answer in ask_all(subject, trail_minutes * 60):
            click.echo(f"{question} {answer}")
        click.echo("\nThese assumptions stay open, wholly or in part.")
        for assumption in not_asked():
            click.echo(f"Not asked: {assumption}")
    click.echo("The cluster is as it was.", err=True)
