"""The edits that undo a step, in a revert or a restore, given what other changes have done to its target."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from pcsdash.changes import waves
from pcsdash.changes.decision import OUTCOME_UNKNOWN
from pcsdash.changes.models import Change, Step, StepState
from pcsdash.pcs.edits import Edit, applied, load_edits
from pcsdash.pcs.entries import edited_entries, rebased, without_entries
from pcsdash.pcs.fields import VERSION, field_at, is_system_tag
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.spec import value_at

_DONE = (StepState.SUCCEEDED, StepState.UNCHANGED)
# A step that the preview found unchanged has no `ended_at`.
_HAS_RUN = Q(sent_at__isnull=False) | Q(state=StepState.UNCHANGED, ended_at__isnull=False)


@dataclass(frozen=True)
class Undoing:
    step: Step
    edits: list[Edit]
    warnings: list[dict[str, str]]  # those that were acknowledged for it


def can_be_put_back(kind: Kind, edit: Edit) -> bool:
    field = field_at(kind, edit.path)
    aws_owns = edit.path == VERSION or (edit.is_tag and is_system_tag(edit.path[1]))
    return field is not None and field.editable and not aws_owns


def inverse_of(step: Step, *, or_doubted: bool = False) -> list[Edit]:
    """What undoing the step starts from.

    A value that a temporary change had set already is now this step's to put back: see `past_expired`.
    `or_doubted` adds a call whose outcome is unknown. If it did not land, its restore finds nothing to do.
    """
    doubted = load_edits(step.carried_rows) if or_doubted and step.error.startswith(OUTCOME_UNKNOWN) else []
    written = [*step.landed_edits, *(edit for edit in doubted if edit not in step.landed_edits)]
    undo = [edit.inverse() for edit in written if edit.moves]
    if (found := _found_as_asked(step)) and _temporary_under(step).exists():
        undo += [replace(edit, before=edit.after) for edit in found]
    return [edit for edit in undo if can_be_put_back(Kind(step.kind), edit)]


def has_effect(step: Step) -> bool:
    """Whether it wrote something, or holds a value that a temporary change wrote."""
    return bool(step.landed_rows or inverse_of(step))


def undoings(change: Change) -> list[Undoing]:
    """For its restore: one for each step that has something to put back."""
    steps = change.steps.select_related("resource")
    undo = {step: edits for step in steps if (edits := inverse_of(step, or_doubted=True))}
    history = later_steps(list(undo)) if undo else {}
    return [past_expired(step, _still_owed(step, edits, history[step.arn])) for step, edits in undo.items()]


def as_of_now(step: Step) -> Undoing | None:
    """For a step of a revert or a restore: what it should do now, if that is not what was planned."""
    first, planned = step.change.attempts[-1], [edit for edit in step.edits if edit.moves]
    if not (first.reverts and (origin := step_on(step.arn, first.reverts))):
        return None
    edits = _still_owed(origin, planned, later_steps([origin])[step.arn]) if first.is_restore else planned
    now = past_expired(origin, edits)
    return None if now.edits == planned else now


def step_on(arn: str, change: Change) -> Step | None:
    """The last step that ran on the target, in the change or in one that it retries."""
    steps = Step.objects.filter(_HAS_RUN, change__in=change.attempts, arn=arn)
    return steps.select_related("resource", "change").order_by("pk").last()


def past_expired(step: Step, undo: list[Edit]) -> Undoing:
    """Go back past the temporary values that the step found, if their time is up.

    Their restores left this step's values alone, so undoing it has to go back to what they found.
    """
    kind, target, warnings = Kind(step.kind), step.resource, step.restore_warnings
    for earlier in _expired_under(step):
        since = [each for each in later_steps([earlier])[earlier.arn] if each != step]
        owed = [
            without_entries(kind, edit, _set_again(edit, since) | _untouched(edit, step))
            for edit in inverse_of(earlier, or_doubted=True)
        ]
        found = applied(kind, target.spec if target else {}, undo)
        original = applied(kind, found, rebased(kind, found, owed, yielding=True))
        undo = [replace(edit, after=value_at(kind, original, edit.path)) for edit in undo]
        warnings = warnings + [each for each in earlier.restore_warnings if each not in warnings]
    return Undoing(step, [edit for edit in undo if edit.moves], warnings)


def later_steps(wrote: list[Step]) -> dict[str, list[Step]]:
    """By ARN, each of these steps and then the steps that have ended on its target since."""
    history = {step.arn: [step] for step in wrote}
    # Undoing an outside edit only puts back what an earlier step wrote.
    others = Step.objects.filter(arn__in=history, change__reverts_event=None)
    others = others.filter(ended_at__gt=wrote[0].change.planned_at).select_related("change")
    for step in others.order_by("ended_at"):
        ours = history[step.arn][0]
        if step.ended_at and ours.ended_at and step.ended_at > ours.ended_at:
            history[step.arn].append(step)
    return history


def written_since(undo: Edit, entry: str, history: list[Step], *, or_found: bool = False) -> str:
    """Who else has set this entry of the value, or "". It may be unchanged because they asked for the same.

    With `or_found`, a step counts too if it found the value as it asked.
    """
    writers = [step.change_id for step in history[:1]]  # the changes whose write is not undone, oldest first
    for step in history[1:]:
        edits = step.landed_edits + (_found_as_asked(step) if or_found else [])
        if _touches(Kind(step.kind), edits, undo, entry):
            undone = step.change.attempts[-1].reverts
            undoes_last = writers and undone and writers[-1] in {each.pk for each in undone.attempts}
            writers = writers[:-1] if undoes_last else [*writers, step.change_id]
    if history and writers != [history[0].change_id]:
        return f"was set by change {writers[-1]}" if writers else "was reverted, and then set again"
    return ""


def _touches(kind: Kind, edits: list[Edit], undo: Edit, entry: str) -> bool:
    """Whether one of the edits changes this entry of the value. "" stands for all of it."""
    same_field = (edit for edit in edits if _field_key(edit) == _field_key(undo))
    return any(not entry or edited_entries(kind, edit) & {entry, ""} for edit in same_field)


def _untouched(undo: Edit, step: Step) -> set[str]:
    kind, edits = Kind(step.kind), step.edits + step.landed_edits
    return {entry for entry in edited_entries(kind, undo) if not _touches(kind, edits, undo, entry)}


def _field_key(edit: Edit) -> tuple[str, ...]:
    return edit.path if edit.is_tag else tuple(part.lower() for part in edit.path)


def _found_as_asked(step: Step) -> list[Edit]:
    """The edits that the step had no need to send. A revert's and a restore's do not count."""
    landed = {edit.path for edit in step.landed_edits}
    unsent = [edit for edit in step.edits if edit.moves and edit.path not in landed]
    return unsent if unsent and step.state in _DONE and not step.change.restores else []


def _still_owed(step: Step, undo: list[Edit], history: list[Step]) -> list[Edit]:
    """Without what a later change has set to the same value. Other differences are judged on a fresh read."""
    if step.resource is None:
        return undo
    kind = Kind(step.kind)
    unmoved = rebased(kind, step.resource.spec, undo, yielding=True)
    return [
        without_entries(kind, edit, _set_again(edit, history) & edited_entries(kind, possible))
        for edit, possible in zip(undo, unmoved, strict=True)
    ]


def _set_again(undo: Edit, history: list[Step]) -> set[str]:
    """The entries that a later change, whose time is not up, has asked for."""
    ours, *later = history
    standing = [ours, *(step for step in later if not _is_over(step.change))]
    entries = edited_entries(Kind(ours.kind), undo)
    return {entry for entry in entries if written_since(undo, entry, standing, or_found=True)}


def _is_over(change: Change) -> bool:
    """Whether it is a temporary change whose time is up, or undoes one."""
    change = change.attempts[-1].reverts or change
    return waves.restore_is_due(change) and not change.restore.kept_by_id


def _temporary_under(step: Step) -> QuerySet[Step]:
    """The temporary steps on its target that had not been restored when it ran, the latest first."""
    ran_at = step.sent_at or step.ended_at
    restored = Step.objects.filter(
        change=OuterRef("change__restore__revert"), arn=step.arn, state__in=_DONE, ended_at__lte=ran_at
    )
    earlier = Step.objects.alias(ran_at=Coalesce("sent_at", "ended_at")).filter(
        _HAS_RUN,
        Q(change__restore__ended_at=None) | Q(change__restore__ended_at__gt=ran_at),
        ~Exists(restored),
        resource=step.resource_id,
        arn=step.arn,
        ran_at__lt=ran_at,
        change__restore_at__isnull=False,
        change__restore__kept_by=None,
    )
    return earlier.order_by("-ran_at")


def _expired_under(step: Step) -> Iterator[Step]:
    while earlier := _temporary_under(step).filter(change__restore_at__lte=timezone.now()).first():
        yield (step := earlier)
