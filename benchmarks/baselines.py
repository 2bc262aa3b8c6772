"""What a sync is compared with: boto3 scripts that read the whole fleet and store nothing.

python -m benchmarks.baselines THREADS ROLE_ARN...
"""

import json
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import boto3
from botocore.config import Config

from benchmarks.fleet import REGIONS

Map = Callable[..., Iterable[Any]]
Target = tuple[Any, Callable[..., Any], dict[str, str], str]  # client, its Get, the Get's arguments, ARN


def crawl(roles: list[str], each: Map) -> int:
    """Returns the number of calls to PCS."""
    session: Any = boto3.Session()
    sts = session.client("sts", REGIONS[0])
    replies = each(lambda role: sts.assume_role(RoleArn=role, RoleSessionName="baseline"), roles)
    clients = [_client(session, reply["Credentials"], region) for reply in replies for region in REGIONS]
    clusters = [cluster for found in each(_clusters, clients) for cluster in found]
    children = [child for found in each(_children, clusters) for child in found]
    return len(clients) + 2 * len(clusters) + sum(each(_read, clusters + children))


def _client(session: Any, keys: dict[str, str], region: str) -> Any:
    return session.client(
        "pcs",
        region,
        aws_access_key_id=keys["AccessKeyId"],
        aws_secret_access_key=keys["SecretAccessKey"],
        aws_session_token=keys["SessionToken"],
        config=Config(max_pool_connections=32),
    )


def _clusters(pcs: Any) -> list[Target]:
    rows = pcs.list_clusters(maxResults=100)["clusters"]
    return [(pcs, pcs.get_cluster, {"clusterIdentifier": row["id"]}, row["arn"]) for row in rows]


def _children(cluster: Target) -> list[Target]:
    pcs, _, parent, _ = cluster
    groups = pcs.list_compute_node_groups(maxResults=100, **parent)["computeNodeGroups"]
    queues = pcs.list_queues(maxResults=100, **parent)["queues"]
    return [
        (pcs, get, parent | {identifier: row["id"]}, row["arn"])
        for get, identifier, rows in (
            (pcs.get_compute_node_group, "computeNodeGroupIdentifier", groups),
            (pcs.get_queue, "queueIdentifier", queues),
        )
        for row in rows
    ]


def _read(target: Target) -> int:
    pcs, get, arguments, arn = target
    get(**arguments)
    pcs.list_tags_for_resource(resourceArn=arn)
    return 2


if __name__ == "__main__":
    threads, started, cpu = int(sys.argv[1]), time.monotonic(), time.process_time()
    calls = crawl(sys.argv[2:], map if threads == 1 else ThreadPoolExecutor(threads).map)
    seconds, cpu = time.monotonic() - started, time.process_time() - cpu
    print(json.dumps({"calls": calls, "seconds": seconds, "cpu": cpu}))
