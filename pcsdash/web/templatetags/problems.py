"""Tags that show incidents, or explain a problem or an error from AWS, on any page."""

from collections.abc import Iterable, Sequence
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.celery import DEFAULT_QUEUE
from pcsdash.changes.baselines.fixing import departure_of
from pcsdash.changes.baselines.library import visible_to
from pcsdash.changes.models.baseline import SOURCE_PREFIX
from pcsdash.fleet.findings.known_errors import known_error
from pcsdash.fleet.health import silent_queues
from pcsdash.fleet.incidents import Harm, Incident, each_alone
from pcsdash.fleet.models import Problem
from pcsdash.web.links import url_for
from pcsdash.web.templatetags.ui import ago, status

register = template.Library()


def tone_of(incident: Incident) -> str:
    if incident.severity == Problem.Severity.ERROR:
        return "danger"
    return "neutral" if incident.harm is Harm.UPKEEP else "warning"


def url_of(incident: Incident) -> str:
    """An incident of one problem needs no page besides the problem's."""
    return url_for("incident" if len(incident.members) > 1 else "problem", incident.id)


@register.simple_tag
def harm(incident: Incident) -> str:
    return status(incident.harm.word, tone=tone_of(incident))


@register.simple_tag
def incident_rows(incidents: Iterable[Incident], placed: bool = True) -> str:
    """With `placed`, each row names its account and region."""
    row = (
        '<li id="incident-{}"><span class="rows-mark rows-mark-harm">{}</span> <div class="rows-main">'
        '<a class="rows-title" href="{}">{}</a> <div class="rows-text">{}</div></div> '
        '<div class="rows-aside">{}</div></li>'
    )

    def cells(it: Incident) -> tuple[object, ...]:
        detail = it.detail if len(it.detail) <= 240 else Truncator(it.detail).chars(240)
        notes = (placed and it.place, detail, it.acknowledged_by and f"acknowledged by {it.acknowledged_by}")
        text = " · ".join(note for note in notes if note)
        return it.id, harm(it), url_of(it), it.title, text, ago(it.first_seen)

    return format_html('<ul class="rows">{}</ul>', format_html_join("\n", row, map(cells, incidents)))


@register.inclusion_tag("problems/_rows.html")
def problem_rows(problems: Sequence[Problem]) -> dict[str, Any]:
    alone = each_alone(problems)
    return {"rows": [(problem, alone.get(problem.pk)) for problem in problems]}


@register.simple_tag
def reasons_for_doubt(user: User) -> dict[str, Any]:
    """Why a page with no incident may not say that all is well."""
    muted = scoped(user, Problem.objects.open().muted())
    silent = silent_queues()
    return {
        "no_worker": DEFAULT_QUEUE in silent,
        "worker_seen": silent.get(DEFAULT_QUEUE),
        "muted": muted.count(),
    }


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
