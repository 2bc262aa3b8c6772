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
from pcsdash.slurm.versions import filter_path


def _delivers(node_group: Spec, path: str) -> bool:
    """Whether the group is known to put the script at that path on its nodes. We cannot see inside an AMI."""
    return any(path in script.get("arguments", ()) for script in _installers(node_group))


def _installers(node_group: Spec) -> list[Mapping[str, Any]]:
    return [script for script in dig(node_group, BOOTSTRAP_SCRIPTS) or () if is_filter_script(script)]


def _path(cluster: Spec) -> str:
    return filter_path(version_of(cluster), setting(cluster, "CliFilterParameters"))


def _switch(situation: Situation) -> Verdicts:
    before, after = (setting(spec, "CliFilterPlugins") for spec in (situation.target.spec, situation.after))
    if before == after:
        return
    if not after:
        yield inform(
            "cli_filter_off", "The CLI filter stops checking submissions. Its script stays on the nodes."
        )
        return
    path = _path(situation.after)
    yield warn(
        "cli_filter_script",
        f"Every job submission fails unless its node, login or compute, has the script at {path}. "
        "This setting does not put it there.",
        path,
    )
    groups = staying(situation.family, Kind.NODE_GROUP)
    if bare := [group.name for group in groups if not _delivers(group.spec, path)]:
        yield warn(
            "cli_filter_undelivered",
            f"No known delivery of the script to {listed(bare)}. Check that the AMI, the user data or a "
            "shared file system provides it.",
        )
    yield inform(
        "cli_filter_limits", "Users can bypass a CLI filter, and jobs sent through Slurm REST skip it."
    )


def _path_moves(situation: Situation) -> Verdicts:
    old, new = _path(situation.target.spec), _path(situation.after)
    if is_create(situation) or old == new:
        return
    groups = staying(situation.family, Kind.NODE_GROUP)
    behind = [g.name for g in groups if _delivers(g.spec, old) and not _delivers(g.spec, new)]
    if behind or _stays_on(situation):
        yield warn(
            "cli_filter_path_moves",
            f"The CLI filter's script moves from {old} to {new}. While the filter is on, no job can be "
            "submitted from a node without it there."
            + (f" It is delivered only to the old path in {listed(behind)}." if behind else ""),
            new,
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
    path = _path(cluster)
    if not filter_is_on(cluster) or _delivers(situation.after, path):
        return
    if is_create(situation) or _installers(situation.after) != _installers(situation.target.spec):
        yield warn(
            "cli_filter_undelivered",
            "The cluster's CLI filter is on, and this node group will have no known delivery of the script. "
            f"No job can be submitted from a node without {path}.",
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
