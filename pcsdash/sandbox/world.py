"""The sandbox's whole state, guarded by one lock."""

import itertools
import random
import string
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import UUID

from pcsdash.sandbox.behaviour import Behaviour
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.state import Bucket, Region, Resource

DEFAULT_ACCOUNT = "111111111111"
DEFAULT_REGION = "us-east-1"
GOVCLOUD_ACCOUNT = "777788889999"
GOVCLOUD_REGION = "us-gov-west-1"


def now() -> datetime:
    """The current time, rounded to the millisecond so that it is unchanged after serialisation."""
    return datetime.fromtimestamp(round(time.time(), 3), UTC)


@dataclass(slots=True)
class Transition:
    started: float
    finish: Callable[[], None]


@dataclass(slots=True)
class Session:
    """Credentials that AssumeRole gave out."""

    account: str
    role: str
    name: str
    expires: float


@dataclass(slots=True)
class Member:
    name: str
    state: str
    units: tuple[str, ...]
    """The IDs of the organizational units above it, outermost first."""


@dataclass(slots=True)
class EventQueue:
    url: str
    bodies: dict[str, str] = field(default_factory=dict)
    """By message ID."""
    hidden_until: dict[str, float] = field(default_factory=dict)
    arrival: threading.Event = field(default_factory=threading.Event)

    def add(self, identifier: str, body: str) -> None:
        self.bodies[identifier] = body
        self.arrival.set()

    def visible(self) -> list[str]:
        return [it for it in list(self.bodies) if self.hidden_until.get(it, 0) <= time.monotonic()]


class World:
    def __init__(self, port: int, sessions: dict[str, Session]) -> None:
        self.port = port
        self.sessions = sessions
        self.behaviour = Behaviour()
        self.random = random.Random()
        self.sequence: Iterator[int] = itertools.count(1)
        self.govcloud_accounts = {GOVCLOUD_ACCOUNT}
        self.roles: dict[str, str | None] = {}
        """Role ARN to the external ID that it demands."""
        self.allowed_regions: dict[str, set[str]] = {}
        """By account, the only regions that a service control policy allows."""
        self.members: dict[str, Member] = {}
        """The accounts of the one organization, which `DEFAULT_ACCOUNT` manages."""
        self.event_queue: EventQueue | None = None
        self.regions: dict[tuple[str, str], Region] = {}
        self.resources: dict[str, Resource] = {}
        self.buckets: dict[str, Bucket] = {}
        self.transitions: dict[str, Transition] = {}
        self.failures: dict[tuple[str, str | None], Json] = {}
        """(verb, ARN or name, or None for any) to the errorInfo entry that the next such write ends with."""

    def region(self, account: str, name: str) -> Region:
        if (account, name) not in self.regions:
            self.regions[account, name] = Region(account, name)
        return self.regions[account, name]

    def partition(self, account: str) -> str:
        return "aws-us-gov" if account in self.govcloud_accounts else "aws"

    def token(self, length: int, alphabet: str = string.ascii_lowercase + string.digits) -> str:
        return "".join(self.random.choices(alphabet, k=length))

    def uuid(self) -> str:
        return str(UUID(int=self.random.getrandbits(128), version=4))

    def advance(self) -> None:
        """Finish the transitions that are due. This happens when the state is read, not on a timer."""
        seconds = self.behaviour.transition_seconds
        if self.transitions and seconds is not None:
            due = time.monotonic() - seconds
            self.finish([arn for arn, transition in self.transitions.items() if transition.started <= due])

    def finish(self, arns: list[str]) -> None:
        for arn in arns:
            if transition := self.transitions.pop(arn, None):
                transition.finish()
