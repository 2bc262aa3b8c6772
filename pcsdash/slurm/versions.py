"""Slurm's major versions on PCS: their order, support dates and upgrade routes."""

import re
from collections.abc import Mapping
from datetime import date
from enum import StrEnum

from dateutil.relativedelta import relativedelta

# AWS has moved these dates before, so every function that reads them takes overrides.
END_OF_LIFE: Mapping[str, date] = {
    "23.11": date(2025, 5, 31),
    "24.05": date(2025, 11, 30),
    "24.11": date(2026, 5, 31),
    "25.05": date(2026, 11, 30),
    "25.11": date(2027, 5, 31),
    "26.05": date(2027, 11, 30),
}
KNOWN_VERSIONS = tuple(END_OF_LIFE)  # Oldest first.
NOTICE_PERIOD = relativedelta(months=6)
GRACE_PERIOD = relativedelta(months=12)
LONGEST_HOP = 3

CLI_FILTER_SINCE = "24.11"
FILTER_PATH_PARAMETER_SINCE = "25.11"
# The PCS agent links this folder to that of the node's own slurmd, whatever the cluster's version.
LINKED_FILTER_PATH = "/etc/aws/pcs/scheduler/slurm/cli_filter.lua"


class Support(StrEnum):
    SUPPORTED = "supported"
    ENDING = "ending"  # Within six months of its end of life.
    GRACE = "grace"  # Past its end of life: no new clusters, and existing ones may run for a year.
    EXPIRED = "expired"  # Past the grace period: AWS may suspend the cluster.
    UNKNOWN = "unknown"


def parse(version: str | None) -> tuple[int, int] | None:
    """The year and month of "25.05" or "25.05.4", or None for any other text."""
    match = re.fullmatch(r"(\d{2})\.(\d{2})(?:\.\d+(?:-\d+)?)?", (version or "").strip(), re.ASCII)
    return (int(match[1]), int(match[2])) if match else None


def major(version: str) -> str:
    """The version without its patch level. Text that is not a version is returned unchanged."""
    parsed = parse(version)
    return "{:02}.{:02}".format(*parsed) if parsed else version


def at_least(version: str | None, minimum: str) -> bool:
    """Whether `version` is `minimum` or later. A version that cannot be parsed passes, so AWS decides."""
    have, need = parse(version), parse(minimum)
    return have is None or need is None or have >= need


def end_of_life(version: str, overrides: Mapping[str, date] | None = None) -> date | None:
    return {**END_OF_LIFE, **(overrides or {})}.get(major(version))


def grace_ends(version: str, overrides: Mapping[str, date] | None = None) -> date | None:
    """The last day on which AWS lets an existing cluster run."""
    end = end_of_life(version, overrides)
    return end + GRACE_PERIOD if end else None


def support(version: str, today: date, overrides: Mapping[str, date] | None = None) -> Support:
    end = end_of_life(version, overrides)
    if end is None:
        return Support.UNKNOWN
    if today > end + GRACE_PERIOD:
        return Support.EXPIRED
    if today > end:
        return Support.GRACE
    return Support.ENDING if today >= end - NOTICE_PERIOD else Support.SUPPORTED


def is_end_of_life(version: str, today: date, overrides: Mapping[str, date] | None = None) -> bool:
    return support(version, today, overrides) in (Support.GRACE, Support.EXPIRED)


def hop_length(current: str, target: str) -> int | None:
    """How many major releases `target` is after `current`. Slurm has one every May and November."""
    old, new = parse(current), parse(target)
    if old is None or new is None:
        return None
    return round(((new[0] - old[0]) * 12 + new[1] - old[1]) / 6)


def upgrade_targets(version: str) -> list[str]:
    """The known versions that one upgrade can reach, oldest first, including unsupported ones."""
    return [target for target in KNOWN_VERSIONS if 0 < (hop_length(version, target) or 0) <= LONGEST_HOP]


def upgrade_routes(version: str, today: date, overrides: Mapping[str, date]) -> list[str]:
    """The versions that AWS would upgrade this one to today."""
    targets = upgrade_targets(version)
    return [target for target in targets if not is_end_of_life(target, today, overrides)]


def upgrade_checklist(current: str, target: str, *, cli_filter: bool = False) -> list[str]:
    """What to do before and after an upgrade, in order."""
    steps = []
    if at_least(target, "25.11"):
        steps.append(
            "Check that every QOS in the queues' settings exists: a missing one stops the controller."
        )
    if at_least(target, "26.05") and not at_least(current, "26.05"):
        steps.append("Remove enable_job_state_cache from SchedulerParameters.")
    stop = (
        f"scale every node group to 0 (this kills jobs), upgrade, set a Slurm {target} AMI, "
        "and restore the sizes"
    )
    if not at_least(current, "24.05"):
        steps.append(f"Slurm {current} has no rolling upgrade: {stop}.")
    elif cli_filter and not at_least(current, "25.11"):
        steps.append(f"With a CLI filter, Slurm {current} has no rolling upgrade: {stop}.")
    else:
        steps.append(
            f"To keep jobs running, give each node group an AMI with Slurm {current}, Slurm {target} and "
            f"PCS agent 1.5.1-1 or later, upgrade, then drain the old nodes. Otherwise {stop}."
        )
        if not at_least(target, "26.05"):
            steps.append("If the nodes use SPANK plugins, a rolling upgrade is not possible: scale to 0.")
    steps.append(f"Do not use settings that are new in Slurm {target} until the old nodes are gone.")
    steps.append("Expect 5 to 15 minutes without scheduling, scaling or Slurm REST. After 30, contact AWS.")
    return steps


def filter_path(version: str, cli_filter_parameters: str | None = None) -> str:
    """Where a node looks for the CLI filter script, given the cluster's `CliFilterParameters`."""
    if not at_least(version, FILTER_PATH_PARAMETER_SINCE):
        return _filter_path_of(version)
    for parameter in (cli_filter_parameters or "").split(","):
        name, _, path = parameter.partition("=")
        if name.strip().lower() == "cli_filter_lua_path" and path.strip():
            return path.strip()
    return LINKED_FILTER_PATH


def filter_files(version: str, cli_filter_parameters: str | None = None) -> list[str]:
    """Where to install the script so that any node of the cluster finds it, newest Slurm version first.

    A node may run an older slurmd than the controller, and then uses that version's folder. The link is left
    out: if it did not exist yet, installing through it would put a folder in its place.
    """
    path = filter_path(version, cli_filter_parameters)
    if path not in (LINKED_FILTER_PATH, _filter_path_of(version)):
        return [path]
    older = [
        known
        for known in reversed(KNOWN_VERSIONS)
        if at_least(known, CLI_FILTER_SINCE) and 0 < (hop_length(known, version) or 0) <= LONGEST_HOP
    ]
    return [_filter_path_of(each) for each in (version, *older)]


def _filter_path_of(version: str) -> str:
    return f"/etc/aws/pcs/scheduler/slurm-{major(version)}/cli_filter.lua"
