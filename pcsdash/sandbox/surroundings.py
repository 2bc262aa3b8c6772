"""Seeding the things around PCS: instances, jobs, capacity history, log deliveries and buckets."""

import time
from collections.abc import Iterable
from datetime import datetime

from pcsdash.sandbox import nodes
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.pcs.queues import group_ids
from pcsdash.sandbox.seeding import Seeding, locate, resource_at
from pcsdash.sandbox.services import ec2_instances, logs, s3, secretsmanager
from pcsdash.sandbox.state import Boot, Bucket, Capacity, Job

_CHURN_HISTORY_MINUTES = (50, 40, 30, 20, 10)


class Surroundings(Seeding):
    def instances(self, group_arn: str) -> list[Json]:
        """The group's running instances, as EC2 describes them."""
        with self.world() as world:
            group = resource_at(world, group_arn)
            nodes.reconcile(world, group.cluster)
            return [ec2_instances.describe(world, group.region, each) for each in group.nodes.running]

    def set_demand(self, group_arn: str, count: int) -> None:
        """Run this many instances, as far as the group's minimum and maximum allow."""
        with self.world() as world:
            resource_at(world, group_arn).nodes.demand = count

    def set_boot(self, group_arn: str, boot: Boot) -> None:
        """Set how instances boot. With "never" none runs. With "churn" they keep being replaced.

        "churn" also adds an hour's history of replaced instances.
        """
        if boot not in ("normal", "never", "churn"):
            raise ValueError(f"{boot!r} is not a way to boot. Choose from: normal, never, churn.")
        with self.world() as world:
            group = resource_at(world, group_arn)
            group.nodes.boot = boot
            if boot == "churn":
                group.nodes.seen = True
                for minutes in _CHURN_HISTORY_MINUTES:
                    instance = nodes.launch(world, group, time.time() - minutes * 60)
                    instance.ended = instance.launched + 9 * 60

    def replace_nodes(self, group_arn: str, count: int | None = None) -> None:
        """Replace the instances that a change has made outdated: all of them, or the first `count`."""
        with self.world() as world:
            group = resource_at(world, group_arn)
            nodes.reconcile(world, group.cluster)
            for instance in [each for each in group.nodes.running if each.marked is not None][:count]:
                instance.ended = time.time()

    def add_jobs(
        self,
        queue_arn: str,
        count: int = 1,
        *,
        reason: str | None = None,
        node_group: str | None = None,
        name: str = "job",
        user: str = "researcher",
    ) -> None:
        """Add one-node jobs, by default on the queue's first node group. A `reason` keeps them pending."""
        with self.world() as world:
            queue = resource_at(world, queue_arn)
            group = (
                resource_at(world, node_group)
                if node_group
                else queue.cluster.children[group_ids(queue.document)[0]]
            )
            for _ in range(count):
                group.nodes.jobs.append(
                    Job(next(world.sequence), name, user, queue.name, time.time(), reason)
                )

    def drain_node(self, group_arn: str, reason: str, number: int = 1) -> None:
        with self.world() as world:
            resource_at(world, group_arn).nodes.drained[number] = reason

    def set_capacity_history(self, cluster_arn: str, samples: Iterable[tuple[datetime, int, int]]) -> None:
        """Set CloudWatch's history, as (since, actual, used). Current values still follow the instances."""
        with self.world() as world:
            history = (Capacity(since.timestamp(), actual, actual, used) for since, actual, used in samples)
            resource_at(world, cluster_arn).capacity = sorted(history)

    def add_log_delivery(self, cluster_arn: str, log_type: str, destination_arn: str | None = None) -> None:
        """Deliver one type of log, by default to a log group named after the cluster."""
        with self.world() as world:
            cluster = resource_at(world, cluster_arn)
            region, name = cluster.region, f"{cluster.id}-{log_type.lower()}"
            target = destination_arn or region.arn("logs", f"log-group:/aws/vendedlogs/pcs/{cluster.name}")
            logs.put_source(world, region, name, cluster_arn, log_type)
            destination = logs.put_destination(region, f"{name}-{len(region.log_destinations)}", target)
            logs.join(world, region, name, destination["arn"])

    def cluster_key(self, cluster_arn: str) -> bytes:
        """The current key, with which Slurm REST tokens are signed."""
        with self.world() as world:
            secret = resource_at(world, cluster_arn).secret
            if secret is None:
                raise KeyError(f"{cluster_arn} has no secret")
            return secretsmanager.key_of(secret)

    def add_image(self, ami: str, name: str, region: str | None = None, **members: str) -> None:
        """An AMI in one region of the default account. `members` are those of DescribeImages."""
        with self.world() as world:
            image = {"ImageId": ami, "Name": name, "Architecture": "x86_64", **members}
            locate(world, None, region).images[ami] = image

    def deregister_image(self, ami: str, region: str | None = None) -> None:
        with self.world() as world:
            locate(world, None, region).images[ami] = None

    def set_parameter(self, name: str, value: str, region: str | None = None) -> None:
        with self.world() as world:
            locate(world, None, region).parameters[name] = value

    def add_bucket(
        self, name: str, objects: dict[str, bytes] | None = None, *, versioned: bool = True
    ) -> None:
        """A bucket that every account can read and write."""
        with self.world() as world:
            bucket = world.buckets.setdefault(name, Bucket(versioned))
            for key, body in (objects or {}).items():
                s3.store(world, bucket, key, body)

    def objects(self, bucket: str) -> dict[str, bytes]:
        """The latest version of each object."""
        with self.world() as world:
            return {key: versions[-1]["Body"] for key, versions in world.buckets[bucket].objects.items()}
