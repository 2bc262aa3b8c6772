"""Where the output of `scontrol show` and `sacctmgr show config` differs from Slurm's own files."""

import re

from pcsdash.slurm.catalogue import Scope, lookup
from pcsdash.slurm.paste.entries import uncommented

# Members that only a running controller prints for a node or a partition.
_RECORD = re.compile(r"\b(TotalCPUs|TotalNodes|CPUAlloc|CPUTot|AvailableFeatures|CfgTRES)=|\bQoS=N/A")
_PADDED = re.compile(r"\s*+(\w++)(?:\[\d++\])?\s++=(?:\s++(.*))?")
_UNIT = re.compile(r"([0-9.]++)(?: (?:sec|min|mins|secs)|%|MB| MB)")
_PERIOD = re.compile(r"([0-9]++) ((?:hour|day|month)s?)\*?")
_HEADING = re.compile(
    r"Configuration data as of|[\w ]++:\s*+\Z|Slurmctld\(\w++\) at|[^#=]*\$ +(scontrol|sacctmgr) "
)
_NONE_IS_UNSET = {
    *("accountingstorageenforce", "defaulttime", "overtimelimit", "privatedata", "selecttypeparameters"),
    *("maxquerytimerange", "prologflags", "priorityflags", "accountingstoreflags"),
}


def is_heading(line: str) -> bool:
    return bool(_HEADING.match(line))


def has_records(lines: list[str]) -> bool:
    return any(_RECORD.search(uncommented(line)) for line in lines)


def record_pairs(line: str) -> list[tuple[str, str]]:
    """A node's or partition's line. It has free text, as in OS=Linux 6.1 #1 SMP, and empty values."""
    if re.match(r"\s*+(Reason|Comment|Extra|OS)=", line):
        return []
    line = re.split(r"\s#(?![0-9])", line)[0]
    return [
        ("Features" if name == "AvailableFeatures" else name, re.sub(r"\(S:[0-9,-]*+\)", "", value))
        for name, value in re.findall(r"(?<!\S)(\w++)=(\S++)", line)
    ]


def unbundled(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """scontrol prints DefCpuPerGPU and DefMemPerGPU as the value of JobDefaults."""
    return [
        pair
        for name, value in pairs
        for pair in (name == "JobDefaults" and re.findall(r"\b(\w++)=([^,]++)", value)) or [(name, value)]
    ]


def config_pair(line: str, scope: Scope, *, in_listing: bool) -> tuple[str, str] | None:
    """A line such as `KillWait    = 45 sec`. None for a line that should be read as slurm.conf is."""
    if not (match := _PADDED.fullmatch(line.rstrip())):
        return None
    name, value = match[1], match[2] or ""
    if (unit := _UNIT.fullmatch(value)) and _is_unit_of(scope, name, value):
        return name, unit[1]
    if period := _PERIOD.fullmatch(value):
        return name, period[1] + period[2]
    padded_name = line.partition("=")[0]
    is_unset_here = value.startswith("(null") or (not value and padded_name.endswith("  "))
    is_printed = in_listing or is_unset_here or "[" in padded_name or name == "JobDefaults"
    return (name, value) if is_printed else None


def _is_unit_of(scope: Scope, name: str, value: str) -> bool:
    """`KillWait = 2 min` is no output of scontrol's, and does not mean 2 seconds."""
    setting = lookup(scope, name)
    word = {"s": "seconds", "m": "minutes", "M": "megabytes", "%": "percentage"}[
        value.lstrip("0123456789. ")[0]
    ]
    return setting is None or word in setting.type.hint


def is_unset(name: str, value: str) -> bool:
    if value.lower() == "none":
        return name.lower() in _NONE_IS_UNSET
    return value in ("", "(null)", "(null type)", "N/A") or (name, value) == ("SrunPortRange", "0-0")
