"""The course of a write: accepted, in transition, then done or failed."""

import time
from collections.abc import Callable, Iterable

from pcsdash.sandbox import nodes
from pcsdash.sandbox.errors import AwsError, invalid, over_quota
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.pcs import documents
from pcsdash.sandbox.pcs.reading import not_found
from pcsdash.sandbox.pcs.tagging import check_tags
from pcsdash.sandbox.service import Handler, Request
from pcsdash.sandbox.state import Kind, Resource
from pcsdash.sandbox.world import Transition, World

_BUSY = ("CREATING", "UPDATING", "DELETING", "SUSPENDING", "RESUMING")


def idempotent(handler: Handler) -> Handler:
    """Answer a known client token with its first successful reply, and do nothing more."""

    def handle(request: Request) -> Json:
        if "clientToken" not in request.params or not request.world.behaviour.honours_tokens:
            return handler(request)
        key = (request.call.operation, request.params["clientToken"])
        if key not in request.region.tokens:
            request.region.tokens[key] = (request.params, handler(request))
            return request.region.tokens[key][1]
        params, reply = request.region.tokens[key]
        if params != request.params and request.world.behaviour.reused_token == "refuse":
            raise invalid("The client token was already used with different parameters.", "clientToken")
        request.call.replayed = True
        return reply

    return handle


def conflict(resource: Resource, message: str) -> AwsError:
    return AwsError("ConflictException", message, resourceId=resource.id, resourceType=resource.kind.title)


def require_status(resource: Resource, allowed: Iterable[str]) -> None:
    if resource.status == "DELETED":
        raise not_found(resource.kind, resource.id)
    if resource.status not in allowed:
        message = f"AWS PCS can't process the request because the {resource.kind.noun} {resource.name} is"
        raise conflict(resource, f"{message} in {resource.status} status.")


def require_idle(resource: Resource) -> None:
    require_status(resource, [] if resource.status in _BUSY else [resource.status])


def require_free_name(siblings: Iterable[Resource], name: str) -> None:
    for sibling in siblings:
        if sibling.name == name:
            raise conflict(sibling, f"A {sibling.kind.noun} with the name you specified already exists.")


def require_room_for_child(cluster: Resource, kind: Kind, name: str, quota: int) -> None:
    require_status(cluster, ["ACTIVE"])
    siblings = cluster.live_children(kind)
    require_free_name(siblings, name)
    if len(siblings) >= quota:
        raise over_quota(f"The cluster has reached its quota of {quota} {kind.noun}s.")


def require_updatable_child(world: World, child: Resource) -> None:
    require_status(child, ["ACTIVE", "UPDATE_FAILED"])
    require_status(child.cluster, world.behaviour.child_write_states)
    if not world.behaviour.concurrent_child_updates:
        for sibling in child.cluster.live_children():
            require_idle(sibling)


def set_status(resource: Resource, status: str, error: Json | None = None) -> None:
    document = documents.without(resource.document, ["errorInfo"]) | {"status": status}
    resource.document = document | {"errorInfo": [error]} if error else document


def _planned_failure(world: World, verb: str, subject: str) -> Json | None:
    return world.failures.pop((verb, subject), None) or world.failures.pop((verb, None), None)


def begin_create(
    request: Request, kind: Kind, parent: Resource | None, document: Json, failure: Json | None = None
) -> Json:
    world, tags = request.world, request.params.get("tags", {})
    check_tags(world, {}, tags)
    resource = documents.register(world, kind, request.region, parent, document | {"status": "CREATING"})
    resource.tags, resource.stale_reads = dict(tags), world.behaviour.unlisted_reads
    failure = _planned_failure(world, "create", resource.name) or failure

    def finish() -> None:
        set_status(resource, "CREATE_FAILED" if failure else "ACTIVE", failure)
        if kind is Kind.CLUSTER and not failure:
            documents.provision(world, resource)

    world.transitions[resource.arn] = Transition(time.monotonic(), finish)
    return {kind.member: resource.document}


def begin_update(
    world: World,
    resource: Resource,
    change: Callable[[Json], Json],
    *,
    during: str = "UPDATING",
    after: str = "ACTIVE",
    failure: Json | None = None,
) -> Json:
    """`change` is applied to the document as it is at the end, so an edit made meanwhile is kept."""
    nodes.reconcile(world, resource.cluster)
    behaviour, before = world.behaviour, resource.document
    failure = _planned_failure(world, "update", resource.arn) or failure
    resource.stale_document, resource.stale_reads = before, behaviour.stale_reads
    shown_early = behaviour.new_values_while_updating
    if shown_early:
        resource.document = change(before) | {
            key: before[key] for key in before.keys() & {"scalingConfiguration"}
        }
    set_status(resource, during)
    if behaviour.modified_at_moves_on_update:
        documents.touch(resource)
    relatives = {relative: relative.status for relative in _drawn_in(world, resource, during)}
    for relative in relatives:
        relative.document = relative.document | {"status": during}

    def finish() -> None:
        if not failure or behaviour.new_values_after_failure:
            resource.document = change(resource.document)
        elif shown_early:
            resource.document = before | {"modifiedAt": resource.document["modifiedAt"]}
        set_status(resource, "UPDATE_FAILED" if failure else after, failure)
        if resource.kind is Kind.CLUSTER:
            documents.provision(world, resource)
        for relative, status in relatives.items():
            resumed = during == "RESUMING" and not failure
            if relative.status == during:
                relative.document = relative.document | {"status": "ACTIVE" if resumed else status}
        nodes.reconcile(world, resource.cluster)

    world.transitions[resource.arn] = Transition(time.monotonic(), finish)
    return {resource.kind.member: resource.document}


def _drawn_in(world: World, resource: Resource, during: str) -> list[Resource]:
    """The relatives that show the transition too."""
    if resource.parent:
        spreads = world.behaviour.update_spreads_to_parent and resource.parent.status not in _BUSY
        return [resource.parent] if spreads else []
    return (
        resource.live_children() if during == "RESUMING" or world.behaviour.update_spreads_to_children else []
    )


def begin_delete(world: World, resource: Resource) -> Json:
    failure = _planned_failure(world, "delete", resource.arn)
    set_status(resource, "DELETING")

    def finish() -> None:
        if failure:
            set_status(resource, "DELETE_FAILED", failure)
        else:
            documents.remove(world, resource)

    world.transitions[resource.arn] = Transition(time.monotonic(), finish)
    return {}
