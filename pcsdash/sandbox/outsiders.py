"""CloudTrail events for changes that were seeded directly, without an API call."""

import time

from pcsdash.sandbox.calls import Call
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.services import cloudtrail
from pcsdash.sandbox.state import Resource
from pcsdash.sandbox.world import World

_SERVER_OWNED = {
    "id",
    "arn",
    "clusterId",
    "name",
    "status",
    "createdAt",
    "modifiedAt",
    "endpoints",
    "errorInfo",
}


def record_write(world: World, resource: Resource, actor: str, verb: str, before: Json) -> None:
    """A Create, Update or Delete, with the members that differ from `before` as its parameters."""
    kind, document = resource.kind, resource.document
    params = {
        key: value for key, value in document.items() if key not in _SERVER_OWNED and before.get(key) != value
    }
    if verb == "Create":
        params[f"{kind.member}Name"] = resource.name
    else:
        params[f"{kind.member}Identifier"] = resource.id
    if resource.parent:
        params["clusterIdentifier"] = resource.parent.id
    result = None if verb == "Delete" else {kind.member: document}
    _record(world, resource, actor, verb + kind.title, params | {"clientToken": world.uuid()}, result)


def record_tagging(world: World, resource: Resource, actor: str, before: dict[str, str]) -> None:
    if added := {key: value for key, value in resource.tags.items() if before.get(key) != value}:
        _record(world, resource, actor, "TagResource", {"resourceArn": resource.arn, "tags": added}, None)
    if removed := sorted(before.keys() - resource.tags.keys()):
        _record(
            world, resource, actor, "UntagResource", {"resourceArn": resource.arn, "tagKeys": removed}, None
        )


def _record(
    world: World, resource: Resource, actor: str, operation: str, params: Json, result: Json | None
) -> None:
    """Record an event. `actor` is a caller's ARN, or the name of a console user with the role Admin."""
    region = resource.region
    caller = actor if actor.startswith("arn:") else region.arn("sts", f"assumed-role/Admin/{actor}")
    call = Call("pcs", operation, params, region.account, region.name, world.uuid(), time.time(), caller)
    call.arn, call.user_agent = resource.arn, "aws-cli/2" if caller == actor else "Mozilla/5.0"
    cloudtrail.record(world, region, call, result)
