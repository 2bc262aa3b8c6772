"""One installation of pcsdash, with a PostgreSQL and a Redis of its own."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

from benchmarks.fleet import REGIONS, Fleet
from pcsdash.access.models import Account, Grant, Role, User
from pcsdash.fleet.models import Location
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
    def __init__(self, cleanup: ExitStack, folder: Path, fleet: Fleet, roles: list[str], interval: int):
        self.folder, self.fleet, self.roles = folder, fleet, roles
        folder.mkdir()
        # PostgreSQL may run as another user, who cannot enter our folder.
        self.postgres = Postgres(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        # The tests' PostgreSQL turns durable commits off. Benchmarks need them on.
        self.postgres.command = [word for word in self.postgres.command if not word.endswith("=off")]
        self.redis = Redis(folder)
        for server in (self.postgres, self.redis):
            cleanup.callback(server.stop)
            server.start()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.variables = {
            "PCSDASH_DATA_DIR": folder / "data",
            "PCSDASH_URL": self.url,
            "DATABASE_URL": self.postgres.url(),
            "REDIS_URL": self.redis.url,
            "PCSDASH_SYNC_SECONDS": interval,
            "PCSDASH_FULL_SYNC_SECONDS": 86400,  # the parts ask for their own
        }
        self._logs = 0
        self.connect()
        call_command("migrate", verbosity=0)
        self._add_accounts()

    def connect(self) -> None:
        """Point this process's models at this deployment's database."""
        connection.close()
        connection.settings_dict["PORT"] = self.postgres.port

    def process(self, *arguments: object, **variables: object) -> Any:
        self._logs += 1
        environment = command_environment(**self.variables | variables)
        return Process([*PCSDASH, *arguments], self.folder / f"{self._logs}.log", env=environment)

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
            Location.objects.update(lease=None, leased_until=None)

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

    def cookies(self, username: str = "admin") -> dict[str, str]:
        """The cookies of a new session for the user."""
        client = Client()
        client.force_login(User.objects.get(username=username))
        return {settings.SESSION_COOKIE_NAME: client.cookies[settings.SESSION_COOKIE_NAME].value}

    def _has_reached_redis(self, process: Any) -> bool:
        sockets = (each for member in process.family() for each in member.net_connections())
        return any(each.raddr and each.raddr.port == self.redis.port for each in sockets)

    def _add_accounts(self) -> None:
        accounts = Account.objects.bulk_create(
            Account(id=id, name=f"account-{n:03}", home_region=REGIONS[0], role_arn=role, writable=True)
            for n, (id, role) in enumerate(zip(self.fleet.account_ids, self.roles, strict=True))
        )
        Location.objects.bulk_create(
            Location(account=account, region=region, due_at=timezone.now())
            for account in accounts
            for region in REGIONS
        )
        Grant.objects.create(user=User.objects.create_user("admin"), role=Role.ADMIN)
        viewer = User.objects.create_user("viewer")
        Grant.objects.bulk_create(Grant(user=viewer, role=Role.VIEWER, account=a) for a in accounts[::4])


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
