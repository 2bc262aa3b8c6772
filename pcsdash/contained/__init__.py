"""Starting a process that runs a user's script. The process limits itself, with `limits.restrict`."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path


@contextmanager
def contained(
    program: Path, package: str, *arguments: str, timeout: float
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a Python file, with pipes, no environment and no site packages, until the block ends.

    Its first argument is the folder from which it can import `package`. It can import `limits` from this one.
    """
    found = find_spec(package)
    if found is None or found.origin is None:
        raise ModuleNotFoundError(f"Running scripts needs the {package} package.")
    command = [sys.executable, "-S", str(program), str(Path(found.origin).parents[1]), *arguments]
    # With the C locale, Python does not map the locale archive into the limited address space.
    environment = {
        "LC_ALL": "C",
        "TZ": "UTC",
        "PYTHONSAFEPATH": "1",
        "PYTHONPATH": str(Path(__file__).parent),
    }
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment, cwd="/"
    )
    backstop = threading.Timer(timeout, process.kill)
    backstop.start()
    # Closing the pipe flushes it, which fails if the process died with a message unread.
    with suppress(BrokenPipeError), process:
        try:
            yield process
        finally:
            backstop.cancel()
            process.kill()
