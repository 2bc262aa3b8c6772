"""What an update does to running work, what blocks it, and who may undo it."""

from pcsdash.pcs.fields import MAXIMUM, Impact, field_at
from pcsdash.pcs.kinds import ACTIVE, CREATE_FAILED, DELETED, SUSPENDED, UPDATE_FAILED, Kind, in_transition
from pcsdash.pcs.review.questions import before_and_after, is_create
from pcsdash.pcs.review.verdicts import Verdict, Verdicts, inform, warn
from pcsdash.pcs.situation import Relative, Situation
from pcsdash.prose import listed


def _labels(situation: Situation, impact: Impact) -> list[str]:
    """The fields with this impact that an update sends. A retry sends them even if they do not change."""
    fields = (field_at(situation.target.kind, edit.path) for edit in situation.edits)
    labels = dict.fromkeys(field.label for field in fields if field and field.impact is impact)
    return [] if is_create(situation) else list(labels)


def _pause(situation: Situation) -> Verdicts:
    if not _labels(situation, Impact.PAUSES_SUBMISSIONS):
        return
    if situation.target.kind is Kind.CLUSTER:
        yield warn(
            "pauses_submissions",
            "Job submission and scheduling pause for some minutes while the controller updates. "
            "Running jobs continue.",
        )
    else:
        message = "The queue may refuse submissions for some minutes. Running jobs continue."
        yield inform("pauses_submissions", message)


def _nodes(situation: Situation) -> Verdicts:
    if labels := _labels(situation, Impact.REPLACES_NODES):
        has_no_nodes = before_and_after(situation, MAXIMUM)[0] == 0
        yield (inform if has_no_nodes else warn)(
            "replaces_nodes",
            f"{listed(labels)}: this change replaces every node in the group. Running jobs finish first, "
            "but login sessions are killed. The group is ACTIVE again before the replacement is done.",
        )
    if labels := _labels(situation, Impact.LATER_LAUNCHES):
        yield inform("later_launches", f"{listed(labels)}: only nodes launched from now on are affected.")
    if labels := _labels(situation, Impact.UNDOCUMENTED):
        yield inform(
            "undocumented_effect", f"{listed(labels)}: AWS does not say what happens to running nodes."
        )


def _obstacles(situation: Situation) -> Verdicts:
    """Check statuses that block the write. They can clear before it is sent, so none is a refusal."""
    if all(edit.is_tag for edit in situation.edits):
        return
    target, cluster = situation.target, situation.cluster
    if cluster and cluster.status not in (ACTIVE, UPDATE_FAILED):
        yield _obstacle(cluster)
    if is_create(situation):
        return
    editable = (ACTIVE, UPDATE_FAILED, SUSPENDED) if target.kind is Kind.CLUSTER else (ACTIVE, UPDATE_FAILED)
    if target.status not in editable:
        yield _obstacle(target)
    if target.kind is Kind.CLUSTER:
        yield from (_obstacle(child) for child in situation.family if child.status not in (ACTIVE, DELETED))


def _obstacle(resource: Relative) -> Verdict:
    fact = f"{resource.kind.label} {resource.name} is {resource.status}"
    if in_transition(resource.status):
        return inform("waits", f"This waits while {fact}.", resource.id)
    fix = "Delete it and create it again" if resource.status == CREATE_FAILED else "Fix that first"
    return warn("blocked", f"This is likely to fail while {fact}. {fix}.", resource.id)


def owner(situation: Situation) -> Verdicts:
    if situation.owner and not is_create(situation):
        yield warn(
            "owned",
            f"This {situation.target.kind.label} is managed by {situation.owner}, whose next run may undo "
            "the change. Export it as code and make it there too.",
        )


RULES = (_pause, _nodes, _obstacles, owner)
