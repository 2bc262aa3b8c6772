"""Warn about misspelt options. Slurm does not: an unknown name reads as nil, and setting it does nothing."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches

# Readable from `options` without being command-line options.
EXTRA_KEYS = ("argv", "spank", "spank_job_env", "type")
# job_submit.lua's names for options, where they are too different for a spelling suggestion.
_JOB_SUBMIT_NAMES = {
    "features": "constraint",
    "max_nodes": "nodes",
    "min_nodes": "nodes",
    "name": "job-name",
    "num_tasks": "ntasks",
    "pn_min_memory": "mem",
    "time_limit": "time",
    "tres_per_node": "gres",
    "work_dir": "chdir",
}
# Each alternative matches even if it is never closed, which keeps the scan linear on any input.
_TOKENS = re.compile(
    r"""(?:--)?\[(?P<level>=*+)\[.*?(?:\](?P=level)\]|\Z) | --[^\n]*+
    | (?P<quote>["'])(?:\\.|(?!(?P=quote))[^\\\n])*+(?P=quote)?
    | (?P<table>\w++)(?:\.(?P<field>\w++) | \[\s*+["'](?P<key>[\w-]++)["']\s*+\])?""",
    re.DOTALL | re.VERBOSE,
)


def unknown_name_warning(name: str, known: Collection[str]) -> str:
    name = name[:80]
    close = _JOB_SUBMIT_NAMES.get(name) or next(iter(get_close_matches(name, known, n=1, cutoff=0.7)), None)
    hint = f' Did you mean options["{close}"]?' if close else ""
    return f'Slurm has no option "{name}": it reads as nil, and setting it does nothing.{hint}'


def options_parameters(source: str) -> set[str]:
    """The names of the callbacks' `options` parameter, except names that the script also uses otherwise."""
    names = re.findall(r"function\s+slurm_cli_(?:setup_defaults|pre_submit)\s*\(\s*(\w+)", source)
    return set(names) - set(re.findall(r"\b(?:local|for)\s+(\w+)", source))


def keys_mentioned(source: str, tables: Collection[str]) -> Iterator[str]:
    """The keys that the script's text uses on those tables, including in branches that no run takes."""
    for token in _TOKENS.finditer(source):
        if token["table"] in tables and (name := token["field"] or token["key"]):
            yield name
