"""Suggests a change's canary: the target with the least to lose that can still prove something."""

import re
from collections import defaultdict
from dataclasses import dataclass

from pcsdash.changes import gates
from pcsdash.changes.models import Change, Step, StepState
from pcsdash.fleet.models import Resource
from pcsdash.live import slurm
from pcsdash.live.models import Census
from pcsdash.pcs.edits import applied
from pcsdash.pcs.facts import group_ids
from pcsdash.pcs.fields import MAXIMUM, MINIMUM
from pcsdash.pcs.kinds import ACTIVE, Kind, Operation
from pcsdash.pcs.paths import dig

_PRODUCTION = re.compile(r"(?<![a-z])(?<!non.)(?<!pre.)(prod|production|prd)(?![a-z])", re.IGNORECASE)
_ENVIRONMENT_TAGS = {"env", "environment", "stage", "tier"}


@dataclass(frozen=True)
class Suggestion:
    arn: str
    reason: str


@dataclass(frozen=True, order=True)
class _Drawbacks:
    """In order of weight. The smallest wins."""

    unusable: (
        bool  # it is frozen or not active, its maximum is 0, or it needs only tags while others need more
    )
    login: bool
    production: bool
    proves_nothing: bool
    nodes: int


def suggest(change: Change) -> Suggestion | None:
    """None unless the change is a preview with a choice of targets. Ties keep the change's order."""
    if change.applied_at:
        return None
    pending = change.steps.filter(state=StepState.PENDING, operation=Operation.UPDATE)
    steps = list(pending.select_related("resource__account", "resource__cluster"))
    targets = {step: step.resource for step in steps if step.resource}
    if len(targets) < 2:
        return None
    clusters = {each.cluster_id or each.pk for each in targets.values()}
    queued: defaultdict[int | None, set[str]] = defaultdict(set)
    queues = Resource.objects.live().filter(kind=Kind.QUEUE, cluster__in=clusters)
    for cluster, spec in queues.values_list("cluster", "spec"):
        queued[cluster].update(group_ids(spec))
    running: defaultdict[int | None, int] = defaultdict(int)
    counts = Census.objects.filter(group__cluster__in=clusters)
    for group, cluster, count in counts.values_list("group", "group__cluster", "running"):
        running[group] = count
        running[cluster] += count
    gated = set(gates.needing_gates(steps))
    with_settings = {step for step in steps if not all(edit.is_tag for edit in step.edits)}

    def drawbacks(step: Step) -> _Drawbacks:
        target, is_gated = targets[step], step in gated
        after = applied(Kind(step.kind), target.spec, step.edits)
        is_group = step.kind == Kind.NODE_GROUP
        can_prove = bool(dig(after, MINIMUM)) if is_group else is_gated and not slurm.why_unavailable(target)
        return _Drawbacks(
            unusable=target.status != ACTIVE
            or any(warning["code"] == "frozen" for warning in step.warnings)
            or (is_group and not dig(after, MAXIMUM))
            or (bool(with_settings) and step not in with_settings),
            login=is_group and _is_login(target, queued.get(target.cluster_id)),
            production=any(map(_is_production, filter(None, (target, target.cluster)))),
            proves_nothing=bool(gated) and not (is_gated and can_prove),
            nodes=running[target.pk],
        )

    best = min(targets, key=drawbacks)
    return Suggestion(best.arn, _explain(best, drawbacks(best), has_gate=bool(gated)))


def _is_login(group: Resource, queued: set[str] | None) -> bool:
    """PCS has no such type. A login group is one that no queue uses, and its name often says so."""
    return "login" in group.name.lower() or (queued is not None and group.aws_id not in queued)


def _is_production(resource: Resource) -> bool:
    tags = resource.spec.get("tags", {})
    values = (value for key, value in tags.items() if key.lower() in _ENVIRONMENT_TAGS)
    return any(_PRODUCTION.search(text) for text in (resource.name, *values))


def _explain(step: Step, drawbacks: _Drawbacks, *, has_gate: bool) -> str:
    facts = ["It is production." if drawbacks.production else "It is not marked as production."]
    if drawbacks.login:
        facts.append("It is a login group, so its sessions may end.")
    if has_gate and step.kind == Kind.NODE_GROUP:
        facts.append(
            "It may launch no node unless you submit a job."
            if drawbacks.proves_nothing
            else "Its minimum will launch a node for the health gate to check."
        )
    elif has_gate and not drawbacks.proves_nothing:
        facts.append("The health gate can check its controller.")
    return " ".join(facts)
