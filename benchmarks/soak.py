"""Days of running, compressed into minutes: renewals, a flapping region, a noisy tag and rollouts."""

import time
from collections.abc import Iterator
from typing import Any

from benchmarks.deployment import Deployment
from benchmarks.fleet import Fleet
from benchmarks.live import Rollout
from benchmarks.rig import Rig
from benchmarks.table import Row
from pcsdash.celery import QUEUES

FLEET = Fleet(accounts=2, clusters_per_region=1, first_account=300_000_000_000)
MINUTE = 0.2  # in seconds
PACE = {
    "PCSDASH_SYNC_SECONDS": MINUTE,
    "PCSDASH_WATCH_SECONDS": MINUTE,
    "PCSDASH_FULL_SYNC_SECONDS": 60 * MINUTE,
    "PCSDASH_NOISY_TAGS": "scanned",
}
# The log, and the record of each rollout.
GROWING = ("audit_event", "audit_search", "changes_change", "changes_step", "changes_gate", "fleet_revision")
# What each measure may gain from the middle third of the run to the last, besides a tenth.
SLACK = {"Memory in MB": 0, "Open files": 16, "Broker rows": 50, "Rows of other tables": 10}


def soak(rig: Rig) -> Iterator[Row]:
    deployment = rig.deploy(FLEET)
    samples: list[tuple[float, ...]] = []
    deployment.variables |= PACE
    processes = [deployment.web(), *deployment.worker(), deployment.process("beat")]
    deployment.run("sync")
    rig.aws.take_calls()
    rig.aws.misbehave(FLEET.account_ids[-1], renew_seconds=60 * MINUTE)
    try:
        with deployment.running(*processes):
            end = time.monotonic() + rig.soak
            while time.monotonic() < end or len(samples) < 3:
                rig.aws.rewrite_tag(FLEET.account_ids[0], "scanned")
                rollout = Rollout(deployment, account_id=FLEET.account_ids[0])
                rollout.apply()
                rollout.wait()
                samples.append(_sample(deployment, processes))
    finally:
        rig.aws.behave()
    syncs = sum(call.operation == "ListClusters" for call in rig.aws.take_calls()) / FLEET.regions
    work, third = f"Soak of {syncs / 1440:.1f} days' syncs and {len(samples)} rollouts", len(samples) // 3
    for index, (name, slack) in enumerate(SLACK.items()):
        values = [sample[index] for sample in samples]
        middle, last = max(values[third:-third]), max(values[-third:])
        yield Row(work, f"{name}: flat", f"{middle:,.0f}, then {last:,.0f}", last <= 1.1 * middle + slack)


def _sample(deployment: Deployment, processes: list[Any]) -> tuple[float, ...]:
    """The measures, in the order of SLACK."""
    members = [member for process in processes for member in process.family()]
    tables = deployment.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    lengths = [("DBSIZE",), ("HLEN", "unacked"), *(("LLEN", queue) for queue in QUEUES)]
    return (
        sum(member.memory_info().rss for member in members) / 1e6,
        sum(member.num_fds() for member in members),
        sum(int(deployment.redis.send(*command)) for command in lengths),
        sum(
            deployment.sql(f"SELECT count(*) FROM {name}")[0][0] for (name,) in tables if name not in GROWING
        ),
    )
