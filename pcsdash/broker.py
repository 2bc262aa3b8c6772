"""The broker: Redis, or by default a SQLite file behind kombu's SQLAlchemy transport."""

import logging
import sqlite3
import time
from contextlib import closing
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from kombu.exceptions import OperationalError
from redis.exceptions import RedisError

from pcsdash.celery import QUEUES, app

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_REST_SECONDS = 5
_resting_until = 0.0

# kombu only marks a message as taken, so the file would keep growing.
_PRUNE = """
CREATE TRIGGER IF NOT EXISTS prune AFTER UPDATE OF visible ON kombu_message WHEN NOT new.visible
BEGIN DELETE FROM kombu_message WHERE id = new.id; END
"""


def publish(task: Any, *args: Any) -> bool:
    """Queue the task, and return whether the broker took it. If not, a sweep finds the work later."""
    global _resting_until
    # A request may queue hundreds of tasks, and must not wait for a frozen broker once for each.
    if time.monotonic() < _resting_until:
        return False
    try:
        task.apply_async(args, retry=False)
    except OperationalError as error:
        _resting_until = time.monotonic() + _REST_SECONDS
        logger.warning("Could not queue %s, so it waits for the next sweep: %s", task.name, error)
        return False
    return True


def is_embedded() -> bool:
    return bool(settings.CELERY_BROKER_URL.startswith("sqla+"))


def set_up() -> None:
    """Make the embedded broker's tables and queues, which kombu does not do safely from two processes."""
    if not is_embedded():
        return
    with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'prune'").fetchone():
            database.execute("PRAGMA journal_mode=WAL")
            waiting()
            database.execute(_PRUNE)


def refuse_cluster_mode() -> None:
    """Celery reads several keys in one command, which Redis forbids in cluster mode."""
    if not settings.CELERY_BROKER_URL.startswith("redis"):
        return
    try:
        with app.connection_for_write() as connection:
            channel: Any = connection.default_channel
            is_cluster = channel.client.info("cluster").get("cluster_enabled")
    except (OperationalError, RedisError) as error:  # It may only be down, or forbid INFO.
        is_cluster = "cluster mode" in str(error)
    if is_cluster:
        raise ImproperlyConfigured(
            "Redis is in cluster mode, as ElastiCache Serverless and MemoryDB always are, and Celery cannot "
            "use that. Use a node-based ElastiCache (Valkey or Redis OSS) with cluster mode disabled."
        )


def poll_often() -> None:
    """As a transport option, the interval would be handed to SQLAlchemy, which refuses it."""
    if is_embedded():
        from kombu.transport.sqlalchemy import Transport

        Transport.polling_interval = _POLL_SECONDS


def waiting() -> dict[str, int]:
    """How many messages each queue holds. Raises kombu's OperationalError if the broker is down."""
    with app.connection_for_write() as connection:
        channel: Any = connection.default_channel
        return {queue: channel.queue_declare(queue).message_count for queue in QUEUES}
