"""Finding, getting and listing resources."""

from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.service import Codes, Request, page_position, page_token
from pcsdash.sandbox.state import Kind, Resource

CODES = Codes(internal="InternalServerException", bad_page="ValidationException")
_SUMMARY = ("name", "id", "arn", "clusterId", "createdAt", "modifiedAt", "status")


def not_found(kind: Kind, identifier: str) -> AwsError:
    message = f"AWS PCS couldn't find the {kind.noun} you specified."
    return AwsError("ResourceNotFoundException", message, resourceId=identifier, resourceType=kind.title)


def _among(resources: dict[str, Resource], kind: Kind, identifier: str) -> Resource | None:
    if found := resources.get(identifier):
        return found if found.kind is kind else None
    named = (r for r in resources.values() if r.name == identifier)
    return next((r for r in named if r.kind is kind and r.status != "DELETED"), None)


def find_parent(request: Request) -> Resource:
    """The cluster of a group or queue call, where an unknown name is denied instead of not found."""
    identifier = request.params["clusterIdentifier"]
    if cluster := _among(request.region.clusters, Kind.CLUSTER, identifier):
        return cluster
    if identifier.startswith("pcs_"):
        raise not_found(Kind.CLUSTER, identifier)
    call = request.call
    raise AwsError(CODES.denied, f"User: {call.caller} is not authorized to perform: pcs:{call.operation}")


def find(kind: Kind, request: Request) -> Resource:
    identifier = request.params[f"{kind.member}Identifier"]
    pool = request.region.clusters if kind is Kind.CLUSTER else find_parent(request).children
    if found := _among(pool, kind, identifier):
        return found
    raise not_found(kind, identifier)


def addressed_arn(request: Request) -> str | None:
    """The ARN that a request is about, for faults and the log. The request is not yet validated."""
    params = request.params
    if "resourceArn" in params:
        return str(params["resourceArn"])
    if "clusterIdentifier" not in params:
        return None
    cluster = _among(request.region.clusters, Kind.CLUSTER, str(params["clusterIdentifier"]))
    if cluster is None:
        return request.region.arn("pcs", f"cluster/{params['clusterIdentifier']}")
    for kind in (Kind.NODE_GROUP, Kind.QUEUE):
        if identifier := params.get(f"{kind.member}Identifier"):
            child = _among(cluster.children, kind, str(identifier))
            return child.arn if child else f"{cluster.arn}/{kind.member.lower()}/{identifier}"
    return cluster.arn


def _shown(resource: Resource) -> Json:
    return resource.stale_document if resource.stale_reads and resource.stale_document else resource.document


def _is_unlisted(resource: Resource) -> bool:
    """Whether it is so new that reads do not show it yet."""
    return bool(resource.stale_reads) and resource.stale_document is None


def get(kind: Kind, request: Request) -> Json:
    resource = find(kind, request)
    document, is_unlisted = _shown(resource), _is_unlisted(resource)
    resource.stale_reads = max(resource.stale_reads - 1, 0)
    if is_unlisted:
        raise not_found(kind, resource.id)
    return {kind.member: document}


def list_page(kind: Kind, request: Request) -> Json:
    """A token holds the sequence number to go on from, negated once its empty page has been served."""
    params, behaviour = request.params, request.world.behaviour
    pool = request.region.clusters if kind is Kind.CLUSTER else find_parent(request).children
    position = page_position(params["nextToken"], CODES) if "nextToken" in params else 1
    if behaviour.empty_pages and position > 0:
        return {f"{kind.member}s": [], "nextToken": page_token(-position)}
    size = min(params.get("maxResults", 10), behaviour.page_size or 100)
    rest = [r for r in pool.values() if r.kind is kind and r.sequence >= abs(position)]
    for resource in list(filter(_is_unlisted, rest)):
        resource.stale_reads -= 1
        rest.remove(resource)
    documents = map(_shown, rest[:size])
    reply: Json = {f"{kind.member}s": [{key: d[key] for key in _SUMMARY if key in d} for d in documents]}
    if len(rest) > size:
        reply["nextToken"] = page_token(rest[size].sequence)
    return reply
