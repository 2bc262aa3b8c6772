"""How long pages take for one client, on the large fleet and on ten times that."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlencode

from benchmarks.browser import Browser, p95
from benchmarks.deployment import Deployment
from benchmarks.history import PEOPLE
from benchmarks.rig import Rig
from benchmarks.table import Row
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Resource
from pcsdash.lists.paging import paginate

WARM_UP = 6  # each web process compiles a template the first time that it needs it


class Visit(NamedTuple):
    path: str
    user: str = "admin"


def visits() -> dict[str, Visit]:
    cluster = Resource.objects.filter(kind="cluster").earliest("name")
    groups, events = Resource.objects.filter(kind="node_group").only("name"), Event.objects.only("id")
    later_groups = paginate(groups.filter(name__gte="compute-5"), ["name"], size=1).next
    later_events = paginate(events.filter(id__lte=events.count() // 2), ["-id"], size=1).next
    return {
        "Overview": Visit("/"),
        "Overview, for a quarter of the accounts": Visit("/", "viewer"),
        "Problems": Visit("/problems/"),
        "Clusters": Visit("/clusters/"),
        "Node groups": Visit("/node-groups/"),
        "Node groups, halfway down": Visit(f"/node-groups/?{urlencode({'cursor': later_groups})}"),
        "Node groups, sorted by cluster": Visit("/node-groups/?sort=cluster"),
        "Node groups, by tag": Visit("/node-groups/?tag=team%3Dteam-1"),
        "Queues": Visit("/queues/"),
        "Matrix of clusters": Visit("/compare/"),
        "Matrix of node groups": Visit("/compare/?kind=node_group"),
        "Cluster page": Visit(f"/resources/{cluster.pk}/"),
        "Timeline": Visit("/events/"),
        "Timeline, halfway down": Visit(f"/events/?{urlencode({'cursor': later_events})}"),
        "Timeline, for a quarter of the accounts": Visit("/events/", "viewer"),
        "Timeline of a cluster": Visit(f"/events/?resource={cluster.aws_id}"),
        "Timeline of a person": Visit(f"/events/?actor={PEOPLE[0]}"),
        "Timeline, searched for text that no event has": Visit("/events/?q=nowhere"),
    }


def latencies(rig: Rig) -> Iterator[Row]:
    large = dict(_measure(rig, rig.with_history(rig.large)))
    for name, ours in _measure(rig, rig.with_history(rig.tenfold)):
        yield Row(
            f"Page: {name}",
            "p95 ≤ 100 ms, and ≤ 2× the large fleet's",
            f"{ours:.0f} ms, {ours / large[name]:.1f}× of {large[name]:.0f} ms",
            ours <= min(100, 2 * large[name]),
        )


def _measure(rig: Rig, deployment: Deployment) -> Iterator[tuple[str, float]]:
    # No worker runs, so use a long sync interval to keep the pages from showing the fleet as out of date.
    with deployment.running(deployment.web(PCSDASH_SYNC_SECONDS=86400)):
        for name, (path, user) in visits().items():
            browser = Browser(deployment.url, deployment.cookies(user))
            yield name, p95([browser.get(path).seconds for _ in range(WARM_UP + rig.requests)][WARM_UP:])
