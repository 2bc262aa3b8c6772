"""What a contained process calls once it has imported all that it needs."""

import resource
import sys


def restrict(seconds: int, memory: int) -> None:
    """Have the kernel limit CPU time and memory, and refuse new files, sockets and processes."""
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    if sys.platform != "darwin":  # macOS has no such limit, which leaves the interpreter's own.
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    for limit in (resource.RLIMIT_CORE, resource.RLIMIT_FSIZE, resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC):
        resource.setrlimit(limit, (0, 0))
