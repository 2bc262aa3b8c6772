"""The long-running processes: `web`, `worker` and `beat`, and `up` for all three."""

import os
import warnings
from collections.abc import Callable

import click

from pcsdash.cli import startup
from pcsdash.cli.listening import Listener, host_option, port_option
from pcsdash.cli.supervisor import supervise

# Each queue has a process of its own, so a step waits neither for a sync's threads nor for the GIL.
THREADS = {"steps": 8, "background": 6}


@click.command()
@host_option
@port_option
def up(host: str, port: int) -> None:
    """Run web, worker and beat together, until Ctrl-C."""
    listener = Listener(host, port)
    prepare_together(listener)
    from django.conf import settings

    from pcsdash.access.links import first_admin_link

    link = first_admin_link()

    def announce() -> None:
        click.echo(f"pcsdash is running at {settings.PUBLIC_URL}, with its data in {settings.DATA_DIR}.")
        if link:
            click.echo(
                f"\nMake the first admin with this link, which works once:\n\n  {settings.PUBLIC_URL}{link}\n"
            )
        if listener.reachable_host != host and listener.url == settings.PUBLIC_URL:
            click.echo("Other machines are refused until PCSDASH_URL is set to the URL that they use.")
        click.echo("Press Ctrl-C to stop.")

    run_together(listener, announce)


@click.command()
@host_option
@port_option
@click.option("--workers", type=click.IntRange(1, 64), default=2, show_default=True, help="Processes.")
def web(host: str, port: int, workers: int) -> None:
    """Serve the pages and the API."""
    _log_as("json", "info")
    listener = Listener(host, port)
    socket = listener.bind()
    listener.become_public_url()
    startup.open_database()
    from django.conf import settings

    from pcsdash.cli.web_server import WebServer
    from pcsdash.work import lease_transactions

    lease_transactions()
    settings.LAST_URL_FILE.write_text(listener.url)
    WebServer(socket, workers).run()


@click.command()
@click.option("--queue", type=click.Choice(list(THREADS)), help="Serve only this queue, in this process.")
@click.option(
    "--threads",
    type=click.IntRange(1, 256),
    help=f"Tasks at once. [default: {THREADS['steps']} steps, {THREADS['background']} in the background]",
)
def worker(queue: str | None, threads: int | None) -> None:
    """Apply changes and run background work such as syncs. You can run any number of workers."""
    _log_as("json", "info")
    startup.open_database()
    from django.db import connections

    from pcsdash.broker import refuse_cluster_mode

    refuse_cluster_mode()
    connections.close_all()
    if queue:
        _serve_queue(queue, threads or THREADS[queue])
    else:
        more = ["--threads", str(threads)] if threads else []
        supervise(["worker", "--queue", name, *more] for name in THREADS)


@click.command()
def beat() -> None:
    """Schedule the workers' periodic tasks. One beat process is enough, and a second is harmless."""
    _log_as("json", "info")
    startup.open_database()
    from django.conf import settings
    from django.db import connections

    from pcsdash.celery import app

    connections.close_all()
    app.Beat(schedule=str(settings.DATA_DIR / "beat-schedule"), quiet=True, redirect_stdouts=False).run()


def prepare_together(listener: Listener) -> None:
    """Check the port and the database first, so that an error is shown once and not by every process."""
    _log_as("text", "warning")
    listener.bind().close()
    listener.become_public_url()
    startup.open_database()


def run_together(listener: Listener, announce: Callable[[], None]) -> None:
    from django.db import connections

    connections.close_all()
    web = ["web", "--host", listener.host, "--port", str(listener.port), "--workers", "1"]
    workers = [["worker", "--queue", name] for name in THREADS]
    supervise([web, *workers, ["beat"]], listener.answers, announce)


def _serve_queue(name: str, threads: int) -> None:
    from celery.concurrency.thread import TaskPool
    from celery.exceptions import SecurityWarning

    from pcsdash import broker
    from pcsdash.celery import DEFAULT_QUEUE, STEPS_QUEUE, app
    from pcsdash.threads import Pool
    from pcsdash.work import lease_transactions

    class Threads(TaskPool):
        def on_start(self) -> None:
            self.executor = Pool(self.limit)

    lease_transactions()
    # Celery warns against running as root because of pickled messages, which pcsdash does not accept.
    warnings.simplefilter("ignore", SecurityWarning)
    # Celery also prints each shutdown to stdout, bypassing logging.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    broker.poll_often()
    worker = app.Worker(
        hostname=f"{name}-{os.getpid()}@{os.uname().nodename}",
        queues=[STEPS_QUEUE if name == "steps" else DEFAULT_QUEUE],
        pool_cls=Threads,  # they share loaded credentials and clients, and mostly wait for AWS
        concurrency=threads,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
        redirect_stdouts=False,
        quiet=True,
    )
    startup.tune_garbage_collector()
    worker.start()
    raise SystemExit(worker.exitcode)


def _log_as(log_format: str, level: str) -> None:
    """Set logging defaults for this process and its children."""
    for name, value in {"PCSDASH_LOG_FORMAT": log_format, "PCSDASH_LOG_LEVEL": level}.items():
        os.environ[name] = os.environ.get(name) or value
