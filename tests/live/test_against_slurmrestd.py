"""The Slurm view against real slurmctld and slurmrestd, on loopback, with the sandbox's key."""

import ipaddress
import os

import psutil
import pytest

from pcsdash.aws.errors import AwsError
from pcsdash.aws.slurmrest import SlurmRest
from tests.support.programs import Process, free_port
from tests.support.slurm import LOOPBACK_ONLY, NOBODY

CONFIGURATION = f"""
CommunicationParameters={LOOPBACK_ONLY}
AuthAltTypes=auth/jwt
AuthAltParameters=jwt_key={{folder}}/key
MessageTimeout=60
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=compute-1 NodeAddr=127.0.0.1 State=CLOUD
NodeName=compute-2 NodeAddr=127.0.0.1 State=CLOUD
NodeName=compute-3 NodeAddr=127.0.0.1 State=CLOUD
PartitionName=batch Nodes=ALL Default=YES
"""


def listening(process):
    sockets = psutil.Process(process.popen.pid).net_connections() if process.running else []
    return [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]


@pytest.fixture
def real(slurm, fleet, sandbox):
    """Runs a Slurm command. The mirror's cluster has the real slurmrestd as its endpoint."""
    with slurm.folder() as folder:
        port, environment = free_port(), slurm.environment(folder)
        (folder / "key").write_bytes(sandbox.cluster_key(fleet.cluster))
        (folder / "key").chmod(0o600)
        own = CONFIGURATION.format(folder=slurm.inside(folder))
        (folder / "slurm.conf").write_text(slurm.configuration(folder) + own)
        # slurmrestd runs with no privilege, so it cannot make namespaces of its own.
        security = "disable_unshare_sysv,disable_unshare_files" + (
            ",disable_user_check" if os.geteuid() else ""
        )
        serve = ["/usr/sbin/slurmrestd", "-a", "rest_auth/jwt", "-s", "slurmctld", f"127.0.0.1:{port}"]
        controller = Process(slurm.command("/usr/sbin/slurmctld", "-D"), folder / "ctld.log", env=environment)
        rest_environment = environment | {"SLURM_JWT": "daemon", "SLURMRESTD_SECURITY": security}
        rest = Process(slurm.command(*serve, user=NOBODY), folder / "restd.log", env=rest_environment)

        def run(*words):
            done = slurm.run(folder, *words)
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


def test_jobs_and_nodes_are_read_from_a_real_slurmrestd(real, slurm_view, live):
    real("scontrol", "update", "NodeName=compute-3", "State=DRAIN", "Reason=Bad <DIMM>")
    real("sbatch", "--nodes=2", "--wrap=true")
    real("sbatch", "--hold", "--wrap=true")
    real.wait_for(lambda: "NodeList=compute-[1-2]" in real("scontrol", "show", "job"), "the job to start")
    real.wait_for(lambda: real("scontrol", "show", "node").count("POWERING_UP") == 2, "its nodes to boot")

    panels = live()
    assert panels["readings"]["slurm"]["error"] == "", real.logs()
    seen = panels["slurm"]
    assert (seen["running"], seen["pending"], seen["groups"]) == (1, 1, {"compute": 1})
    [queue] = seen["queues"]
    [reason] = queue["reasons"]
    assert (queue["name"], reason["reason"], reason["jobs"]) == ("batch", "JobHeldUser", 1)
    [node] = seen["nodes"]
    assert (node["name"], node["states"], node["reason"]) == ("compute-3", ["DRAIN"], "Bad <DIMM>")
    assert seen["node_states"] == {"starting": 2, "out of service": 1}

    # A wrong key must never read as an empty cluster.
    with pytest.raises(AwsError):
        SlurmRest("127.0.0.1", real.port, b"another cluster's key" * 3).jobs(seen["api_version"])
