"""Checks a job submit plugin's Starlark script, which PCS does not seem to parse until a job arrives."""

import hashlib
import json
from pathlib import Path

from pcsdash.contained import contained
from pcsdash.slurm.objections import Objection, refusal, warning

LARGEST_SCRIPT = 2**20
CPU_SECONDS = 5
MEMORY_MB = 256
_TIMEOUT_SECONDS = 60


def check_object(content: bytes, checksum: str) -> list[Objection]:
    """What makes AWS fail the whole cluster update."""
    if len(content) > LARGEST_SCRIPT:
        return [refusal("plugin_too_large", "The job submit script is over 1 MB, which PCS does not accept.")]
    if checksum.lower() not in ("", actual := hashlib.sha256(content).hexdigest()):
        return [refusal("plugin_checksum", f"The job submit script's checksum is {actual}, not {checksum}.")]
    return []


def check_source(source: str) -> list[Objection]:
    """Load the script in a contained process. Its entry points are not called."""
    program, limits = Path(__file__).with_name("child.py"), (str(CPU_SECONDS), str(MEMORY_MB * 2**20))
    with contained(program, "starlark", *limits, timeout=_TIMEOUT_SECONDS) as process:
        answer, _ = process.communicate(source.encode())
    if process.returncode:
        limit = f"{CPU_SECONDS} s and {MEMORY_MB} MB"
        return [warning("plugin_unchecked", f"The job submit script could not be loaded within {limit}.")]
    found = json.loads(answer)
    return [
        *(refusal("plugin_broken", f"The job submit script {text}") for text in found["faults"]),
        *(warning("plugin_doubtful", f"The job submit script {text}") for text in found["doubts"]),
    ]
