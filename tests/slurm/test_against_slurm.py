"""Our reading of values, compared with that of the installed sbatch. No daemon is needed."""

import os
import subprocess

import pytest

from pcsdash.slurm import parsers
from pcsdash.slurm.catalogue import Scope
from pcsdash.slurm.checks import check_settings
from pcsdash.slurm.paste import parse_settings
from pcsdash.slurm.settings import Context

TIMES = "0 90 090 90:30 0:01 1:30:00 48:00:00 1:99:99 2-0 2-12 2-12:30 1-2:3:4 -1 UNLIMITED infinite"
NOT_TIMES = "1h 2days 1:2:3:4 1-2-3 1-2:3:4:5 :30 1: -5 1.5 never"
VALUES = {
    (Scope.QUEUE, "MaxTime"): f"{TIMES} {NOT_TIMES}",
    (Scope.QUEUE, "OverSubscribe"): "NO exclusive YES:2 FORCE FORCE:4 maybe NO:2 yes:x",
    (Scope.QUEUE, "PriorityTier"): "0 65533 70000 -1 1k",
    (Scope.QUEUE, "Default"): "YES no true 0 up maybe y",
    (Scope.QUEUE, "GraceTime"): "120 1k 1m",
    (Scope.NODE_GROUP, "RealMemory"): "4096 4k 4G",
    (Scope.NODE_GROUP, "Weight"): "10 4294967293 4294967296 heavy",
    (Scope.NODE_GROUP, "Sockets"): "2 0",
    # 0177775 is 65533 in octal, and would be too large in decimal.
    (Scope.CLUSTER, "KillWait"): "30 +5 0x10 0177775 0200000 08 65536 1.5 63k",
    (Scope.CLUSTER, "DefMemPerCPU"): "4096 4k 4G 4096M 1,024",
    (Scope.CLUSTER, "OverTimeLimit"): "60 UNLIMITED -1 1:00:00",
    (Scope.CLUSTER, "FirstJobId"): "1 67043327 0 99999999",
    (Scope.CLUSTER, "MaxArraySize"): "4000001 4000002",
    (Scope.CLUSTER, "PriorityDecayHalfLife"): "7-0 0 1w",
    (Scope.CLUSTER, "PriorityUsageResetPeriod"): "daily QUARTERLY hourly",
    (Scope.CLUSTER, "EnforcePartLimits"): "ALL any yes maybe",
    (Scope.CLUSTER, "PreemptMode"): "OFF GANG SUSPEND CANCEL,REQUEUE",
    (Scope.CLUSTER, "PrologFlags"): "Alloc,NoHold NoHold,Contain",
    (Scope.CLUSTER, "SelectTypeParameters"): "CR_CPU cr_core_memory CR_CPU,CR_Core",
}
SUBJECTS = {Scope.CLUSTER: "", Scope.NODE_GROUP: "NodeName=n ", Scope.QUEUE: "PartitionName=p "}
# The filter rejects the job, so sbatch ends before it connects to anything.
FILTER = """
function slurm_cli_setup_defaults(options) return 0 end
function slurm_cli_post_submit() return 0 end
function slurm_cli_pre_submit(options)
    for text in string.gmatch(os.getenv("TIMES"), "%S+") do print(slurm.time_str2mins(text)) end
    return 1
end
"""


@pytest.fixture
def sbatch(tmp_path, require_program):
    """Runs with one more line in slurm.conf. Returns the times as Slurm reads them, and its complaints."""
    program = require_program("sbatch")
    (tmp_path / "cli_filter.lua").write_text(FILTER)
    (tmp_path / "job.sh").write_text("#!/bin/sh\n")

    def run(line="", times=()):
        conf = tmp_path / "slurm.conf"
        conf.write_text(
            f"ClusterName=bench\nSlurmctldHost=localhost(127.0.0.1)\nCliFilterPlugins=cli_filter/lua\n{line}\n"
        )
        environment = {"PATH": os.defpath, "SLURM_CONF": str(conf), "TIMES": " ".join(times)}
        result = subprocess.run(
            [program, "job.sh"], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60
        )
        complaints = [line for line in result.stderr.splitlines() if "terminated with error" not in line]
        return [int(word) for word in result.stdout.split()], complaints

    return run


def test_times_come_to_the_same_minutes(sbatch):
    texts = f"{TIMES} {NOT_TIMES}".split()
    # -1 is Slurm's "no limit", and its callers take any other negative number as invalid.
    theirs = [n if n >= 0 else parsers.UNLIMITED if n == -1 else None for n in sbatch(times=texts)[0]]
    assert {text: parsers.minutes(text) for text in texts} == dict(zip(texts, theirs, strict=True))


@pytest.mark.parametrize(("scope", "name"), VALUES)
def test_we_refuse_the_values_that_slurm_complains_of(sbatch, scope, name):
    values = VALUES[scope, name].split()
    theirs = [value for value in values if sbatch(f"{SUBJECTS[scope]}{name}={value}")[1]]
    ours = [
        value
        for value in values
        if any(objection.refused for objection in check_settings(scope, {name: value}, Context()))
    ]
    assert ours == theirs
    assert 0 < len(ours) < len(values)


@pytest.mark.parametrize("wrong", ["PriorityMaxAge=36h", "DefMemPerCPU=1.5G", "KillWait=2m"])
def test_slurm_takes_the_fix_that_we_offer(sbatch, wrong):
    (refusal,) = check_settings(Scope.CLUSTER, parse_settings(wrong, Scope.CLUSTER), Context())
    fix = refusal.message.partition("Write ")[2].removesuffix(".")
    assert sbatch(wrong)[1]
    assert fix
    assert not sbatch(fix)[1]
