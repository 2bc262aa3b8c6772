"""The AWS/PCS metrics, calculated for each minute from each cluster's capacity."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from statistics import fmean

from pcsdash.sandbox import nodes
from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import JsonProtocol
from pcsdash.sandbox.service import Codes, Request, Service, page
from pcsdash.sandbox.state import Capacity

CODES = Codes(invalid="ValidationError", denied="AccessDenied", throttled="Throttling", denied_status=403)
_METRICS: dict[str, Callable[[Capacity], float]] = {
    "ActualCapacity": lambda sample: sample.actual,
    "DesiredCapacity": lambda sample: sample.desired,
    "UtilizedCapacity": lambda sample: sample.used,
    "IdleCapacity": lambda sample: sample.actual - sample.used,
    "CapacityUtilization": lambda sample: 100 * sample.used / sample.actual if sample.actual else 0,
}
_STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "Average": fmean,
    "Minimum": min,
    "Maximum": max,
    "Sum": sum,
    "SampleCount": len,
}
_MAX_QUERIES = 500
_MAX_DATAPOINTS = 100_800


def get_metric_data(request: Request) -> Json:
    params, queries = request.params, request.params["MetricDataQueries"]
    if params["StartTime"] >= params["EndTime"]:
        raise AwsError(CODES.invalid, "The parameter StartTime must be less than parameter EndTime.")
    if len(queries) > _MAX_QUERIES or len({query["Id"] for query in queries}) < len(queries):
        raise AwsError(CODES.invalid, f"MetricDataQueries takes at most {_MAX_QUERIES}, with unique IDs.")
    order = 1 if params.get("ScanBy") == "TimestampAscending" else -1
    points = [(query["Id"], *point) for query in queries for point in list(_series(request, query))[::order]]
    shown, more = page(request, CODES, points, params.get("MaxDatapoints") or _MAX_DATAPOINTS)
    results = {
        query["Id"]: {
            "Id": query["Id"],
            "Label": query.get("Label", query["MetricStat"]["Metric"].get("MetricName", "")),
            "Timestamps": [],
            "Values": [],
            "StatusCode": "PartialData" if more else "Complete",
        }
        for query in queries
    }
    for identifier, moment, value in shown:
        results[identifier]["Timestamps"].append(datetime.fromtimestamp(moment, UTC))
        results[identifier]["Values"].append(value)
    returned = [results[query["Id"]] for query in queries if query.get("ReturnData", True)]
    return {"MetricDataResults": returned, "Messages": [], **more}


def _series(request: Request, query: Json) -> Iterator[tuple[int, float]]:
    """One query's data points. As in CloudWatch, an unknown metric gives an empty series, not an error."""
    if "MetricStat" not in query:
        raise AwsError(CODES.invalid, "The sandbox answers only MetricStat queries.")
    metric, period, statistic = (query["MetricStat"][key] for key in ("Metric", "Period", "Stat"))
    if period % 60 or statistic not in _STATISTICS:
        raise AwsError(
            CODES.invalid, f"Period must be a multiple of 60, and Stat one of {', '.join(_STATISTICS)}."
        )
    dimensions = {each["Name"]: each["Value"] for each in metric.get("Dimensions", [])}
    cluster = request.region.clusters.get(dimensions.pop("ClusterId", ""))
    measure = _METRICS.get(metric.get("MetricName"))
    if cluster is None or measure is None or dimensions or metric.get("Namespace") != "AWS/PCS":
        return
    nodes.reconcile(request.world, cluster)
    times = [sample.time for sample in cluster.capacity]
    start, end = (
        int(request.params["StartTime"]) // 60 * 60,
        int(min(request.params["EndTime"], time.time() + 1)),
    )
    start += max(int(times[0]) - start, 0) // period * period
    for moment in range(start, end, period):
        # Each minute has the capacity at its end.
        ends = range(moment + 60, min(moment + period, end) + 60, 60)
        values: list[float] = []
        for number in range(max(bisect_left(times, ends[0]) - 1, 0), bisect_left(times, ends[-1])):
            until = bisect_right(ends, times[number + 1]) if number + 1 < len(times) else len(ends)
            values += [measure(cluster.capacity[number])] * (until - bisect_right(ends, times[number]))
        if values:
            yield moment, float(_STATISTICS[statistic](values))


SERVICE = Service("cloudwatch", JsonProtocol("1.0"), CODES, {"GetMetricData": get_metric_data})
