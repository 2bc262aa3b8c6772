"""Recognising a full disk, so that it is named as the cause wherever a write fails."""

import errno
import logging
import shutil
import sqlite3
import time

from django.conf import settings

# Below this, SQLite may report a plain I/O error, as it cannot grow its shared memory file.
LEAST_FREE_BYTES = 2**20
_POSTGRES_DISK_FULL = "53100"
_REPEAT_SECONDS = 3600


def full_disk(error: BaseException | None) -> str:
    """A sentence that names the disk, if a full one caused the error. Otherwise ""."""
    while error:
        if getattr(error, "sqlstate", None) == _POSTGRES_DISK_FULL:
            return "The PostgreSQL server's disk is full."
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return f"The disk that holds {error.filename} is full." if error.filename else _ours()
        if isinstance(error, sqlite3.OperationalError) and (
            getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL or free_bytes() < LEAST_FREE_BYTES
        ):
            return _ours()
        error = error.__cause__ or error.__context__
    return ""


def _ours() -> str:
    return f"The disk that holds {settings.DATA_DIR} is full."


def free_bytes() -> int:
    return shutil.disk_usage(settings.DATA_DIR).free


class SayOnce(logging.Filter):
    """Replaces the tracebacks that a full disk causes with one line an hour."""

    said_at = float("-inf")

    def filter(self, record: logging.LogRecord) -> bool:
        if not (record.exc_info and (cause := full_disk(record.exc_info[1]))):
            return True
        if time.monotonic() - self.said_at < _REPEAT_SECONDS:
            return False
        self.said_at = time.monotonic()
        record.msg, record.args = "%s Nothing can be saved or sent to AWS until there is space.", (cause,)
        record.exc_info = record.exc_text = None
        return True
