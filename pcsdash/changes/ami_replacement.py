"""Planning one gated rollout that moves node groups from their AMIs to new ones."""

from collections.abc import Collection, Mapping
from functools import partial

from django.db.models import QuerySet

from pcsdash.access.models import Role, User
from pcsdash.access.scope import scoped
from pcsdash.changes import drafts, images, planning
from pcsdash.changes.health import DEFAULT_SOAK_SECONDS
from pcsdash.changes.models import Change
from pcsdash.fleet.conditions import spec_text
from pcsdash.fleet.models import Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import InvalidPatch, Patch
from pcsdash.pcs.spec import Spec
from pcsdash.refusals import Invalid
from pcsdash.text import storable


def plan_replacement(
    user: User,
    among: QuerySet[Resource],
    *,
    amis: Mapping[str, str],
    parameter: str = "",
    old: Collection[str] = (),
    reason: str = "",
    ticket: str = "",
) -> Change:
    """Replace by `amis`, a map of old to new. Or give a parameter's AMI to the groups on `old`, or to all."""
    if bool(amis) == bool(parameter) or (amis and old):
        raise Invalid("Give either a new AMI for each old one, or an SSM parameter.")
    if not all(amis.values()):
        raise Invalid("Each old AMI needs a new one.")
    groups = _groups_on(user, among, [*amis, *old])
    new = (
        images.resolve(parameter, groups)
        if parameter
        else {each: amis[each.spec["amiId"]] for each in groups}
    )
    patches = {group: partial(_patch, group.spec["amiId"], new[group]) for group in groups}
    return planning.plan_update(user, patches, reason, ticket, soak_seconds=DEFAULT_SOAK_SECONDS)


def _groups_on(user: User, among: QuerySet[Resource], amis: list[str]) -> list[Resource]:
    if len(amis) > drafts.MAX_TARGETS:
        raise Invalid(f"One change replaces at most {drafts.MAX_TARGETS} AMIs.")
    mine = scoped(user, among.filter(kind=Kind.NODE_GROUP, gone_at=None), Role.OPERATOR)
    mine = mine.annotate(ami=spec_text("amiId")).exclude(ami="")
    if amis:
        mine = mine.filter(ami__in=storable(amis))
    if (count := mine.count()) > drafts.MAX_TARGETS:
        raise Invalid(
            f"A change takes up to {drafts.MAX_TARGETS} targets, and this has {count}. Select fewer."
        )
    groups: list[Resource] = list(
        mine.select_related("location__account").order_by("cluster__name", "name", "pk")
    )
    unused = sorted(set(amis) - {group.spec["amiId"] for group in groups})
    if unused or not groups:
        raise Invalid(
            f"No node group that you can change uses {storable(unused[0][:64]) if unused else 'an AMI'}."
        )
    return groups


def _patch(old: str, new: str | Invalid, spec: Spec) -> Patch:
    if isinstance(new, Invalid):
        raise InvalidPatch(str(new))
    if spec.get("amiId") not in (old, new):
        raise InvalidPatch(f"It no longer uses {old}.")
    return {"amiId": new}
