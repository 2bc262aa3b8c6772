"""Adding and removing freezes, and finding the steps that they hold back."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require, scoped
from pcsdash.audit.log import log, transaction
from pcsdash.changes.models import Change, Freeze, Step, StepState
from pcsdash.changes.models.change import UNSENT
from pcsdash.changes.selectors import account_id_for, checked_tag
from pcsdash.fleet.conditions import has_tag, is_tagged
from pcsdash.fleet.models import Resource
from pcsdash.pcs.edits import patch_of
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.situation import Notice, Review
from pcsdash.refusals import Invalid, checked_text

# A preview mentions the freezes that begin this soon.
_NOTICE = timedelta(days=7)

Held = list[tuple[Step, Freeze]]


def visible_to(user: User) -> QuerySet[Freeze]:
    """The freezes in the user's scope, plus fleet-wide ones, which apply to everybody's accounts."""
    return scoped(user, Freeze.objects.all()) | Freeze.objects.filter(account=None)


def add_freeze(
    user: User, name: str, not_before: datetime, not_after: datetime, account: str = "", cluster_tag: str = ""
) -> Freeze:
    freeze = Freeze(
        name=checked_text("A name", name, 100, required=True),
        not_before=not_before,
        not_after=not_after,
        account_id=account_id_for(user, account),
        cluster_tag=checked_tag("The cluster's tag", cluster_tag),
        added_by=user.username,
    )
    require(user, Role.ADMIN, [freeze.account_id])
    if not_after <= max(not_before, timezone.now()):
        raise Invalid("A freeze must end in the future, and after it starts.")
    if not_before.year < 2000 or not_after.year > 2999:
        raise Invalid("A freeze must lie between the years 2000 and 2999.")
    with transaction():
        freeze.save()
        _log(user, "added", freeze)
    return freeze


def remove_freeze(user: User, freeze: Freeze) -> None:
    """The steps that wait for it are then sent."""
    require(user, Role.ADMIN, [freeze.account_id])
    with transaction():
        if Freeze.objects.filter(pk=freeze.pk).delete()[0]:
            _log(user, "removed", freeze)


def count_clusters(user: User, freeze: Freeze) -> int:
    """How many of the user's clusters it selects now. A mistyped tag selects none."""
    clusters = scoped(user, Resource.objects.live().filter(kind=Kind.CLUSTER))
    if freeze.account_id:
        clusters = clusters.filter(account=freeze.account_id)
    if freeze.cluster_tag:
        clusters = clusters.filter(has_tag(freeze.cluster_tag) | Q(tags_known=False))
    return clusters.count()


def covering(steps: Iterable[Step], at: datetime, except_ids: Collection[int] = ()) -> Held:
    """Each step with each freeze that covers its target at that time. Without one, `steps` is not read."""
    freezes = Freeze.objects.filter(not_before__lte=at, not_after__gt=at).exclude(pk__in=except_ids)
    return matched(steps, list(freezes.order_by("not_after")))


def holding(change: Change) -> Held:
    """The change's unsent steps that are frozen now, or will be when its window opens."""
    at = max(filter(None, [change.not_before, timezone.now()]))
    return covering(change.steps.filter(state__in=UNSENT), at, change.overridden_freezes)


def why_frozen(step: Step) -> str:
    held = covering([step], timezone.now(), step.change.overridden_freezes)
    return waits_for(held[-1][1]) if held else ""


def why_restore_is_frozen(steps: Iterable[Step], restore_at: datetime | None) -> str:
    if not (restore_at and (held := covering(steps, restore_at))):
        return ""
    step, freeze = held[0]
    return f"The restore of {step} would fall in the {freeze}, {freeze.period}, so it does not start."


def waits_for(freeze: Freeze) -> str:
    return f"It is frozen by the {freeze}, {freeze.period}."


def add_notices(steps: Sequence[Step]) -> None:
    """Say in a preview which targets are frozen, or soon will be."""
    now = timezone.now()
    near = list(
        Freeze.objects.filter(not_before__lte=now + _NOTICE, not_after__gt=now).order_by("not_before")
    )
    for step, freeze in matched((each for each in steps if each.state == StepState.PENDING), near):
        if freeze.not_before <= now:
            then = "It is sent when the freeze ends, or after an admin's emergency override."
            step.add_review(Review(warnings=[Notice("frozen", f"{waits_for(freeze)} {then}", freeze.name)]))
        else:
            message = f"Nothing is sent to it during the {freeze}, {freeze.period}."
            step.add_review(Review(impacts=[Notice("freeze_ahead", message, freeze.name)]))


def matched(steps: Iterable[Step], freezes: list[Freeze]) -> Held:
    """Each step with each of these freezes that selects its target, whatever the time."""
    if not freezes:
        return []
    steps = list(steps)
    arns = {step.cluster_arn for step in steps} if any(each.cluster_tag for each in freezes) else ()
    rows = Resource.objects.filter(arn__in=arns).values_list("arn", "spec__tags", "tags_known")
    tags = {arn: values if are_known else None for arn, values, are_known in rows}

    def tags_of(step: Step) -> Mapping[str, str] | None:
        return tags.get(step.cluster_arn) if step.cluster_arn else patch_of(step.edits).get("tags", {})

    return [(step, each) for step in steps for each in freezes if _selects(each, step, tags_of(step))]


def _selects(freeze: Freeze, step: Step, tags: Mapping[str, str] | None) -> bool:
    """A cluster whose tags could not be read may have the tag, so it is frozen."""
    if freeze.account_id not in (None, step.account_id):
        return False
    return not freeze.cluster_tag or tags is None or is_tagged(tags, freeze.cluster_tag)


def _log(user: User, verb: str, freeze: Freeze) -> None:
    summary = f"{verb.capitalize()} the {freeze}, {freeze.period}"
    log(
        f"freeze.{verb}",
        summary,
        actor=user.username,
        about=freeze.subject,
        freeze=freeze.pk,
        cluster_tag=freeze.cluster_tag,
    )
