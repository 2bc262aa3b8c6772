"""Why a node died while booting, from its console output. Only the line that names the cause is stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from pcsdash.aws.calls import Place
from pcsdash.aws.scaling_log import read_console
from pcsdash.fleet.models import Resource

# EC2 keeps a terminated instance's output for at least an hour.
KEPT_FOR = timedelta(minutes=90)
_SHOWN_FOR = timedelta(hours=24)
_LINE_LENGTH = 300


class Death(NamedTuple):
    time: float
    instance_id: str


class _Known(NamedTuple):
    texts: tuple[str, ...]  # all must be in the output, and the line with the first is stored
    cause: str
    remedy: str


# The first that matches wins, so a cause comes before its symptoms.
_KNOWN = {
    "register_denied": _Known(
        ("not authorized to perform: pcs:RegisterComputeNodeGroupInstance",),
        "It was not allowed to register with PCS.",
        "Allow pcs:RegisterComputeNodeGroupInstance in the node's role, and in any VPC endpoint policy.",
    ),
    "no_agent": _Known(
        ("pcs_bootstrap_init.sh: No such file or directory",),
        "Its AMI lacks the PCS agent.",
        "Use an AMI that has the PCS agent and the cluster's Slurm version.",
    ),
    "no_gpu_driver": _Known(
        ("nvidia-smi not found!", "Job for slurmd.service failed"),
        "Its AMI lacks the NVIDIA driver, so slurmd did not start.",
        "Use an AMI that has the NVIDIA driver.",
    ),
    "register_timeout": _Known(
        ("Registration timeout (600 seconds) reached",),
        "It could not register with PCS within 10 minutes.",
        "Check that the subnet has a route to the PCS endpoint, and that the cluster's secret still exists. "
        'In the console output, the line with "Response is" has the answer that the node got.',
    ),
    "slurmd_failed": _Known(
        ("Job for slurmd.service failed",),
        "slurmd did not start on it.",
        "Open ports 6817 and 6818 between the nodes and the controller.",
    ),
}
_UNKNOWN = _Known(
    (),
    "Its console output names no cause that pcsdash knows.",
    "Read the output in the EC2 console, and check that every lifecycle script succeeds.",
)


@dataclass(frozen=True)
class BootFailure:
    instance_id: str
    at: datetime
    cause: str
    remedy: str
    line: str  # of the console output. Empty if the cause is not known

    def __str__(self) -> str:
        return f"Node {self.instance_id} died while booting. {self.cause}"


def read_causes(
    place: Place, deaths: Mapping[str, Death], before: dict[str, Any], renew: Callable[[], None]
) -> dict[str, Any]:
    """By group ID, the cause of the latest death. One whose output is not there yet is tried again later."""
    found = dict(before)
    for group_id, death in deaths.items():
        if found.get(group_id, {}).get("instance_id") == death.instance_id:
            continue
        renew()
        if output := read_console(place, death.instance_id):
            found[group_id] = death._asdict() | _match(output)
    return found


def _match(output: str) -> dict[str, str]:
    for name, known in _KNOWN.items():
        if all(text in output for text in known.texts):
            line = next(line for line in output.splitlines() if known.texts[0] in line)
            start = max(line.index(known.texts[0]) - _LINE_LENGTH // 2, 0)
            return {"cause": name, "line": line[start : start + _LINE_LENGTH].strip()}
    return {"cause": "", "line": ""}


def boot_failure_of(group: Resource, data: dict[str, Any], now: datetime) -> BootFailure | None:
    """`data` is that of the console survey of the group's cluster."""
    found = data.get(group.aws_id)
    if not found or found["time"] < (now - _SHOWN_FOR).timestamp():
        return None
    known, at = _KNOWN.get(found["cause"], _UNKNOWN), datetime.fromtimestamp(found["time"], UTC)
    return BootFailure(found["instance_id"], at, known.cause, known.remedy, found["line"])
