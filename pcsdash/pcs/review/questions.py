"""The questions that several rules ask of a situation."""

from collections.abc import Iterable
from typing import Any

from pcsdash.pcs.fields import Path
from pcsdash.pcs.kinds import DELETED, Kind, Operation
from pcsdash.pcs.paths import dig
from pcsdash.pcs.situation import Relative, Situation
from pcsdash.pcs.spec import Spec


def is_create(situation: Situation) -> bool:
    return situation.operation is Operation.CREATE


def touches(situation: Situation, *paths: Path) -> bool:
    """Whether the step changes anything at or below one of the paths."""
    return any(edit.moves and edit.path[: len(path)] == path for edit in situation.edits for path in paths)


def before_and_after(situation: Situation, path: Path) -> tuple[Any, Any]:
    return dig(situation.target.spec, path), dig(situation.after, path)


def cluster_after(situation: Situation) -> Spec:
    """The spec that the target's cluster has once the step is done."""
    if situation.target.kind is Kind.CLUSTER:
        return situation.after
    return situation.cluster.spec if situation.cluster else {}


def staying(relatives: Iterable[Relative], *kinds: Kind) -> list[Relative]:
    """The relatives of these kinds that are not being deleted, sorted by name."""
    found = (
        other for other in relatives if other.kind in kinds and other.status not in (DELETED, "DELETING")
    )
    return sorted(found, key=lambda other: other.name)
