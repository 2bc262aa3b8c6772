"""Counts the nodes that a change has yet to replace. A group is ACTIVE long before the last one goes."""

from dataclasses import dataclass
from datetime import datetime

from pcsdash.changes.health import replaces_nodes
from pcsdash.changes.models import Change, StepState
from pcsdash.pcs.edits import missing
from pcsdash.pcs.kinds import Kind, Operation


@dataclass(frozen=True)
class OldNodes:
    left: int
    total: int

    def __str__(self) -> str:
        return f"{self.left:,} of {self.total:,} left"


def old_nodes(change: Change) -> dict[int, OldNodes]:
    """By step ID, for the steps that still have some. A step whose values were changed again has none."""
    if not change.started_at:
        return {}
    steps = change.steps.filter(
        state=StepState.SUCCEEDED, operation=Operation.UPDATE, resource__census__old__gt=0
    )
    counts = {}
    for step in steps.select_related("resource__census").defer("resource__document"):
        assert step.resource
        assert step.ended_at
        census = step.resource.census
        edits = [edit for edit in step.edits if replaces_nodes(Kind.NODE_GROUP, [edit])]
        launches = (datetime.fromisoformat(row["launched_at"]) for row in census.instances if row["old"])
        left = sum(launch < step.ended_at for launch in launches)
        if left and edits and not missing(Kind.NODE_GROUP, step.resource.spec, edits):
            counts[step.pk] = OldNodes(left, max(census.to_replace, left))
    return counts
