"""Gathering what a review needs from the mirror."""

from collections.abc import Collection
from dataclasses import replace

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from pcsdash.fleet.models import Limits, Location, Resource
from pcsdash.fleet.ownership import owner_of
from pcsdash.pcs.edits import Edit, applied
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.patches import blank
from pcsdash.pcs.quotas import CLUSTER_QUOTA
from pcsdash.pcs.situation import Relative, Situation


def family_of(cluster_id: int) -> list[Resource]:
    """A cluster and its children."""
    return list(Resource.objects.live().filter(Q(pk=cluster_id) | Q(cluster_id=cluster_id)).order_by("name"))


def situation_of(
    operation: Operation,
    resource: Resource,
    edits: list[Edit],
    *,
    restoring: bool = False,
    without: Collection[Resource] = (),
) -> Situation:
    """The situation of an update or a delete. `without` is what earlier steps will have deleted."""
    family = family_of(resource.cluster_id or resource.pk)
    others = [other for other in family if other != resource and other not in without]
    situation = _situation(operation, resource.relative, edits, resource, others)
    return replace(situation, owner=owner_of(resource), restoring=restoring)


def situation_of_new(
    location: Location, kind: Kind, cluster: Resource | None, edits: list[Edit]
) -> Situation:
    target = Relative(kind, "", applied(kind, blank(kind), edits)["name"], "", blank(kind))
    family = family_of(cluster.pk) if cluster else []
    clusters = () if cluster else location.resources.live().filter(kind=Kind.CLUSTER)
    situation = _situation(Operation.CREATE, target, edits, location, family)
    quota = None if cluster else Limits.of(location.pk).quotas.get(CLUSTER_QUOTA)
    return replace(situation, neighbours=tuple(other.relative for other in clusters), cluster_quota=quota)


def _situation(
    operation: Operation,
    target: Relative,
    edits: list[Edit],
    place: Location | Resource,
    others: list[Resource],
) -> Situation:
    return Situation(
        operation=operation,
        target=target,
        edits=edits,
        after=applied(target.kind, target.spec, edits),
        account=place.account_id,
        region=place.region,
        today=timezone.now().date(),
        cluster=next((other.relative for other in others if other.kind == Kind.CLUSTER), None),
        family=tuple(other.relative for other in others if other.kind != Kind.CLUSTER),
        end_of_life=settings.END_OF_LIFE,
    )
