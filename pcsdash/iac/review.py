"""Giving each declared resource the review of a preview, among its relatives as the apply leaves them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import date
from functools import reduce

from pcsdash.iac.declared import Action, member
from pcsdash.iac.files import Unreadable
from pcsdash.iac.outcomes import Outcome
from pcsdash.iac.properties import UNNAMED
from pcsdash.pcs.facts import group_ids, version_of
from pcsdash.pcs.fields import (
    ACCOUNTING,
    BOOTSTRAP_SCRIPTS,
    MAXIMUM,
    MINIMUM,
    QUEUE_GROUPS,
    SLURM_SETTINGS,
    Impact,
    Path,
    Shape,
    field_at,
    label_at,
)
from pcsdash.pcs.kinds import ACTIVE, Kind, Operation
from pcsdash.pcs.patches import blank
from pcsdash.pcs.paths import dig, put
from pcsdash.pcs.review import dependants, preview
from pcsdash.pcs.situation import Notice, Relative, Review, Situation
from pcsdash.pcs.spec import Spec
from pcsdash.prose import listed
from pcsdash.slurm.checks import check_setting

MAX_RESOURCES = 5000
MAX_IN_A_CLUSTER = 200

_EMPTIED = "With no node groups, none of this queue's jobs can start. If the queue is new, AWS refuses it."
_BETWEEN_SETTINGS = {"setting_needs", "setting_conflict", "untracked_tres"}
# The rules see an unknown value as absent. These are the notices that its absence alone can cause.
_CAUSED_BY_ABSENCE: dict[Path, set[str]] = {
    ("amiId",): {"managed_template_needs"},
    ("securityGroupIds",): {"managed_template_needs"},
    ("slurmConfiguration", "gresCustomSettings"): {"gres_mismatch"},
    ACCOUNTING: {"needs_accounting", "untracked_tres"},
    BOOTSTRAP_SCRIPTS: {"cli_filter_undelivered"},
    QUEUE_GROUPS: {"no_node_groups"},
}


@dataclass
class Result:
    address: str
    action: Action
    refusals: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    impacts: list[Notice] = field(default_factory=list)
    unchecked: list[Notice] = field(default_factory=list)

    def add(self, review: Review) -> None:
        self.refusals = list(dict.fromkeys(self.refusals + review.refusals))
        self.warnings = list(dict.fromkeys(self.warnings + review.warnings))
        self.impacts += review.impacts


class Reviewer:
    """`whole` has the IDs of the clusters whose every node group and queue is among the outcomes."""

    def __init__(
        self,
        outcomes: Sequence[Outcome],
        today: date,
        whole: Collection[str] = (),
        end_of_life: Mapping[str, date] | None = None,
    ) -> None:
        self.today, self.whole, self.end_of_life = today, whole, end_of_life or {}
        self.clusters: dict[str, Outcome] = {}
        self.children: defaultdict[str, list[Outcome]] = defaultdict(list)
        self.deleted = {
            each.declared.old_id
            for each in outcomes
            if each.declared.action in (Action.DELETE, Action.REPLACE)
        }
        self.unplaced = {
            each.declared.new_id for each in outcomes if each.declared.is_conditional or not each.new_cluster
        }
        for each in outcomes:
            if each.declared.action is Action.DELETE or not each.new_cluster:
                continue
            if each.kind is Kind.CLUSTER:
                self.clusters[each.new_cluster] = each
            # Two resources under conditions that are not known may be alternatives to each other.
            elif not each.declared.is_conditional:
                self.children[each.new_cluster].append(each)
        if any(len(children) > MAX_IN_A_CLUSTER for children in self.children.values()):
            raise Unreadable(f"A cluster has more than {MAX_IN_A_CLUSTER} node groups and queues.")

    def review(self, outcome: Outcome) -> Result:
        action = outcome.declared.action
        result = Result(outcome.declared.address, action)
        if action is Action.REPLACE:
            first = "create" if outcome.declared.creates_first else "delete"
            message = (
                f"The {outcome.kind.label} {outcome.as_it_is.name} is replaced. That is a delete and a "
                f"create, and the {first} comes first."
            )
            result.warnings.append(Notice("replace", message))
        if action in (Action.DELETE, Action.REPLACE):
            result.add(self._delete(outcome))
        if action in (Action.CREATE, Action.UPDATE, Action.REPLACE):
            result.add(Review(refusals=list(outcome.refusals.values()), warnings=list(_doubts(outcome))))
            result.add(self._write(outcome))
            result.add(self._names(outcome))
            if not any(each.code == "pauses_submissions" for each in result.warnings + result.impacts):
                result.add(_possible_pause(outcome))
            result.unchecked += self._unchecked(outcome)
        return result

    def place_of(self, outcome: Outcome) -> tuple[str, str]:
        """The resource's region and account. Either is "" if it is not known."""
        cluster = self.clusters.get(outcome.new_cluster, outcome)
        arn = outcome.declared.arn or cluster.declared.arn
        return (arn.split(":")[3], arn.split(":")[4]) if arn else (outcome.declared.region, "")

    def _others(self, outcome: Outcome, cluster_id: str) -> list[Outcome]:
        return [other for other in self.children.get(cluster_id, ()) if other is not outcome]

    def _delete(self, outcome: Outcome) -> Review:
        target, others = outcome.as_it_is, self._others(outcome, outcome.old_cluster)
        family = tuple(other.as_it_will_be for other in others)
        review = preview(Situation(Operation.DELETE, target, [], target.spec, "", self.today, family=family))
        users = dependants(target, tuple(other.as_it_is for other in others if not other.is_new))
        if users and not review.refusals and not outcome.declared.creates_first:
            queues = listed(f"queue {each.name}" for each in users)
            message = (
                f"The {target.kind.label} {target.name} is in {queues} "
                "until this is applied. AWS refuses the delete if it comes first, so take it out beforehand."
            )
            review.warnings.append(Notice("still_in_use", message))
        return review

    def _write(self, outcome: Outcome) -> Review:
        kind, (region, account) = outcome.kind, self.place_of(outcome)
        cluster = None if kind is Kind.CLUSTER else self.clusters.get(outcome.new_cluster)
        before, after = _with_scaling(outcome)
        family = [other.as_it_will_be for other in self._others(outcome, outcome.new_cluster)]
        family += [Relative(Kind.NODE_GROUP, key, key, ACTIVE, {}) for key in self._unseen_groups(outcome)]
        old_self = [outcome.as_it_is] if outcome.declared.creates_first else []
        if kind is not Kind.CLUSTER and outcome.old_cluster == outcome.new_cluster:
            family += old_self
        situation = Situation(
            operation=Operation.CREATE if outcome.is_new else Operation.UPDATE,
            target=replace(outcome.as_it_will_be, spec=before),
            edits=outcome.edits,
            after=after,
            region=region or "its region",
            today=self.today,
            account=account,
            cluster=cluster.as_it_will_be if cluster else None,
            family=tuple(family),
            neighbours=tuple(old_self),
            end_of_life=self.end_of_life,
        )
        review = preview(situation)
        if self._may_be_emptied(outcome):
            empty = [each for each in review.refusals if each.code == "no_node_groups"]
            review = Review(
                [each for each in review.refusals if each not in empty],
                review.warnings + [Notice(each.code, _EMPTIED) for each in empty],
                review.impacts,
            )
        # The file itself says where a resource goes.
        skipped = {"destination"} if region else {"destination", "wrong_partition"}
        unsure = [(each.kind, path) for each in (outcome, cluster) if each for path in each.left_out]

        def sure(notices: list[Notice]) -> list[Notice]:
            return [
                notice
                for notice in notices
                if notice.code not in skipped and not any(_may_cause(*each, notice) for each in unsure)
            ]

        return Review(sure(review.refusals), sure(review.warnings), sure(review.impacts))

    def _names(self, outcome: Outcome) -> Review:
        """The rules do not see a setting whose value is unknown, but its name can still be judged."""
        cluster = outcome if outcome.kind is Kind.CLUSTER else self.clusters.get(outcome.new_cluster)
        version, review = version_of(cluster.after if cluster else {}), Review()
        for scope, name in outcome.new_names:
            for each in check_setting(scope, name, "", version):
                if each.code != "invalid_value":
                    notices = review.refusals if each.refused else review.warnings
                    notices.append(Notice(each.code, each.message, each.message))
        return review

    def _may_be_emptied(self, outcome: Outcome) -> bool:
        """Whether it may be an existing queue that has lost its node groups, which a new one must have."""
        is_unsure = outcome.is_new and outcome.declared.may_exist and outcome.new_cluster not in self.whole
        return is_unsure and member(outcome.declared.after, QUEUE_GROUPS[0]) == []

    def _unseen_groups(self, outcome: Outcome) -> list[str]:
        """The IDs of a queue's node groups that may exist, though nothing here shows them."""
        seen = {other.declared.new_id for other in self._others(outcome, outcome.new_cluster)} | self.deleted
        unseen = [key for key in dict.fromkeys(group_ids(outcome.after)) if key not in seen]
        return [key for key in unseen if outcome.new_cluster not in self.whole or key in self.unplaced]

    def _unchecked(self, outcome: Outcome) -> Iterator[Notice]:
        if outcome.unknown:
            message = f"Not known until apply, or sensitive: {listed(labels(outcome.kind, outcome.unknown))}."
            yield Notice("unknown_value", message)
        if outcome.strange:
            yield Notice("unknown_property", f"pcsdash does not know {listed(outcome.strange)}.")
        if outcome.kind is not Kind.CLUSTER and outcome.new_cluster not in self.clusters:
            message = "Its cluster is not known, so neither are its Slurm version, settings and node groups."
            yield Notice("unknown_cluster", message)
        if outcome.declared.is_conditional:
            yield Notice("unknown_condition", "Its condition is not known, so it is reviewed as if true.")


def labels(kind: Kind, paths: Collection[Path]) -> list[str]:
    def label(path: Path) -> str:
        if path[0] == "tags" and len(path) > 1:
            return f"the tag {path[-1]}"
        if path[-1] == UNNAMED:
            return f"some {label(path[:-1])}"
        row = field_at(kind, path)
        return row.label if row and row.path == path else label_at(kind, path)

    return list(dict.fromkeys(map(label, sorted(paths))))


def _may_cause(kind: Kind, path: Path, notice: Notice) -> bool:
    """Whether the notice may be there only because the value at this path is left out."""
    row = field_at(kind, path)
    if row and row.shape is Shape.SETTINGS and notice.code in _BETWEEN_SETTINGS:
        is_any = path == row.path or path[-1] == UNNAMED
        return is_any or bool(re.search(rf"\b{re.escape(path[-1])}\b", notice.message, re.IGNORECASE))
    return notice.code in _CAUSED_BY_ABSENCE.get(path, ())


def _with_scaling(outcome: Outcome) -> tuple[Spec, Spec]:
    """The rules compare a group's minimum and maximum, so a missing one gets a value that raises nothing."""
    if outcome.kind is not Kind.NODE_GROUP:
        return outcome.before, outcome.after
    before, after = deepcopy(outcome.before), deepcopy(outcome.after)
    roomy = max(dig(before, MINIMUM) or 0, dig(after, MINIMUM) or 0, 1)
    for path, value in ((MINIMUM, 0), (MAXIMUM, roomy)):
        if dig(after, path) is None:
            put(before, path, value)
            put(after, path, value)
    return before, after


def _possible_pause(outcome: Outcome) -> Review:
    """awscc also plans what the code leaves out as unknown, so only a setting or a value in use counts."""
    kind = outcome.kind
    paths = [
        path
        for path in outcome.becomes_unknown
        if (row := field_at(kind, path))
        and row.impact is Impact.PAUSES_SUBMISSIONS
        and (path != row.path or dig(outcome.old, path) != dig(blank(kind), path))
    ]
    if outcome.is_new or not paths:
        return Review()
    message = (
        f"{listed(labels(kind, paths))}: the new value is not known. If it differs, job submission may pause "
        "for some minutes. Running jobs continue."
    )
    notices = [Notice("pauses_submissions", message)]
    return Review(warnings=notices) if kind is Kind.CLUSTER else Review(impacts=notices)


def _doubts(outcome: Outcome) -> Iterator[Notice]:
    kind, declared = outcome.kind, outcome.declared
    settings: object = reduce(member, SLURM_SETTINGS, declared.after)
    if outcome.is_new and declared.may_exist and settings == []:
        yield Notice(
            "empty_settings",
            "Users report that CloudFormation refuses to create a resource whose SlurmCustomSettings is an "
            "empty list. Leave the property out, or give it AWS::NoValue.",
        )
    # A launch template's next version is not known until apply, and is a common way to replace nodes.
    paths = [
        path
        for path in outcome.unknown
        if (row := field_at(kind, path))
        and row.impact is Impact.REPLACES_NODES
        and dig(outcome.old, path) != dig(blank(kind), path)
    ]
    if paths and not outcome.is_new:
        yield Notice(
            "may_replace_nodes",
            f"{listed(labels(kind, paths))}: the new value is not known. If it differs, every node in the "
            "group is replaced, and login sessions are killed.",
        )
