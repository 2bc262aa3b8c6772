import shlex
import signal
import sys

import click

from pcsdash.cli.listening import cannot_listen
from pcsdash.sandbox import Sandbox
from pcsdash.sandbox.demo import DemoAccount, populate


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: a free one]")
@click.option("--empty", is_flag=True, help="Start without the demo fleet.")
def sandbox(port: int, empty: bool) -> None:
    """Run a simulator of AWS PCS on 127.0.0.1, and print its endpoint and keys as shell commands."""
    try:
        server = Sandbox(port).start()
    except OSError as error:
        raise cannot_listen("127.0.0.1", port, error) from error
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    with server:
        server.behaviour.call_log_limit = 10_000
        accounts = [] if empty else populate(server)
        lines = [f"export {name}={shlex.quote(value)}" for name, value in server.environment().items()]
        lines += [_how_to_add(account, is_default=account is accounts[0]) for account in accounts]
        click.echo("\n".join([*lines, "# Press Ctrl-C to stop."]))
        while True:
            signal.pause()


def _how_to_add(account: DemoAccount, is_default: bool) -> str:
    command = f"# pcsdash account add {account.name}" + "".join(f" --region {r}" for r in account.regions)
    if account.role_arn:
        return f"{command} --role-arn {account.role_arn} --external-id {account.external_id}"
    if is_default:
        return command
    keys = f"aws_access_key_id={account.access_key} and aws_secret_access_key={account.secret_key}"
    return f"{command} --profile {account.name}\n#   where that profile has {keys}"
