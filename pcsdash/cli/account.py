import time
from collections import Counter
from typing import Any

import click

from pcsdash.access.models import Account
from pcsdash.access.people import COMMAND_LINE
from pcsdash.aws import role_template
from pcsdash.aws.role_template import FEATURES, Options, TemplateFormat
from pcsdash.fleet.accounts import add_account, change_account, remove_account
from pcsdash.fleet.discovery import start_discovery, take_turn
from pcsdash.fleet.models import Discovery, Member
from pcsdash.refusals import Invalid, WrongState

_FEATURES_HELP = "\b\nFeatures:\n" + "\n".join(f"  {name:20}{it.purpose}" for name, it in FEATURES.items())


@click.group()
def group() -> None:
    """Connect AWS accounts."""


@group.command()
@click.argument("name")
@click.option("--region", "regions", multiple=True, required=True, help="A region to read. Repeat for more.")
@click.option("--profile", default="", help="A profile of the AWS configuration files.")
@click.option("--role-arn", default="", help="A role to assume, with the profile's or the default keys.")
@click.option("--external-id", default="", help="The external ID that the role's trust policy asks for.")
@click.option("--writable", is_flag=True, help="Allow changes. Accounts are read-only by default.")
@click.option("--require-approval", is_flag=True, help="Each change needs a second person.")
@click.option("--slurm-view", is_flag=True, help="Show jobs and nodes, by reading each cluster's JWT key.")
def add(
    name: str,
    regions: tuple[str, ...],
    profile: str,
    role_arn: str,
    external_id: str,
    writable: bool,
    require_approval: bool,
    slurm_view: bool = False,
) -> None:
    """Test the connection to an account, and add it under NAME. No secret key is stored."""
    account = add_account(
        name,
        list(regions),
        actor=COMMAND_LINE,
        profile=profile,
        role_arn=role_arn,
        external_id=external_id,
        writable=writable,
        require_approval=require_approval,
        slurm_view=slurm_view,
    )
    click.echo(f"Added {_described(account)}")


@group.command("list")
def list_accounts() -> None:
    """Show each account, its regions, and whether it can be changed."""
    for account in Account.objects.prefetch_related("locations"):
        click.echo(_described(account))


@group.command()
@click.argument("account")
@click.option("--name", help="A new name.")
@click.option("--region", "regions", multiple=True, help="Read exactly these regions. Repeat for more.")
@click.option("--profile", help="A profile of the AWS configuration files, or '' for none.")
@click.option("--role-arn", help="A role to assume, or '' for none.")
@click.option("--external-id", help="The role's external ID, or '' for none.")
@click.option("--writable/--read-only", default=None, help="Whether to allow changes.")
@click.option("--require-approval/--no-require-approval", default=None, help="A second person approves.")
@click.option("--slurm-view/--no-slurm-view", default=None, help="Whether to show jobs and nodes.")
def edit(account: str, regions: tuple[str, ...], **options: Any) -> None:
    """Change the given settings of ACCOUNT, which is a name or an ID."""
    given = {name: value for name, value in options.items() if value is not None}
    if not given and not regions:
        raise click.UsageError("Give at least one setting to change.")
    changed = change_account(_find(account), actor=COMMAND_LINE, regions=regions or None, **given)
    click.echo(f"Saved {_described(changed)}")


@group.command()
@click.argument("account")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def remove(account: str, yes: bool) -> None:
    """Forget ACCOUNT, its resources, problems and roles. The audit log stays, and nothing changes in AWS."""
    found = _find(account)
    if not yes:
        click.confirm(f"Remove {found}, with its resources' history and the roles on it?", abort=True)
    remove_account(found, actor=COMMAND_LINE)
    click.echo(f"Removed {found}. Nothing was changed in AWS.")


@group.command(epilog=_FEATURES_HELP)
@click.option(
    "--format",
    type=click.Choice([each.value for each in TemplateFormat]),
    default=TemplateFormat.CLOUDFORMATION.value,
    show_default=True,
    help="stackset is CloudFormation for every account of an organization.",
)
@click.option("--role-name", default=Options.role_name, show_default=True, help="The role to create.")
@click.option("--trust", default="", help="The ARN of the role or user that pcsdash runs as.")
@click.option("--external-id", default="", help="An external ID for the trust policy to demand.")
@click.option("--writable", is_flag=True, help="Allow PCS writes. The role is read-only by default.")
@click.option("--feature", "features", multiple=True, help="An optional feature, or all. Repeat for more.")
@click.option("--bucket", default="", help="The S3 bucket of the buckets feature.")
@click.option("--events", is_flag=True, help="Create the event queue, and forward PCS calls to it.")
@click.option("--organization-id", default="", help="Let this organization's accounts forward to the queue.")
@click.option("--event-bus", default="", help="Forward to this existing bus (an ARN), and create no queue.")
@click.option("--no-role", is_flag=True, help="Leave the role out, as for an account's second region.")
def template(format: str, **options: Any) -> None:
    """Print CloudFormation or Terraform that creates pcsdash's role. It does not call AWS."""
    click.echo(role_template.write(Options(TemplateFormat(format), **options)), nl=False)


@group.command()
@click.option("--role-name", required=True, help="The role to try in each account.")
@click.option("--unit", "--ou", default="", help="Only the accounts under this organizational unit (ou-...).")
@click.option("--profile", default="", help="The profile that lists the accounts and assumes the role.")
@click.option("--external-id", help="The external ID that the role's trust policy asks for.")
@click.option("--management-account", help="List the accounts through the role in this account.")
@click.option("--region", help="Where to sign in, at first us-east-1. Set it for GovCloud.")
@click.option("--daily/--no-daily", default=None, help="Whether a worker repeats this every day.")
def discover(role_name: str, **options: Any) -> None:
    """Add, read-only, the organization's accounts and regions that have clusters. It is safe to repeat."""
    discovery = start_discovery(role_name, actor=COMMAND_LINE, **options)
    shown: Counter[str] = Counter()
    printed: set[str] = set()
    while not discovery.ended_at:
        if not take_turn(discovery.pk):  # A worker has this turn.
            time.sleep(0.2)
        if not (latest := Discovery.objects.filter(pk=discovery.pk).first()):
            raise WrongState("Somebody has removed this discovery.")
        discovery, members = latest, list(latest.members.all())
        for member in members:
            if member.outcome != Member.Result.PENDING and member.aws_id not in printed:
                printed.add(member.aws_id)
                shown[outcome := member.get_outcome_display().lower()] += 1
                words = "; ".join(filter(None, [outcome, ", ".join(member.regions), member.detail]))
                click.echo(f"[{len(printed)}/{len(members)}] {member}: {words}")
    if discovery.error:
        raise click.ClickException(discovery.error)
    click.echo(f"Accounts tried: {len(printed)}" + "".join(f", {it}: {n}" for it, n in shown.items()) + ".")


def _find(name_or_id: str) -> Account:
    accounts = Account.objects.all()
    if found := accounts.filter(pk=name_or_id).first() or accounts.filter(name__iexact=name_or_id).first():
        return found
    raise Invalid(f"There is no account {name_or_id!r}. `pcsdash account list` shows them.")


def _described(account: Account) -> str:
    regions = ", ".join(sorted(location.region for location in account.locations.all()))
    writing = "writable with approval" if account.require_approval else "writable"
    return f"{account.name} ({account.id}): {regions}; {writing if account.writable else 'read-only'}"
