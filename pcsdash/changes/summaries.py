"""Each change in one line, for lists and the timeline."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.template.defaultfilters import pluralize

from pcsdash.changes.health import GateState
from pcsdash.changes.models import Change, Step, StepState
from pcsdash.changes.models.change import UNFINISHED
from pcsdash.fleet.models import Resource
from pcsdash.pcs.kinds import Kind, Operation

# Pages count a step under this if it succeeded and then failed its health gate.
GATE_FAILED = "gate_failed"


@dataclass(frozen=True)
class Summary:
    change: Change
    headline: str
    states: Counter[str]
    failed_gates: int = 0  # among the steps that succeeded

    @property
    def total(self) -> int:
        return self.states.total()

    @property
    def done(self) -> int:
        return self.total - sum(self.states[state] for state in UNFINISHED)

    @property
    def counts(self) -> list[tuple[str, int]]:
        shown = self.states + Counter(
            {GATE_FAILED: self.failed_gates, StepState.SUCCEEDED.value: -self.failed_gates}
        )
        return [(state, shown[state]) for state in (GATE_FAILED, *StepState.values) if shown[state]]

    @property
    def in_words(self) -> str:
        return ", ".join(f"{number:,} {state.replace('_', ' ')}" for state, number in self.counts)


def summaries(changes: Sequence[Change]) -> list[Summary]:
    """Summarise the changes in two queries, however many changes and steps there are."""
    steps = Step.objects.filter(change__in=changes).order_by()
    states: defaultdict[int, Counter[str]] = defaultdict(Counter)
    operations: defaultdict[int, set[str]] = defaultdict(set)
    changing: defaultdict[int, Counter[str]] = defaultdict(Counter)
    skipped: defaultdict[int, Counter[str]] = defaultdict(Counter)
    failed_gates: Counter[int] = Counter()
    rows = steps.values_list("change", "kind", "operation", "state", "gate__state")
    for pk, kind, operation, state, gate, number, ended in rows.annotate(Count("pk"), Count("ended_at")):
        states[pk][state] += number
        failed_gates[pk] += number if gate == GateState.FAILED else 0
        operations[pk].add(operation)
        # A step that planning skipped, or found unchanged, has no `ended_at`.
        changing[pk][kind] += ended if state in (StepState.SKIPPED, StepState.UNCHANGED) else number
        skipped[pk][kind] += number if state == StepState.SKIPPED else 0
    first = {step.change_id: step for step in with_cluster_names(steps.filter(position=0))}

    def headline(pk: int) -> str:
        step = first[pk]
        if Operation.CREATE in operations[pk]:
            return _create_headline(step, states[pk].total())
        if states[pk].total() == 1:
            return f"{step.operation.capitalize()} {step}"
        # On a read-only account every step is skipped, and the preview is still useful for an export.
        return _counted_headline(step, +changing[pk] or +skipped[pk])

    return [Summary(each, headline(each.pk), states[each.pk], failed_gates[each.pk]) for each in changes]


def with_cluster_names(steps: QuerySet[Step]) -> QuerySet[Step]:
    """Add what `Step.full_name` needs. This goes by ARN, because a create has no resource yet."""
    cluster = Resource.objects.filter(arn=OuterRef("cluster_arn")).exclude(arn=OuterRef("arn"))
    return steps.annotate(cluster_name=Subquery(cluster.values("name")[:1]))


def _create_headline(first: Step, steps: int) -> str:
    cluster = getattr(first, "cluster_name", None)
    where = f" in {cluster}" if cluster else ""
    if first.operation == Operation.CREATE:
        return f"Create {first}{where}"
    return f"Delete {first}{where} and create it again" if steps == 2 else f"Delete and create again{where}"


def _counted_headline(first: Step, kinds: Counter[str]) -> str:
    if not kinds:
        return "Nothing to change"
    noun = Kind(next(iter(kinds))).label if len(kinds) == 1 else "resource"
    return f"{first.operation.capitalize()} {kinds.total()} {noun}{pluralize(kinds.total())}"
