"""Turning failures that a user can fix into one line on stderr and exit status 1."""

from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
        raise
    except Exception as error:
        if cause := cause_of(error):
            raise click.ClickException(cause) from error
        raise


def cause_of(error: Exception) -> str | None:
    """The failure in one line, or None if it is a bug, for which the traceback is more useful."""
    from django import db
    from django.core.exceptions import ImproperlyConfigured, PermissionDenied
    from kombu.exceptions import OperationalError as BrokerError
    from redis.exceptions import RedisError

    from pcsdash.aws.errors import AwsError
    from pcsdash.disk import full_disk
    from pcsdash.refusals import Refusal

    if cause := full_disk(error):
        return cause
    words = " ".join(str(error).split())
    if isinstance(error, Refusal | AwsError | ImproperlyConfigured | PermissionDenied | OSError):
        return words
    if isinstance(error, BrokerError | RedisError):
        return f"Cannot use the broker: {words}"
    # SQLite reports a file that is not a database with the bare base class.
    if isinstance(error, db.OperationalError | db.InterfaceError) or type(error) is db.DatabaseError:
        return f"Cannot use the database: {words}"
    return None
