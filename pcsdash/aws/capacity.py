"""Clusters' capacity over time, from CloudWatch. AWS bills each metric that is asked for."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from pcsdash.aws.calls import Place, pages

PERIOD_SECONDS = 300
METRICS = {"actual": "ActualCapacity", "used": "UtilizedCapacity", "idle": "IdleCapacity"}
# So that a month of hourly values fits in one reply, which holds 100,800.
CLUSTERS_PER_CALL = 40


def read_capacity(place: Place, cluster_id: str, since: datetime, until: datetime) -> list[dict[str, float]]:
    """One cluster's five-minute averages, rounded for its chart."""
    points = read_averages(place, [cluster_id], since, until, PERIOD_SECONDS)[cluster_id]
    return [{name: round(value, 1) for name, value in point.items()} for point in points]


def read_averages(
    place: Place, cluster_ids: Sequence[str], since: datetime, until: datetime, period: int
) -> dict[str, list[dict[str, float]]]:
    """By cluster, oldest first: a Unix `time`, and each of METRICS in instances.

    A period that lacks one of them is left out.
    """
    asked = {f"{name}{n}": (each, name) for n, each in enumerate(cluster_ids) for name in METRICS}
    queries = [
        {
            "Id": key,
            "MetricStat": {
                "Metric": {
                    "Namespace": "AWS/PCS",
                    "MetricName": METRICS[name],
                    "Dimensions": [{"Name": "ClusterId", "Value": cluster_id}],
                },
                "Period": period,
                "Stat": "Average",
            },
        }
        for key, (cluster_id, name) in asked.items()
    ]
    request = {"MetricDataQueries": queries, "StartTime": since, "EndTime": until}
    periods: defaultdict[tuple[str, int], dict[str, float]] = defaultdict(dict)
    for result in pages(place, "cloudwatch:GetMetricData", "MetricDataResults", "NextToken", **request):
        cluster_id, name = asked[result["Id"]]
        for moment, value in zip(result["Timestamps"], result["Values"], strict=True):
            periods[cluster_id, int(moment.timestamp())][name] = value
    found: dict[str, list[dict[str, float]]] = {each: [] for each in cluster_ids}
    for (cluster_id, time), values in sorted(periods.items()):
        if values.keys() == METRICS.keys():
            found[cluster_id].append({"time": time, **values})
    return found
