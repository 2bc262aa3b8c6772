"""Getting a process ready: Django, the schema, and the embedded broker.

Django is imported late, since commands set its environment first and some never need it.
"""

import fcntl
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

import click


def load_django() -> None:
    import django
    from django.apps import apps

    if not apps.ready:
        # Always override it: the shell may have another project's settings module.
        os.environ["DJANGO_SETTINGS_MODULE"] = "pcsdash.settings"
        django.setup()


def open_database() -> None:
    """Set up the embedded database and broker. Only `pcsdash migrate` migrates an external database."""
    load_django()
    from django.conf import settings

    from pcsdash import broker

    with _one_at_a_time():
        _create_private_files()
        if pending := pending_migrations():
            if not settings.EMBEDDED:
                raise click.ClickException(f"The database lacks {pending} migrations. Run `pcsdash migrate`.")
            _migrate()
        broker.set_up()


def migrate() -> int:
    """Apply the pending migrations, and return how many there were."""
    with _one_at_a_time():
        _create_private_files()
        pending = pending_migrations()
        _migrate()
    return pending


def pending_migrations() -> int:
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    executor = MigrationExecutor(connection)
    return len(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _create_private_files() -> None:
    """Create SQLite's files as owner-only. In an existing folder, they would be world-readable by default."""
    from django.conf import settings

    from pcsdash import broker

    embedded = {settings.DATABASE_FILE: settings.EMBEDDED, settings.BROKER_FILE: broker.is_embedded()}
    for file, is_used in embedded.items():
        if is_used and not file.exists():
            file.touch(mode=0o600)


def _migrate() -> None:
    from django.core.management import call_command

    call_command("migrate", interactive=False, verbosity=0)


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Hold a file lock, so that commands started together do not all try to create the same tables."""
    from django.conf import settings

    with (settings.DATA_DIR / "setup.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def tune_garbage_collector() -> None:
    """Call it once the code is loaded. Collections then skip that code, and are rarer.

    Scanning it would delay a request by 0.1 s, and a sync creates millions of short-lived objects.
    """
    gc.freeze()
    gc.set_threshold(20_000)
