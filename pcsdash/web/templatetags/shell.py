"""The parts of base.html."""

import random
from dataclasses import dataclass
from itertools import chain
from typing import Any

from django import template
from django.http import HttpRequest
from django.template import RequestContext
from django.urls import reverse
from django.utils.safestring import SafeString

from pcsdash.access.models import Role, User
from pcsdash.access.scope import may
from pcsdash.celery import DEFAULT_QUEUE, STEPS_QUEUE
from pcsdash.fleet.health import silent_queues
from pcsdash.fleet.models import Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.web.guard import UserRequest
from pcsdash.web.resources.columns import LIST_NAMES
from pcsdash.web.shell import CLOCK_SECONDS, RENDER_ALLOWANCE, fleet_version

register = template.Library()


@dataclass(frozen=True)
class Entry:
    group: str
    label: str
    icon: str
    url_name: str
    role: Role = Role.VIEWER
    everywhere: bool = False  # as for `guard.needs`
    tabs: tuple[tuple[str, str], ...] = ()  # the label and URL name of each page that it leads to

    def has_tab(self, request: HttpRequest) -> bool:
        return any(name == getattr(request.resolver_match, "url_name", None) for _, name in self.tabs)

    def shared_with(self, url: str, path: str) -> int:
        """The length of its longest URL that the path begins with."""
        urls = (url, *(reverse(name) for _, name in self.tabs))
        return max((len(each) for each in urls if each != "/" and path.startswith(each)), default=0)

    def is_for(self, user: object) -> bool:
        return isinstance(user, User) and may(user, self.role, [None] if self.everywhere else [])


_CHANGE_TABS = (("All changes", "change-list"), ("Upcoming and freezes", "upcoming"))
_VERSION_TABS = (("Slurm versions", "version-list"), ("Images", "image-list"))
_INCIDENT_TABS = (("Incidents", "incident-list"), ("All problems", "problem-list"))
ENTRIES = (
    Entry("", "Overview", "layout-dashboard", "overview"),
    Entry("", "Incidents", "alert-triangle", "incident-list", tabs=_INCIDENT_TABS),
    Entry("", "Changes", "git-pull-request", "change-list", tabs=_CHANGE_TABS),
    Entry("Fleet", "Clusters", "server-2", "cluster-list"),
    Entry("Fleet", "Node groups", "cpu", "node-group-list"),
    Entry("Fleet", "Queues", "stack-2", "queue-list"),
    Entry("Fleet", "Capacity", "server", "capacity"),
    Entry("Configuration", "Compare", "columns", "compare"),
    Entry("Configuration", "Baselines", "target", "baseline-list"),
    Entry("Configuration", "Versions", "versions", "version-list", tabs=_VERSION_TABS),
    Entry("Configuration", "CLI filters", "filter", "filter-list"),
    Entry("Audit", "Timeline", "history", "event-list"),
    Entry("Audit", "Reports", "report", "report-list", Role.AUDITOR),
    Entry("Administration", "Accounts", "cloud", "account-list"),
    Entry("Administration", "Alerts", "bell", "alert-list", Role.ADMIN, everywhere=True),
    Entry("Administration", "People", "users", "user-list", Role.ADMIN),
)


# By URL name, the pages that only some events can change. See `shell._shown_by`.
_SHOWN = {
    **dict.fromkeys(("overview", "change-list", "capacity", "version-list", "image-list"), "fleet"),
    **dict.fromkeys(("incident-list", "problem-list"), "problems"),
}


@register.inclusion_tag("shell/navigation.html", takes_context=True)
def navigation(context: RequestContext) -> dict[str, Any]:
    """The entries that the user may open. The current one follows from the path or the page's resource."""
    request = context.request
    urls = {entry: reverse(entry.url_name) for entry in ENTRIES if entry.is_for(request.user)}
    shared = {each: each.shared_with(url, request.path) for each, url in urls.items()}
    by_path = sorted(filter(shared.get, urls), key=shared.__getitem__, reverse=True)
    subject = context.get("resource") or context.get("cluster")
    kind = subject.kind if subject else context.get("kind")
    by_kind = (each for each in urls if kind and each.url_name == LIST_NAMES[Kind(kind)])
    current = ENTRIES[0] if request.path == "/" else next(chain(by_path, by_kind), None)
    return {"links": [{"entry": each, "url": url, "current": each == current} for each, url in urls.items()]}


@register.inclusion_tag("shell/tabs.html", takes_context=True)
def page_tabs(context: RequestContext) -> dict[str, Any]:
    """The view's own `tabs`, as labels and URLs, or else those of the page's entry."""
    request = context.request
    of_entry = [
        (label, reverse(name)) for each in ENTRIES if each.has_tab(request) for label, name in each.tabs
    ]
    return {"tabs": context.get("tabs") or of_entry, "path": request.path}


@register.inclusion_tag("shell/banner.html")
def banner() -> dict[str, Any]:
    silent = silent_queues()
    return {
        "sync_stopped": DEFAULT_QUEUE in silent,
        "steps_stopped": STEPS_QUEUE in silent,
        "last_seen": max(filter(None, silent.values()), default=None),
    }


@register.inclusion_tag("shell/poll.html")
def first_poll(request: UserRequest | None = None, resource: object = None, kind: str = "") -> dict[str, Any]:
    if request is None:
        return {"version": fleet_version(RENDER_ALLOWANCE)}
    shown, match = "all", request.resolver_match
    if isinstance(resource, Resource) and request.path.startswith("/resources/"):
        shown = f"cluster{resource.cluster_id or resource.pk}"
    elif match and match.url_name == "change":
        shown = f"change{match.kwargs['pk']}"
    elif match and kind and match.url_name in (*LIST_NAMES.values(), "compare"):
        shown = f"list{Kind(kind).value}"
    elif match:
        shown = _SHOWN.get(match.url_name or "", shown)
    # Each page gets its own second, or all of them would refresh by the clock together.
    offset = random.randrange(min(CLOCK_SECONDS, 100))
    return {"version": fleet_version(RENDER_ALLOWANCE, user=request.user, shown=shown, offset=offset)}


@register.simple_block_tag
def capture(content: str) -> str:
    """Rendered text as a variable, for a block that a layout shows twice or only if it is filled."""
    return SafeString(content.strip())
