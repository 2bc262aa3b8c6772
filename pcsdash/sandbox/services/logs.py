"""CloudWatch Logs: sources, destinations, the deliveries that join them, and the scaling logs."""

from collections.abc import Iterable

from pcsdash.sandbox import nodes
from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import JsonProtocol
from pcsdash.sandbox.service import Codes, Request, Service, page
from pcsdash.sandbox.state import Region
from pcsdash.sandbox.world import World

CODES = Codes(internal="ServiceUnavailableException", bad_page="ValidationException")
_LOG_TYPES = {
    "PCS_SCHEDULER_LOGS": "",
    "PCS_JOBCOMP_LOGS": "",
    "PCS_SCALING_LOGS": "",
    "PCS_SCHEDULER_AUDIT_LOGS": "25.11",
}
"""Each log type, with the minimum Slurm version for it."""
_DESTINATION_TYPES = {"logs": "CWL", "s3": "S3", "firehose": "FH"}


def put_source(world: World, region: Region, name: str, cluster_arn: str, log_type: str) -> Json:
    cluster = world.resources.get(cluster_arn)
    if cluster is None or cluster.parent or cluster.region is not region:
        raise AwsError("ResourceNotFoundException", f"The cluster {cluster_arn} does not exist.")
    if log_type not in _LOG_TYPES or cluster.version < _LOG_TYPES[log_type]:
        raise AwsError(CODES.invalid, f"The log type {log_type} is not supported for this resource.")
    source = {
        "name": name,
        "arn": region.arn("logs", f"delivery-source:{name}"),
        "resourceArns": [cluster_arn],
        "service": "pcs",
        "logType": log_type,
    }
    if region.log_sources.setdefault(name, source) != source:
        raise AwsError("ConflictException", f"The delivery source {name} exists for other logs.")
    return source


def put_destination(region: Region, name: str, target_arn: str) -> Json:
    kind = next((kind for service, kind in _DESTINATION_TYPES.items() if f":{service}:" in target_arn), None)
    if kind is None:
        raise AwsError(
            CODES.invalid, "A destination is the ARN of a log group, a bucket or a Firehose stream."
        )
    region.log_destinations[name] = {
        "name": name,
        "arn": region.arn("logs", f"delivery-destination:{name}"),
        "deliveryDestinationType": kind,
        "deliveryDestinationConfiguration": {"destinationResourceArn": target_arn},
    }
    return region.log_destinations[name]


def join(world: World, region: Region, source_name: str, destination_arn: str) -> Json:
    destination = next((d for d in region.log_destinations.values() if d["arn"] == destination_arn), None)
    if destination is None or source_name not in region.log_sources:
        raise AwsError("ResourceNotFoundException", "The delivery source or destination does not exist.")
    if (source_name, destination_arn) in region.log_deliveries:
        raise AwsError("ConflictException", "The delivery already exists.")
    source, target = region.log_sources[source_name], destination["deliveryDestinationConfiguration"]
    _, is_log_group, name = target["destinationResourceArn"].partition(":log-group:")
    if source["logType"] == "PCS_SCALING_LOGS" and is_log_group:
        world.resources[source["resourceArns"][0]].scaling_log_group = name.removesuffix(":*")
    identifier = world.token(16)
    region.log_deliveries[source_name, destination_arn] = {
        "id": identifier,
        "arn": region.arn("logs", f"delivery:{identifier}"),
        "deliverySourceName": source_name,
        "deliveryDestinationArn": destination_arn,
        "deliveryDestinationType": destination["deliveryDestinationType"],
    }
    return region.log_deliveries[source_name, destination_arn]


def create_log_group(request: Request) -> Json:
    """Log groups are not stored, so a destination may name any log group."""
    return {}


def put_delivery_source(request: Request) -> Json:
    name, arn, log_type = (request.params[key] for key in ("name", "resourceArn", "logType"))
    return {"deliverySource": put_source(request.world, request.region, name, arn, log_type)}


def put_delivery_destination(request: Request) -> Json:
    target = request.params.get("deliveryDestinationConfiguration", {}).get("destinationResourceArn", "")
    return {"deliveryDestination": put_destination(request.region, request.params["name"], target)}


def create_delivery(request: Request) -> Json:
    source, destination = request.params["deliverySourceName"], request.params["deliveryDestinationArn"]
    return {"delivery": join(request.world, request.region, source, destination)}


def _paged(request: Request, member: str, items: Iterable[Json]) -> Json:
    shown, more = page(request, CODES, list(items), request.params.get("limit", 50), "nextToken")
    return {member: shown, **more}


def describe_delivery_sources(request: Request) -> Json:
    wanted, sources = request.params.get("resourceArns"), request.region.log_sources.values()
    return _paged(
        request, "deliverySources", (s for s in sources if not wanted or s["resourceArns"][0] in wanted)
    )


def describe_delivery_destinations(request: Request) -> Json:
    wanted, destinations = request.params.get("names"), request.region.log_destinations.values()
    return _paged(
        request, "deliveryDestinations", (d for d in destinations if not wanted or d["name"] in wanted)
    )


def describe_deliveries(request: Request) -> Json:
    wanted, deliveries = request.params.get("deliverySourceNames"), request.region.log_deliveries.values()
    return _paged(
        request, "deliveries", (d for d in deliveries if not wanted or d["deliverySourceName"] in wanted)
    )


def filter_log_events(request: Request) -> Json:
    params = request.params
    if "filterPattern" in params:
        raise AwsError("InvalidParameterException", "The sandbox has no filter patterns.")
    events: list[Json] = []
    for cluster in request.region.clusters.values():
        stream = f"AWSLogs/PCS/{cluster.id}/node_lifecycle.log"
        is_asked_for = stream.startswith(params.get("logStreamNamePrefix", ""))
        if is_asked_for and cluster.scaling_log_group == params.get("logGroupName"):
            if "nextToken" not in params:
                nodes.reconcile(request.world, cluster)
            events += [
                {"logStreamName": stream, "timestamp": time, "message": message}
                for time, message in cluster.scaling_log
                if params.get("startTime", 0) <= time <= params.get("endTime", time)
            ]
    events.sort(key=lambda event: event["timestamp"])
    shown, more = page(request, CODES, events, params.get("limit", 10_000), "nextToken")
    return {"events": shown, **more}


SERVICE = Service(
    "logs",
    JsonProtocol("1.1"),
    CODES,
    {
        "DescribeDeliverySources": describe_delivery_sources,
        "DescribeDeliveryDestinations": describe_delivery_destinations,
        "DescribeDeliveries": describe_deliveries,
        "FilterLogEvents": filter_log_events,
        "CreateLogGroup": create_log_group,
        "PutDeliverySource": put_delivery_source,
        "PutDeliveryDestination": put_delivery_destination,
        "CreateDelivery": create_delivery,
    },
)
