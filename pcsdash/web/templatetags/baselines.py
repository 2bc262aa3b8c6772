"""What a problem's page says about the baseline that raised it."""

from typing import Any

from django import template

from pcsdash.access.models import User
from pcsdash.changes.baselines.fixing import departure_of
from pcsdash.changes.baselines.library import visible_to
from pcsdash.changes.models.baseline import SOURCE_PREFIX
from pcsdash.fleet.models import Problem

register = template.Library()


@register.simple_tag
def baseline_behind(problem: Problem, user: User) -> dict[str, Any] | None:
    if not problem.source.startswith(SOURCE_PREFIX):
        return None
    baseline = visible_to(user).filter(pk=int(problem.source.removeprefix(SOURCE_PREFIX))).first()
    if baseline is None:
        return None
    is_current = problem.resolved_at is None and baseline.is_checked
    return {"baseline": baseline, "departure": departure_of(baseline, problem) if is_current else None}
