"""Tags that explain a problem, or an error from AWS, on any page."""

from typing import Any

from django import template

from pcsdash.access.models import User
from pcsdash.changes.baselines.fixing import departure_of
from pcsdash.changes.baselines.library import visible_to
from pcsdash.changes.models.baseline import SOURCE_PREFIX
from pcsdash.fleet.findings.known_errors import known_error
from pcsdash.fleet.models import Problem

register = template.Library()


@register.inclusion_tag("problems/_known.html")
def cause_and_fix(error: str) -> dict[str, Any]:
    """Show the cause and fix of a known error, or nothing for any other."""
    return {"known": known_error("", error)}


@register.simple_tag
def baseline_behind(problem: Problem, user: User) -> dict[str, Any] | None:
    """The baseline that opened the problem, if there is one and the user may see it."""
    if not problem.source.startswith(SOURCE_PREFIX):
        return None
    baseline = visible_to(user).filter(pk=int(problem.source.removeprefix(SOURCE_PREFIX))).first()
    if baseline is None:
        return None
    is_current = problem.resolved_at is None and baseline.is_checked
    return {"baseline": baseline, "departure": departure_of(baseline, problem) if is_current else None}
