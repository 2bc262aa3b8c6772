"""The Slurm view against the installed slurmctld and slurmrestd, on loopback, with the sandbox's key."""

import getpass
import ipaddress
import os
import re
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
import requests

from pcsdash.aws.errors import AwsError
from pcsdash.aws.slurmrest import SlurmRest
from tests.support.programs import NOBODY_LISTENS, Process, free_port

WRAPPER = "libnss_wrapper.so"

# Cloud nodes take jobs while they "boot", so no slurmd is needed.
CONFIGURATION = """
ClusterName=genomics
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmdPort={closed}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
StateSaveLocation={folder}
SlurmctldPidFile={folder}/pid
AuthType=auth/none
CredType=cred/none
AuthAltTypes=auth/jwt
AuthAltParameters=jwt_key={folder}/key
MailProg=/bin/true
MessageTimeout=60
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SelectType=select/linear
PrivateData=cloud
ResumeProgram=/bin/true
SuspendProgram=/bin/true
SuspendTime=600
ResumeTimeout=600
NodeName=compute-1 NodeAddr=127.0.0.1 State=CLOUD
NodeName=compute-2 NodeAddr=127.0.0.1 State=CLOUD
NodeName=compute-3 NodeAddr=127.0.0.1 State=CLOUD
PartitionName=batch Nodes=ALL Default=YES
"""


def listening(process):
    sockets = psutil.Process(process.popen.pid).net_connections() if process.running else []
    return [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]


@pytest.fixture
def slurm(fleet, sandbox, monkeypatch, require_program):
    """Runs a Slurm command. The mirror's cluster has the real slurmrestd as its endpoint."""
    programs = {name: require_program(name) for name in ("slurmctld", "slurmrestd", "sbatch", "scontrol")}
    # Slurm 22.05 demands this header. PCS does not support it, so pcsdash itself never sends it.
    headers = {**requests.utils.default_headers(), "X-SLURM-USER-NAME": "nobody"}
    monkeypatch.setattr(requests.sessions, "default_headers", headers.copy)
    # A missing library is treated like a missing program: a skip, or in CI a failure.
    wrapper = next(Path("/usr/lib").glob(f"*/{WRAPPER}"), None) or require_program(WRAPPER)
    # Not under pytest's temporary folder, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="pcsdash-slurm-") as name:
        folder, port = Path(name), free_port()
        folder.chmod(0o755)
        (folder / "key").write_bytes(sandbox.cluster_key(fleet.cluster))
        (folder / "key").chmod(0o600)
        values = {"closed": NOBODY_LISTENS, "user": getpass.getuser()}
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, port=free_port(), **values))
        (folder / "hosts").write_text("127.0.0.1 localhost\n")
        environment = {
            "PATH": os.defpath,
            "SLURM_CONF": str(folder / "slurm.conf"),
            # slurmctld listens on its host name's address, so it is given a name that means loopback.
            "LD_PRELOAD": str(wrapper),
            "NSS_WRAPPER_HOSTNAME": "localhost",
            "NSS_WRAPPER_HOSTS": str(folder / "hosts"),
        }
        # slurmrestd runs with no privilege, so it cannot make namespaces of its own.
        security = "disable_unshare_sysv,disable_unshare_files"
        is_root = os.geteuid() == 0
        options = {"user": 65534, "group": 65534, "extra_groups": []} if is_root else {}
        security += "" if is_root else ",disable_user_check"  # it then shares its user with slurmctld
        options |= {
            "cwd": folder,
            "env": environment | {"SLURM_JWT": "daemon", "SLURMRESTD_SECURITY": security},
        }
        serve = [programs["slurmrestd"], "-a", "rest_auth/jwt", f"127.0.0.1:{port}", "-s"]
        # Its plugins for accounting refuse to start without slurmdbd.
        offered = subprocess.run([*serve, "list"], capture_output=True, text=True, timeout=60, **options)
        plugins = ",".join(re.findall(r"openapi/(?:v[\d.]+|slurmctld)", offered.stdout + offered.stderr))
        assert plugins, offered
        controller = Process([programs["slurmctld"], "-D"], folder / "ctld.log", env=environment, cwd=folder)
        rest = Process([*serve, plugins], folder / "restd.log", **options)

        def run(program, *arguments):
            command = [programs[program], *arguments]
            done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr + controller.output
            return done.stdout

        try:
            for daemon in (controller, rest):
                daemon.ready = lambda daemon=daemon: listening(daemon)
                assert all(ipaddress.ip_address(each.ip).is_loopback for each in listening(daemon.start()))
            cluster = fleet.row(fleet.cluster)
            cluster.document["endpoints"][-1]["port"] = str(port)
            cluster.save()
            run.port, run.wait_for = str(port), controller.wait_for
            run.logs = lambda: controller.output + rest.output
            yield run
        finally:
            rest.kill()
            controller.kill()


def test_jobs_and_nodes_are_read_from_a_real_slurmrestd(slurm, slurm_view, live):
    slurm("scontrol", "update", "NodeName=compute-3", "State=DRAIN", "Reason=Bad <DIMM>")
    slurm("sbatch", "--nodes=2", "--wrap=true")
    slurm("sbatch", "--hold", "--wrap=true")
    slurm.wait_for(lambda: "NodeList=compute-[1-2]" in slurm("scontrol", "show", "job"), "the job to start")
    slurm.wait_for(lambda: slurm("scontrol", "show", "node").count("POWERING_UP") == 2, "its nodes to boot")

    panels = live()
    assert panels["readings"]["slurm"]["error"] == "", slurm.logs()
    seen = panels["slurm"]
    assert (seen["running"], seen["pending"], seen["groups"]) == (1, 1, {"compute": 1})
    [queue] = seen["queues"]
    assert (queue["name"], queue["reasons"]) == ("batch", [{"reason": "JobHeldUser", "jobs": 1}])
    assert seen["nodes"] == [{"name": "compute-3", "states": ["DRAIN"], "reason": "Bad <DIMM>"}]
    assert seen["node_states"] == {"starting": 2, "out of service": 1}

    # A wrong key must never read as an empty cluster.
    with pytest.raises(AwsError):
        SlurmRest("127.0.0.1", slurm.port, b"another cluster's key" * 3).jobs(seen["api_version"])
