"""What a change's page shows of its health gate, its canary and its old nodes."""

from collections import Counter
from typing import Any

from pcsdash.changes import gates
from pcsdash.changes.health import GateState
from pcsdash.changes.models import Change, Step, StepState
from pcsdash.live import canary
from pcsdash.live.old_nodes import OldNodes, old_nodes


def gate_context(change: Change, steps: list[Step]) -> dict[str, Any]:
    """`checks` has a row for each step with a gate or old nodes, those that need attention first."""
    if not change.started_at:
        to_send = [step for step in steps if step.state == StepState.PENDING]
        return {"has_gate": bool(gates.needing_gates(to_send)), "suggested": canary.suggest(change)}
    opened, old = gates.opened(change), old_nodes(change)
    order = [GateState.FAILED, GateState.UNPROVEN, GateState.WAITING, GateState.PASSED, GateState.SKIPPED]
    rank = {pk: order.index(GateState(gate.state)) for pk, gate in opened.items()}
    checked = [step for step in steps if step.pk in opened or step.pk in old]
    checked.sort(key=lambda step: rank.get(step.pk, len(order)))
    holding = [gate for gate in opened.values() if not gate.closed_at]
    left, total = sum(each.left for each in old.values()), sum(each.total for each in old.values())
    return {
        "checks": [(step, opened.get(step.pk), old.get(step.pk)) for step in checked],
        "gate_counts": Counter(opened[step.pk].state for step in checked if step.pk in opened).items(),
        "failed_gates": {pk for pk, gate in opened.items() if gate.state == GateState.FAILED},
        "unproven_gates": {pk for pk, gate in opened.items() if gate.state == GateState.UNPROVEN},
        "gate_holds": bool(holding),
        "gate_unproven": any(gate.paused_at for gate in holding),
        "old_nodes": OldNodes(left, total) if left else None,
    }
