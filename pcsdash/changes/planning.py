"""Plans an update, a create or a delete. Planning only reads AWS, so it works on read-only accounts too."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from django.http import Http404

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require, scoped
from pcsdash.changes import drafts
from pcsdash.changes.journal import refusals_logged, shared_subject
from pcsdash.changes.models import Change, Step, StepState
from pcsdash.changes.situations import family_of, situation_of, situation_of_new
from pcsdash.fleet.models import Location, Resource
from pcsdash.pcs.edits import Edit, dump_edits, leaves
from pcsdash.pcs.fields import own_tags
from pcsdash.pcs.kinds import CREATE_FAILED, UPDATE_FAILED, Kind, Operation
from pcsdash.pcs.patches import InvalidPatch, Patch, creation, expand, restated
from pcsdash.pcs.review import dependants
from pcsdash.pcs.spec import Spec
from pcsdash.refusals import Invalid
from pcsdash.text import storable

# A patch, or a function that makes one from the target's freshly read spec, as adding to an array needs.
Request = Patch | Callable[[Spec], Patch]
_BATCH = 96


def find_targets(user: User, arns: Sequence[str]) -> list[Resource]:
    """The live resources, once each and in the order given."""
    arns = list(dict.fromkeys(storable(arn) for arn in arns))
    _check_count(len(arns))
    found = scoped(user, Resource.objects.live()).in_bulk(arns, field_name="arn")
    if unknown := [arn for arn in arns if arn not in found]:
        raise Http404(f"No such resource: {unknown[0][:300]}")
    return [found[arn] for arn in arns]


def plan_update(
    user: User,
    patches: Mapping[Resource, Request],
    reason: str = "",
    ticket: str = "",
    soak_seconds: int = 0,
    progress: Callable[[int], None] | None = None,
) -> Change:
    """One step per target, in order. For one patch over many, pass `dict.fromkeys(targets, patch)`.

    `progress` is called now and then with the number of targets that are done.
    """
    require(user, Role.OPERATOR, [resource.account_id for resource in patches])
    with refusals_logged(user, "plan an update", shared_subject([each.subject for each in patches])):
        _check_count(len(patches))
        steps: list[Step] = []
        requests, size = list(patches.items()), _BATCH if progress else len(patches)
        for start in range(0, len(requests), size):
            if progress:
                progress(start)
            steps += draft_patches(dict(requests[start : start + size]))
        drafts.refuse_if_all_skipped(steps)
        return drafts.save_change(user, steps, reason, ticket, soak_seconds=soak_seconds)


def draft_patches(patches: Mapping[Resource, Request], *, restoring: bool = False) -> list[Step]:
    def edits_for(resource: Resource) -> list[Edit]:
        kind, request = Kind(resource.kind), patches[resource]
        patch = request(resource.spec) if callable(request) else request
        edits = expand(kind, resource.spec, patch)
        if not edits and resource.status == UPDATE_FAILED:
            return restated(kind, resource.spec, patch)
        if any(edit.is_tag for edit in edits) and not resource.tags_known:
            raise InvalidPatch("Its tags cannot be changed, as they could not be read.")
        return edits

    return drafts.draft_updates(list(patches), edits_for, restoring=restoring)


def plan_create(
    user: User, kind: Kind, parent: Location | Resource, spec: Patch, reason: str = "", ticket: str = ""
) -> Change:
    """A new cluster in a location, or a new node group or queue in a cluster. The spec holds its `name`."""
    require(user, Role.OPERATOR, [parent.account_id])
    with refusals_logged(user, f"plan a new {kind.label}", parent.subject):
        steps = [draft_create(kind, parent, spec)]
        drafts.refuse_if_all_skipped(steps)
        return drafts.save_change(user, steps, reason, ticket)


def draft_create(kind: Kind, parent: Location | Resource, spec: Patch, *, replacing: str = "") -> Step:
    """`replacing` is the AWS ID of a resource that an earlier step deletes, so that its name is free."""
    location, cluster = (parent, None) if isinstance(parent, Location) else (parent.location, parent)
    if (kind is Kind.CLUSTER) != (cluster is None) or (cluster and cluster.kind != Kind.CLUSTER):
        raise Invalid("A cluster is created in a region, and a node group or a queue in a cluster.")
    if cluster and cluster.gone_at:
        raise Invalid(f"{cluster.title} no longer exists.")
    try:
        situation = situation_of_new(location, kind, cluster, creation(kind, spec))
    except InvalidPatch as refusal:
        raise Invalid(str(refusal)) from refusal
    situation = replace(
        situation,
        family=tuple(other for other in situation.family if other.id != replacing),
        neighbours=tuple(other for other in situation.neighbours if other.id != replacing),
    )
    step = Step(
        operation=Operation.CREATE,
        kind=kind,
        account_id=location.account_id,
        region=location.region,
        location=location,
        cluster_arn=cluster.arn if cluster else "",
        name=situation.target.name,
    )
    drafts.judge(step, situation)
    drafts.check_with_aws([step])
    return step


def plan_delete(
    user: User,
    resource: Resource,
    typed_name: str,
    reason: str = "",
    ticket: str = "",
    *,
    with_dependants: bool = False,
    create_again: bool = False,
) -> Change:
    """Delete a resource, after its dependants if asked. `create_again` is for one that is CREATE_FAILED."""
    require(user, Role.ADMIN, [resource.account_id])
    with refusals_logged(user, "plan a delete", resource.subject):
        if typed_name.strip() != resource.name:
            raise Invalid(f"To delete {resource}, type its name exactly.")
        drafts.refresh(family_of(resource.cluster_id or resource.pk))
        resource.refresh_from_db()
        if resource.gone_at:
            raise Invalid(f"{resource.title} no longer exists.")
        steps = draft_deletes([*(dependants_of(resource) if with_dependants else ()), resource])
        if create_again:
            steps.append(
                draft_replacement(resource, resource.spec | {"tags": own_tags(resource.spec["tags"])})
            )
        return drafts.save_change(user, steps, reason, ticket)


def draft_replacement(failed: Resource, spec: Patch) -> Step:
    """The create that follows the delete of a resource that AWS could not create."""
    if failed.status != CREATE_FAILED:
        raise Invalid(f"{failed.title} is {failed.status}. Only one that is CREATE_FAILED is created again.")
    step = draft_create(Kind(failed.kind), failed.cluster or failed.location, spec, replacing=failed.aws_id)
    drafts.refuse_if_all_skipped([step])
    return step


def draft_deletes(resources: list[Resource]) -> list[Step]:
    """Each delete depends on the one before it, so if one is refused, all are."""
    steps = []
    for position, resource in enumerate(resources):
        step = drafts.step_for(resource, Operation.DELETE)
        drafts.judge(step, situation_of(Operation.DELETE, resource, [], without=resources[:position]))
        if step.state == StepState.SKIPPED:
            raise Invalid(step.error)
        # The diff keeps what is about to be lost.
        step.edit_rows = dump_edits(Edit(path, value, None) for path, value in leaves(resource.spec))
        steps.append(step)
    return steps


def dependants_of(resource: Resource) -> list[Resource]:
    """What stops AWS from deleting the resource, in the order in which it can be deleted."""
    family = {each.aws_id: each for each in family_of(resource.cluster_id or resource.pk)}
    children = tuple(each.relative for each in family.values() if each.cluster_id and each != resource)
    return [family[each.id] for each in dependants(resource.relative, children)]


def _check_count(targets: int) -> None:
    if not 1 <= targets <= drafts.MAX_TARGETS:
        raise Invalid(f"A change takes from 1 to {drafts.MAX_TARGETS} targets, not {targets}.")
