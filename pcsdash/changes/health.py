"""The rules of the health gate: does a target still work after a step wrote to it?

`judge` is pure. `gates` gives it the facts and stores its verdict, and `live.evidence` collects the evidence.

To add a kind of evidence, write a collector in `live.evidence`. What it knows about a node is merged into
`Node` by instance ID, so a source that sets `joined` or `crash` needs no change here. For anything else, add
a field and a rule to `_NODE_RULES`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from pcsdash.pcs.edits import Edit
from pcsdash.pcs.fields import MINIMUM, Impact, field_at
from pcsdash.pcs.kinds import Kind

# A node that cannot join its cluster runs for about 30 minutes before it ends, so this outlasts it.
DEFAULT_SOAK_SECONDS = 40 * 60
MAX_SOAK_SECONDS = 24 * 3600
# How long to wait for something that may never come: a job on an empty group, or an answer.
SHORT_WAIT = timedelta(minutes=10)
# How long a step can take to notice that its update has ended.
_POLL_LAG = timedelta(minutes=1)
# One bad host, or one in this many, is not the change's fault.
_GOOD_NODES_PER_BAD_HOST = 10

EC2, SLURM = "instances", "slurm"


class GateState(StrEnum):
    WAITING = "waiting"
    PASSED = "passed"
    FAILED = "failed"
    UNPROVEN = "unproven"
    SKIPPED = "skipped"  # a cluster whose Slurm view is off


@dataclass(frozen=True)
class Verdict:
    state: GateState
    reason: str


@dataclass(frozen=True)
class Node:
    """One instance of the node group."""

    id: str
    launched_at: datetime
    running: bool = True
    ended_at: datetime | None = None
    outdated: bool = False  # its AMI or launch template is not the group's
    reclaimed: bool = False  # EC2 took it back, as it does with Spot
    crash: str = ""  # how it ended, if that is known to be a failure
    joined: bool | None = None  # whether Slurm has it in service. None: Slurm has not listed it
    fault: str = ""  # why Slurm has it out of service
    booted: bool | None = None  # whether the scaling log says that it finished booting. None: no record


@dataclass(frozen=True)
class FailedLaunches:
    """Launches that the scaling log says failed again and again for one reason, with no success since."""

    repeated_since: datetime  # the earliest of the last few failures
    message: str
    is_shortage: bool  # of capacity or quota, which says nothing about the change


@dataclass(frozen=True)
class Source:
    """The state of one source of evidence. Only reads that began after the step ended count."""

    read_at: datetime | None = None
    error: str = ""  # of the last attempt
    denied: bool = False
    off: bool = False


@dataclass(frozen=True)
class Facts:
    kind: Kind
    now: datetime
    written_at: datetime  # when the step made its first call
    settled_at: datetime  # when the step succeeded
    soak: timedelta
    superseded: bool = False  # the target is gone, or no longer has the step's values
    old_nodes_look_new: bool = False  # EC2 does not show the setting for which they are replaced
    minimum: int = 0
    maximum: int = 0
    idle_time: timedelta = timedelta(0)  # how long PCS keeps an idle node
    sources: Mapping[str, Source] = field(default_factory=dict)
    nodes: tuple[Node, ...] = ()
    failed_launches: tuple[FailedLaunches, ...] = ()


def replaces_nodes(kind: Kind, edits: Iterable[Edit]) -> bool:
    fields = (field_at(kind, edit.path) for edit in edits)
    return any(each and each.impact is Impact.REPLACES_NODES for each in fields)


def launches_nodes(kind: Kind, edits: list[Edit]) -> bool:
    """A minimum that is sent again after a failed update may never have been in force."""
    minimums = [edit for edit in edits if edit.path == MINIMUM and edit.after]
    return any(edit.after >= (edit.before or 0) for edit in minimums) or replaces_nodes(kind, edits)


def old_nodes_look_new(kind: Kind, edits: list[Edit]) -> bool:
    """The AMI is the only setting that EC2 always shows for a node."""
    sets_ami = any(edit.path == ("amiId",) and edit.after for edit in edits)
    return replaces_nodes(kind, edits) and not sets_ami


def judge(facts: Facts) -> Verdict:
    """A gate passes only on positive evidence. What cannot be judged is unproven."""
    if facts.superseded:
        return _unproven("The target was changed again or deleted before the check ended.")
    if facts.kind is Kind.CLUSTER:
        return _judge_controller(facts)
    ec2 = facts.sources.get(EC2, Source())
    failing = [each for each in facts.failed_launches if each.repeated_since >= facts.written_at]
    if broken := next((each for each in failing if not each.is_shortage), None):
        return Verdict(GateState.FAILED, f"The scaling log shows that no new node comes up. {broken.message}")
    if ec2.denied:
        return _unproven(f"pcsdash may not list the group's instances. {ec2.error}")
    verdict = _waiting("Waiting for EC2 to list the group's instances.")
    if ec2.read_at:
        group = _Group.of(facts, ec2.read_at)
        verdict = next(filter(None, (rule(group) for rule in _NODE_RULES)))
    is_silent = facts.now - (ec2.read_at or facts.settled_at) > SHORT_WAIT
    if verdict.state is GateState.WAITING and is_silent:
        return _unproven(f"The group's instances could not be listed for {_span(SHORT_WAIT)}. {ec2.error}")
    if failing and verdict.state is not GateState.PASSED:
        return Verdict(verdict.state, f"{verdict.reason} {failing[0].message}")
    return verdict


def _judge_controller(facts: Facts) -> Verdict:
    slurm, waited = facts.sources.get(SLURM, Source()), facts.now - facts.settled_at
    if slurm.read_at:
        return Verdict(GateState.PASSED, "The Slurm controller answered after the update.")
    if slurm.off:
        return Verdict(GateState.SKIPPED, f"The Slurm controller was not checked. {slurm.error}")
    if slurm.denied or waited > SHORT_WAIT or (slurm.error and waited >= facts.soak):
        return _unproven(f"The Slurm controller has not answered since the update. {slurm.error}")
    return _waiting(f"Waiting for the Slurm controller to answer. {slurm.error}")


@dataclass(frozen=True)
class _Group:
    """A node group at the moment when EC2 was read. Every duration is measured to that moment."""

    facts: Facts
    at: datetime
    running: list[Node]
    new: list[Node]  # launched since the write, oldest first
    up: list[Node]  # new, and running
    dead: list[Node]  # new, and ended by a failure

    @classmethod
    def of(cls, facts: Facts, at: datetime) -> "_Group":
        since = facts.written_at.replace(microsecond=0)  # EC2 gives whole seconds
        if facts.old_nodes_look_new:
            # A node that launched while the group was still UPDATING may have the old settings.
            since = max(since, facts.settled_at - _POLL_LAG)
        nodes = sorted(facts.nodes, key=lambda node: node.launched_at)
        new = [node for node in nodes if node.launched_at >= since and not node.outdated]
        return cls(
            facts,
            at,
            running=[node for node in nodes if node.running],
            new=new,
            up=[node for node in new if node.running],
            dead=_dead(new, facts),
        )

    @property
    def is_short(self) -> bool:
        return len(self.running) < self.facts.minimum

    @property
    def size(self) -> str:
        return f"The group runs {_nodes(len(self.running))}, and its minimum is {self.facts.minimum}."

    def has_waited(self, span: timedelta) -> bool:
        return self.at - self.facts.settled_at >= span


def _dead(new: list[Node], facts: Facts) -> list[Node]:
    """The nodes whose end neither scaling down nor Spot explains."""

    def left_group_short(end: datetime) -> bool:
        others = (each for each in facts.nodes if each.launched_at < end)
        return sum(each.ended_at is None or each.ended_at > end for each in others) < facts.minimum

    ended = [(node, node.ended_at) for node in new if node.ended_at and not node.reclaimed]
    # PCS never scales down below the minimum, or before a node has been idle for the idle time.
    unexplained = set(filter(left_group_short, {end for _, end in ended}))
    return [
        node
        for node, end in ended
        if node.crash or end in unexplained or end - node.launched_at < facts.idle_time
    ]


def _nodes_died(group: _Group) -> Verdict | None:
    """The change is at fault unless most new nodes outlived the dead. Replacements do not count."""
    if not group.dead:
        return None
    last = max(node.ended_at or group.at for node in group.dead)
    if len(group.dead) < sum(node.launched_at < last for node in group.up):
        return None
    node = group.dead[0]
    life = _span((node.ended_at or group.at) - node.launched_at)
    seen = f"{node.id} {node.crash or 'was terminated'} within {life} of its launch."
    seen += f" {group.size}" if group.is_short else ""
    return Verdict(GateState.FAILED, f"{_nodes(len(group.dead), 'new ')} died: {seen}")


def _node_works(group: _Group) -> Verdict | None:
    if group.is_short:
        return None
    proofs = (f"New node {node.id} {proof}." for node in group.up if (proof := _proof(node, group)))
    if (seen := next(proofs, None)) is None:
        return None
    if group.dead:
        seen += f" But {_nodes(len(group.dead), 'other new ')} died, such as {group.dead[0].id}."
    if len(group.dead) > max(1, len(group.up) // _GOOD_NODES_PER_BAD_HOST):
        return _unproven(seen)
    return Verdict(GateState.PASSED, f"{seen} {group.size}")


def _proof(node: Node, group: _Group) -> str:
    """Staying up proves nothing if Slurm says that the node is not in service, or it has not booted."""
    if node.joined:
        return "joined Slurm"
    if node.joined is False or node.fault:
        return ""
    if node.booted:
        return "finished booting, according to the scaling log"
    if node.booted is None and group.at - node.launched_at >= group.facts.soak:
        return f"stayed up for {_span(group.facts.soak)}"
    return ""


def _node_is_soaking(group: _Group) -> Verdict | None:
    """The time limit ends the wait on a group whose nodes keep coming and going."""
    soak = group.facts.soak
    if not group.up or group.has_waited(2 * soak + SHORT_WAIT):
        return None
    node = group.up[0]
    age = _span(min(group.at - node.launched_at, soak))
    slurm = ", and is not in service in Slurm" if node.joined is False else ""
    return _waiting(f"New node {node.id} has been up for {age} of {_span(soak)}{slurm}. {group.size}")


def _below_minimum(group: _Group) -> Verdict | None:
    if not group.is_short:
        return None
    if not group.has_waited(group.facts.soak):
        return _waiting(f"Waiting for new nodes. {group.size}")
    seen = "Too few new nodes came up" if group.up else "No new node came up"
    return Verdict(GateState.FAILED, f"{seen} in {_span(group.at - group.facts.settled_at)}. {group.size}")


def _nothing_to_judge(group: _Group) -> Verdict:
    facts, wait = group.facts, group.facts.soak
    if not facts.maximum:
        return _unproven("The group's maximum is 0, so no node can launch.")
    if faulty := next((node for node in group.up if node.fault), None):
        seen = f"Slurm has new node {faulty.id} out of service: {faulty.fault}"
    elif absent := next((node for node in group.up if False in (node.joined, node.booted)), None):
        seen = f"New node {absent.id} is up, but has not joined Slurm."
    elif group.new:
        seen = f"No new node has stayed up for {_span(facts.soak)}. They may have been scaled down."
    elif group.running:
        old = _nodes(len(group.running), "old ")
        seen = f"No node has launched since the write. The group runs {old}, which may be busy with jobs."
    else:
        seen, wait = "The group runs no nodes. Submit a job to it to launch one.", min(wait, SHORT_WAIT)
    return _unproven(seen) if group.has_waited(wait) else _waiting(seen)


# The first rule that gives a verdict decides.
_NODE_RULES: tuple[Callable[[_Group], Verdict | None], ...] = (
    _nodes_died,
    _node_works,
    _node_is_soaking,
    _below_minimum,
    _nothing_to_judge,
)


def _waiting(reason: str) -> Verdict:
    return Verdict(GateState.WAITING, reason.strip())


def _unproven(reason: str) -> Verdict:
    return Verdict(GateState.UNPROVEN, reason.strip())


def _nodes(count: int, adjective: str = "") -> str:
    return f"{count:,} {adjective}node{'' if count == 1 else 's'}"


def _span(span: timedelta) -> str:
    seconds = max(int(span.total_seconds()), 0)
    return f"{seconds} s" if seconds < 60 else f"{seconds // 60} min"
