"""Reviews a step: what is refused, what must be acknowledged, and what else it will do.

Each rule is a function from a situation to verdicts, and checks only what the step changes.
"""

from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.review import (
    cli_filter,
    clusters,
    consequences,
    deletes,
    effects,
    limits,
    node_groups,
    queues,
    references,
    settings,
    slurm_version,
)
from pcsdash.pcs.review.deletes import dependants
from pcsdash.pcs.review.verdicts import Level, Rule
from pcsdash.pcs.situation import Review, Situation

__all__ = ["dependants", "preview", "review"]

_FOR_KIND: dict[Kind, tuple[Rule, ...]] = {
    Kind.CLUSTER: (*cli_filter.CLUSTER_RULES, *slurm_version.RULES, *clusters.RULES),
    Kind.NODE_GROUP: (*cli_filter.NODE_GROUP_RULES, *node_groups.RULES),
    Kind.QUEUE: queues.RULES,
}
_FOR_ALL: tuple[Rule, ...] = (*references.RULES, *settings.RULES, *limits.RULES, *effects.RULES)


def preview(situation: Situation) -> Review:
    """Everything that a person should read before applying the step."""
    return _run((*_rules_for(situation), *consequences.RULES), situation)


def review(situation: Situation) -> Review:
    """The part of the preview that can change by the time the step is sent, and is checked again then."""
    return _run(_rules_for(situation), situation)


def _rules_for(situation: Situation) -> tuple[Rule, ...]:
    if situation.operation is Operation.DELETE:
        return (*deletes.RULES, effects.owner)
    return (*_FOR_KIND[situation.target.kind], *_FOR_ALL) if situation.edits else ()


def _run(rules: tuple[Rule, ...], situation: Situation) -> Review:
    verdicts = dict.fromkeys(verdict for rule in rules for verdict in rule(situation))
    return Review(
        refusals=[notice for level, notice in verdicts if level is Level.REFUSAL],
        warnings=[notice for level, notice in verdicts if level is Level.WARNING],
        impacts=[notice for level, notice in verdicts if level is Level.IMPACT],
    )
