"""PostgreSQL and Redis servers of the tests' own, on free ports."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.programs import Process, free_port, require_program


class Postgres(Process):
    def __init__(self, folder):
        self.port = free_port()
        # PostgreSQL refuses to run as root.
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}
        if owner:
            shutil.chown(folder, **owner)
        initdb = [require_program("initdb"), "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale"]
        subprocess.run([*initdb, "--no-sync", "data"], cwd=folder, check=True, capture_output=True, **owner)
        command = [require_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        command += ["--fsync=off", "--full-page-writes=off"]
        super().__init__(command, folder / "log", self._answers, signal.SIGINT, cwd=folder, **owner)

    def url(self, database="postgres"):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, parameters=None, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else []

    def _answers(self):
        try:
            return self.sql("SELECT 1")
        except psycopg.OperationalError:
            return False


@contextmanager
def running_postgres():
    # Not under pytest's temporary folder, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="pcsdash-postgres-") as folder:
        server = Postgres(Path(folder))
        try:
            yield server.start()
        finally:
            server.stop()


class Redis(Process):
    """It saves nothing, so a restart loses every message."""

    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        command = [require_program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        super().__init__([*command, *options], folder / "redis.log", self._answers, cwd=folder)

    def send(self, *command):
        with redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0)) as client:
            return client.execute_command(*command)

    def _answers(self):
        try:
            return self.send("PING")
        except redis.ConnectionError:
            return False
