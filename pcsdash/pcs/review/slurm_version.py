"""A cluster's Slurm version: choosing one, and upgrading."""

from pcsdash.pcs.facts import filter_is_on, version_of
from pcsdash.pcs.fields import MAXIMUM, SLURM_SETTINGS, VERSION
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.review.questions import is_create, staying, touches
from pcsdash.pcs.review.verdicts import Verdicts, inform, refuse, warn
from pcsdash.pcs.situation import Situation
from pcsdash.prose import listed
from pcsdash.slurm import versions
from pcsdash.slurm.dependencies import named_qos
from pcsdash.slurm.versions import Support


def _version(situation: Situation) -> Verdicts:
    if not touches(situation, VERSION):
        return
    current, target = version_of(situation.target.spec), version_of(situation.after)
    if versions.parse(target) is None or versions.major(target) != target:
        example = versions.major(target) if versions.parse(target) else versions.KNOWN_VERSIONS[-1]
        yield refuse("invalid_version", f"{target!r} is not a major version of Slurm, such as {example}.")
    elif is_create(situation):
        yield from _support(situation, target)
    elif refusals := list(_hop(current, target)):
        yield from refusals
    else:
        yield from _upgrade(situation, current, target)
        yield from _support(situation, target)


def _hop(current: str, target: str) -> Verdicts:
    length = versions.hop_length(current, target)
    if length is None:
        return
    if length <= 0:
        yield refuse(
            "downgrade", f"Slurm cannot go from {current} to {target}: a cluster can only move forward."
        )
    elif length > versions.LONGEST_HOP:
        stops = versions.upgrade_targets(current)
        yield refuse(
            "upgrade_too_far",
            f"Slurm {target} is more than {versions.LONGEST_HOP} major versions after {current}. "
            f"Upgrade to {stops[-1] if stops else 'an earlier version'} first.",
        )


def _upgrade(situation: Situation, current: str, target: str) -> Verdicts:
    yield warn(
        "upgrade",
        f"The upgrade from Slurm {current} to {target} cannot be undone. Nodes whose AMI lacks Slurm "
        f"{target} may be replaced over and over.",
        target,
    )
    running = [group.name for group in staying(situation.family, Kind.NODE_GROUP) if dig(group.spec, MAXIMUM)]
    if running and not versions.at_least(current, "24.05"):
        yield warn(
            "fleet_running", f"Slurm {current} upgrades only with no nodes. Scale {listed(running)} to 0."
        )
    elif running:
        # Being a warning, this also stops an upgrade that was previewed while every group was at zero.
        yield warn("rolling_upgrade", f"Nodes can run in {listed(running)} during the upgrade.")
    if versions.at_least(target, "25.11"):
        yield from _queues_qos(situation, target)
    checklist = versions.upgrade_checklist(current, target, cli_filter=filter_is_on(situation.after))
    for position, item in enumerate(checklist, start=1):
        yield inform("upgrade_checklist", item, str(position))


def _queues_qos(situation: Situation, target: str) -> Verdicts:
    for queue in staying(situation.family, Kind.QUEUE):
        if names := named_qos(dig(queue.spec, SLURM_SETTINGS) or {}):
            yield warn(
                "qos_must_exist",
                f"The queue {queue.name} names the QOS {listed(names)}. Check with sacctmgr show qos: on "
                f"Slurm {target}, a missing one can stop the controller.",
                queue.id,
            )


def _support(situation: Situation, version: str) -> Verdicts:
    """Check the version's support dates. AWS has moved them before, so this never refuses."""
    support = versions.support(version, situation.today, situation.end_of_life)
    end = versions.end_of_life(version, situation.end_of_life)
    if support is Support.UNKNOWN:
        yield warn(
            "unknown_version", f"Slurm {version} is not a known version, so AWS may refuse it.", version
        )
    elif support is Support.ENDING:
        yield inform("end_of_life_soon", f"Slurm {version} reaches its end of life on {end}.", version)
    elif support is not Support.SUPPORTED:
        message = f"Slurm {version} reached its end of life on {end}, so AWS will probably refuse it."
        yield warn("end_of_life", message, version)


RULES = (_version,)
