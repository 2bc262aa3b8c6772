"""The Capacity page's figures, for /metrics. A figure that is not known has no sample."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from pcsdash.fleet.models import Resource
from pcsdash.live import capacity, hours
from pcsdash.live.filtersets import PERIODS

# By the end of the metric's name: the row's member, and the help text.
_OF_GROUPS = {
    "running": ("running", "Running instances."),
    "minimum": ("minimum", "The node group's minimum."),
    "maximum": ("maximum", "The node group's maximum."),
    "vcpus": ("vcpus", "vCPUs of the running instances."),
    "gpus": ("gpus", "GPUs of the running instances."),
}
_OF_CLUSTERS = {
    "node_hours": ("node_hours", "Node-hours in the last `days` UTC days."),
    "idle_node_hours": ("idle_hours", "Those of them in which the node ran no job."),
    "node_hours_coverage_ratio": ("coverage", "The share of that period for which there are node-hours."),
    "gpu_hours": ("gpu_hours", "GPU-hours in the last `days` UTC days."),
    "gpu_hours_coverage_ratio": ("gpu_coverage", "The share of that period for which there are GPU-hours."),
}


def capacity_metrics() -> Iterator[Metric]:
    everything = Resource.objects.all()
    rows = capacity.rows_for(list(capacity.node_groups(everything)), days=1)
    labels = ["account", "region", "cluster", "node_group", "purchase_option"]
    groups = [([row.account, row.region, row.cluster, row.name, row.purchase_option], row) for row in rows]
    for name, (member, words) in _OF_GROUPS.items():
        samples = [(values, getattr(row, member)) for values, row in groups]
        yield _gauge(f"pcsdash_node_group_{name}", words, labels, samples)
    ends = [(values, row.reservation and row.reservation.terminates_at) for values, row in groups]
    yield _gauge(
        "pcsdash_capacity_block_termination_timestamp_seconds",
        "When EC2 begins to terminate the instances of the node group's Capacity Block.",
        labels,
        [(values, end.timestamp()) for values, end in ends if end],
    )
    clusters = [
        ([each.account, each.region, each.name, str(days)], each)
        for days in PERIODS
        for each in hours.usage_of(everything, days).clusters
        if not each.is_gone  # A new cluster may have its name.
    ]
    for name, (member, words) in _OF_CLUSTERS.items():
        samples = [(values, getattr(each, member)) for values, each in clusters]
        yield _gauge(f"pcsdash_cluster_{name}", words, [*labels[:3], "days"], samples)


def _gauge(name: str, words: str, labels: list[str], samples: list[tuple[list[str], float | None]]) -> Metric:
    metric = GaugeMetricFamily(name, words, labels=labels)
    for values, value in samples:
        if value is not None:
            metric.add_metric(values, value)
    return metric
