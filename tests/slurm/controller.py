"""Starts a real slurmctld with some settings, and says what became of it."""

import re
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass

from pcsdash.slurm.catalogue import Scope
from tests.support.slurm import LOOPBACK_ONLY

# What it logs on any first start.
ROUTINE = re.compile(r"state file|backup state save|default partition not set|[Mm][Pp][Ii]|PMIx")
AS_ON_PCS = {
    "GresTypes": "gpu,mps",
    "PrologFlags": "Alloc,Contain",
    "TaskPlugin": "task/cgroup,task/affinity",
}
TOPOLOGIES = "".join(f"- topology: {name}\n  flat: true\n" for name in ("flat", "network-tree"))


@dataclass(frozen=True)
class Start:
    running: bool
    complaints: list[str]


def start(slurm, scope, settings):
    pairs = {each: [] for each in Scope} | {scope: [f"{name}={value}" for name, value in settings.items()]}
    # Slurm names a value that it refuses. But 24.11 with NO_FAIR_TREE and no accounting database dies
    # without a word in some starts, and runs in the others. And another process can take the free port.
    for _attempt in range(15):
        with _controller(slurm, pairs[Scope.CLUSTER], pairs[Scope.NODE_GROUP], pairs[Scope.QUEUE]) as (
            outcome,
            _,
        ):
            said = " ".join(outcome.complaints)
            if outcome.running or (said and "Address already in use" not in said):
                break
    return outcome


@contextmanager
def running(slurm, lines):
    """Gives a function that runs scontrol, on a controller with these further lines of slurm.conf."""
    with _controller(slurm, lines) as (outcome, folder):
        assert outcome.running, outcome.complaints
        yield lambda *words: slurm.run(folder, "scontrol", *words).stdout


@contextmanager
def _controller(slurm, cluster, node=(), queue=()):
    given = dict(line.split("=", 1) for line in cluster)
    communication = ",".join(filter(None, [LOOPBACK_ONLY, given.get("CommunicationParameters")]))
    lines = [
        *(f"{name}={value}" for name, value in AS_ON_PCS.items() if name not in given),
        *(line for line in cluster if not line.startswith("CommunicationParameters=")),
        f"CommunicationParameters={communication}",
        " ".join(["NodeName=n1 NodeAddr=127.0.0.1 State=CLOUD", *node]),
        " ".join(["PartitionName=batch Nodes=n1", *queue]),
    ]
    with slurm.folder() as folder:
        (folder / "slurm.conf").write_text(slurm.configuration(folder) + "\n".join(lines) + "\n")
        if any(pair.startswith("Topology=") for pair in queue):
            (folder / "topology.yaml").write_text(TOPOLOGIES)
        command = slurm.command("/usr/sbin/slurmctld", "-D", folder=folder)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=slurm.environment(folder), text=True, **streams) as daemon:
            backstop = threading.Timer(120, daemon.kill)
            backstop.start()
            try:
                yield _outcome(daemon.stdout), folder
            finally:
                backstop.cancel()
                daemon.kill()


def _outcome(log):
    complaints = []
    for line in log:
        if "Running as primary" in line:
            return Start(True, complaints)
        if (match := re.search(r"(?:error|fatal): .*", line)) and not ROUTINE.search(line):
            complaints.append(match[0])
    return Start(False, complaints)
