"""The records that the sandbox keeps."""

from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum
from typing import Literal, NamedTuple

from pcsdash.sandbox.calls import Call
from pcsdash.sandbox.catalogue import Template
from pcsdash.sandbox.model import Json

Boot = Literal["normal", "never", "churn"]


def partition_of(region: str) -> str:
    return "aws-us-gov" if region.startswith("us-gov-") else "aws"


class Kind(Enum):
    CLUSTER = ("cluster", "cluster")
    NODE_GROUP = ("computeNodeGroup", "compute node group")
    QUEUE = ("queue", "queue")

    def __init__(self, member: str, noun: str) -> None:
        self.member = member
        """The stem of the API's names: `queue`, `queues`, `queueName`, `queueIdentifier`."""
        self.noun = noun
        self.title = member[0].upper() + member[1:]


@dataclass(slots=True)
class Instance:
    id: str
    sequence: int
    group: Json
    """Its group's document at launch."""
    launched: float
    marked: float | None = None
    """When a change to the group made it outdated."""
    turn: float = 1
    """The fraction of the replacement time after which this instance is terminated."""
    stopping: float | None = None
    ended: float | None = None
    shut_itself_down: bool = False

    @property
    def state(self) -> str:
        return "terminated" if self.ended else "shutting-down" if self.stopping else "running"


class Job(NamedTuple):
    id: int
    name: str
    user: str
    queue: str
    submitted: float
    reason: str | None
    """Why the job stays pending even if a node is free."""


class Block(NamedTuple):
    """A Capacity Block."""

    id: str
    size: int
    starts: datetime
    ends: datetime

    @property
    def state(self) -> str:
        now = datetime.now(UTC)
        return "scheduled" if now < self.starts else "active" if now < self.ends else "expired"


@dataclass(slots=True)
class Nodes:
    """What runs in one node group."""

    instances: list[Instance] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    drained: dict[int, str] = field(default_factory=dict)
    demand: int = 0
    boot: Boot = "normal"
    held: bool = False
    """Long jobs keep outdated instances from being replaced."""
    seen: bool = False
    powering_down: set[int] = field(default_factory=set)
    launch_error: str = "INSUFFICIENT_CAPACITY"
    """The reason that is logged while `boot` is "never"."""
    last_failure: float = 0
    console: str | None = None
    """Replaces the console output of each instance."""
    block: Block | None = None

    @property
    def running(self) -> list[Instance]:
        return [instance for instance in self.instances if instance.state == "running"]


class Capacity(NamedTuple):
    time: float
    desired: int
    actual: int
    used: int


@dataclass(slots=True)
class Secret:
    arn: str
    name: str
    stages: dict[str, str]
    """Staging label to version ID."""
    rotated: datetime | None = None


class TrailEntry(NamedTuple):
    sequence: int
    call: Call
    result: Json | None
    message: str = ""


@dataclass(slots=True)
class Bucket:
    versioned: bool
    objects: dict[str, list[Json]] = field(default_factory=dict)
    """Each key's versions, oldest first."""

    def version(self, key: str, identifier: str | None) -> Json | None:
        versions = reversed(self.objects.get(key, []))
        return next((each for each in versions if identifier in (None, each.get("VersionId", "null"))), None)


@dataclass(slots=True, eq=False)
class Resource:
    kind: Kind
    region: "Region"
    parent: "Resource | None"
    sequence: int
    document: Json
    """Replaced, never changed in place: replies are written out after the lock is released."""
    tags: dict[str, str] = field(default_factory=dict)
    children: dict[str, "Resource"] = field(default_factory=dict)
    stale_document: Json | None = None
    stale_reads: int = 0
    nodes: Nodes = field(default_factory=Nodes)
    capacity: list[Capacity] = field(default_factory=list)
    """For a cluster, a sample from each time that its capacity changed."""
    secret: Secret | None = None
    scaling_log_group: str = ""
    scaling_log: list[tuple[int, str]] = field(default_factory=list)
    """Each record's time in milliseconds, and its JSON."""

    @property
    def arn(self) -> str:
        return str(self.document["arn"])

    @property
    def id(self) -> str:
        return str(self.document["id"])

    @property
    def name(self) -> str:
        return str(self.document["name"])

    @property
    def status(self) -> str:
        return str(self.document["status"])

    @property
    def cluster(self) -> "Resource":
        return self.parent or self

    @property
    def version(self) -> str:
        return str(self.cluster.document["scheduler"]["version"])

    def live_children(self, kind: Kind | None = None) -> list["Resource"]:
        return [c for c in self.children.values() if kind in (None, c.kind) and c.status != "DELETED"]


@dataclass(slots=True, eq=False)
class Region:
    """One account's part of one region."""

    account: str
    name: str
    clusters: dict[str, Resource] = field(default_factory=dict)
    tokens: dict[tuple[str, str], tuple[Json, Json]] = field(default_factory=dict)
    """(operation, client token) to the first request and its reply."""
    trail: list[TrailEntry] = field(default_factory=list)
    trail_reads: deque[TrailEntry] = field(default_factory=lambda: deque(maxlen=1000))
    """The latest reads: enough to flood a search, without storing every poll."""
    trail_lookups: list[float] = field(default_factory=list)
    log_sources: dict[str, Json] = field(default_factory=dict)
    log_destinations: dict[str, Json] = field(default_factory=dict)
    log_deliveries: dict[tuple[str, str], Json] = field(default_factory=dict)
    images: dict[str, Json | None] = field(default_factory=dict)
    """By ID, the AMIs that only this region has. None stands for one that was deregistered."""
    parameters: dict[str, str] = field(default_factory=dict)
    quotas: dict[str, int] = field(default_factory=dict)
    templates: dict[str, Template] = field(default_factory=dict)
    """By ID, the launch templates that only this region has."""
    enabled: bool = True

    @property
    def partition(self) -> str:
        return partition_of(self.name)

    def arn(self, service: str, resource: str) -> str:
        region = "" if service in ("iam", "sts") else self.name
        return f"arn:{self.partition}:{service}:{region}:{self.account}:{resource}"
