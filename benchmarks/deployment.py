"""One installation of pcsdash, with a PostgreSQL and a Redis of its own."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import psycopg
from django.db import connection

from benchmarks import scripts
from benchmarks.browser import Browser
from tests.support.programs import PCSDASH, Process, command_environment, free_port
from tests.support.servers import Postgres, Redis
from tests.support.stack import serves

TIMEOUT_SECONDS = 1800


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of resident memory


class Deployment:
    def __init__(self, cleanup: ExitStack, folder: Path, source: Path, roles: list[str], interval: int):
        """`source` is a checkout of the version to run."""
        self.folder, self.source, self.database = folder, source, "postgres"
        folder.mkdir()
        # PostgreSQL may run as another user, who cannot enter our folder.
        self.postgres = Postgres(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        # The tests' PostgreSQL turns durable commits off. Benchmarks need them on.
        self.postgres.command = [word for word in self.postgres.command if not word.endswith("=off")]
        self.redis = Redis(folder)
        for server in (self.postgres, self.redis):
            cleanup.callback(server.stop)
            server.start()
        self.variables: dict[str, object] = {
            "REDIS_URL": self.redis.url,
            "PCSDASH_SYNC_SECONDS": interval,
            "PCSDASH_FULL_SYNC_SECONDS": 86400,  # the parts ask for their own
        }
        self._logs = 0
        self._move_in()
        self._keys = self.script("set_up", *roles)

    def _move_in(self) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.variables = self.variables | {
            "PYTHONPATH": self.source,
            "PCSDASH_DATA_DIR": self.folder / "data",
            "PCSDASH_URL": self.url,
            "DATABASE_URL": self.postgres.url(self.database),
        }
        self.connect()

    def copy(self, name: str, source: Path) -> "Deployment":
        """A deployment on a copy of this one's database, migrated to that version."""
        connection.close()
        with psycopg.connect(self.postgres.url("template1"), autocommit=True) as server:
            server.execute(f"CREATE DATABASE {name} TEMPLATE {self.database} STRATEGY FILE_COPY")
        twin = copy(self)
        twin.folder, twin.source, twin.database = self.folder.with_name(name), source, name
        twin.folder.mkdir()
        twin._move_in()
        twin.run("migrate")
        return twin

    def connect(self) -> None:
        """Point this process's models at this deployment's database. It may lack the newest columns."""
        connection.close()
        connection.settings_dict |= {"PORT": self.postgres.port, "NAME": self.database}

    def sql(self, statement: str, parameters: list[Any] | None = None) -> list[Any]:
        with psycopg.connect(self.postgres.url(self.database), autocommit=True) as server:
            cursor = server.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else []

    def script(self, *arguments: str) -> Any:
        """Run a function of `scripts` in this deployment's version, and return its result."""
        output = subprocess.check_output(
            [sys.executable, "-", *arguments],
            input=Path(scripts.__file__).read_bytes(),
            env=command_environment(**self.variables, DJANGO_SETTINGS_MODULE="pcsdash.settings"),
            cwd=self.source,
        )
        return json.loads(output)

    def process(self, *arguments: object, **variables: object) -> Any:
        self._logs += 1
        environment, log = (
            command_environment(**self.variables | variables),
            self.folder / f"{self._logs}.log",
        )
        return Process([*PCSDASH, *arguments], log, env=environment, cwd=self.source)

    def web(self, **variables: object) -> Any:
        process = self.process("web", "--port", self.port, **variables)
        process.ready = lambda: serves(self.url)
        return process

    def worker(self, name: str = "worker") -> list[Any]:
        """The two processes of `pcsdash worker`, each under its own name in the sandbox's log of calls."""
        processes = []
        for queue in ("background", "steps"):
            process = self.process("worker", "--queue", queue, AWS_SDK_UA_APP_ID=f"{name}-{queue}")
            process.ready = partial(self._has_reached_redis, process)
            processes.append(process)
        return processes

    @contextmanager
    def running(self, *processes: Any) -> Iterator[None]:
        """Run the processes during the block. They are ready at its start, and leave no message or lease."""
        try:
            for process in processes:
                process.start(wait=False)
            for process in processes:
                process.start()
            yield
        except Exception as error:
            for process in processes:
                error.add_note(f"--- {' '.join(process.command[2:])}\n{process.output[-1500:]}")
            raise
        finally:
            for process in processes:
                process.kill()
            self.redis.send("FLUSHALL")
            self.sql("UPDATE fleet_location SET lease = NULL, leased_until = NULL")

    def run(self, *arguments: object) -> Usage:
        """Run a `pcsdash` command to its end."""
        process = self.process(*arguments)
        try:
            process.start()
            usage = watch(process, until=lambda: not process.running)
        finally:
            process.kill()
        if process.popen.returncode:
            raise RuntimeError(f"{arguments} failed:\n{process.output[-3000:]}")
        return usage

    def browser(self, username: str = "admin") -> Browser:
        return Browser(self.url, self._keys[username])

    @property
    def token(self) -> str:
        return str(self._keys["token"])

    def _has_reached_redis(self, process: Any) -> bool:
        sockets = (each for member in process.family() for each in member.net_connections())
        return any(each.raddr and each.raddr.port == self.redis.port for each in sockets)


def watch(process: Any, until: Callable[[], bool]) -> Usage:
    """Measure the process's time and memory from now until the condition holds."""
    started, watched = time.monotonic(), psutil.Process(process.popen.pid)
    peak, cpu_before = 0, sum(watched.cpu_times()[:2])
    cpu = cpu_before
    while True:
        with suppress(psutil.NoSuchProcess):
            peak, cpu = max(peak, watched.memory_info().rss), sum(watched.cpu_times()[:2])
        has_ended, seconds = not process.running, time.monotonic() - started
        if until():
            return Usage(seconds, cpu - cpu_before, peak / 1e6)
        if has_ended or seconds > TIMEOUT_SECONDS:
            raise RuntimeError(f"{process.command} exited early or timed out:\n{process.output[-3000:]}")
        time.sleep(0.2)
