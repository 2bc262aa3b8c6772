"""The benchmark fleet, and the process that runs the sandbox for it."""

import time
from dataclasses import dataclass
from multiprocessing.managers import BaseManager
from typing import NamedTuple

from pcsdash.sandbox import Sandbox

REGIONS = ("us-east-1", "eu-west-1")
CHILDREN = 10  # node groups in each cluster, and as many queues
LATENCY = 0.05

INSTANCE_TYPES = ("c7i.xlarge", "hpc7a.96xlarge", "r7i.8xlarge", "g6.12xlarge", "p5.48xlarge")
_FAILURE = {"code": "UpdateFailed", "message": "The launch template names a subnet that does not exist."}


@dataclass(frozen=True)
class Fleet:
    accounts: int
    clusters_per_region: int
    first_account: int = 100_000_000_000

    def tenfold(self) -> "Fleet":
        return Fleet(10 * self.accounts, self.clusters_per_region, 2 * self.first_account)

    @property
    def account_ids(self) -> list[str]:
        return [str(self.first_account + number) for number in range(self.accounts)]

    @property
    def regions(self) -> int:
        return self.accounts * len(REGIONS)

    @property
    def clusters(self) -> int:
        return self.regions * self.clusters_per_region

    @property
    def resources(self) -> int:
        return self.clusters * (1 + 2 * CHILDREN)


class PcsCall(NamedTuple):
    time: float
    operation: str
    place: tuple[str, str]
    arn: str | None
    process: str  # the caller's AWS_SDK_UA_APP_ID


class Aws:
    """The benchmarks' interface to the sandbox. They call it through a proxy from `AwsProcess`."""

    def __init__(self) -> None:
        self._sandbox = Sandbox().start()
        self._sandbox.behaviour.latency = LATENCY
        self._sandbox.behaviour.check_replies = False  # AWS's work must not take the product's CPU
        self._sandbox.behaviour.transition_seconds = 2

    def environment(self) -> dict[str, str]:
        return self._sandbox.environment()

    def seed(self, fleet: Fleet) -> list[str]:
        """Create the fleet, and return each account's role ARN."""
        places = [(account, region) for account in fleet.account_ids for region in REGIONS]
        for number, (account, region) in enumerate(places * fleet.clusters_per_region):
            self._add_cluster(number, account, region)
        return [self._sandbox.role_arn(account) for account in fleet.account_ids]

    def set_prolog(self, cluster_arn: str, path: str) -> None:
        self._sandbox.edit(cluster_arn, settings=dict(self._sandbox.settings(cluster_arn)) | {"Prolog": path})

    def misbehave(self, account: str, renew_seconds: float) -> None:
        """Have the account fail half of its syncs, and all credentials need renewal this often."""
        self._sandbox.inject("denied", "ListClusters", account=account, rate=0.5)
        self._sandbox.behaviour.credential_seconds = 300 + renew_seconds  # pcsdash renews 5 minutes early

    def behave(self) -> None:
        self._sandbox.clear_faults()
        self._sandbox.behaviour.credential_seconds = None

    def rewrite_tag(self, account: str, key: str) -> None:
        pcs = self._sandbox.client(account=account, region=REGIONS[0])
        for cluster in pcs.list_clusters()["clusters"]:
            pcs.tag_resource(resourceArn=cluster["arn"], tags={key: str(time.time())})

    def take_calls(self) -> list[PcsCall]:
        """pcsdash's calls to PCS since this method was last called."""
        calls = self._sandbox.calls[:]
        del self._sandbox.calls[: len(calls)]
        return [
            PcsCall(c.time, c.operation, (c.account, c.region), c.arn, _app_id(c.user_agent))
            for c in calls
            if c.service == "pcs" and "pcsdash" in c.user_agent
        ]

    def _add_cluster(self, number: int, account: str, region: str) -> None:
        tags = {"team": f"team-{number % 17}", "env": "prod" if number % 3 else "test"}
        settings = {"Prolog": "/opt/slurm/prolog.sh", "SelectTypeParameters": "CR_CPU_Memory"}
        version = "25.11" if number % 4 else "25.05"
        cluster = self._sandbox.add_cluster(
            f"cluster-{number:04}", account, region, settings=settings, tags=tags, version=version
        )
        for index in range(CHILDREN):
            has_failed = index == 0 and number % 10 == 9
            group = self._sandbox.add_node_group(
                cluster,
                f"compute-{index}",
                instance_types=[INSTANCE_TYPES[index % len(INSTANCE_TYPES)]],
                scaling=(0, 4 * (index + 1)),
                settings={"Weight": str(index + 1)},
                tags=tags,
                status="UPDATE_FAILED" if has_failed else "ACTIVE",
                errorInfo=[_FAILURE] if has_failed else None,
            )
            limits = {"MaxTime": f"{index + 1}-00:00:00", "Default": "NO" if index else "YES"}
            self._sandbox.add_queue(cluster, f"batch-{index}", [group], settings=limits, tags=tags)


def _app_id(user_agent: str) -> str:
    return user_agent.partition(" app/")[2].partition(" ")[0]


class AwsProcess(BaseManager):
    """Runs the sandbox in its own interpreter, so that it shares no lock with the measured code."""


AwsProcess.register("Aws", Aws)
