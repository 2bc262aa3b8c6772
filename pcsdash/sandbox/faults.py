"""Faults and hooks, and the rules for which calls they apply to."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from pcsdash.sandbox.calls import Call

Effect = TypeVar("Effect")
Hook = Callable[[Call], object]


class Fault(StrEnum):
    THROTTLING = "throttling"
    SERVER_ERROR = "5xx"
    DENIED = "denied"
    DROPPED_REPLY = "dropped_reply"
    """The call is applied, then the connection closes."""
    DROPPED_REQUEST = "dropped_request"
    """The connection closes and nothing is applied."""
    HANG = "hang"
    """The call hangs for a long time, and is then dropped without being applied."""


@dataclass(slots=True)
class Rule(Generic[Effect]):
    effect: Effect
    operations: Collection[str] | None = None
    account: str | None = None
    region: str | None = None
    arn: str | None = None
    times: int | None = None
    skip: int = 0
    rate: float = 1.0
    hits: int = 0

    def strikes(self, call: Call, dice: random.Random) -> bool:
        """Whether the rule takes effect on this call, which counts against `skip` and `times`."""
        if (
            self.hits == self.times
            or (self.operations is not None and call.operation not in self.operations)
            or self.account not in (None, call.account)
            or self.region not in (None, call.region)
            or self.arn not in (None, call.arn)
        ):
            return False
        if self.skip:
            self.skip -= 1
            return False
        if dice.random() >= self.rate:
            return False
        self.hits += 1
        return True
