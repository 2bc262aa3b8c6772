"""The edits that restore a temporary change, given what other changes have written to its targets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from pcsdash.changes import waves
from pcsdash.changes.decision import OUTCOME_UNKNOWN
from pcsdash.changes.models import Change, Step, StepState
from pcsdash.changes.replanning import can_be_put_back, later_steps, written_since
from pcsdash.pcs.edits import Edit, applied, conflicts, load_edits
from pcsdash.pcs.entries import list_at, rebased
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.spec import value_at


@dataclass(frozen=True)
class Undoing:
    step: Step
    edits: list[Edit]
    warnings: list[dict[str, str]]  # those that were acknowledged for it


def inverse_of(step: Step) -> list[Edit]:
    """A call whose outcome is unknown may have landed. If it did not, its restore finds nothing to do."""
    doubted = load_edits(step.carried_rows) if step.error.startswith(OUTCOME_UNKNOWN) else []
    written = [*step.landed_edits, *(edit for edit in doubted if edit not in step.landed_edits)]
    return [edit.inverse() for edit in written if edit.moves and can_be_put_back(Kind(step.kind), edit)]


def undoings(change: Change) -> list[Undoing]:
    """One for each step that wrote something."""
    wrote = [step for step in change.steps.select_related("resource") if inverse_of(step)]
    history = later_steps(wrote) if wrote else {}
    return [_undoing(step, history[step.arn]) for step in wrote]


def _undoing(step: Step, history: list[Step]) -> Undoing:
    kind, target, warnings = Kind(step.kind), step.resource, step.restore_warnings
    # Any other difference is judged on the fresh read, just before sending.
    edits = [
        edit
        for edit in inverse_of(step)
        if not (target and not conflicts(kind, target.spec, [edit]) and _was_set_again(edit, history))
    ]
    for earlier in _expired_under(step):
        since = later_steps([earlier])[earlier.arn]
        owed = [edit for edit in inverse_of(earlier) if not _was_set_again(edit, since)]
        found = applied(kind, target.spec if target else {}, edits)
        original = applied(kind, found, rebased(kind, found, owed, yielding=True))
        edits = [replace(edit, after=value_at(kind, original, edit.path)) for edit in edits]
        warnings = warnings + [each for each in earlier.restore_warnings if each not in warnings]
    return Undoing(step, [edit for edit in edits if edit.moves], warnings)


def _expired_under(step: Step) -> Iterator[Step]:
    """The temporary steps that this one wrote over and whose time is up, the latest first.

    Their restores left this step's values alone, so it has to go back to what they found.
    """
    expired = Step.objects.filter(
        resource=step.resource_id,
        arn=step.arn,
        change__restore_at__lte=timezone.now(),
        change__restore__kept_by=None,
    ).order_by("-sent_at")
    restores = Step.objects.filter(
        change=OuterRef("change__restore__revert"),
        arn=step.arn,
        state__in=(StepState.SUCCEEDED, StepState.UNCHANGED),
    )
    while earlier := expired.filter(
        Q(change__restore__ended_at=None) | Q(change__restore__ended_at__gt=step.sent_at),
        ~Exists(restores.filter(ended_at__lte=step.sent_at)),
        sent_at__lt=step.sent_at,
    ).first():
        yield (step := earlier)


def _was_set_again(undo: Edit, history: list[Step]) -> bool:
    """Whether a later change asked for the same value, which no read of the target could show."""
    ours, *later = history
    # In a list, the later changes may have been to other entries.
    if list_at(Kind(ours.kind), undo.path):
        return False
    return bool(written_since(undo, [ours, *(step for step in later if not _is_over(step.change))]))


def _is_over(change: Change) -> bool:
    """Whether it is a temporary change whose time is up, or undoes one."""
    change = change.attempts[-1].reverts or change
    return waves.restore_is_due(change) and not change.restore.kept_by_id
