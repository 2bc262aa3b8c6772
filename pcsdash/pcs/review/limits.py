"""What AWS limits: names, quotas, and features that need a newer Slurm."""

from collections.abc import Callable
from typing import Any

from pcsdash.pcs.facts import version_of
from pcsdash.pcs.fields import (
    ACCOUNTING,
    GPU_CHECK,
    IDLE_TIME,
    JOB_SUBMIT_PLUGINS,
    MAXIMUM,
    SLURM_REST,
    Path,
    own_tags,
)
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.quotas import CLUSTER_QUOTA, INSTANCE_LIMITS, QUOTAS, TAG_QUOTA
from pcsdash.pcs.review.questions import before_and_after, cluster_after, is_create, staying, touches
from pcsdash.pcs.review.verdicts import Verdicts, inform, refuse, refuse_value, warn
from pcsdash.pcs.situation import Situation
from pcsdash.slurm.objections import too_old
from pcsdash.slurm.versions import at_least


def _is_on(value: Any) -> bool:
    return value not in (None, "NONE")


def _is_partly_static(scaling: Any) -> bool:
    return bool(0 < scaling["minInstanceCount"] < scaling["maxInstanceCount"])


# The feature, its first Slurm version, its path, and whether a value there uses it.
_GATES: dict[Kind, list[tuple[str, str, Path, Callable[[Any], bool]]]] = {
    Kind.CLUSTER: [
        ("Accounting", "24.11", ACCOUNTING, _is_on),
        ("Slurm REST", "25.05", SLURM_REST, _is_on),
        ("A job submit plugin", "25.11", JOB_SUBMIT_PLUGINS, _is_on),
    ],
    Kind.NODE_GROUP: [
        ("A Capacity Block", "24.05", ("purchaseOption",), lambda option: option == "CAPACITY_BLOCK"),
        ("A minimum above 0 and below the maximum", "24.05", ("scalingConfiguration",), _is_partly_static),
        ("A node group's own scale-down time", "25.11", IDLE_TIME, lambda seconds: seconds != -1),
        ("Health monitoring", "26.05", ("instanceHealthChecks", "healthMonitoring", "mode"), _is_on),
        ("A GPU check", "26.05", GPU_CHECK, _is_on),
    ],
    Kind.QUEUE: [],
}


def _version_gates(situation: Situation) -> Verdicts:
    version = version_of(cluster_after(situation))
    for feature, minimum, path, uses in _GATES[situation.target.kind]:
        if touches(situation, path) and uses(dig(situation.after, path)) and not at_least(version, minimum):
            objection = too_old(feature, minimum)
            yield refuse_value(situation, objection.code, objection.message, feature)


def _room(situation: Situation) -> Verdicts:
    if not is_create(situation):
        return
    kind, name = situation.target.kind, situation.after.get("name")
    is_cluster = kind is Kind.CLUSTER
    peers = staying(situation.neighbours if is_cluster else situation.family, kind)
    place = situation.region if is_cluster else "this cluster"
    if any(peer.name == name for peer in peers):
        yield refuse(
            "duplicate_name", f"There is already a {kind.label} named {name} in {place}. Choose another."
        )
    way = f"in Service Quotas ({CLUSTER_QUOTA})" if is_cluster else "with a support case"
    if (quota := situation.cluster_quota) is not None:
        if len(peers) >= quota:
            yield warn(
                "quota",
                f"There are {len(peers)} clusters in {place}, and the quota is {quota}. Raise it {way}.",
            )
    elif len(peers) >= QUOTAS[kind]:
        yield warn(
            "quota",
            f"There are {len(peers)} {kind.label}s in {place}, and the default quota is {QUOTAS[kind]}. "
            f"AWS refuses another unless it has been raised {way}.",
        )
    if is_cluster and (busy := next((peer for peer in peers if peer.status == "CREATING"), None)):
        yield inform(
            "one_create_at_a_time",
            f"AWS creates one cluster at a time in a region, and {busy.name} is still CREATING.",
        )


def _total_instances(situation: Situation) -> Verdicts:
    before, after = before_and_after(situation, MAXIMUM)
    size = cluster_after(situation).get("size", "")
    if (after or 0) <= (before or 0) or size not in INSTANCE_LIMITS:
        return
    total = after + sum(dig(group.spec, MAXIMUM) or 0 for group in staying(situation.family, Kind.NODE_GROUP))
    if total > INSTANCE_LIMITS[size]:
        # AWS once accepted restored sizes, and a warning that an earlier step causes would halt the rest.
        yield (inform if situation.restoring else warn)(
            "instance_limit",
            f"The node groups' maximums add up to {total:,}, and a {size} cluster manages "
            f"{INSTANCE_LIMITS[size]:,} instances. AWS may refuse this.",
        )


def _tags(situation: Situation) -> Verdicts:
    before, after = (len(own_tags(tags)) for tags in before_and_after(situation, ("tags",)))
    if after > max(before, TAG_QUOTA):
        yield warn("tag_quota", f"That makes {after} tags, and AWS is known to refuse more than {TAG_QUOTA}.")


RULES = (_version_gates, _room, _total_instances, _tags)
