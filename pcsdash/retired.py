"""Adapters for released functions and classes that pcsdash no longer uses. Only `moved` points here."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import date, datetime

from pcsdash.fleet.findings.rules import Snapshot, findings_in
from pcsdash.fleet.models import Problem, Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.spec import Spec


@dataclass(frozen=True)
class Member:
    pk: int
    kind: Kind
    aws_id: str
    name: str
    status: str
    status_since: datetime
    seen_at: datetime
    spec: Spec

    @property
    def title(self) -> str:
        return f"{self.kind.label.capitalize()} {self.name}"


@dataclass(frozen=True)
class Family:
    cluster: Member
    groups: list[Member]
    queues: list[Member]


@dataclass(frozen=True)
class Region:
    name: str
    families: list[Family]
    today: date
    end_of_life: Mapping[str, date]

    @property
    def members(self) -> Iterator[Member]:
        return (each for it in self.families for each in (it.cluster, *it.groups, *it.queues))


@dataclass(frozen=True)
class Fault:
    member: Member | None
    code: str
    message: str
    advice: str
    severity: Problem.Severity = Problem.Severity.WARNING


def faults_of(region: Region) -> list[Fault]:
    members = {member.pk: member for member in region.members}
    parents = {child.pk: it.cluster.pk for it in region.families for child in (*it.groups, *it.queues)}
    rows = []
    for member in members.values():
        columns = asdict(member)
        rows.append(Resource(read_at=columns.pop("seen_at"), cluster_id=parents.get(member.pk), **columns))
    return [
        Fault(members[it.resource.pk] if it.resource else None, it.code, it.message, it.advice, it.severity)
        for it in findings_in(Snapshot(region.name, rows, region.today, region.end_of_life))
    ]
