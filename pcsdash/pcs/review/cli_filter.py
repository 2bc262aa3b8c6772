"""The CLI filter. The setting does not deliver its script, and a node without it can submit nothing."""

from collections.abc import Mapping
from typing import Any

from pcsdash.pcs.facts import filter_is_on, is_filter_script, setting, version_of
from pcsdash.pcs.fields import BOOTSTRAP_SCRIPTS, VERSION
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.review.questions import cluster_after, is_create, staying, touches
from pcsdash.pcs.review.verdicts import Verdicts, inform, warn
from pcsdash.pcs.situation import Situation
from pcsdash.pcs.spec import Spec
from pcsdash.prose import listed
from pcsdash.slurm.versions import LINKED_FILTER_PATH, filter_files, filter_path


def _delivers(node_group: Spec, files: list[str]) -> bool:
    """Whether the group is known to install all these files. We cannot see inside an AMI."""
    return set(files) <= {path for script in _installers(node_group) for path in script.get("arguments", ())}


def _installers(node_group: Spec) -> list[Mapping[str, Any]]:
    return [script for script in dig(node_group, BOOTSTRAP_SCRIPTS) or () if is_filter_script(script)]


def _files(cluster: Spec) -> list[str]:
    return filter_files(version_of(cluster), setting(cluster, "CliFilterParameters"))


def _place(cluster: Spec) -> str:
    """Where a node needs the script, in words."""
    path, files = filter_path(version_of(cluster), setting(cluster, "CliFilterParameters")), _files(cluster)
    if path == LINKED_FILTER_PATH:
        return f"{path}, which links to the folder of the node's own Slurm version, such as {files[0]}"
    return f"{path}, or in the folder of its own Slurm version if that is older" if files[1:] else path


def _switch(situation: Situation) -> Verdicts:
    before, after = (setting(spec, "CliFilterPlugins") for spec in (situation.target.spec, situation.after))
    if before == after:
        return
    if not after:
        yield inform(
            "cli_filter_off", "The CLI filter stops checking submissions. Its script stays on the nodes."
        )
        return
    files = _files(situation.after)
    yield warn(
        "cli_filter_script",
        f"Every job submission fails unless its node, login or compute, has the script at "
        f"{_place(situation.after)}. This setting does not put it there.",
        files[0],
    )
    groups = staying(situation.family, Kind.NODE_GROUP)
    if bare := [group.name for group in groups if not _delivers(group.spec, files)]:
        yield warn(
            "cli_filter_undelivered",
            f"No known delivery of the script to {listed(bare)}. Check that the AMI, the user data or a "
            "shared file system provides it.",
        )
    yield inform(
        "cli_filter_limits", "Users can bypass a CLI filter, and jobs sent through Slurm REST skip it."
    )


def _path_moves(situation: Situation) -> Verdicts:
    old, new = _files(situation.target.spec), _files(situation.after)
    if is_create(situation) or old == new:
        return
    groups = staying(situation.family, Kind.NODE_GROUP)
    behind = [g.name for g in groups if _delivers(g.spec, old[:1]) and not _delivers(g.spec, new)]
    if behind or _stays_on(situation):
        yield warn(
            "cli_filter_path_moves",
            f"The CLI filter's script moves from {old[0]} to {new[0]}. While the filter is on, no job can be "
            "submitted from a node without it there."
            + (f" It is delivered only to the old path in {listed(behind)}." if behind else ""),
            new[0],
        )


def _stays_on(situation: Situation) -> bool:
    return filter_is_on(situation.target.spec) and filter_is_on(situation.after)


def _upgrade(situation: Situation) -> Verdicts:
    if _stays_on(situation) and touches(situation, VERSION):
        yield warn(
            "cli_filter_upgrade",
            "The CLI filter is on, and AWS may not support a rolling upgrade with it. Turn it off first, "
            "or scale every node group to 0.",
        )


def _delivery(situation: Situation) -> Verdicts:
    cluster = cluster_after(situation)
    if not filter_is_on(cluster) or _delivers(situation.after, _files(cluster)):
        return
    if is_create(situation) or _installers(situation.after) != _installers(situation.target.spec):
        yield warn(
            "cli_filter_undelivered",
            "The cluster's CLI filter is on, and this node group will have no known delivery of the script. "
            f"No job can be submitted from a node without {_place(cluster)}.",
        )


def _new_installer(situation: Situation) -> Verdicts:
    if _installers(situation.after) not in ([], _installers(situation.target.spec)):
        yield inform(
            "cli_filter_delivery",
            "Standalone login nodes are in no node group, so this does not reach them. The node role needs "
            "s3:GetObject on the installer.",
        )


CLUSTER_RULES = (_switch, _path_moves, _upgrade)
NODE_GROUP_RULES = (_delivery, _new_installer)
