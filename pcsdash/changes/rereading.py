"""Reading from AWS what a step's next decision needs, and no more."""

from dataclasses import replace
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from pcsdash.audit.log import transaction
from pcsdash.aws import pcs
from pcsdash.aws.calls import ready
from pcsdash.aws.credentials import Patience
from pcsdash.aws.errors import AwsError, NoAnswer, Throttled
from pcsdash.changes import drafts
from pcsdash.changes.decision import Facts, Phase, Read, StillBusy, Unread, is_settled
from pcsdash.changes.models import Step
from pcsdash.changes.models.change import MOVING, UNSENT
from pcsdash.changes.situations import situation_of, situation_of_new
from pcsdash.changes.transitions import take_lock
from pcsdash.fleet.crawl import Crawl
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.reading import Reading, read
from pcsdash.fleet.record import record
from pcsdash.pcs.edits import Edit, diff, load_edits
from pcsdash.pcs.kinds import TRANSITIONS, Address, Kind, Operation
from pcsdash.pcs.situation import Relative
from pcsdash.text import storable

LOCKED = Unread("Waiting for another change to finish here.")


class Overtaken(Exception):
    """The mirror has a newer state than was just read, so nothing may be built or judged on the read."""


def read_for(step: Step, facts: Facts) -> Read | StillBusy | Unread:
    """A waiting step costs one Get at most. A step that may send takes its lock and reads its cluster."""
    if step.location is None or not (facts.may_send or facts.has_open_call):
        return Unread("There is nothing to send or to follow.")
    if not step.lock and (Step.objects.filter(lock=step.lock_name).exists() or _follows_a_restore(step)):
        return LOCKED
    try:
        return _still_busy(step, facts, step.location) or _read_afresh(step, facts, step.location)
    except Overtaken:
        return Unread("AWS's last answer was out of date, so it will be read again.")
    except AwsError as error:
        if facts.phase is not Phase.UNSENT or isinstance(error, Throttled | NoAnswer):
            return Unread(f"Cannot reach it just now. {error}")
        return Unread(str(error), is_final=True, request_id=error.request_id)


def _follows_a_restore(step: Step) -> bool:
    """A restore that is due goes before a later one, and before a temporary change of its target.

    Otherwise one could take the other's value for somebody's edit, or undo it.
    """
    change = step.change
    if not (change.is_restore or change.restore_at) or change.overridden_freezes:
        return False
    others = Step.objects.filter(resource=step.resource_id, arn=step.arn, state__in=UNSENT)
    restores = others.filter(change__is_restore=True, change__state__in=MOVING)
    return (restores.filter(change__lt=change) if change.is_restore else restores).exists()


def _still_busy(step: Step, facts: Facts, location: Location) -> StillBusy | None:
    """Ask whether what the step last saw in transition still is. If so, there is nothing to record."""
    resources = location.resources.live().order_by("name")
    if facts.has_open_call and facts.mark is None and not facts.is_tagging:
        busy = [each for each in resources.filter(arn=step.arn) if not is_settled(each.status)]
    elif facts.phase is Phase.UNSENT and facts.progress:
        family = Q(arn=step.cluster_arn) | Q(cluster__arn=step.cluster_arn)
        wanted = family if step.cluster_arn else Q(kind=Kind.CLUSTER, status="CREATING")
        busy = list(resources.filter(wanted, status__in=TRANSITIONS))
    else:
        return None
    if busy:
        document = pcs.get(location.place(Patience.INTERACTIVE), busy[0].address)
        if document and document["status"] == busy[0].status:
            return StillBusy([each.relative for each in busy])
    return None


def _read_afresh(step: Step, facts: Facts, location: Location) -> Read | Unread:
    if facts.may_send:
        # The lock comes before the read, or another step could write between the read and our call.
        if not take_lock(step):
            return LOCKED
        # Loading the writer's credentials can take seconds, which must not come between the two either.
        ready(step.writer, "pcs")
    if not step.arn:
        return _read_for_create(step, facts, location)
    later_deletes = []
    if facts.may_send:
        read_family(step, location)
        later_deletes = _later_deletes(step)
    reading = read_target(step, location)
    if reading.document is None:
        return Read(None, {})
    resource = Resource.objects.get(arn=step.arn)
    # Tags that the step leaves alone may be unreadable. Then the last that were read stand in.
    spec = reading.spec if reading.tags is not None else reading.spec | {"tags": resource.spec["tags"]}
    asked = [*facts.edits, *facts.carried]
    dropped = [edit for edit in load_edits(resource.expected_edits) if edit not in asked]
    found = Read(reading.document, spec, dropped=dropped, started=reading.started)
    if not facts.may_send:
        return found
    # The mirror may have kept another read. The call is built on ours, so ours is the one to judge.
    resource.status, resource.spec = reading.document["status"], spec
    situation = situation_of(facts.operation, resource, [], restoring=step.change.restores)
    return replace(found, situation=situation, later_deletes=later_deletes)


def _later_deletes(step: Step) -> list[tuple[Relative, list[Edit]]]:
    """Each gets its own Get, since a listing need not show that a resource has changed."""
    if step.operation != Operation.DELETE:
        return []
    steps = step.change.steps.filter(operation=Operation.DELETE, position__gt=step.position)
    edits = {each.arn: each.edits for each in steps}
    targets = Resource.objects.live().filter(arn__in=edits).order_by("pk")
    drafts.refresh(list(targets))
    step.renew()
    return [(target.relative, edits[target.arn]) for target in targets.all()]


def _read_for_create(step: Step, facts: Facts, location: Location) -> Read | Unread:
    """Without a reply there is no ARN, so what an unanswered create made is found by its name."""
    cluster = read_family(step, location)
    if cluster and cluster.gone_at:
        return Unread(f"{cluster.title} no longer exists.", is_final=True)
    situation = situation_of_new(location, facts.kind, cluster, facts.edits)
    namesakes = location.resources.live().filter(kind=step.kind, cluster=cluster, name=step.name)
    if facts.has_open_call and (made := namesakes.first()):
        return Read(made.document, made.spec, situation)
    return Read(None, {}, situation)


def read_target(step: Step, location: Location) -> Reading:
    """Read the step's target from AWS. Raises an AwsError, or Overtaken."""
    parts = step.arn.split("/")
    address = Address(Kind(step.kind), parts[1], parts[-1])
    reading = read(location.place(Patience.INTERACTIVE), address, step.arn)
    row = Resource.objects.filter(arn=step.arn)
    with transaction():
        record(location, [reading])
        if (resource := row.first()) and not _agrees(resource, reading):
            raise Overtaken
        # A sync's read that overlapped ours may be the older of the two, though it began later. If it were
        # recorded once the step has ended, our own write would show as undone and redone by somebody else.
        row.update(read_at=timezone.now())
    if reading.tags_error and step.operation == Operation.UPDATE and any(e.is_tag for e in step.edits):
        raise reading.tags_error
    return reading


def read_family(step: Step, location: Location) -> Resource | None:
    """Bring the step's cluster and its children, or for a new cluster the region's others, up to date."""
    cluster = Resource.objects.filter(arn=step.cluster_arn).first()
    with Crawl(location, location.place(Patience.INTERACTIVE), step.renew) as crawl:
        if cluster:
            crawl.family(cluster)
            cluster.refresh_from_db()
        else:
            crawl.everything(children=False)
    for failure in crawl.failures:
        if not failure.only_tags:
            raise failure.error
    return cluster


def _agrees(resource: Resource, reading: Reading) -> bool:
    if reading.document is None or resource.gone_at:
        return reading.document is None and resource.gone_at is not None
    edits = diff(Kind(resource.kind), resource.spec, storable(reading.spec))
    return (
        resource.status == reading.document["status"]
        and resource.modified_at == datetime.fromisoformat(reading.document["modifiedAt"])
        and all(edit.is_tag and reading.tags is None for edit in edits)
    )
