"""The whole product running on the large fleet: outside changes, many browsers, and two workers."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

import requests
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmarks.browser import POLL_SECONDS, Reply, p95, version_in
from benchmarks.deployment import Deployment
from benchmarks.fleet import PcsCall
from benchmarks.pages import visits
from benchmarks.rig import RELEASE, Rig
from benchmarks.table import Row
from pcsdash.access.models import User
from pcsdash.fleet.models import Location, Resource
from tests.support.programs import wait_for

BROWSERS = 50
TARGETS = 10
WAIT_SECONDS = 300


def outside_change(rig: Rig) -> Iterator[Row]:
    """Time the worst case: a change just after its region's sync, measured from that sync's start."""
    deployment, mark = rig.synced(rig.large), f"/opt/{time.time_ns()}.sh"
    browser = deployment.browser()
    clusters = list(Resource.objects.filter(kind="cluster").order_by("location"))

    def seconds_until_shown(cluster: Resource) -> float:
        query = "SELECT synced_at FROM fleet_location WHERE id = %s AND synced_at > %s"
        while not (synced := deployment.sql(query, [cluster.location_id, asked])):
            _give_up_after(WAIT_SECONDS, asked)
            time.sleep(0.5)
        rig.aws.set_prolog(cluster.arn, mark)
        polls = browser.follow(f"/resources/{cluster.pk}/")
        while not ((page := next(polls)[1]) and mark in page.text):
            _give_up_after(WAIT_SECONDS + rig.interval, asked)
        return float((timezone.now() - synced[0][0]).total_seconds())

    with deployment.running(deployment.web(), *deployment.worker()):
        asked = _ask_for_sync(full=False)
        with deployment.running(deployment.process("beat")), ThreadPoolExecutor() as pool:
            slowest = max(pool.map(seconds_until_shown, {clusters[0], clusters[-1]}))
    goal = rig.interval + 10
    yield Row("An outside change", f"On screen within {goal} s", f"{slowest:.1f} s at worst", slowest <= goal)


def pollers(rig: Rig) -> Iterator[Row]:
    released, _ = _browse(rig.synced(rig.large, rig.release))
    figure, is_met = _browse(rig.synced(rig.large))
    work = f"{BROWSERS} browsers during a full sync and a rollout"
    yield Row(work, "No errors, and p95 ≤ 300 ms", f"{figure}. {RELEASE}: {released}", is_met)
    queries, size = wait_for(_unchanged_poll, "an unchanged poll")
    figure = f"{queries} queries, {size} bytes"
    yield Row("An unchanged poll", "≤ 3 queries, no body", figure, queries <= 3 and not size)


def _browse(deployment: Deployment) -> tuple[str, bool]:
    done = threading.Event()
    paths = [visit.path for visit in visits().values()]
    polls: list[Reply] = []
    pages: list[Reply] = []

    def browse(number: int) -> None:
        time.sleep(POLL_SECONDS * number / BROWSERS)
        for poll, page in deployment.browser().follow(paths[number % len(paths)]):
            polls.append(poll)
            pages.extend([page] if page else [])
            if done.is_set():
                return

    with deployment.running(deployment.web(), *deployment.worker(), deployment.process("beat")):
        rollout = Rollout(deployment)
        with ThreadPoolExecutor(BROWSERS) as pool:
            try:
                futures = [pool.submit(browse, number) for number in range(BROWSERS)]
                asked = _ask_for_sync(full=True)
                rollout.apply()
                rollout.wait()
                _wait_for_sync(asked)
            finally:
                done.set()
    errors = Counter(str(future.exception()) for future in futures if future.exception())
    poll_ms, page_ms = (p95([reply.seconds for reply in replies] or [0]) for replies in (polls, pages))
    figure = (
        f"{errors.total()} errors in {len(polls):,} polls (p95 {poll_ms:.0f} ms)"
        f" and {len(pages):,} refreshes (p95 {page_ms:.0f} ms)"
        + "".join(f". {error}" for error, _ in errors.most_common(1))
    )
    return figure, not errors and max(poll_ms, page_ms) <= 300


def two_workers(rig: Rig) -> Iterator[Row]:
    deployment = rig.synced(rig.large)
    with deployment.running(deployment.web(), *deployment.worker("one"), *deployment.worker("two")):
        rollout = Rollout(deployment)
        rig.aws.take_calls()
        asked = _ask_for_sync(full=True)
        with deployment.running(deployment.process("beat")):
            wait_for(Location.objects.exclude(lease=None).exists, "the sync to begin")
            applied = time.time()
            rollout.apply()
            sync_ended = _wait_for_sync(asked)
            rollout.wait()
    calls = rig.aws.take_calls()
    syncs = _syncs([call for call in calls if call.process.endswith("-background")])
    first_at = {sync[0].place: sync[0].process for sync in reversed(syncs)}
    shares = sorted(Counter(first_at.values()).values())
    # Two syncs of one region at once would mix their calls, and so repeat some.
    mixed = sum(len({(call.operation, call.arn) for call in sync}) < len(sync) for sync in syncs)
    yield Row(
        "Two workers",
        "They share the regions, and none is synced twice at once",
        f"{' and '.join(map(str, shares))} regions, {mixed} twice at once",
        len(shares) == 2 and not mixed,
    )
    writes = [call.time - applied for call in calls if call.operation == "UpdateCluster"]
    yield Row(
        "A rollout during their full sync",
        "It does not wait for the sync",
        f"First write after {writes[0]:.1f} s; the sync ended after {sync_ended - applied:.1f} s",
        writes[0] < sync_ended - applied,
    )


class Rollout:
    """A planned change to some clusters, driven through the API."""

    def __init__(self, deployment: Deployment, account_id: str = "") -> None:
        self._url = f"{deployment.url}/api/v1/changes"
        self._token = deployment.token
        well = Resource.objects.filter(kind="cluster").exclude(children__status="UPDATE_FAILED")
        well = well.filter(account=account_id) if account_id else well
        targets = list(well.order_by("name").values_list("arn", flat=True)[:TARGETS])
        patch = {"slurmConfiguration": {"slurmCustomSettings": {"Epilog": f"/opt/{time.time_ns()}.sh"}}}
        self._url += f"/{self._call('POST', targets=targets, patch=patch, reason='Benchmark')['id']}"

    def apply(self) -> None:
        self._call("POST", "/apply", acknowledge=True)

    def wait(self) -> None:
        started = timezone.now()
        while (change := self._call("GET"))["state"] in ("queued", "running"):
            _give_up_after(WAIT_SECONDS, started)
            time.sleep(1)
        if change["state"] != "succeeded":
            raise RuntimeError(f"The rollout did not succeed: {change}")

    def _call(self, method: str, path: str = "", **body: Any) -> Any:
        headers = {"Authorization": f"Bearer {self._token}"}
        reply = requests.request(method, self._url + path, json=body or None, headers=headers, timeout=60)
        if not reply.ok:
            raise RuntimeError(f"{method} {reply.url} answered {reply.status_code}: {reply.text[:500]}")
        return reply.json()


def _ask_for_sync(full: bool) -> datetime:
    now = timezone.now()
    Location.objects.update(due_at=now, **{"full_due_at": now} if full else {})
    return now


def _wait_for_sync(asked: datetime) -> float:
    """Wait until every region's full sync has ended, and return the time at which that was seen."""
    while Location.objects.filter(full_due_at=asked).exists():
        _give_up_after(WAIT_SECONDS, asked)
        time.sleep(0.2)
    return time.time()


def _give_up_after(seconds: float, start: datetime) -> None:
    if (timezone.now() - start).total_seconds() > seconds:
        raise TimeoutError(f"Waited {seconds} s.")


def _syncs(calls: list[PcsCall]) -> list[list[PcsCall]]:
    """Split each region's calls into syncs. Each sync starts with ListClusters."""
    regions: defaultdict[tuple[str, str], list[list[PcsCall]]] = defaultdict(list)
    for call in calls:
        if call.operation == "ListClusters" or not regions[call.place]:
            regions[call.place].append([])
        regions[call.place][-1].append(call)
    return [sync for syncs in regions.values() for sync in syncs]


def _unchanged_poll() -> tuple[int, int] | None:
    """The queries and bytes of an unchanged poll, in this process. None if the version changed meanwhile."""
    client = Client(headers={"Host": "127.0.0.1", "HX-Request": "true"})
    client.force_login(User.objects.get(username="admin"))
    version = version_in(client.get("/poll/").text)
    with CaptureQueriesContext(connection) as queries:
        reply = client.get("/poll/", {"version": version})
    return (len(queries), len(reply.content)) if reply.status_code == 204 else None
