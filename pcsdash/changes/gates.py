"""Stores the health gates of a change. The rules are in `health`. Callers hold the change's lock."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from pcsdash.access.models import Account, User
from pcsdash.audit.models import Outcome
from pcsdash.changes import health
from pcsdash.changes.health import Facts, FailedLaunches, GateState, Node, Source, Verdict
from pcsdash.changes.journal import log_change, log_step
from pcsdash.changes.models import Change, Gate, Step, StepState
from pcsdash.changes.models.gate import GateQuerySet
from pcsdash.fleet.models import Evidence, Resource
from pcsdash.pcs.edits import Edit, missing
from pcsdash.pcs.facts import idle_seconds
from pcsdash.pcs.fields import MAXIMUM, MINIMUM
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.paths import dig


def gates_of(change: Change) -> GateQuerySet:
    return Gate.objects.filter(step__change=change).order_by("step__position")


def opened(change: Change) -> dict[int, Gate]:
    """By step ID, the gates whose step has succeeded."""
    gates = gates_of(change).filter(step__state=StepState.SUCCEEDED).select_related("accepted_by")
    return {gate.pk: gate for gate in gates} if change.soak_seconds else {}


def needing_gates(steps: Iterable[Step]) -> list[Step]:
    """The updates that launch nodes, and those that restart a controller which pcsdash can ask."""
    with_slurm = set(Account.objects.filter(slurm_view=True).values_list("pk", flat=True))

    def needs_gate(step: Step) -> bool:
        if step.kind == Kind.CLUSTER:
            return step.account_id in with_slurm and not all(edit.is_tag for edit in step.edits)
        return health.launches_nodes(Kind(step.kind), _edits_of(step))

    return [step for step in steps if step.operation == Operation.UPDATE and needs_gate(step)]


def add(steps: list[Step]) -> None:
    Gate.objects.bulk_create(Gate(step=step) for step in needing_gates(steps))


def check(change: Change) -> None:
    """Judge the open gates on the latest evidence."""
    gates = gates_of(change).open().select_related("step__resource__cluster")
    for gate in gates.prefetch_related("step__resource__evidence"):
        gate.step.change = change
        verdict = health.judge(_facts(gate.step, timedelta(seconds=change.soak_seconds)))
        # Once a person has been asked to decide, only a pass or a failure changes the state.
        if gate.paused_at and verdict.state is GateState.WAITING:
            verdict = Verdict(GateState.UNPROVEN, verdict.reason)
        _store(gate, verdict, close=verdict.state not in (GateState.WAITING, GateState.UNPROVEN))
        if gate.paused_at and verdict.state is GateState.PASSED and not gates_of(change).open().exists():
            change.note = "The health gate was unproven, and has since passed."
            change.save(update_fields=["note"])


def abandon(change: Change) -> None:
    """Stop judging, because the change is ending. Gates whose step did not succeed never opened."""
    for gate in gates_of(change).open().select_related("step"):
        gate.step.change = change
        reason = f"The change stopped before this check ended. {gate.detail}".strip()
        _store(gate, Verdict(GateState.UNPROVEN, reason), close=True)
    gates_of(change).filter(closed_at=None).delete()


def accept(change: Change, user: User) -> None:
    """Record that a person continues past the unproven gates for which the change paused."""
    check(change)  # Evidence of a failure may have come in since the last sweep.
    unproven = gates_of(change).open().exclude(paused_at=None)
    if seen := [
        {"arn": arn, "detail": detail} for arn, detail in unproven.values_list("step__arn", "detail")
    ]:
        unproven.update(accepted_by=user, closed_at=timezone.now())
        summary = f"Continued {change} although its health gate is unproven"
        log_change(change, "unproven_accepted", summary, user, gates=seen)


def describe(gate: Gate) -> str:
    """The step's target and what was seen there. Many clusters have a group of the same name."""
    resource = gate.step.resource
    where = f" in {resource.cluster.name}" if resource and resource.cluster else ""
    return f"{gate.step}{where}: {gate.detail}"


def _store(gate: Gate, verdict: Verdict, *, close: bool) -> None:
    is_news = verdict.state not in (gate.state, GateState.WAITING)
    if close or (verdict.state, verdict.reason) != (gate.state, gate.detail):
        gate.state, gate.detail = verdict.state, verdict.reason
        gate.closed_at = timezone.now() if close else None
        gate.save()
    if is_news:
        outcome = Outcome.FAILED if verdict.state is GateState.FAILED else Outcome.OK
        summary = f"Health gate {verdict.state} for {gate.step}. {verdict.reason}"
        log_step(gate.step, f"gate.{verdict.state}", summary, outcome=outcome)


def _facts(step: Step, soak: timedelta) -> Facts:
    assert step.started_at
    assert step.ended_at
    kind, resource = Kind(step.kind), step.resource
    times = (timezone.now(), step.started_at, step.ended_at)
    if resource is None or resource.gone_at or _was_changed_again(step, resource):
        return Facts(kind, *times, soak, superseded=True)
    evidence = [each for each in resource.evidence.all() if each.tried_at >= step.ended_at]
    fresh = [each for each in evidence if each.read_at and each.read_at >= step.ended_at]
    return Facts(
        kind,
        *times,
        soak,
        old_nodes_look_new=health.old_nodes_look_new(kind, _edits_of(step)),
        minimum=dig(resource.spec, MINIMUM) or 0,
        maximum=dig(resource.spec, MAXIMUM) or 0,
        idle_time=timedelta(seconds=idle_seconds(resource.spec, (resource.cluster or resource).spec)),
        sources={
            each.source: Source(each.read_at if each in fresh else None, each.error, each.denied, each.off)
            for each in evidence
        },
        nodes=_merge_nodes(fresh),
        failed_launches=tuple(
            FailedLaunches(**row | {"repeated_since": datetime.fromisoformat(row["repeated_since"])})
            for each in fresh
            for row in each.failed_launches
        ),
    )


def _was_changed_again(step: Step, resource: Resource) -> bool:
    """Nodes that a later change launched say nothing about this one."""
    kind = Kind(step.kind)
    gated = [edit for edit in _edits_of(step) if health.launches_nodes(kind, [edit])]
    return bool(missing(kind, resource.spec, gated + step.pinned_edits))


def _edits_of(step: Step) -> list[Edit]:
    """A weekly run sets its values whatever it finds, so only what landed shows whether a minimum rose."""
    return step.landed_edits if step.landed_rows and step.change.repeats_id else step.edits


def _merge_nodes(evidence: list[Evidence]) -> tuple[Node, ...]:
    merged: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for each in evidence:
        for instance_id, known in each.nodes.items():
            merged[instance_id] |= {
                name: datetime.fromisoformat(value) if name.endswith("_at") else value
                for name, value in known.items()
                if value is not None
            }
    return tuple(Node(key, **known) for key, known in merged.items() if "launched_at" in known)
