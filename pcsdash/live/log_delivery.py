"""Which of a cluster's logs are delivered and where, and the commands that turn delivery on."""

import shlex
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from pcsdash.fleet.models import Resource
from pcsdash.pcs.facts import version_of
from pcsdash.pcs.regions import console_url, partition_of
from pcsdash.slurm.versions import at_least

# For each log type: its label, the word used in suggested names, and the minimum Slurm version.
_LOG_TYPES = {
    "PCS_SCHEDULER_LOGS": ("Scheduler", "scheduler", ""),
    "PCS_JOBCOMP_LOGS": ("Job completion", "jobcomp", ""),
    "PCS_SCHEDULER_AUDIT_LOGS": ("Scheduler audit", "audit", "25.11"),
    "PCS_SCALING_LOGS": ("Scaling", "scaling", ""),
}


@dataclass(frozen=True)
class Destination:
    arn: str
    kind: str
    name: str
    url: str


@dataclass(frozen=True)
class Log:
    type: str
    label: str
    destinations: list[Destination]
    needs_version: str  # set if the cluster's Slurm is too old for it
    commands: str  # set if it is off and can be turned on


def logs_of(cluster: Resource, sources: list[dict[str, Any]]) -> list[Log]:
    """The delivery of each log type. `sources` is the list from the survey of the cluster's region."""
    logs = []
    for log_type, (label, word, since) in _LOG_TYPES.items():
        ours = [
            each for each in sources if (each["cluster_arn"], each["log_type"]) == (cluster.arn, log_type)
        ]
        destinations = [_destination(cluster, arn) for source in ours for arn in source["targets"]]
        needs = "" if at_least(version_of(cluster.spec), since) else since
        source = ours[0]["name"] if ours else ""
        commands = "" if destinations or needs else _commands(cluster, log_type, word, source)
        logs.append(Log(log_type, label, destinations, needs, commands))
    return logs


def _destination(cluster: Resource, arn: str) -> Destination:
    _, _, service, _, _, resource = [*arn.split(":", 5), *[""] * 5][:6]
    region = cluster.region
    if service == "s3":
        bucket = resource.partition("/")[0]
        url = console_url(region, "s3").replace("/home?", f"/buckets/{quote(bucket, safe='')}?").rstrip("#")
        return Destination(arn, "S3 bucket", resource, url)
    if service == "firehose":
        name = resource.removeprefix("deliverystream/")
        url = console_url(region, "firehose", f"/details/{quote(name, safe='')}")
        return Destination(arn, "Firehose stream", name, url)
    if resource.startswith("log-group:"):
        name = resource.removeprefix("log-group:").removesuffix(":*")
        # The console encodes a name twice, and then writes "$" for "%".
        fragment = "logsV2:log-groups/log-group/" + quote(name, safe="").replace("%", "$25")
        return Destination(arn, "Log group", name, console_url(region, "cloudwatch", fragment))
    return Destination(arn, "Destination", arn, "")


def _commands(cluster: Resource, log_type: str, word: str, source: str) -> str:
    """Commands that deliver to a new log group. An existing source is reused: AWS allows one per log type."""
    name, group = f"{cluster.aws_id}-{word}", f"/aws/vendedlogs/pcs/{cluster.name}/{word}"
    arn = f"arn:{partition_of(cluster.region)}:logs:{cluster.region}:{cluster.account_id}"
    commands = {
        "create-log-group": {"log-group-name": group},
        "put-delivery-destination": {
            "name": name,
            "delivery-destination-configuration": f"destinationResourceArn={arn}:log-group:{group}",
        },
        "put-delivery-source": {"name": name, "resource-arn": cluster.arn, "log-type": log_type},
        "create-delivery": {
            "delivery-source-name": source or name,
            "delivery-destination-arn": f"{arn}:delivery-destination:{name}",
        },
    }
    if source:
        del commands["put-delivery-source"]
    return "\n".join(aws_command(cluster, f"logs {verb}", options) for verb, options in commands.items())


def aws_command(cluster: Resource, operation: str, options: dict[str, str]) -> str:
    """A command for a person to run in the cluster's region, with an option on each line."""
    lines = [f"--{name} {shlex.quote(value)}" for name, value in options.items()]
    return " \\\n  ".join([f"aws {operation} --region {shlex.quote(cluster.region)}", *lines])
