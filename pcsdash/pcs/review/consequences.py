"""What follows from a step's own edits, and is easy to miss in its diff.

These rules run only for the preview. Sending checks that the edited values have not changed, so they would
have nothing new to say then.
"""

from pcsdash.pcs.entries import dropped_entries
from pcsdash.pcs.facts import group_ids
from pcsdash.pcs.fields import MAXIMUM, MINIMUM, QUEUE_GROUPS, label_at
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.review.questions import before_and_after, is_create, staying
from pcsdash.pcs.review.verdicts import Verdicts, inform, warn
from pcsdash.pcs.situation import Situation
from pcsdash.prose import listed


def _destination(situation: Situation) -> Verdicts:
    if is_create(situation):
        target, cluster = situation.target, situation.cluster
        place = f"cluster {cluster.name}, in " if cluster else ""
        yield inform(
            "destination",
            f"The {target.kind.label} {target.name} is created in {place}account {situation.account}, "
            f"{situation.region}.",
        )


def _resend(situation: Situation) -> Verdicts:
    if not all(edit.moves for edit in situation.edits):
        yield warn(
            "resend", "It already shows these values, but its last update failed, so they are sent again."
        )


def _dropped_entries(situation: Situation) -> Verdicts:
    kind = situation.target.kind
    # Removing a whole value is explicit, and `queues` names the node groups that a queue loses.
    for edit in situation.edits:
        if edit.after is not None and edit.path != QUEUE_GROUPS and (lost := dropped_entries(kind, edit)):
            label = label_at(kind, edit.path)
            yield warn("drops_entries", f"{label}: the new value drops {listed(lost)}.", label)


def _switch_to_managed(situation: Situation) -> Verdicts:
    before, after = before_and_after(situation, ("launchTemplateMode",))
    if after == "MANAGED" and before != after and not is_create(situation):
        yield warn(
            "drops_launch_template",
            "With a managed launch template, new nodes lose what the custom one gave them: user data (often "
            "the file system mounts), EFA and other extra network interfaces, disks, placement and any "
            "capacity reservation. They also require IMDSv2.",
        )


def _lower_minimum(situation: Situation) -> Verdicts:
    old_minimum, minimum = before_and_after(situation, MINIMUM)
    # `lowers_maximum` already covers the nodes above the new maximum.
    if not old_minimum or minimum >= min(old_minimum, before_and_after(situation, MAXIMUM)[1]):
        return
    target, lowering = situation.target, f"Lowering the minimum from {old_minimum} to {minimum}"
    in_a_queue = any(target.id in group_ids(queue.spec) for queue in staying(situation.family, Kind.QUEUE))
    if in_a_queue and "login" not in target.name.lower():
        yield inform("lowers_minimum", f"{lowering} lets PCS terminate nodes that run no job.")
    else:
        yield warn(
            "lowers_minimum",
            f"{lowering} lets PCS terminate nodes that run no job. This looks like a login group, and a "
            "login node that is terminated ends every session on it.",
        )


RULES = (_destination, _resend, _dropped_entries, _switch_to_managed, _lower_minimum)
