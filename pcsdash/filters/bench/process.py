"""Start the process that runs a script, and exchange lists of strings with it.

Lua gets no Python object. The script's calls to Slurm arrive over a pipe, so if the bench cannot answer one,
it ends the run from outside, where `pcall` cannot catch it.
"""

import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from pcsdash.contained import contained
from pcsdash.filters.bench.result import Undecidable

CPU_SECONDS = 2
MEMORY_MB = 128
MOST_REQUESTS = 10_000
MOST_REQUEST_BYTES = 4 * 2**20
# A script cannot sleep or block, so its CPU time measures it fully, however busy the machine is. This
# wall-clock limit is only a backstop.
TIMEOUT_SECONDS = 60
OUT_OF_MEMORY = 3  # The exit status that prelude.lua uses.

Fields = Sequence[str | None]


class LuaProcess:
    """A message is its number of fields, then each field's length and bytes. Length -1 is nil."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self._process = process
        self._stdin: IO[bytes] = process.stdin
        self._stdout: IO[bytes] = process.stdout
        self._requests = self._bytes = 0

    def send(self, fields: Fields) -> None:
        encoded = [None if field is None else field.encode(errors="surrogateescape") for field in fields]
        body = b"".join(b"-1\n" if field is None else b"%d\n%s" % (len(field), field) for field in encoded)
        self._spend(len(body))
        try:
            self._stdin.write(b"%d\n%s" % (len(encoded), body))
            self._stdin.flush()
        except BrokenPipeError:
            raise self._ending() from None

    def receive(self) -> Fields:
        self._requests += 1
        if self._requests > MOST_REQUESTS:
            raise Undecidable(f"The script exceeded the bench's limit of {MOST_REQUESTS:,} calls into Slurm.")
        return [self._field() for _ in range(self._number())]

    def _number(self) -> int:
        line = self._stdout.readline(20)
        if not line.endswith(b"\n"):
            raise self._ending()
        return int(line)

    def _field(self) -> str | None:
        length = self._number()
        if length < 0:
            return None
        self._spend(length)
        # Slurm is C: a string ends at its first NUL.
        return self._stdout.read(length).partition(b"\0")[0].decode(errors="surrogateescape")

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MOST_REQUEST_BYTES:
            limit = MOST_REQUEST_BYTES // 2**20
            raise Undecidable(f"The script exceeded the bench's limit of {limit} MB of messages and values.")

    def _ending(self) -> Undecidable:
        status = self._process.wait()
        if status == OUT_OF_MEMORY:
            return Undecidable(f"The script exceeded the bench's memory limit of {MEMORY_MB} MB.")
        if status in (-signal.SIGKILL, -signal.SIGXCPU):
            return Undecidable(f"The script exceeded the bench's time limit of {CPU_SECONDS} s.")
        return Undecidable(f"The bench's Lua process ended unexpectedly, with status {status}.")


@contextmanager
def lua_process(lua_version: str) -> Iterator[LuaProcess]:
    here, module = Path(__file__).parent, f"lupa.lua{lua_version.replace('.', '')}"
    arguments = (module, str(CPU_SECONDS), str(MEMORY_MB * 2**20), (here / "prelude.lua").read_text())
    with contained(here / "child.py", "lupa", *arguments, timeout=TIMEOUT_SECONDS) as process:
        yield LuaProcess(process)
