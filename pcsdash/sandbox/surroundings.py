"""Seeding the things around PCS: instances, jobs, capacity history, log deliveries and buckets."""

import time
from collections.abc import Iterable
from datetime import datetime

from pcsdash.sandbox import nodes, scaling_log
from pcsdash.sandbox.catalogue import Template
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.pcs.queues import group_ids
from pcsdash.sandbox.seeding import Seeding, locate, resource_at
from pcsdash.sandbox.services import ec2_instances, logs, s3, secretsmanager
from pcsdash.sandbox.state import Block, Boot, Bucket, Capacity, Job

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

    def set_boot(self, group_arn: str, boot: Boot, reason: str = "INSUFFICIENT_CAPACITY") -> None:
        """Set how instances boot. With "never" none runs. With "churn" they keep being replaced.

        "churn" also adds an hour's history of replaced instances. `reason` is what "never" logs.
        """
        if boot not in ("normal", "never", "churn"):
            raise ValueError(f"{boot!r} is not a way to boot. Choose from: normal, never, churn.")
        with self.world() as world:
            group = resource_at(world, group_arn)
            group.nodes.boot, group.nodes.launch_error = boot, reason
            if boot == "churn":
                group.nodes.seen = True
                for minutes in _CHURN_HISTORY_MINUTES:
                    instance = nodes.launch(world, group, time.time() - minutes * 60)
                    nodes.end(group, instance, instance.launched + 9 * 60)

    def replace_nodes(self, group_arn: str, count: int | None = None) -> None:
        """Replace the instances that a change has made outdated: all of them, or the first `count`."""
        with self.world() as world:
            group = resource_at(world, group_arn)
            nodes.reconcile(world, group.cluster)
            for instance in [each for each in group.nodes.running if each.marked is not None][:count]:
                nodes.end(group, instance, time.time())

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

    def power_down_node(self, group_arn: str, number: int = 1) -> None:
        """As `scontrol update State=POWER_DOWN_ASAP` does, while the node's jobs still run."""
        with self.world() as world:
            resource_at(world, group_arn).nodes.powering_down.add(number)

    def log_scaling(self, group_arn: str, status: str, reason: str, *times: datetime) -> None:
        """Add a record to the scaling log for each time. The log must have a delivery."""
        with self.world() as world:
            for moment in times:
                scaling_log.write(resource_at(world, group_arn), status, reason, moment.timestamp())

    def set_console_output(self, group_arn: str, text: str) -> None:
        with self.world() as world:
            resource_at(world, group_arn).nodes.console = text

    def set_quota(self, code: str, vcpus: int, account: str | None = None, region: str | None = None) -> None:
        """The cluster quota is `behaviour.max_clusters`."""
        with self.world() as world:
            locate(world, account, region).quotas[code] = vcpus

    def add_capacity_block(self, group_arn: str, size: int, starts: datetime, ends: datetime) -> str:
        """Give the group a block, and a launch template that names it. Returns the reservation's ID."""
        with self.world() as world:
            group, digits = resource_at(world, group_arn), world.token(16, "0123456789abcdef")
            block = group.nodes.block = Block(f"cr-0{digits}", size, starts, ends)
            target = {"CapacityReservationTarget": {"CapacityReservationId": block.id}}
            data = {
                "InstanceType": group.document["instanceConfigs"][0]["instanceType"],
                "InstanceMarketOptions": {"MarketType": "capacity-block"},
                "CapacityReservationSpecification": target,
            }
            group.region.templates[f"lt-0{digits}"] = Template(f"{group.name}-block", [data])
            template = {"id": f"lt-0{digits}", "version": "1"}
            self.edit(group_arn, purchaseOption="CAPACITY_BLOCK", customLaunchTemplate=template)
            return block.id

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
