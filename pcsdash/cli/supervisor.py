"""Running several `pcsdash` processes as one: they start together, and none outlives the rest."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import click

GRACE_SECONDS = 20
"""How long running work may take to finish. Work that is cut off is taken over when its lease ends."""


def supervise(
    commands: Iterable[list[str]],
    is_ready: Callable[[], bool] = lambda: True,
    announce: Callable[[], None] = lambda: None,
) -> None:
    """Run the commands until a stop signal, or fail if one exits. A second signal skips the grace period."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # nohup ignores SIGHUP on purpose.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _frame: signals.append(received))
    children: dict[str, subprocess.Popen[bytes]] = {}
    announced = False
    try:
        for command in commands:
            children[" ".join(command)] = _start(command)
        while not signals:
            for name, child in children.items():
                # A service manager may signal the children at the same time as us.
                if child.poll() is not None and not signals:
                    raise click.ClickException(f"`pcsdash {name}` {_ending(child)}, so the rest was stopped.")
            if not announced and is_ready():
                announce()
                announced = True
            time.sleep(0.1)
    finally:
        _stop(list(children.values()), hurry=lambda: len(signals) > 1)


def end_with_supervisor() -> None:
    """Exit when standard input closes, which happens even if the supervisor is killed outright."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def _start(command: list[str]) -> subprocess.Popen[bytes]:
    # In its own session, a child does not get the terminal's Ctrl-C, and can be killed with its children.
    words = [sys.executable, "-m", "pcsdash", "--supervised", *command]
    return subprocess.Popen(words, stdin=subprocess.PIPE, start_new_session=True)


def _ending(child: subprocess.Popen[bytes]) -> str:
    status = child.returncode
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"


def _stop(children: list[subprocess.Popen[bytes]], hurry: Callable[[], bool]) -> None:
    for child in children:
        child.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    while any(child.poll() is None for child in children) and time.monotonic() < deadline and not hurry():
        time.sleep(0.05)
    for child in children:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.communicate()
