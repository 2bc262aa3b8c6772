"""The sync state of a user's regions. Pages show it, so that unread data never seems empty or healthy."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from django.conf import settings
from django.db.models import Count

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.aws.errors import BadCredentials, Denied, type_of
from pcsdash.celery import DEFAULT_QUEUE
from pcsdash.fleet.health import silent_queues, stale_before
from pcsdash.fleet.models import Location, Problem, Resource
from pcsdash.fleet.problems import SYNC_SOURCE
from pcsdash.pcs.kinds import Kind
from pcsdash.work import from_now


class SyncState(Enum):
    """The sync state of one region, worst first: label, tone, icon and what to do."""

    NO_CREDENTIALS = ("No credentials", "danger", "key", "Give the workers credentials that AWS accepts.")
    DENIED = ("Access denied", "danger", "lock", "Attach the read policy, and check the role's trust policy.")
    UNREACHABLE = ("Unreachable", "danger", "cloud-off", "Check that the workers can reach AWS there.")
    FAILING = ("Cannot be read", "danger", "alert-octagon", "pcsdash tries again at every sync.")
    STALE = ("Out of date", "warning", "clock", "A sync is overdue. Check the workers.")
    WAITING = (
        "Not read yet",
        "info",
        "hourglass",
        "The first sync is not finished. This page will update itself.",
    )
    CURRENT = ("Up to date", "success", "circle-check", "")

    def __init__(self, label: str, tone: str, icon: str, advice: str) -> None:
        self.label, self.tone, self.icon, self.advice = label, tone, icon, advice


class Area(NamedTuple):
    """A location, as plain values: most pages load all of them, and models would cost four times as much."""

    pk: int
    account_name: str
    region: str
    synced_at: datetime | None
    reading: SyncState
    problem: Problem | None

    def __str__(self) -> str:
        return f"{self.account_name} {self.region}"


@dataclass(frozen=True)
class Coverage:
    areas: list[Area]

    @cached_property
    def account_names(self) -> list[str]:
        return sorted({area.account_name for area in self.areas})

    @cached_property
    def regions(self) -> list[str]:
        return sorted({area.region for area in self.areas})

    @cached_property
    def synced_at(self) -> datetime | None:
        """When the oldest data was read."""
        return min(filter(None, (area.synced_at for area in self.areas)), default=None)

    @cached_property
    def gaps(self) -> list[tuple[SyncState, list[Area]]]:
        """The regions that are not up to date, by cause."""
        causes = (reading for reading in SyncState if reading is not SyncState.CURRENT)
        groups = ((cause, [area for area in self.areas if area.reading is cause]) for cause in causes)
        return [(cause, areas) for cause, areas in groups if areas]


def coverage_of(user: User) -> Coverage:
    locations = scoped(user, Location.objects.order_by("account__name", "region"))
    failures = scoped(user, Problem.objects.open().filter(source=SYNC_SOURCE))
    failure_at = {problem.location_id: problem for problem in failures}
    # Once the banner says that sync has stopped, one missed sync is enough.
    stale = from_now(-settings.SYNC_SECONDS) if silent_queues().get(DEFAULT_QUEUE) else stale_before()
    areas = []
    for pk, account, region, synced_at in locations.values_list("pk", "account__name", "region", "synced_at"):
        problem = failure_at.get(pk)
        areas.append(Area(pk, account, region, synced_at, _sync_state(problem, synced_at, stale), problem))
    return Coverage(areas)


def why_unread(resource: Resource) -> Problem | None:
    """The problem that keeps the resource's region from being read, for `resources/_out_of_date.html`."""
    return Problem.objects.open().filter(location=resource.location_id, source=SYNC_SOURCE).first()


def with_cluster_counts(user: User, areas: Iterable[Area]) -> list[tuple[Area, int]]:
    clusters = scoped(user, Resource.objects.live().filter(kind=Kind.CLUSTER))
    counts = dict(clusters.values_list("location").annotate(Count("pk")))
    return [(area, counts.get(area.pk, 0)) for area in areas]


def _sync_state(problem: Problem | None, synced_at: datetime | None, stale: datetime) -> SyncState:
    if problem:
        return _cause(problem.code)
    if synced_at is None:
        return SyncState.WAITING
    return SyncState.STALE if synced_at < stale else SyncState.CURRENT


def _cause(code: str) -> SyncState:
    error_type = type_of(code, 400)
    if error_type is BadCredentials or code in ("NoCredentials", "WrongAccount"):
        return SyncState.NO_CREDENTIALS
    if error_type is Denied:
        return SyncState.DENIED
    return SyncState.UNREACHABLE if code == "Unreachable" else SyncState.FAILING
