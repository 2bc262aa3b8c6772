"""Incidents: the problems that share one cause, ranked by their harm to jobs.

An incident is not stored. It is worked out from the problems each time, so it can never disagree with them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Hashable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils.text import Truncator, camel_case_to_spaces, capfirst

from pcsdash.fleet.findings.rules import UPDATES_BLOCKED
from pcsdash.fleet.models import Problem
from pcsdash.fleet.problems import STATUS_SOURCE, SYNC_SOURCE
from pcsdash.pcs.kinds import SUSPENDED, Kind, has_failed
from pcsdash.prose import listed

NO_CAPACITY, LEFT_AT_ZERO = "QueueWithoutCapacity", "LeftAtZero"
_CLUSTER_QUOTA = "NearClusterQuota"
_ERROR, _WARNING = Problem.Severity.ERROR.value, Problem.Severity.WARNING.value


class Harm(IntEnum):
    """What an incident does to jobs, worst first."""

    JOBS_STOPPED = 1
    JOBS_AT_RISK = 2
    ERROR = 3
    WARNING = 4
    UPKEEP = 5

    @property
    def word(self) -> str:
        return self.name.lower()


class Reach(Enum):
    """Which problems of one code are one incident."""

    NODES = "those that say why one node group lacks nodes, whatever their code"
    CLUSTER = "those in one cluster"
    FLEET = "all"


class Rule(NamedTuple):
    harm: Harm
    reach: Reach
    one: str = ""  # what follows a resource's name in a title. Without it, the message is the title.
    many: str = ""  # what follows a count, as in "3 clusters"
    topic: str = ""  # a pattern that finds, in the message, the value for `{}`. Each value is an incident.


def _rule(harm: Harm, reach: Reach, words: str = "", topic: str = "") -> Rule:
    """In `words`, "is|are" gives the singular and the plural."""
    one, many = (re.sub(r"(\w+)\|(\w+)", form, words) for form in (r"\1", r"\2"))
    return Rule(harm, reach, one, many, topic)


_STOPPED, _AT_RISK, _UPKEEP = Harm.JOBS_STOPPED, Harm.JOBS_AT_RISK, Harm.UPKEEP
_NODES, _CLUSTER, _FLEET = Reach
_SLURM, _NEAR = r"^Slurm (\S+)", "is|are near the default quota of"
# A code needs no row: see `_classify`. Of the problems of one incident, the earliest row names the cause.
RULES = {
    SUSPENDED: _rule(_STOPPED, _CLUSTER, "is|are suspended"),
    LEFT_AT_ZERO: _rule(_STOPPED, _CLUSTER, "has|have node groups that a checklist left at zero"),
    "CREATE_FAILED": _rule(Harm.ERROR, _CLUSTER, "could not be created"),
    "UPDATE_FAILED": _rule(Harm.ERROR, _CLUSTER, "failed to update"),
    "DELETE_FAILED": _rule(Harm.ERROR, _CLUSTER, "could not be deleted"),
    "CapacityBlockExpired": _rule(_AT_RISK, _NODES, "has|have a Capacity Block that has ended"),
    "LaunchesFailing": _rule(_AT_RISK, _NODES, "cannot launch nodes"),
    "NodesChurning": _rule(_AT_RISK, _NODES, "keeps|keep losing nodes soon after launch"),
    "BelowMinimum": _rule(_AT_RISK, _NODES, "runs|run fewer nodes than its|their minimum"),
    NO_CAPACITY: _rule(_STOPPED, _CLUSTER, "can run no job"),
    "CapacityBlockEnding": _rule(_AT_RISK, _CLUSTER, "has|have a Capacity Block that ends soon"),
    "RestoreFailed": _rule(_AT_RISK, _FLEET, "has|have not been restored after change {}", r"change (\d+)"),
    "SlurmGraceOver": _rule(_AT_RISK, _FLEET, "runs|run Slurm {}, which AWS may suspend at any time", _SLURM),
    UPDATES_BLOCKED: _rule(Harm.WARNING, _CLUSTER, "cannot be updated"),
    "NodeDrained": _rule(Harm.WARNING, _CLUSTER, "has|have nodes out of service"),
    "CapacityBlockUnused": _rule(
        Harm.WARNING, _CLUSTER, "has|have a Capacity Block that is paid for but unused"
    ),
    "CapacityBlockTooSmall": _rule(_UPKEEP, _FLEET, "has|have a maximum above the size of a Capacity Block"),
    "StuckInTransition": _rule(Harm.WARNING, _CLUSTER, "has|have been in transition for over 30 minutes"),
    "SeveralDefaultQueues": _rule(Harm.WARNING, _FLEET, "has|have more than one default queue"),
    "VcpuQuotaTooLow": _rule(Harm.WARNING, _FLEET, "has|have too low a vCPU quota for its|their node groups"),
    "SlurmEndOfLife": _rule(Harm.WARNING, _FLEET, "runs|run Slurm {}, which is past its end of life", _SLURM),
    "SlurmNearEndOfLife": _rule(_UPKEEP, _FLEET, "runs|run Slurm {}, which is near its end of life", _SLURM),
    "BaselineDeparture": _rule(_UPKEEP, _FLEET, "departs|depart from the baseline {}", "(“.*?”)"),
    _CLUSTER_QUOTA: _rule(_UPKEEP, _FLEET, "is|are near the quota of clusters"),
    "NearNodeGroupQuota": _rule(_UPKEEP, _FLEET, f"{_NEAR} node groups"),
    "NearQueueQuota": _rule(_UPKEEP, _FLEET, f"{_NEAR} queues"),
    "NearInstanceLimit": _rule(_UPKEEP, _FLEET, "is|are near the instance limit of its|their size"),
    "NearTagQuota": _rule(_UPKEEP, _FLEET, "is|are near the limit on tags"),
}
_UNREADABLE = _rule(Harm.ERROR, _FLEET, "cannot be read")
_ERROR_INFO = _rule(Harm.ERROR, _CLUSTER, "has|have an error")
_QUOTA_REACHED = _rule(_UPKEEP, _FLEET, "is|are at or over the quota of clusters")
# For a code with no row, by severity. An error is about its own cluster; the same warning in many is a chore.
_OTHERS = {_ERROR: _rule(Harm.ERROR, _CLUSTER), _WARNING: _rule(Harm.WARNING, _FLEET)}
_PLACES = {code: place for place, code in enumerate(RULES)}


class Member(NamedTuple):
    """A problem, as plain values: a page may group thousands, and models would cost several times as much."""

    pk: int
    source: str
    code: str
    message: str
    severity: str
    first_seen: str  # in UTC. Parsing thousands would take a fifth of the overview's time.
    acknowledged_by: str
    account_id: str | None
    account_name: str | None
    region: str | None
    resource_id: int | None
    kind: str | None
    name: str | None
    parent_id: int | None
    parent_name: str | None
    is_status: bool  # a resource's status, and not an entry of its errorInfo or a finding
    rule: Rule
    topic: str

    @property
    def cluster_id(self) -> int | None:
        return self.parent_id or self.resource_id

    @property
    def noun(self) -> str:
        return Kind(self.kind).label if self.kind else "region"

    @property
    def full_name(self) -> str:
        if self.name:
            return f"{self.parent_name} / {self.name}" if self.parent_name else self.name
        return f"{self.region} of {self.account_name}" if self.region else ""

    @property
    def phrase(self) -> str:
        """What is wrong, to follow the name of what it is about."""
        if self.rule.one:
            return " " + self.rule.one.replace("{}", self.topic)
        return ": " + Truncator(self.message.split(". ")[0].removesuffix(".")).chars(160)


_COLUMNS = (
    *("pk", "source", "code", "message", "severity", Cast("first_seen", TextField())),
    *("acknowledged_by", "account_id", "account__name", "location__region"),
    *("resource_id", "resource__kind", "resource__name", "resource__cluster_id", "resource__cluster__name"),
)


@lru_cache(maxsize=4096)
def _classify(source: str, code: str, message: str, severity: str) -> tuple[bool, Rule, str]:
    """The last three fields of a Member."""
    is_status = source == STATUS_SOURCE and (code == SUSPENDED or has_failed(code))
    if source == SYNC_SOURCE:
        rule = _UNREADABLE
    elif source == STATUS_SOURCE and not is_status:
        rule = _ERROR_INFO
    elif code == _CLUSTER_QUOTA and _has_reached_quota(message):
        rule = _QUOTA_REACHED
    else:
        rule = RULES.get(code) or _OTHERS[severity]
    found = re.search(rule.topic, message) if rule.topic else None
    return is_status, rule, found[1] if found else ""


def _has_reached_quota(message: str) -> bool:
    found = re.search(r"(\d+) clusters .* quota is (\d+)", message)
    return found is not None and int(found[1]) >= int(found[2])


def titled_with(word: str) -> Q:
    """The problems whose title has this text, besides what it takes from a resource or a message."""

    def says(rule: Rule) -> bool:
        return word.lower() in f"{rule.one} {rule.many}".lower()

    found = Q(code__in=[code for code, rule in RULES.items() if says(rule)])
    for rule, problems in (
        (_UNREADABLE, Q(source=SYNC_SOURCE)),
        (_ERROR_INFO, Q(source=STATUS_SOURCE) & ~Q(code__in=list(RULES))),
        (_QUOTA_REACHED, Q(code=_CLUSTER_QUOTA)),
    ):
        if says(rule):
            found |= problems
    of_a_region = Q(resource=None, location__isnull=False)
    if word.lower() not in ("region", "of"):
        of_a_region &= Q(location__region__icontains=word) | Q(account__name__icontains=word)
    return found | of_a_region


@dataclass(frozen=True)
class Incident:
    members: list[Member]  # the cause first, and then what it explains
    causes: list[Member]  # the first problem on each resource or region that has the cause
    effects: list[Member]  # the problems that follow from a cause

    @property
    def lead(self) -> Member:
        return self.members[0]

    @property
    def id(self) -> int:
        return self.lead.pk

    @property
    def problems(self) -> list[int]:
        return [member.pk for member in self.members]

    def only(self, problems: Container[int]) -> "Incident":
        """The part of it that these problems make, of which it must have one."""
        return _grouped([member for member in self.members if member.pk in problems])[0]

    def is_implied(self, problems: Collection[int]) -> bool:
        """Whether these of its problems only follow from its cause, and do no more harm than that."""
        lead = self.lead
        same_shortage = self.members[1:] if lead.rule.reach is Reach.NODES else []
        implied = {each.pk for each in (*self.effects, *same_shortage) if each.rule.harm >= lead.rule.harm}
        return implied.issuperset(problems)

    @cached_property
    def harm(self) -> Harm:
        return min(member.rule.harm for member in self.members)

    @property
    def severity(self) -> str:
        """That of its worst problem. One that stops jobs is always an error."""
        is_error = self.harm is Harm.JOBS_STOPPED or any(each.severity == _ERROR for each in self.members)
        return _ERROR if is_error else _WARNING

    @cached_property
    def first_seen(self) -> datetime:
        return datetime.fromisoformat(min(member.first_seen for member in self.members)).replace(tzinfo=UTC)

    @cached_property
    def acknowledged_by(self) -> str:
        """Who acknowledged it, or "" if any of its problems is not acknowledged."""
        return self.lead.acknowledged_by if all(each.acknowledged_by for each in self.members) else ""

    @property
    def title(self) -> str:
        lead, number = self.lead, len(self.causes)
        if not lead.full_name:
            more = f" (and {number - 1:,} more like it)" if number > 1 else ""
            return lead.phrase.removeprefix(": ").strip() + more
        if number > 1:
            nouns = {member.noun for member in self.causes}
            counted = f"{number:,} {lead.noun if len(nouns) == 1 else 'resource'}s"
            if lead.parent_name and len({member.cluster_id for member in self.causes}) == 1:
                counted += f" of {lead.parent_name}"
            if lead.rule.many:
                return f"{counted} {lead.rule.many.replace('{}', lead.topic)}"
            return f"{counted}: {camel_case_to_spaces(lead.code).replace('_', '')}"
        return f"{lead.noun.capitalize()} {lead.full_name}{lead.phrase}{self._stoppage}"

    @property
    def _stoppage(self) -> str:
        queues = [each.name or "" for each in self.effects if each.code == NO_CAPACITY]
        if not queues or self.lead.rule.harm is Harm.JOBS_STOPPED:
            return ""
        return f", so {'queues' if queues[1:] else 'queue'} {listed(queues)} can run no job"

    @property
    def detail(self) -> str:
        """What the title leaves out: which resources, or the reason in AWS's or the check's own words."""
        if len(self.causes) > 1:
            names = [member.full_name or member.message for member in self.causes[:4]]
            rest = len(self.causes) - len(names)
            return listed([*names, f"{rest:,} more"] if rest else names)
        if reason := next((each for each in self.members if each.rule is _ERROR_INFO), None):
            return reason.message
        if self.lead.code == SUSPENDED and not self.lead.parent_id:
            return "AWS has stopped its controller and nodes."
        message = self.lead.message
        if self.lead.code == NO_CAPACITY:
            return capfirst(message.partition(": ")[2])
        if self.lead.code == UPDATES_BLOCKED:
            return capfirst(message.partition(" while ")[2])
        # Some messages begin with what the title says.
        opening = self.lead.phrase.lstrip(": ") + "."
        if self.lead.rule.one:
            return "" if self.lead.is_status else message.rpartition(opening)[2].strip()
        return "" if f"{message}." == opening else message.removeprefix(opening).strip()

    @property
    def place(self) -> str:
        """Its account and region, as far as its problems share them."""
        accounts = {member.account_name for member in self.members}
        if len(accounts) > 1:
            return f"{len(accounts)} accounts"
        regions = {member.region for member in self.members}
        return ", ".join(filter(None, (*accounts, *(regions if len(regions) == 1 else ()))))


def incidents_in(problems: QuerySet[Problem]) -> list[Incident]:
    """Worst first. Within one degree of harm: unacknowledged first, then errors, then the newest."""
    incidents = _grouped(_members(problems))
    return sorted(
        incidents, key=lambda each: (each.harm, bool(each.acknowledged_by), each.severity != _ERROR, -each.id)
    )


def each_alone(problems: Iterable[Problem]) -> dict[int, Incident]:
    """By ID, each problem as an incident of its own, which gives it a title, a detail and a harm."""
    members = _members(Problem.objects.filter(pk__in=[problem.pk for problem in problems]))
    return {member.pk: Incident([member], [member], []) for member in members}


def _members(problems: QuerySet[Problem]) -> list[Member]:
    return [Member._make(row + _classify(*row[1:5])) for row in problems.order_by().values_list(*_COLUMNS)]


def worst_by_resource(incidents: Iterable[Incident]) -> dict[int, tuple[Incident, Member]]:
    """Each resource's worst incident, with the problem that names it. A cluster has its children's too."""
    worst: dict[int, tuple[Incident, Member]] = {}
    for incident in incidents:
        for member in incident.members:
            for pk in filter(None, (member.resource_id, member.parent_id)):
                worst.setdefault(pk, (incident, member))
    return worst


def _grouped(members: list[Member]) -> list[Incident]:
    members.sort(key=lambda each: (not each.is_status, _PLACES.get(each.code, len(_PLACES)), each.pk))
    by_cluster = defaultdict(list)
    for member in members:
        if member.cluster_id and (member.is_status or member.code == LEFT_AT_ZERO):
            by_cluster[member.cluster_id].append(member)
    own: defaultdict[Hashable, list[Member]] = defaultdict(list)
    effects: defaultdict[Hashable, list[Member]] = defaultdict(list)
    for member in members:
        suspects = by_cluster.get(member.cluster_id or 0)
        if suspects and (cause := _cause_of(member, suspects)):
            # A child's status may itself follow from its cluster's, which nothing explains.
            effects[_key(_cause_of(cause, suspects) or cause)].append(member)
        else:
            own[_key(member)].append(member)
    return [Incident([*found, *effects[key]], _one_each(found), effects[key]) for key, found in own.items()]


def _one_each(members: list[Member]) -> list[Member]:
    first: dict[Hashable, Member] = {}
    for member in members:
        first.setdefault(member.resource_id or (member.full_name or member.pk,), member)
    return list(first.values())


def _key(member: Member) -> Hashable:
    """Problems with one key are one incident."""
    rule = member.rule
    if member.source == STATUS_SOURCE:
        return STATUS_SOURCE, member.resource_id
    if rule.reach is _NODES:
        return rule.reach, member.resource_id
    return (
        member.source,
        member.code,
        rule.one,
        member.topic,
        member.cluster_id if rule.reach is _CLUSTER else None,
    )


def _cause_of(member: Member, suspects: list[Member]) -> Member | None:
    """The failed status or stopped checklist, in the same cluster, that explains this problem."""
    for suspect in suspects:
        if suspect is not member and _explains(suspect, member):
            return suspect
    return None


def _explains(cause: Member, effect: Member) -> bool:
    lacks_nodes = effect.rule.reach is Reach.NODES
    if cause.code == LEFT_AT_ZERO:
        return effect.code == NO_CAPACITY and "has a maximum of 0" in effect.message
    if cause.parent_id is None:
        # A child's failed status has a cause of its own, unless it is the same as its cluster's.
        is_down = cause.code in (SUSPENDED, "DELETE_FAILED") and effect.parent_id is not None
        return is_down and (effect.code in (cause.code, NO_CAPACITY) or lacks_nodes)
    if lacks_nodes or (effect.rule is _ERROR_INFO and cause.code == SUSPENDED):
        return effect.resource_id == cause.resource_id
    named = f"{cause.noun} {cause.name} is {cause.code}"
    return effect.code in (UPDATES_BLOCKED, NO_CAPACITY) and named in effect.message
