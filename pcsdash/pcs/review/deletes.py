"""Deleting: what must go first, and what goes with it."""

from pcsdash.pcs.facts import group_ids
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.review.questions import staying
from pcsdash.pcs.review.verdicts import Verdicts, refuse, warn
from pcsdash.pcs.situation import Relative, Situation
from pcsdash.prose import listed

_LOSSES = {
    Kind.CLUSTER: "ends its controller, and with it the job history and any accounting records",
    Kind.NODE_GROUP: "terminates its instances, with any jobs and login sessions on them",
    Kind.QUEUE: "kills its running jobs, and those that wait in it are cancelled",
}


def dependants(target: Relative, family: tuple[Relative, ...]) -> list[Relative]:
    """What must be deleted before the target, in order."""
    queues = staying(family, Kind.QUEUE)
    if target.kind is Kind.CLUSTER:
        return queues + staying(family, Kind.NODE_GROUP)
    return [queue for queue in queues if target.id in group_ids(queue.spec)]


def _dependants(situation: Situation) -> Verdicts:
    target = situation.target
    if others := dependants(target, situation.family):
        names = listed(f"{other.kind.label} {other.name}" for other in others)
        advice = f"Delete {names}" if target.kind is Kind.CLUSTER else f"Take it out of {names}"
        yield refuse(
            "has_dependants", f"The {target.kind.label} {target.name} is still in use. {advice} first."
        )


def _loss(situation: Situation) -> Verdicts:
    kind, name = situation.target.kind, situation.target.name
    yield warn(f"deletes_{kind}", f"Deleting the {kind.label} {name} {_LOSSES[kind]}. It cannot be undone.")


RULES = (_dependants, _loss)
