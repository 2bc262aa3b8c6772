"""Working out and planning the change that brings resources back to a baseline."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Exists, Q

from pcsdash.access.models import Role, User
from pcsdash.access.scope import scoped
from pcsdash.changes import drafts
from pcsdash.changes.baselines.checking import departures, problems_of, selected
from pcsdash.changes.decision import blocked_by
from pcsdash.changes.models import Baseline, Change
from pcsdash.changes.planning import Request, find_targets, plan_update
from pcsdash.changes.situations import situation_of
from pcsdash.fleet.models import Problem, Resource
from pcsdash.pcs.edits import Edit, applied, dump_edits
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.patches import InvalidPatch, Patch, expand
from pcsdash.pcs.review import review
from pcsdash.pcs.situation import Situation
from pcsdash.pcs.spec import Spec
from pcsdash.refusals import Invalid, WrongState


@dataclass(frozen=True)
class Departure:
    problem: Problem
    resource: Resource
    diff: list[dict[str, Any]]
    obstacle: str  # why it cannot take the patch, or ""
    contradiction: str = ""  # which other baselines want something else of it


def departure_of(baseline: Baseline, problem: Problem) -> Departure:
    """Describe one departure and what blocks its fix, from the mirror and with the rules of planning."""
    resource = problem.resource
    assert resource
    try:
        edits = expand(Kind(resource.kind), resource.spec, baseline.patch)
    except InvalidPatch as refusal:
        return Departure(problem, resource, [], str(refusal))
    situation = situation_of(Operation.UPDATE, resource, edits)
    obstacles = [*(each.message for each in review(situation).refusals), _blockage(situation)]
    if not resource.account.writable:
        obstacles.append(drafts.read_only(resource.account.name))
    contradiction = _contradiction(baseline, resource, resource.spec, edits)
    return Departure(problem, resource, dump_edits(edits), " ".join(filter(None, obstacles)), contradiction)


def departure_counts(user: User, baselines: Sequence[Baseline]) -> dict[int, int]:
    """How many resources in the user's scope differ from each baseline."""
    problems = scoped(user, Problem.objects.open().filter(source__in=[each.source for each in baselines]))
    counts = dict(problems.values_list("source").annotate(Count("pk")))
    return {each.pk: counts.get(each.source, 0) for each in baselines}


def selecting_nothing(user: User, baselines: Sequence[Baseline]) -> set[int]:
    """The IDs of the baselines that select no resource in the user's scope, in one query."""
    tests = {f"selects_{each.pk}": Exists(scoped(user, selected(each))) for each in baselines}
    selects = User.objects.annotate(**tests).values("pk", *tests).get(pk=user.pk)
    return {each.pk for each in baselines if not selects[f"selects_{each.pk}"]}


def plan_fix(
    user: User, baseline: Baseline, arns: Sequence[str] | None = None, reason: str = "", ticket: str = ""
) -> Change:
    """Plan the patch for these resources or, by default, for all departing ones that are not muted."""
    requests: dict[Resource, Request]
    if arns is None:
        requests = {resource: _unless_blocked(baseline, resource) for resource in _departing(user, baseline)}
    else:
        requests = dict.fromkeys(_chosen(user, baseline, arns), baseline.patch)
    return plan_update(user, requests, reason or f"Fix departures from the {baseline}", ticket)


def _unless_blocked(baseline: Baseline, resource: Resource) -> Request:
    """The patch for an automatically chosen target, which is skipped if it cannot be fixed cleanly.

    That is when it would halt the rollout or undo another baseline.
    """

    def patch_for(spec: Spec) -> Patch:
        edits = expand(Kind(resource.kind), spec, baseline.patch)
        situation = situation_of(Operation.UPDATE, resource, edits)
        if why := _blockage(situation) or _contradiction(baseline, resource, spec, edits):
            raise InvalidPatch(why)
        patch: Patch = baseline.patch
        return patch

    return patch_for


def _blockage(situation: Situation) -> str:
    blockers = blocked_by(situation)
    return blockers and f"AWS refuses to update it while {blockers}."


def _contradiction(baseline: Baseline, resource: Resource, spec: Spec, edits: list[Edit]) -> str:
    """Name the other baselines that select this resource and would undo these edits."""
    kind, paths, opposed = Kind(resource.kind), {edit.path for edit in edits}, []
    fixed = applied(kind, spec, edits)
    for rival in baseline.rivals:
        with suppress(InvalidPatch):
            both = applied(kind, fixed, expand(kind, fixed, rival.patch))
            again = expand(kind, both, baseline.patch)
            if any(edit.path in paths for edit in again) and selected(rival).filter(pk=resource.pk).exists():
                opposed.append(f"Fixing it would conflict with the {rival}, which selects it too.")
    return " ".join(opposed)


def _departing(user: User, baseline: Baseline) -> list[Resource]:
    muted = problems_of(baseline).muted().values("resource")
    mine = scoped(user, selected(baseline), Role.OPERATOR).exclude(pk__in=muted)
    departing = departures(baseline, Q(pk__in=mine.values("pk")))
    if not departing:
        raise WrongState(f"No unmuted resource that you can change departs from the {baseline}.")
    # If there are more targets than one change allows, writable accounts come first.
    in_order = mine.order_by("-account__writable", "name", "pk").values_list("pk", flat=True)
    keys = [pk for pk in in_order if pk in departing][: drafts.MAX_TARGETS]
    resources = Resource.objects.in_bulk(keys)
    return [resources[pk] for pk in keys]


def _chosen(user: User, baseline: Baseline, arns: Sequence[str]) -> list[Resource]:
    targets = find_targets(user, arns)
    inside = set(selected(baseline).filter(pk__in=[each.pk for each in targets]).values_list("pk", flat=True))
    if outside := [each for each in targets if each.pk not in inside]:
        raise Invalid(f"The {baseline} does not select {outside[0]}.")
    return targets
