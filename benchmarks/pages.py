"""How long pages take for one client, in this tree and in the release."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

from benchmarks.browser import p95
from benchmarks.deployment import Deployment
from benchmarks.history import PEOPLE
from benchmarks.rig import RELEASE, Rig
from benchmarks.table import Row
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Resource
from pcsdash.lists.paging import paginate

WARM_UP = 6  # each web process compiles a template the first time that it needs it
MAIN_PAGES = (
    "Overview",
    "Clusters",
    "Node groups",
    "Queues",
    "Matrix of clusters",
    "Cluster page",
    "Timeline",
)
# Measured in this tree alone.
OTHER_PAGES = {
    "Incidents": "/incidents/",
    "Changes": "/changes/",
    "Capacity": "/capacity/",
    "Images": "/node-groups/images/",
    "Slurm versions": "/versions/",
    "Accounts": "/aws-accounts/",
    "Search": "/search/?q=compute-3",
}


class Cost(NamedTuple):
    p95: float  # both in milliseconds
    cpu: float  # of the web processes, for each request


class Visit(NamedTuple):
    path: str
    user: str = "admin"


def visits() -> dict[str, Visit]:
    cluster = Resource.objects.filter(kind="cluster").only("aws_id").earliest("name")
    ami = Resource.objects.filter(kind="node_group").values_list("spec__amiId", flat=True).first()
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
        "Node groups, by a setting": Visit("/node-groups/?has=Weight%3D3"),
        "Node groups, by a setting that none has": Visit("/node-groups/?has=Features"),
        "Node groups, by a setting that none lacks": Visit("/node-groups/?lacks=Weight"),
        "Node groups, by AMI": Visit(f"/node-groups/?ami={ami or 'ami-0123456789abcdef0'}"),
        "Node groups, by instance type": Visit("/node-groups/?instance_type=p5"),
        "Clusters, by instance type": Visit("/clusters/?instance_type=p5"),
        "Queues": Visit("/queues/"),
        "Matrix of clusters": Visit("/compare/"),
        "Matrix of node groups": Visit("/compare/?kind=node_group"),
        "Cluster page": Visit(f"/resources/{cluster.pk}/"),
        "Timeline": Visit("/events/"),
        "Timeline, halfway down": Visit(f"/events/?{urlencode({'cursor': later_events})}"),
        "Timeline, for a quarter of the accounts": Visit("/events/", "viewer"),
        "Timeline of a cluster": Visit(f"/events/?resource={cluster.aws_id}"),
        "Timeline of a person": Visit(f"/events/?actor={PEOPLE[0]}"),
        "Timeline, searched for common text": Visit("/events/?q=cheaper"),
        "Timeline, searched for text that no event has": Visit("/events/?q=nowhere"),
    }


def latencies(rig: Rig) -> Iterator[Row]:
    for name, ours, released in _compare(rig, *rig.enlarged):
        figure = f"{ours.p95:.0f} ms. {RELEASE}: {released.p95:.0f} ms"
        yield Row(f"Page: {name}", "p95 ≤ 100 ms", figure, ours.p95 <= 100)
    deployment, _ = rig.enlarged
    with deployment.running(deployment.web(PCSDASH_SYNC_SECONDS=86400)):
        for name, path in OTHER_PAGES.items():
            seconds = [deployment.browser().get(path).seconds for _ in range(WARM_UP + rig.requests)]
            slow = p95(seconds[WARM_UP:])
            yield Row(f"Page: {name}", "p95 ≤ 100 ms", f"{slow:.0f} ms", slow <= 100)


def cpu_times(rig: Rig) -> Iterator[Row]:
    for name, ours, released in _compare(rig, rig.with_history(), rig.with_history(rig.release), MAIN_PAGES):
        figure = f"{ours.cpu / released.cpu:.2f}×: {ours.cpu:.0f} ms against {released.cpu:.0f} ms"
        yield Row(f"CPU time: {name}", f"≤ 0.5× {RELEASE}'s", figure, ours.cpu <= released.cpu / 2)


def _compare(
    rig: Rig, ours: Deployment, released: Deployment, names: Sequence[str] = ()
) -> Iterator[tuple[str, Cost, Cost]]:
    """The two take turns at each request, so that a drift in the machine's speed affects both."""
    pair, pages = (ours, released), []
    for deployment in pair:
        deployment.connect()
        pages.append(visits())
    # No worker runs, so use a long sync interval to keep the pages from showing the fleet as out of date.
    webs = [deployment.web(PCSDASH_SYNC_SECONDS=86400) for deployment in pair]
    with ours.running(*webs):
        for name in names or pages[0]:
            tabs = [
                partial(deployment.browser(page[name].user).get, page[name].path)
                for deployment, page in zip(pair, pages, strict=True)
            ]
            for fetch in tabs * WARM_UP:
                fetch()
            before = [_cpu_seconds(web) for web in webs]
            seconds = [fetch().seconds for fetch in tabs * rig.requests]
            cpu = [
                1000 * (_cpu_seconds(web) - was) / rig.requests for web, was in zip(webs, before, strict=True)
            ]
            yield name, Cost(p95(seconds[::2]), cpu[0]), Cost(p95(seconds[1::2]), cpu[1])


def _cpu_seconds(web: Any) -> float:
    return float(sum(sum(member.cpu_times()[:2]) for member in web.family()))
