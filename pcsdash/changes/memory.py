"""Comparing a node group's RealMemory with its instance types, while a change is planned."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from pcsdash.aws.errors import AwsError
from pcsdash.aws.images import memory_of
from pcsdash.changes.images import cause_of, in_each_region
from pcsdash.changes.models import Step, StepState
from pcsdash.fleet.models import Location
from pcsdash.pcs.edits import patch_of
from pcsdash.pcs.facts import instance_types, setting
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.situation import Notice, Review
from pcsdash.slurm import parsers

# The kernel keeps a few percent, so a node never reports its instance type's whole memory.
_MOST_USABLE = 0.97
_LEAST_PLAUSIBLE = 0.1


def check_steps(steps: Sequence[Step]) -> None:
    asked = []
    types: defaultdict[Location, set[str]] = defaultdict(set)
    for step in steps:
        if step.state != StepState.PENDING or step.kind != Kind.NODE_GROUP or not step.location:
            continue
        patch = patch_of(step.edits)
        if megabytes := parsers.number(setting(patch, "RealMemory")):
            own = instance_types((step.resource.spec if step.resource else {}) | patch)
            types[step.location].update(own)
            asked.append((step, step.location, megabytes, own))
    sizes = in_each_region(types, lambda location, place: memory_of(place, types[location]))
    for step, location, megabytes, own in asked:
        step.add_review(Review(warnings=_doubts(megabytes, own, sizes[location])))


def _doubts(megabytes: float, types: Sequence[str], sizes: Mapping[str, int] | AwsError) -> list[Notice]:
    if isinstance(sizes, AwsError) or not types or not sizes.keys() >= set(types):
        why = cause_of(sizes) if isinstance(sizes, AwsError) else "EC2 does not know its instance types."
        message = (
            f"A node with less than RealMemory={megabytes} is drained, and that could not be checked. {why}"
        )
        return [Notice("real_memory", message)]
    smallest = min(types, key=sizes.__getitem__)
    has = f"{smallest} has {sizes[smallest]} MB"
    if megabytes > sizes[smallest] * _MOST_USABLE:
        message = f"RealMemory={megabytes} drains every node: {has}, of which the kernel keeps a few percent."
    elif megabytes < sizes[smallest] * _LEAST_PLAUSIBLE:
        message = f"RealMemory={megabytes} is in megabytes, and leaves most of each node unused: {has}."
    else:
        return []
    return [Notice("real_memory", message)]
