"""Where clusters' logs go. CloudWatch Logs joins a source to a destination with a delivery."""

from dataclasses import dataclass

from pcsdash.aws.calls import Place, pages


@dataclass(frozen=True)
class Source:
    name: str
    cluster_arn: str
    log_type: str
    targets: list[str]  # the ARNs of log groups, buckets and streams; none if nothing is delivered


def list_sources(place: Place) -> list[Source]:
    """The log sources of the region's clusters."""
    every = pages(place, "logs:DescribeDeliverySources", "deliverySources", "nextToken")
    sources = [source for source in every if source.get("service") == "pcs"]
    if not sources:
        return []
    resources = {
        each["arn"]: each.get("deliveryDestinationConfiguration", {}).get("destinationResourceArn")
        for each in pages(place, "logs:DescribeDeliveryDestinations", "deliveryDestinations", "nextToken")
    }
    targets: dict[str, list[str]] = {}
    for delivery in pages(place, "logs:DescribeDeliveries", "deliveries", "nextToken"):
        # A destination in another account is not listed, so its own ARN is used as the target.
        destination = delivery["deliveryDestinationArn"]
        target = resources.get(destination) or destination
        targets.setdefault(delivery["deliverySourceName"], []).append(target)
    return [
        Source(source["name"], arn, source["logType"], targets.get(source["name"], []))
        for source in sources
        for arn in source.get("resourceArns", ())
    ]
