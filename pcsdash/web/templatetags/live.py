"""The data of the live panels, which the views of resources and changes then do not have to load."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from django import template
from django.db.models import Q
from django.template import RequestContext
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from pcsdash.access.models import User
from pcsdash.changes.models import Change
from pcsdash.fleet.models import Resource
from pcsdash.live import jobs, panels
from pcsdash.live.launch_panel import launch_panel
from pcsdash.live.models import Checklist, Topic
from pcsdash.pcs.kinds import Kind
from pcsdash.web.live.chart import chart_of

register = template.Library()


@register.simple_tag(takes_context=True)
def cluster_live(context: RequestContext, cluster: Resource, *topics: str) -> dict[str, Any]:
    """The cluster's panels on these topics, or on all. `live/_ask.html` keeps them fresh."""
    live, user = panels_on(cluster, topics or Topic.values), context.request.user
    assert isinstance(user, User)
    if Topic.CAPACITY in live["readings"]:
        live["chart"] = chart_of(live["capacity"], panels.change_marks(user, cluster), timezone.now())
    return live


def panels_on(cluster: Resource, topics: Sequence[str]) -> dict[str, Any]:
    found = panels.cluster_panels(cluster, topics)
    ask_url = reverse("live-ask", args=[cluster.pk], query={"topic": topics})
    return vars(found) | {"ask_url": ask_url, **_freshness(found.readings.values())}


@register.simple_tag
def queue_jobs(queue: Resource, counted: dict[str, Any]) -> dict[str, Any] | None:
    queues = Resource.objects.live().filter(cluster=queue.cluster_id, kind=Kind.QUEUE)
    return jobs.by_queue(counted, queues.values_list("name", flat=True)).get(queue.name) if counted else None


@register.simple_tag
def group_live(group: Resource) -> dict[str, Any]:
    found = panels.group_panel(group)
    return vars(found) | _freshness([found.reading])


@register.simple_tag
def launches_of(resource: Resource) -> dict[str, Any]:
    found = launch_panel(resource)
    return vars(found) | {
        "has_failures": any(group.failures for group in found.groups),
        "has_reserved": any(group.is_reserved for group in found.groups),
    }


@register.simple_tag
def change_live(change: Change) -> dict[str, Any]:
    # The page lists only the first few, so a count that is not known comes before a zero.
    rows = sorted(jobs.jobs_at_risk(change), key=lambda row: (row.running == 0, -(row.running or 0)))
    running = sum(row.running or 0 for row in rows)
    unseen = jobs.unseen_accounts(change, rows)
    return {"rows": rows, "running": running, "unseen": unseen, **_freshness([row.reading for row in rows])}


def _freshness(readings: Collection[panels.PanelState]) -> dict[str, Any]:
    """Whether the page should ask for newer data, and the `data-live` value that then refreshes it."""
    is_stale = any(reading.is_stale for reading in readings)
    is_expected = any(reading.is_expected for reading in readings)
    return {"is_stale": is_stale, "pace": "eager" if is_stale or is_expected else ""}


@register.simple_block_tag(takes_context=True)
def checklist_stage(
    context: RequestContext,
    content: str,
    name: str,
    title: str,
    done_at: datetime | None,
    change: Change | None = None,
) -> str:
    """One stage of the context's `checklist`. Its content shows only while it is the current stage."""
    values = {"content": content, "title": title, "done_at": done_at, "change": change}
    return render_to_string("live/_stage.html", values | {"is_current": context["checklist"].stage == name})


@register.simple_tag
def checklist_of(change: Change) -> Checklist | None:
    """The checklist that planned the change, or the change that it retries."""
    attempts = change.attempts
    return Checklist.objects.filter(
        Q(stop__in=attempts) | Q(upgrade__in=attempts) | Q(restore__in=attempts)
    ).first()
