"""Starts a real slurmctld with some settings, and says what became of it."""

import re
import subprocess
import threading
from dataclasses import dataclass

from pcsdash.slurm.catalogue import Scope
from tests.support.slurm import LOOPBACK_ONLY

# What it logs on any first start.
ROUTINE = re.compile(r"state file|backup state save|default partition not set|[Mm][Pp][Ii]|PMIx")


@dataclass(frozen=True)
class Start:
    running: bool
    complaints: list[str]


def start(slurm, scope, settings, cluster=()):
    lists = {Scope.CLUSTER: dict(cluster), Scope.NODE_GROUP: {}, Scope.QUEUE: {}}
    lists[scope] |= settings
    own = lists[Scope.CLUSTER]
    own["CommunicationParameters"] = ",".join(
        filter(None, [LOOPBACK_ONLY, own.get("CommunicationParameters")])
    )
    text = {each: [f"{name}={value}" for name, value in lists[each].items()] for each in lists}
    lines = [
        "GresTypes=gpu,mps",
        *text[Scope.CLUSTER],
        " ".join(["NodeName=n1 NodeAddr=127.0.0.1 State=CLOUD", *text[Scope.NODE_GROUP]]),
        " ".join(["PartitionName=p Nodes=n1", *text[Scope.QUEUE]]),
    ]
    with slurm.folder() as folder:
        (folder / "slurm.conf").write_text(slurm.configuration(folder) + "\n".join(lines) + "\n")
        command = slurm.command("/usr/sbin/slurmctld", "-D", folder=folder)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=slurm.environment(folder), text=True, **streams) as daemon:
            backstop = threading.Timer(60, daemon.kill)
            backstop.start()
            try:
                return _outcome(daemon.stdout)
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
