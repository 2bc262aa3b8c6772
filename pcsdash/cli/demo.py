"""The demo: the product as it is, on the sandbox's fleet and a data folder that lasts for one run."""

import os
import secrets
import signal
import sys
import tempfile
from pathlib import Path

import click

from pcsdash.cli.demo_webhook import running_webhook
from pcsdash.cli.listening import Listener, host_option, port_option
from pcsdash.cli.serve import prepare_together, run_together
from pcsdash.sandbox import Sandbox
from pcsdash.sandbox.demo import DemoAccount, populate

_FOREIGN = ("AWS_", "BOTO_", "CELERY_", "PCSDASH_", "DATABASE_URL", "REDIS_URL")
_HARMLESS = ("PCSDASH_DEBUG", "PCSDASH_LOG_FORMAT", "PCSDASH_LOG_LEVEL")


@click.command()
@host_option
@port_option
@click.option("--large", is_flag=True, help="Show 60 clusters in place of 12.")
def demo(host: str, port: int, large: bool = False) -> None:
    """Try the dashboard on a sandbox fleet. It ignores your AWS credentials, database and broker."""
    listener = Listener(host, port)
    listener.bind().close()
    # Until the supervisor takes over, so that the folder is removed whenever the signal comes.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    click.echo("Starting the demo...")
    with (
        tempfile.TemporaryDirectory(prefix="pcsdash-demo-") as folder,
        Sandbox() as sandbox,
        running_webhook() as webhook,
    ):
        accounts = populate(sandbox, large=large)
        _isolate(Path(folder), sandbox, accounts)
        os.environ["PCSDASH_ALERT_URLS"] = webhook
        prepare_together(listener)
        from django.conf import settings

        from pcsdash.access.links import sign_in_link
        from pcsdash.cli.demo_contents import cause_mishaps, furnish

        admin, operator = (settings.PUBLIC_URL + sign_in_link(user) for user in furnish(accounts))
        cause_mishaps(sandbox)
        welcome = (
            f"\nThe demo is running. This link signs you in as admin, once:\n\n  {admin}\n\n"
            f"To try approvals, be a second person, operator, in a private window:\n\n  {operator}\n\n"
            "To see what Prometheus would scrape:\n\n"
            f"  curl -H 'Authorization: Bearer {settings.METRICS_TOKEN}' {settings.PUBLIC_URL}/metrics\n\n"
            "Nothing here touches AWS, and nothing is kept. Press Ctrl-C to stop."
        )
        run_together(listener, lambda: click.echo(welcome))


def _isolate(folder: Path, sandbox: Sandbox, accounts: list[DemoAccount]) -> None:
    """Leave this process, and so its children, no way to the user's accounts, data or alert channels."""
    for name in list(os.environ):
        if (name.startswith(_FOREIGN) and name not in _HARMLESS) or name.lower().endswith("_proxy"):
            del os.environ[name]
    profiles = folder / "aws-credentials"
    profiles.write_text(
        "".join(
            f"[{each.name}]\naws_access_key_id={each.access_key}\naws_secret_access_key={each.secret_key}\n"
            for each in accounts
        )
    )
    os.environ.update(
        sandbox.environment(),
        AWS_SHARED_CREDENTIALS_FILE=str(profiles),
        AWS_CONFIG_FILE=os.devnull,
        BOTO_CONFIG=os.devnull,
        NO_PROXY="*",
        PCSDASH_DATA_DIR=str(folder),
        PCSDASH_METRICS_TOKEN=secrets.token_hex(16),
        PCSDASH_SESSION_IDLE_SECONDS="43200",
        PCSDASH_SYNC_SECONDS="15",
        PCSDASH_WATCH_SECONDS="2",
    )
