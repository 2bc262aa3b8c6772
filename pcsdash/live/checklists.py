"""Actions on a checklist. A stage that writes only plans a change, which is then applied as usual."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace

from django.conf import settings
from django.db import IntegrityError
from django.utils import timezone

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require
from pcsdash.audit.log import transaction
from pcsdash.changes import actions, drafts, images, planning, undoing
from pcsdash.changes.decision import blocked_by
from pcsdash.changes.journal import refusals_logged
from pcsdash.changes.models import Change, ChangeState, StepState
from pcsdash.changes.situations import family_of, situation_of
from pcsdash.fleet.models import Resource
from pcsdash.live import progress, readers
from pcsdash.live.models import Checklist, Procedure
from pcsdash.live.progress import SCALING
from pcsdash.pcs.edits import Edit
from pcsdash.pcs.facts import instance_types, version_of
from pcsdash.pcs.kinds import ACTIVE, UPDATE_FAILED, Kind, Operation, in_transition
from pcsdash.pcs.patches import InvalidPatch, Patch, expand, restated
from pcsdash.pcs.review import preview, review
from pcsdash.pcs.situation import Notice
from pcsdash.refusals import Invalid, WrongState, checked_text
from pcsdash.slurm import versions

JOBS_DIE = "Every node is terminated, so running jobs die and login sessions end."
_ZERO = {"minInstanceCount": 0, "maxInstanceCount": 0}


def upgrade_choices(cluster: Resource) -> list[str]:
    """The versions within one hop that AWS still accepts."""
    return versions.upgrade_routes(version_of(cluster.spec), timezone.now().date(), settings.END_OF_LIFE)


def upgrade_warnings(cluster: Resource, version: str) -> list[Notice]:
    """What the upgrade's preview will warn of once every group is at zero, to show before any job dies."""
    situation = situation_of(
        Operation.UPDATE, cluster, expand(Kind.CLUSTER, cluster.spec, _upgrading(version))
    )
    stopped = tuple(
        replace(each, spec=each.spec | {SCALING: _ZERO}) if each.kind is Kind.NODE_GROUP else each
        for each in situation.family
    )
    return preview(replace(situation, family=stopped)).warnings


def warnings_ahead(checklist: Checklist) -> list[Notice]:
    """The warnings of a checklist's upgrade, until it is done."""
    is_ahead = checklist.is_upgrade and not (checklist.performed_at or checklist.ended_at)
    return upgrade_warnings(checklist.cluster, checklist.version) if is_ahead else []


def start(
    user: User,
    cluster: Resource,
    procedure: Procedure,
    reason: str,
    *,
    acknowledge: bool,
    version: str = "",
    amis: Mapping[str, str] | None = None,
    parameter: str = "",
) -> Checklist:
    """Start a checklist, unless it is already clear that it could not be finished.

    An upgrade's groups get the AMI that `amis` has for their ID, or else the SSM parameter's.
    """
    require(user, Role.OPERATOR, [cluster.account_id])
    with refusals_logged(user, f"start the {procedure} checklist", cluster.subject):
        if cluster.kind != Kind.CLUSTER or cluster.gone_at:
            raise Invalid("A checklist is for a cluster that exists.")
        if not acknowledge:
            raise WrongState(f"{JOBS_DIE} Acknowledge that first.")
        reason = checked_text("A reason", reason, drafts.MAX_REASON - 100, required=True)
        groups = progress.groups_of(cluster)
        _check_ready(cluster, groups)
        checklist = Checklist(procedure=procedure, account=cluster.account, cluster=cluster, started_by=user)
        checklist.reason, checklist.due_at = reason, timezone.now()
        if checklist.is_upgrade:
            _check_upgrade(cluster, version)
            checklist.version, checklist.amis = version, _checked_amis(groups, amis or {}, parameter)
            checklist.ami_warnings = _ami_warnings(groups, checklist.amis, version)
        elif version or amis or parameter:
            raise Invalid("A secret rotation takes no version and no AMIs.")
        elif not readers.secret_of(cluster):
            raise WrongState(f"{cluster.title} has no secret yet.")
        try:
            with transaction():
                checklist.save()
                progress.note(checklist, "started", f"Started the {checklist}", user.username)
                progress.update(checklist)
        except IntegrityError as error:
            raise WrongState(f"{cluster.title} already has a checklist under way.") from error
    return checklist


def plan_stop(user: User, checklist: Checklist) -> Change:
    """Scale every group to zero, and remember the sizes."""
    with _planning(user, checklist, "stop") as checklist:
        groups = progress.groups_of(checklist.cluster)
        doubted = progress.in_doubt(checklist, groups)
        patches = {
            group: {SCALING: _ZERO} for group in groups if group in doubted or not progress.is_at_zero(group)
        }
        if checklist.stage != "stop" or not patches:
            raise WrongState("There is nothing left to scale to zero.")
        # Days may have passed since the start.
        _check_ready(checklist.cluster, groups)
        if checklist.is_upgrade:
            _check_upgrade(checklist.cluster, checklist.version, list(patches))
        steps = planning.draft_patches(patches)
        if refused := next((step for step in steps if step.state == StepState.SKIPPED), None):
            raise WrongState(f"{refused.name} cannot be scaled to zero, so no group is. {refused.error}")
        change = drafts.save_change(user, steps, _reason(checklist, "Scale to zero"), "")
        # From the steps, because planning has just read the groups again.
        sizes = {
            step.resource.aws_id: step.resource.spec[SCALING]
            for step in steps
            if step.resource and not progress.is_at_zero(step.resource)
        }
        return _adopt(user, checklist, "stop", change, sizes)


def plan_upgrade(user: User, checklist: Checklist) -> Change:
    with _planning(user, checklist, "upgrade") as checklist:
        if checklist.stage != "upgrade":
            raise WrongState("An upgrade is planned once every group is at zero and no instance is left.")
        patches = {checklist.cluster: _upgrading(checklist.version)}
        change = planning.plan_update(user, patches, _reason(checklist, "Upgrade"))
        return _adopt(user, checklist, "upgrade", change)


def plan_restore(user: User, checklist: Checklist) -> Change:
    """Revert the stop, with the new AMIs after an upgrade. Before that, this abandons the procedure."""
    with _planning(user, checklist, "restore") as checklist:
        if in_transition(checklist.cluster.status):
            raise WrongState(
                f"{checklist.cluster.title} is {checklist.cluster.status}. Wait until it settles."
            )
        groups = progress.groups_of(checklist.cluster)
        if not (wanting := progress.unrestored(checklist, groups)):
            raise WrongState("No node group is left to restore.")

        def edits_for(group: Resource) -> list[Edit]:
            # A size that somebody has set since is theirs to keep.
            is_ours = progress.left_at_zero(checklist, [group])
            patch = {SCALING: checklist.sizes[group.aws_id] if is_ours else group.spec[SCALING]}
            if progress.lacking_ami(checklist, [group]):
                patch["amiId"] = checklist.amis[group.aws_id]
            edits = expand(Kind.NODE_GROUP, group.spec, patch)
            if not edits and group.status == UPDATE_FAILED:
                return restated(Kind.NODE_GROUP, group.spec, patch)
            stop = undoing.step_on(group.arn, checklist.stop) if checklist.stop else None
            return undoing.past_expired(stop, edits).edits if stop else edits

        steps = drafts.draft_updates(wanting, edits_for, restoring=checklist.stop is not None)
        drafts.refuse_if_all_skipped(steps)
        reason = _reason(checklist, "Restore the sizes")
        return _adopt(
            user, checklist, "restore", drafts.save_change(user, steps, reason, "", reverts=checklist.stop)
        )


def confirm(user: User, checklist: Checklist) -> Checklist:
    """Let a person confirm a stage that pcsdash cannot check."""
    with _acting(user, checklist, "confirm a stage") as checklist:
        survey = progress.witness(checklist)
        if survey is None or not survey.error:
            raise WrongState("This stage needs no confirmation, as pcsdash can see when it is done.")
        if checklist.stage == "wait":
            progress.mark(
                checklist, "emptied_at", "no instance is left, as confirmed by a person", user.username
            )
        else:
            progress.mark(
                checklist, "performed_at", "the secret is rotated, as confirmed by a person", user.username
            )
    return checklist


def close(user: User, checklist: Checklist) -> Checklist:
    """End a checklist. No node group may still be scaled to zero by it."""
    with _acting(user, checklist, "close") as checklist:
        progress.adopt_retries(checklist)
        _check_no_change_moves(checklist)
        if progress.left_at_zero(checklist, progress.groups_of(checklist.cluster)):
            raise WrongState("Node groups are still at zero. Restore their sizes first.")
        _discard_previews(user, checklist)
        progress.end(checklist, user.username)
    return checklist


@contextmanager
def _acting(user: User, checklist: Checklist, verb: str) -> Iterator[Checklist]:
    """The checklist, taken over from the workers and still open."""
    require(user, Role.OPERATOR, [checklist.account_id])
    with refusals_logged(user, f"{verb} in the {checklist}", checklist.cluster.subject), transaction():
        yield _open(progress.take_over(checklist.pk))


@contextmanager
def _planning(user: User, checklist: Checklist, stage: str) -> Iterator[Checklist]:
    """The checklist, up to date. No transaction is held, because planning waits for AWS."""
    require(user, Role.OPERATOR, [checklist.account_id])
    # The mirror can be minutes behind a group that was resized in the console.
    drafts.refresh(family_of(checklist.cluster_id))
    checklist = progress.catch_up(checklist.pk)
    with refusals_logged(user, f"plan the {stage} of the {checklist}", checklist.cluster.subject):
        _check_no_change_moves(_open(checklist))
        yield checklist


def _adopt(
    user: User, checklist: Checklist, stage: str, change: Change, sizes: Mapping[str, Patch] | None = None
) -> Change:
    """Link the change to its stage. If that is refused, cancel the change so that nobody applies it."""
    try:
        with transaction():
            checklist = _open(progress.take_over(checklist.pk))
            progress.adopt_retries(checklist)
            _check_no_change_moves(checklist)
            _discard_previews(user, checklist)
            setattr(checklist, stage, change)
            checklist.sizes |= sizes or {}
            checklist.save()
    except WrongState:
        actions.cancel(user, change)
        raise
    return change


def _open(checklist: Checklist) -> Checklist:
    if checklist.ended_at:
        raise WrongState(f"The {checklist} has ended.")
    return checklist


def _check_no_change_moves(checklist: Checklist) -> None:
    if change := checklist.change_under_way:
        state = change.get_state_display().lower()
        raise WrongState(f"Change {change.pk} is {state}. Wait for it to end, or cancel it.")


def _discard_previews(user: User, checklist: Checklist) -> None:
    """Discard earlier previews, which are now out of date. A restore may lack the upgrade's AMIs."""
    for change in (each for own in checklist.changes for each in progress.with_retries(own)):
        if change.state == ChangeState.PLANNED:
            actions.cancel(user, change)


def _check_ready(cluster: Resource, groups: list[Resource]) -> None:
    if not cluster.account.writable:
        raise WrongState(drafts.read_only(cluster.account.name))
    for each in (cluster, *(group for group in groups if not progress.is_at_zero(group))):
        if each.status not in (ACTIVE, UPDATE_FAILED):
            raise WrongState(f"{each.title} is {each.status}, so the checklist could not be finished.")


def _check_upgrade(cluster: Resource, version: str, stopping: Collection[Resource] = ()) -> None:
    """A failed group that is `stopping` does not block the upgrade, as that update clears its status."""
    if version not in (choices := upgrade_choices(cluster)):
        offer = f"Choose {' or '.join(choices)}." if choices else "It cannot reach any supported version."
        raise Invalid(f"Slurm {version_of(cluster.spec)} cannot be upgraded to {version[:20]!r}. {offer}")
    edits = expand(Kind.CLUSTER, cluster.spec, _upgrading(version))
    if refusals := review(situation_of(Operation.UPDATE, cluster, edits)).refusals:
        raise Invalid(" ".join(refusal.message for refusal in refusals))
    if blockers := blocked_by(situation_of(Operation.UPDATE, cluster, edits, without=stopping)):
        raise WrongState(f"AWS refuses to upgrade a cluster while {blockers}.")


def _checked_amis(groups: list[Resource], amis: Mapping[str, str], parameter: str) -> dict[str, str]:
    by_id = {group.aws_id: group for group in groups}
    for group_id, ami in amis.items():
        if group_id not in by_id:
            raise Invalid(f"This cluster has no node group with the ID {group_id[:64]!r}.")
        try:
            expand(Kind.NODE_GROUP, by_id[group_id].spec, {"amiId": ami})
        except InvalidPatch as refusal:
            raise Invalid(f"{by_id[group_id].title}: {refusal}") from refusal
    chosen = {group_id: ami for group_id, ami in amis.items() if ami}
    others = [group for group in groups if group.aws_id not in chosen]
    for group, answer in images.resolve(parameter, others).items() if parameter else ():
        if isinstance(answer, Invalid):
            raise answer
        chosen[group.aws_id] = answer
    return chosen


def _ami_warnings(groups: list[Resource], amis: Mapping[str, str], version: str) -> list[dict[str, str]]:
    """Check each group's AMI against the new version now, since the upgrade cannot be undone."""
    choices = {
        group: images.Choice(group.location, ami, instance_types(group.spec), version)
        for group in groups
        if (ami := amis.get(group.aws_id) or group.spec.get("amiId"))
    }
    found = []
    for group, checked in zip(choices, images.check(list(choices.values())), strict=True):
        refusals = checked.review.refusals
        if refusals and group.aws_id in amis:
            raise Invalid(f"{group.title}: {refusals[0].message}")
        notices = [*refusals, *checked.review.warnings]
        found += [asdict(replace(each, message=f"{group.title}: {each.message}")) for each in notices]
    return found


def _upgrading(version: str) -> Patch:
    return {"scheduler": {"version": version}}


def _reason(checklist: Checklist, stage: str) -> str:
    return f"{stage} for the {checklist}: {checklist.reason}"[: drafts.MAX_REASON]
