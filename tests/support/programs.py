"""Finding programs, running them in the background, and waiting for things to become true."""

import atexit
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[2]
PCSDASH = [sys.executable, "-m", "pcsdash"]

# A port that is bound, so that nobody else has it, and never listened on, so that it refuses connections.
_closed = socket.socket()
_closed.bind(("127.0.0.1", 0))
NOBODY_LISTENS = _closed.getsockname()[1]
atexit.register(_closed.close)


def require_program(*names):
    """The path of the first of these programs that is installed. Otherwise skip, or fail in CI."""
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [Path(sys.executable).parent, os.environ.get("PATH", ""), "/usr/sbin", *postgres]
    for name in names:
        if path := shutil.which(name, path=os.pathsep.join(map(str, folders))):
            return path
    return give_up(f"{names[0]} is not installed")


def give_up(reason):
    """Skip a test that this machine cannot run. In CI, fail."""
    return (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what="", timeout=120):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"Waited {timeout} s for {what or condition}")
        time.sleep(0.05)
    return result


class Process:
    """A background process that can be stopped, killed and started again. `ready()` ends each start."""

    def __init__(self, command, log, ready=lambda: True, stop_signal=signal.SIGTERM, **popen):
        self.command, self.log, self.ready = [str(word) for word in command], log, ready
        self._stop_signal, self._options = stop_signal, popen
        self.popen = None

    @property
    def running(self):
        return self.popen is not None and self.popen.poll() is None

    @property
    def output(self):
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def start(self, wait=True):
        if not self.running:
            with self.log.open("ab") as log:
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                self.popen = subprocess.Popen(self.command, process_group=0, **streams, **self._options)
        if wait:
            self.wait_for(self.ready, "it to start")
        return self

    def wait_for(self, condition, what):
        """Like `wait_for`, but fails at once, with the output, if the process ends."""

        def check():
            result = condition()
            assert result or self.running, f"{self.command} ended:\n{self.output}"
            return result

        return wait_for(check, f"{what} ({self.log})")

    def family(self):
        """The process and all that descend from it."""
        with suppress(psutil.NoSuchProcess):
            if self.running:
                parent = psutil.Process(self.popen.pid)
                return [parent, *parent.children(recursive=True)]
        return []

    def kill(self):
        """SIGKILL, for its children too."""
        family = self.family()
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        if self.popen:
            self.popen.wait()
        wait_for(lambda: not any(map(is_alive, family)), "killed processes to end")

    def freeze(self):
        self.popen.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.popen.send_signal(signal.SIGCONT)

    def stop(self):
        if self.running:
            self.popen.send_signal(self._stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.popen.wait(60)
        self.kill()

    def restart(self):
        self.stop()
        return self.start()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def command_environment(**variables):
    """The environment for a `pcsdash` process: the tests' own, with the product's settings."""
    # Without cached bytecode, each of the many processes takes twice as long to start.
    dropped = ("DJANGO_", "PYTHONDONTWRITEBYTECODE")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return inherited | {"PYTHONPATH": str(ROOT)} | {name: str(value) for name, value in variables.items()}


def run_pcsdash(*arguments, **variables):
    """Run the command to its end in a process of its own, with these extra environment variables."""
    return subprocess.run(
        [*PCSDASH, *map(str, arguments)],
        env=command_environment(**variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=150,
    )
