"""`compare` runs one submission through the bench, and through the real command of the same version."""

import json
import re
import shlex

import pytest

from pcsdash.filters import bench
from tests.support.programs import NOBODY_LISTENS

# Slurm runs this in place of the script. It passes on whatever the script does, and stops the command at
# one extra component: getting that far shows that Slurm accepted the others, before it connects to anything.
WRAPPER = """
local loaded = dofile("script.lua")
local setup_defaults, pre_submit = slurm_cli_setup_defaults, slurm_cli_pre_submit
local left = %d
local function unless_done(callback)
  return type(callback) == "function" and function(...)
    if left > 0 then return callback(...) end
    print("@accepted")
    return slurm.ERROR
  end
end
slurm_cli_setup_defaults = unless_done(setup_defaults)
slurm_cli_pre_submit = type(pre_submit) == "function" and unless_done(function(options, offset)
  left = left - 1
  local ok, result = pcall(pre_submit, options, offset)
  print("@options " .. slurm.json_cli_options(options))
  if not ok then error(result, 0) end
  return result
end)
return loaded
"""
JOB = "#!/bin/sh\n%s\ntrue\n"
REFUSAL = "cli_filter plugin terminated|Invalid numeric value|Invalid --mail-type|mutually exclusive"


@pytest.fixture
def folder(slurm):
    with slurm.folder() as folder:
        yield folder


@pytest.fixture
def compare(slurm, folder):
    """Run both, check that verdict, options and messages agree, and give the verdict."""
    # Its controller's port takes no connections, so no mistake here can submit a job.
    (folder / "slurm.conf").write_text(
        "ClusterName=bench\nSlurmctldHost=localhost(127.0.0.1)\nCliFilterPlugins=cli_filter/lua\n"
        f"AuthType=auth/none\nSelectType=select/cons_tres\nGresTypes=gpu,nvme\nSlurmctldPort={NOBODY_LISTENS}\n"
    )

    def real(source, command, arguments, directives, environment):
        components = 1 + max(arguments.count(":"), directives.count("hetjob"))
        (folder / "cli_filter.lua").write_text(WRAPPER % components)
        (folder / "script.lua").write_bytes(source)
        extra = [":", "-n1"]
        if "hetjob" in directives:
            directives, extra = f"{directives}\n#SBATCH hetjob\n#SBATCH -n1", []
        (folder / "job.sh").write_text(JOB % directives)
        tail = {"sbatch": [*extra, "job.sh"], "srun": ["true", *extra, "true"], "salloc": extra}[command]
        return slurm.run(folder, command, *arguments, *tail, environment=environment)

    def run(source, line, directives="", environment=None, node=None):
        source, environment = source.encode(), {"PWD": str(slurm.inside(folder)), **(environment or {})}
        command, *arguments = shlex.split(line)
        done = real(source, command, arguments, directives, environment)
        lines = done.stdout.splitlines()
        options = [
            json.loads(line.removeprefix("@options ")) for line in lines if line.startswith("@options ")
        ]

        words = [command, *arguments, *{"sbatch": ["job.sh"], "srun": ["true"], "salloc": []}[command]]
        job_script = JOB % directives if command == "sbatch" else ""
        try:
            result = bench.run(
                source, bench.Submission(words, job_script, environment, slurm.version, "5.1", node or {})
            )
        except bench.SubmissionError:
            assert done.returncode != 0
            assert not options, "the bench refuses a command line that Slurm takes"
            assert "cli_filter plugin terminated" not in done.stderr
            return "refused"

        if result.verdict == "unknown":
            return "unknown, and Slurm " + ("accepts" if "@accepted" in lines else "exits")
        if "@accepted" in lines:
            verdict = "accepted"
        elif "cannot create cli_filter context" in done.stderr:
            verdict = "broken"
        else:
            assert re.search(REFUSAL, done.stderr)
            verdict = "rejected"
        assert result.verdict == verdict, (result.messages, done.stderr)
        if options:
            expected = [{name: value for name, value in each.items() if name != "argv"} for each in options]
            assert list(result.components) == expected
        printed = [message.text for message in result.messages if message.level == "output"]
        assert printed == [line for line in lines if not line.startswith("@")]
        logged = [message.text for message in result.messages if message.level in ("info", "error")]
        assert [text.partition("lua: ")[2] for text in logged if text.startswith("lua: ")] == [
            line.partition(" lua: ")[2] for line in done.stderr.splitlines() if " lua: " in line
        ]
        return verdict

    return run
