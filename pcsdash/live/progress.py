"""Updates a checklist from the mirror, so that work done outside pcsdash counts too."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from operator import itemgetter

from django.utils import timezone

from pcsdash.audit.log import SYSTEM, log, transaction
from pcsdash.changes import waves
from pcsdash.changes.models import Change, ChangeState, StepState
from pcsdash.fleet.models import Problem, Resource
from pcsdash.fleet.problems import Finding, reconcile
from pcsdash.live import readers, surveys
from pcsdash.live.models import Census, Checklist, Survey, Topic
from pcsdash.pcs.facts import version_of
from pcsdash.pcs.fields import MAXIMUM, MINIMUM
from pcsdash.pcs.kinds import ACTIVE, UPDATE_FAILED, Kind, in_transition
from pcsdash.pcs.paths import dig
from pcsdash.prose import listed
from pcsdash.slurm.versions import at_least

SOURCE = "checklist"
STALLED = timedelta(hours=2)
SCALING = "scalingConfiguration"


def poll(pk: int) -> None:
    """A worker's turn at a checklist, if it is due."""
    if not (checklist := Checklist.claim(pk)):
        return
    # Two transactions, so that a region's lock and a change's are never held together.
    with transaction():
        checklist.renew()
        update(checklist)
    with transaction():
        checklist.release()
        # A sweep takes a row that has not moved for one that is still queued.
        Checklist.objects.filter(pk=pk).exclude(due_at=None).update(due_at=timezone.now())
        _withdraw_outdated(checklist)


def catch_up(pk: int) -> Checklist:
    """Do the same at once, for a person who is about to act on it."""
    with transaction():
        update(take_over(pk))
    with transaction():
        _withdraw_outdated(checklist := take_over(pk))
    return checklist


def take_over(pk: int) -> Checklist:
    """The checklist, for this transaction alone. A worker that had claimed it loses its lease, and stops."""
    Checklist.objects.filter(pk=pk).update(lease=None, leased_until=None)
    return Checklist.objects.get(pk=pk)


def groups_of(cluster: Resource) -> list[Resource]:
    return list(cluster.children.live().filter(kind=Kind.NODE_GROUP).defer("document").order_by("name"))


def is_at_zero(group: Resource) -> bool:
    return not dig(group.spec, MAXIMUM)


def left_at_zero(checklist: Checklist, groups: list[Resource]) -> list[Resource]:
    return [group for group in groups if group.aws_id in checklist.sizes and is_at_zero(group)]


def in_doubt(checklist: Checklist, groups: list[Resource]) -> list[Resource]:
    """The groups whose size is uncertain. After a failed update, PCS may show a size not in effect."""
    return [group for group in groups if group.aws_id in checklist.sizes and group.status == UPDATE_FAILED]


def lacking_ami(checklist: Checklist, groups: list[Resource]) -> list[Resource]:
    """The groups that did not get their new AMI in the upgrade, unless someone has set another since."""
    old = checklist.old_amis
    return [group for group in groups if group.aws_id in old and old[group.aws_id] == group.spec.get("amiId")]


def unrestored(checklist: Checklist, groups: list[Resource]) -> list[Resource]:
    """The groups still to restore. Failed ones come last, so that they cannot block the others."""
    wanting = {
        *left_at_zero(checklist, groups),
        *lacking_ami(checklist, groups),
        *in_doubt(checklist, groups),
    }
    return sorted(wanting, key=lambda group: (group.status == UPDATE_FAILED, group.name))


def witness(checklist: Checklist) -> Survey | None:
    """The survey that shows when the current stage is done, for the stages that pcsdash only watches."""
    topic = {"wait": Topic.INSTANCES, "rotate": Topic.SECRET}.get(checklist.stage)
    return surveys.ask([(topic, checklist.cluster)])[0] if topic else None


def update(checklist: Checklist) -> None:
    """Bring a checklist and its problem up to date, after claiming it or taking it over."""
    if checklist.ended_at:
        return
    # Before any survey's row, as a worker that stores one takes the locks in this order.
    checklist.cluster.location.hold()
    groups = groups_of(checklist.cluster)
    if checklist.cluster.gone_at:
        end(checklist)
        return
    adopt_retries(checklist)
    if not checklist.performed_at:
        _remember_sizes(checklist, groups)
        _follow_stop(checklist, groups)
        if _is_upgraded(checklist) if checklist.is_upgrade else _is_rotated(checklist):
            checklist.old_amis = {
                group.aws_id: group.spec.get("amiId")
                for group in groups
                if checklist.amis.get(group.aws_id) not in (None, group.spec.get("amiId"))
            }
            mark(
                checklist,
                "performed_at",
                "Slurm is upgraded" if checklist.is_upgrade else "the secret is rotated",
            )
    given_up = checklist.restore is not None and checklist.restore.state == ChangeState.SUCCEEDED
    # A stop that has not ended would leave groups at zero with nobody watching.
    is_quiet = _are_settled(groups) and all(
        change.ended_at for change in (checklist.stop, checklist.upgrade) if change
    )
    if (checklist.performed_at or given_up) and is_quiet and not unrestored(checklist, groups):
        end(checklist)
    else:
        _report(checklist, groups)


def mark(checklist: Checklist, column: str, what: str, actor: str = SYSTEM) -> None:
    setattr(checklist, column, timezone.now())
    checklist.save()
    note(checklist, "ticked", f"In the {checklist}, {what}", actor)


def end(checklist: Checklist, actor: str = SYSTEM) -> None:
    checklist.ended_at, checklist.due_at = timezone.now(), None
    checklist.save()
    _report(checklist, [])
    note(checklist, checklist.stage, f"The {checklist} is {checklist.stage}", actor)


def note(checklist: Checklist, verb: str, summary: str, actor: str) -> None:
    about = checklist.cluster.subject
    log(
        f"checklist.{verb}",
        summary,
        actor=actor,
        about=about,
        checklist=checklist.pk,
        reason=checklist.reason,
    )


def with_retries(change: Change) -> list[Change]:
    """The change, the one that it retries, and all other retries of that, oldest first."""
    while change.retries:
        change = change.retries
    found = [change]
    for each in found:
        found += each.retried_by.all()
    return sorted(found, key=lambda each: each.pk)


def adopt_retries(checklist: Checklist) -> None:
    """Once the retry of a stage's change is applied, it is that stage's change."""
    for stage in ("stop", "upgrade", "restore"):
        if (current := getattr(checklist, stage)) is None:
            continue
        since = current.applied_at or current.planned_at
        applied = [(each.applied_at, each) for each in with_retries(current) if each.applied_at]
        for _, retry in sorted((pair for pair in applied if pair[0] > since), key=itemgetter(0)):
            setattr(checklist, stage, retry)
            if stage == "stop":
                checklist.sizes |= _sizes_before(retry)
            checklist.save()
            note(checklist, "retried", f"The {checklist} continues with {retry}", SYSTEM)


def _sizes_before(stop: Change) -> dict[str, dict[str, int]]:
    """The sizes that a stop's preview found. A count that it does not edit was already zero."""
    sizes = {}
    for step in stop.steps.exclude(resource=None).select_related("resource"):
        before = {edit.path: edit.before for edit in step.edits}
        if step.resource and before.get(MAXIMUM):
            sizes[step.resource.aws_id] = {path[-1]: before.get(path, 0) for path in (MINIMUM, MAXIMUM)}
    return sizes


def _withdraw_outdated(checklist: Checklist) -> None:
    """Cancel the unsent steps of a stage that no longer applies, even if they have been approved."""
    stop = checklist.stop if checklist.performed_at or checklist.ended_at else None
    upgrade = checklist.upgrade if checklist.stage != "upgrade" else None
    outdated = [each for change in (stop, upgrade) if change for each in with_retries(change)]
    for change in (waves.locked(each.pk) for each in outdated if not each.ended_at):
        if change.ended_at:
            continue
        waves.skip_unsent(change, f"The {checklist} is no longer at this stage.")
        if not change.steps.filter(state=StepState.RUNNING).exists():
            waves.finish(change, ChangeState.CANCELLED)


def _remember_sizes(checklist: Checklist, groups: list[Resource]) -> None:
    """Record each size before the group is scaled to zero, which may be done in the console."""
    sizes = {group.aws_id: group.spec[SCALING] for group in groups if not is_at_zero(group)}
    if not sizes.keys() <= checklist.sizes.keys():
        checklist.sizes = sizes | checklist.sizes
        checklist.save()


def _follow_stop(checklist: Checklist, groups: list[Resource]) -> None:
    if not all(map(is_at_zero, groups)) or in_doubt(checklist, groups):
        if checklist.stopped_at:
            checklist.stopped_at = checklist.emptied_at = None
            checklist.save()
            note(checklist, "unticked", f"In the {checklist}, a node group is no longer at zero", SYSTEM)
        return
    if not checklist.stopped_at and _are_settled(groups):
        mark(checklist, "stopped_at", "every node group is at zero")
    if checklist.stopped_at:
        _follow_instances(checklist, groups, checklist.emptied_at or checklist.stopped_at)


def _follow_instances(checklist: Checklist, groups: list[Resource], since: datetime) -> None:
    """Only a count taken after the last completed stage is valid: until then, a job could start a node."""
    (survey,) = surveys.ask([(Topic.INSTANCES, checklist.cluster)])
    if not survey.read_at or survey.read_at <= since:
        return
    present = list(Census.objects.filter(group__in=groups).values_list("present", flat=True))
    if checklist.emptied_at and any(present):
        checklist.emptied_at = None
        checklist.save()
        note(checklist, "unticked", f"In the {checklist}, an instance is still running", SYSTEM)
    elif not checklist.emptied_at and not any(present) and len(present) == len(groups):
        mark(checklist, "emptied_at", "no instance is left")


def _is_upgraded(checklist: Checklist) -> bool:
    cluster = checklist.cluster
    return cluster.status == ACTIVE and at_least(version_of(cluster.spec), checklist.version)


def _is_rotated(checklist: Checklist) -> bool:
    """Either source is enough. The cluster's document may never name the new version, and we may be denied
    the secret, so a version is new only if neither source named it at the start.
    """
    (survey,) = surveys.ask([(Topic.SECRET, checklist.cluster)])
    seen = {"cluster": readers.secret_of(checklist.cluster).get("secretVersion")}
    if survey.read_at and survey.read_at > checklist.started_at:
        seen["secret"] = survey.data["current"]
    first = {name: version for name, version in seen.items() if version} | checklist.secret_versions
    if first != checklist.secret_versions:
        checklist.secret_versions = first
        checklist.save()
    return any(version and version not in first.values() for version in seen.values())


def _are_settled(groups: list[Resource]) -> bool:
    return not any(in_transition(group.status) for group in groups)


def _report(checklist: Checklist, groups: list[Resource]) -> None:
    reconcile(SOURCE, checklist.cluster.location, _findings(checklist, groups), among=[checklist.cluster])


def _findings(checklist: Checklist, groups: list[Resource]) -> Iterator[Finding]:
    if stopped := left_at_zero(checklist, groups):
        times = (checklist.started_at, checklist.stopped_at, checklist.emptied_at, checklist.performed_at)
        is_stalled = timezone.now() - max(filter(None, times)) > STALLED
        names = listed(group.name for group in stopped)
        yield Finding(
            "LeftAtZero",
            f"The {checklist} is half way: no node can run in {names} until the sizes are restored.",
            checklist.cluster,
            severity=Problem.Severity.ERROR if is_stalled else Problem.Severity.WARNING,
            advice="Open the checklist from the cluster's page. Finish it, or give up and restore the sizes.",
        )
