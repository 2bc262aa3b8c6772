"""Walking a location, or one cluster in it: list, re-read what has changed, and record it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Self, TypeVar

from django.conf import settings
from django.db.models import Q, QuerySet

from pcsdash import threads
from pcsdash.audit.log import transaction
from pcsdash.aws import pcs
from pcsdash.aws.calls import Place
from pcsdash.aws.errors import AwsError, NotFound
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.reading import Reading, read
from pcsdash.fleet.record import record
from pcsdash.pcs.kinds import DELETED, Address, Kind, in_transition

T = TypeVar("T")
THREADS = 12
BATCH = 200


@dataclass(frozen=True)
class Failure:
    what: str
    error: AwsError
    only_tags: bool = False


@dataclass(frozen=True)
class _Known:
    address: Address
    name: str
    status: str
    modified_at: datetime
    read_failed: bool
    tags_denied: bool
    unlisted: list[str]


class Crawl:
    """One read of a location. AWS calls run in a thread pool, and only the caller's thread uses the database.

    A failed call is noted in `failures`. It removes nothing and holds up nothing else.
    """

    def __init__(
        self, location: Location, place: Place, keep_alive: Callable[[], None], *, full: bool = False
    ) -> None:
        self.location, self.place, self.keep_alive, self.full = location, place, keep_alive, full
        self.failures: list[Failure] = []
        self._known: dict[str, _Known] = {}
        self._tags_allowed_again = False
        self._pool = ThreadPoolExecutor(THREADS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def everything(self, *, children: bool = True) -> None:
        """Read the whole location. Raises an AwsError if the clusters cannot be listed."""
        self._load(self.location.resources.all())
        listing = self._pool.submit(pcs.list_resources, self.place, Kind.CLUSTER)
        self._await([listing])
        clusters = listing.result()
        if children and not self.full:
            self._try_denied_tags()
        self._reread(self._moved(clusters, Kind.CLUSTER))
        if children:
            # A cluster that is still being made has no children to list.
            listed = {row.address.id for row in clusters if row.status != "CREATING"}
            parents = {
                k.address.cluster_id for k in self._known.values() if k.address.kind is not Kind.CLUSTER
            }
            self._children(listed | parents)

    def family(self, cluster: Resource) -> None:
        self._load(Resource.objects.filter(Q(pk=cluster.pk) | Q(cluster=cluster)))
        self._reread([(cluster.arn, cluster.address, cluster.name)])
        self._children([cluster.aws_id])

    def _load(self, resources: QuerySet[Resource]) -> None:
        columns = ("arn", "kind", "cluster__aws_id", "aws_id", *(each.name for each in fields(_Known)[1:]))
        self._known = {
            arn: _Known(Address(Kind(kind), parent or aws_id, aws_id), *rest)
            for arn, kind, parent, aws_id, *rest in resources.filter(gone_at=None).values_list(*columns)
        }

    def _try_denied_tags(self) -> None:
        """One call tells whether tags are still denied, so that not every resource is read to find out."""
        if not (arn := min((arn for arn, known in self._known.items() if known.tags_denied), default="")):
            return
        self._await([tags := self._pool.submit(pcs.get_tags, self.place, arn)])
        error, known = tags.exception(), self._known[arn]
        if isinstance(error, AwsError) and not isinstance(error, NotFound):
            what = f"the tags of {known.address.kind.label} {known.name}"
            self.failures.append(Failure(what, error, only_tags=True))
        else:
            self._tags_allowed_again = True

    def _children(self, cluster_ids: Iterable[str]) -> None:
        listings = {
            (kind, cluster_id): self._pool.submit(self._list_children, kind, cluster_id)
            for cluster_id in sorted(cluster_ids)
            for kind in (Kind.NODE_GROUP, Kind.QUEUE)
        }
        self._await(listings.values())
        moved: list[tuple[str, Address, str]] = []
        unlisted: dict[str, list[str]] = {cluster_id: [] for _, cluster_id in listings}
        for (kind, cluster_id), listing in listings.items():
            if (rows := self._outcome(listing, f"the {kind.label}s of {cluster_id}")) is not None:
                moved += self._moved(rows, kind, cluster_id)
            else:
                unlisted[cluster_id].append(kind.value)
        self._reread(moved)
        self._note_unlisted(unlisted)

    def _note_unlisted(self, kinds_by_cluster: dict[str, list[str]]) -> None:
        """Mark what could not be listed, so that pages say so and the next sync reads it."""
        noted = {known.address.id for known in self._known.values() if known.unlisted}
        rows = self.location.resources.live()
        for cluster_id, kinds in kinds_by_cluster.items():
            if kinds or cluster_id in noted:
                with transaction():
                    self.location.hold()
                    rows.filter(kind=Kind.CLUSTER, aws_id=cluster_id).update(unlisted=kinds)
                    children = rows.filter(cluster__aws_id=cluster_id, kind__in=kinds, read_failed=False)
                    children.update(read_failed=True)

    def _list_children(self, kind: Kind, cluster_id: str) -> list[pcs.Summary]:
        try:
            return pcs.list_resources(self.place, kind, cluster_id)
        except NotFound:
            return []  # The cluster has gone. Each child that we know of still gets its own Get.

    def _moved(
        self, listing: list[pcs.Summary], kind: Kind, cluster_id: str = ""
    ) -> list[tuple[str, Address, str]]:
        """The resources to read: those that are new, changed, in transition, or missing from the listing."""
        rows = {row.arn: row for row in listing}
        moved = [(row.arn, row.address, row.name) for row in rows.values() if self._has_moved(row)]
        return moved + [
            (arn, known.address, known.name)
            for arn, known in self._known.items()
            if known.address.kind is kind and cluster_id in ("", known.address.cluster_id) and arn not in rows
        ]

    def _has_moved(self, row: pcs.Summary) -> bool:
        known = self._known.get(row.arn)
        if known is None:
            return row.status != DELETED
        unmoved = (row.status, row.modified_at) == (known.status, known.modified_at)
        is_owed = known.read_failed or (known.tags_denied and self._tags_allowed_again)
        return self.full or is_owed or in_transition(row.status) or not unmoved

    def _reread(self, targets: list[tuple[str, Address, str]]) -> None:
        reads = [
            (arn, f"{address.kind.label} {name}", self._pool.submit(read, self.place, address, arn))
            for arn, address, name in targets
        ]
        for batch in _batches(reads):
            self._await(future for _, _, future in batch)
            readings: list[Reading] = []
            failed = []
            for arn, what, future in batch:
                if (reading := self._outcome(future, what)) is None:
                    failed.append(arn)
                    continue
                readings.append(reading)
                if reading.tags_error:
                    self.failures.append(Failure(f"the tags of {what}", reading.tags_error, only_tags=True))
            record(self.location, readings)
            if failed:
                with transaction():
                    self.location.hold()
                    Resource.objects.filter(arn__in=failed, read_failed=False).update(read_failed=True)

    def _await(self, futures: Iterable[Future[T]]) -> None:
        pending = set(futures)
        while pending:
            pending = threads.wait(pending, settings.LEASE_SECONDS / 4)
            self.keep_alive()

    def _outcome(self, future: Future[T], what: str) -> T | None:
        try:
            return future.result()
        except AwsError as error:
            self.failures.append(Failure(what, error))
            return None


def _batches(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))
