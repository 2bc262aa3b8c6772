"""The input and the result of the review of one step."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from pcsdash.pcs.edits import Edit
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.spec import Spec


@dataclass(frozen=True)
class Relative:
    """A resource as a review sees it."""

    kind: Kind
    id: str
    name: str
    status: str
    spec: Spec


@dataclass(frozen=True)
class Situation:
    operation: Operation
    # For a create, its ID and status are empty and its spec is blank.
    target: Relative
    edits: list[Edit]
    after: Spec
    region: str
    today: date
    # The ID of the target's AWS account.
    account: str = field(default="", kw_only=True)
    # The target's cluster. None when the target is itself a cluster.
    cluster: Relative | None = None
    # The node groups and queues of that cluster, without the target.
    family: tuple[Relative, ...] = ()
    # The region's other clusters, when a cluster is being created.
    neighbours: tuple[Relative, ...] = ()
    # The tool that manages the target, such as "CloudFormation stack hpc", or "".
    owner: str = ""
    # Whether the edits put back values that AWS once accepted.
    restoring: bool = False
    # End-of-life dates that replace the built-in ones, by Slurm version.
    end_of_life: Mapping[str, date] = field(default_factory=dict)
    # The account's quota of clusters in the region, if it has been read.
    cluster_quota: int | None = None


@dataclass(frozen=True)
class Notice:
    """A step is reviewed again just before it is sent, and a new (code, subject) then stops it.

    So the subject names what the notice is about, and figures that may drift stay in the message.
    """

    code: str
    message: str
    subject: str = ""


@dataclass(frozen=True)
class Review:
    refusals: list[Notice] = field(default_factory=list)  # surely wrong: never sent
    warnings: list[Notice] = field(default_factory=list)  # harmful or doubtful: must be acknowledged
    impacts: list[Notice] = field(default_factory=list)  # worth knowing
