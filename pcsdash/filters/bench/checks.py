"""Values that make the command exit if a script sets them, even though every callback returned success."""

import re
from collections.abc import Iterator

from pcsdash.filters.bench.options import Options

_MUTUALLY_EXCLUSIVE = (("mem", "mem-per-cpu", "mem-per-gpu"), ("cpus-per-task", "cpus-per-gpu"))
# Slurm may refuse each of these unless one of the others is set. Its exact rules vary by version.
_COMPANIONS = {
    "gpus-per-socket": ("sockets-per-node",),
    "gpus-per-task": ("ntasks", "gpus"),
    "ntasks-per-gpu": ("ntasks", "gpus", "gpus-per-node", "gres"),
}


def _list_of(item: str) -> str:
    return rf"(?:{item})(?:,(?:{item}))*"


_COUNT, _POSITIVE = "[0-9]{1,9}", "[1-9][0-9]{0,8}"
_NAME = r"(?=[0-9.]*+[a-z])[\w.-]++"
_NEVER = "(?!)"  # A file, which only the node can check.
# Slurm exits on some values of these options. Values that match the pattern are known to be safe.
_SAFE_VALUES = {
    **dict.fromkeys(("bbf", "export-file", "nodefile"), _NEVER),
    **dict.fromkeys(("core-spec", "immediate", "kill-on-bad-exit", "relative", "resv-ports"), _COUNT),
    **dict.fromkeys(("jobid", "msg-timeout", "thread-spec", "threads"), _POSITIVE),
    **dict.fromkeys(("cpu-bind", "cpu_bind"), _list_of("quiet|verbose|none|threads|cores|sockets|ldoms")),
    **dict.fromkeys(
        ("gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task"), _list_of(f"(?:{_NAME}:)?{_COUNT}")
    ),
    "extra-node-info": f"{_POSITIVE}(?::{_POSITIVE}){{0,2}}",
    "gres": "|" + _list_of(f"(?:gres[:/])?{_NAME}(?::{_NAME})?(?::{_COUNT}[kmgt]?)?"),
    "hint": "compute_bound|memory_bound|multithread|nomultithread",
    "mpi": "none|pmi2|pmix",
    "propagate": "all|none|" + _list_of("as|core|cpu|data|fsize|memlock|nofile|nproc|rss|stack"),
    "send-libs": "yes|no|y|n",
    "switches": f"{_POSITIVE}(?:@[0-9:-]+)?",
    "wait-all-nodes": _COUNT,
}


def may_end_the_command(name: str, text: str) -> bool:
    return name in _SAFE_VALUES and not re.fullmatch(_SAFE_VALUES[name], text, re.IGNORECASE | re.ASCII)


def conflicts(options: Options) -> Iterator[str]:
    """What the command certainly refuses once the filter has run."""
    for group in _MUTUALLY_EXCLUSIVE:
        names = [name for name in group if name in options.names_set()]
        # An option from any other source overrides one from the environment.
        names = [name for name in names if name not in options.from_environment] or names
        if len(names) > 1:
            yield f"--{' and --'.join(names)} are mutually exclusive"


def doubts(options: Options) -> Iterator[str]:
    """What the command may refuse once the filter has run."""
    names = set(options.names_set())
    for name, companions in _COMPANIONS.items():
        if name in names and names.isdisjoint(companions):
            yield f"--{name} without --{' or --'.join(companions)}"
    if "nodes" in options.spoilt:
        yield "what is left of --nodes after a refused value"
