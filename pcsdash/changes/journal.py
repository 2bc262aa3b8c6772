"""The events that changes leave in the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pcsdash.access.models import User
from pcsdash.audit.log import SYSTEM, Subject, log
from pcsdash.audit.models import Outcome
from pcsdash.changes.models import Change, ChangeState, Step
from pcsdash.refusals import Refusal


def log_change(change: Change, verb: str, summary: str, user: User | None = None, **more: Any) -> None:
    actor = user.username if user else SYSTEM
    about = _subject_of(change)
    more = {"reason": change.reason, **({"ticket": change.ticket} if change.ticket else {}), **more}
    log(f"change.{verb}", summary, actor=actor, about=about, change_id=change.pk, **more)


def log_step(step: Step, action: str, summary: str, **more: Any) -> None:
    """Log an event about a step. Its actor is the user who applied the change."""
    change = step.change
    log(
        action,
        summary,
        actor=change.applied_by.username if change.applied_by else SYSTEM,
        about=step.subject,
        change_id=change.pk,
        request_id=step.request_id,
        operation=step.operation,
        reason=change.reason,
        ticket=change.ticket,
        **_approval_of(change),
        **more,
    )


def _approval_of(change: Change) -> dict[str, Any]:
    """Each step repeats it, since an approval that spans accounts is in no one account's events."""
    if change.overridden_by:
        return {
            "approval_skipped_by": change.overridden_by.username,
            "override_reason": change.override_reason,
        }
    if change.decided_by and change.state != ChangeState.REJECTED:
        return {"approved_by": change.decided_by.username}
    return {}


@contextmanager
def refusals_logged(user: User, verb: str, about: Change | Subject) -> Iterator[None]:
    """Log any refusal that the block raises. Use it outside the transaction, which a refusal rolls back."""
    try:
        yield
    except Refusal as refusal:
        log(
            "change.refused",
            f"Refused to {verb}: {refusal}",
            actor=user.username,
            about=about if isinstance(about, Subject) else _subject_of(about),
            outcome=Outcome.REFUSED,
            change_id=None if isinstance(about, Subject) else about.pk,
        )
        raise


def shared_subject(subjects: list[Subject]) -> Subject:
    """The subject that all of these share, or else their shared account, or else an empty subject."""
    accounts = {subject.account_id for subject in subjects}
    if len(subjects) == 1:
        return subjects[0]
    return Subject(account_id=accounts.pop()) if len(accounts) == 1 else Subject()


def _subject_of(change: Change) -> Subject:
    rows = change.steps.values_list("account_id", "region", "arn", "cluster_arn", "name")
    return shared_subject([Subject(*row) for row in rows])
