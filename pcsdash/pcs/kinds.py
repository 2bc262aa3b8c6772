"""The three kinds of resource, and the few facts in which they differ."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    CLUSTER = "cluster"
    NODE_GROUP = "node_group"
    QUEUE = "queue"

    @property
    def label(self) -> str:
        return self.replace("_", " ")

    @property
    def noun(self) -> str:
        """The kind's name in operations, as in `GetComputeNodeGroup`."""
        return {"cluster": "Cluster", "node_group": "ComputeNodeGroup", "queue": "Queue"}[self]

    @property
    def member(self) -> str:
        """The kind's name in requests and replies, as in `computeNodeGroupName`."""
        return self.noun[0].lower() + self.noun[1:]


class Operation(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"

    def on(self, kind: Kind) -> str:
        """The API operation, such as `UpdateQueue`."""
        return self.capitalize() + kind.noun


@dataclass(frozen=True)
class Address:
    """A resource's place in its account and region, by ID: names repeat, and are reused."""

    kind: Kind
    cluster_id: str
    id: str

    @property
    def identifiers(self) -> dict[str, str]:
        return {"clusterIdentifier": self.cluster_id, f"{self.kind.member}Identifier": self.id}


ACTIVE = "ACTIVE"
CREATE_FAILED = "CREATE_FAILED"
UPDATE_FAILED = "UPDATE_FAILED"
SUSPENDED = "SUSPENDED"
DELETED = "DELETED"
TRANSITIONS = frozenset({"CREATING", "UPDATING", "DELETING", "SUSPENDING", "RESUMING"})


def in_transition(status: str) -> bool:
    return status in TRANSITIONS


def has_failed(status: str) -> bool:
    return status.endswith("_FAILED")
