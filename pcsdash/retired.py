"""Adapters for released functions and classes that pcsdash no longer uses. Only `moved` points here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date, datetime

from pcsdash.access.models import User
from pcsdash.audit.log import transaction
from pcsdash.audit.models import Event
from pcsdash.aws.calls import Place
from pcsdash.aws.pcs import Receipt
from pcsdash.aws.simulator import denials
from pcsdash.changes.decision import End, News, Send, Unread, Wait, carried_by, decide, mark_of
from pcsdash.changes.models import Step, StepState
from pcsdash.changes.steps import facts_of, poll
from pcsdash.changes.transitions import commit, store_news
from pcsdash.fleet.filtersets import ProblemState
from pcsdash.fleet.findings.rules import Snapshot, findings_in
from pcsdash.fleet.models import Location, Problem, Resource
from pcsdash.fleet.reading import Reading
from pcsdash.live.models import Checklist
from pcsdash.live.progress import catch_up
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.requests import Call
from pcsdash.pcs.spec import Document, Spec
from pcsdash.slurm.catalogue import Scope
from pcsdash.slurm.paste import documents
from pcsdash.slurm.paste.entries import Entry
from pcsdash.slurm.paste.syntaxes import decode
from pcsdash.web.templatetags.audit import recent_happenings

REGIONS_SHOWN = 8
PROBLEM_STATES = tuple(state.value for state in ProblemState)


def denied_among(place: Place, actions: Sequence[str]) -> list[str]:
    return [denial.action for denial in denials(place, actions)]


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


def send(step: Step, location: Location, judged: Reading | None = None) -> None:
    poll(step)


def watch(step: Step, location: Location) -> None:
    poll(step)


def is_overdue(step: Step) -> bool:
    return facts_of(step).is_overdue


def look_again(step: Step, progress: str) -> None:
    commit(
        step, decide(facts_of(step), Unread(progress)) if step.state == StepState.RUNNING else Wait(progress)
    )


def commit_intent(step: Step, call: Call, document: Document | None) -> bool:
    if step.accepted:
        step.renew(tries=0)
    edits = carried_by(call, step.edits) if step.operation == "update" else step.edits
    return commit(step, Send(call, edits, mark_of(document) if document else None))


def commit_accepted(step: Step, receipt: Receipt) -> None:
    """The caller keeps the lease."""
    arn = (receipt.document or {}).get("arn", "")
    with transaction():
        store_news(step, Wait(step.progress, News.ACCEPTED, arn, receipt.request_id))


def commit_turned_away(step: Step, why: str, unsent_since: datetime | None) -> None:
    commit(step, Wait(why, News.TURNED_AWAY, unsent_since=unsent_since))


def end(step: Step, state: StepState, error: str = "", request_id: str = "") -> None:
    landed = (
        [edit for edit in step.edits if edit.moves] if state == StepState.SUCCEEDED else step.landed_edits
    )
    commit(step, End(state, error, request_id, landed))


def tick_all() -> None:
    for pk in list(Checklist.objects.filter(ended_at=None).values_list("pk", flat=True)):
        catch_up(pk)


def read_aws_json(text: str, scope: Scope) -> list[Entry]:
    return documents.entries_in(decode(text) or documents.Document(1, None), scope)


def recent_events(user: User, resource: Resource) -> list[Event]:
    return [event for row in recent_happenings(user, resource, 10) for event in row.events]
