"""Run a cli_filter.lua as Slurm would, with no Slurm, no cluster and no Django."""

from pcsdash.filters.bench.arguments import job_script_name
from pcsdash.filters.bench.node import checked_node, read_node
from pcsdash.filters.bench.result import Change, Level, Message, Result, Verdict
from pcsdash.filters.bench.run import run
from pcsdash.filters.bench.submission import (
    DEFAULT_SLURM,
    LUA_VERSIONS,
    SLURM_VERSIONS,
    Submission,
    SubmissionError,
    read_environment,
    split_command_line,
)

__all__ = [
    "DEFAULT_SLURM",
    "LUA_VERSIONS",
    "SLURM_VERSIONS",
    "Change",
    "Level",
    "Message",
    "Result",
    "Submission",
    "SubmissionError",
    "Verdict",
    "checked_node",
    "job_script_name",
    "read_environment",
    "read_node",
    "run",
    "split_command_line",
]
