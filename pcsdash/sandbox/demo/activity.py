"""What is going on in the demo fleet: jobs, a fortnight of load, logs, and nodes in trouble."""

import math
from datetime import timedelta

from pcsdash.sandbox import nodes
from pcsdash.sandbox.control import Sandbox
from pcsdash.sandbox.state import Kind
from pcsdash.sandbox.world import now

_BUCKET = "example-hpc-scripts"
_JOBS = [
    # Queue, group, job name, count, and why they wait.
    ("genomics-prod/queues/batch", "genomics-prod/compute", "align-reads", 11, None),
    ("genomics-prod/queues/batch", "genomics-prod/spot", "call-variants", 18, None),
    ("genomics-prod/queues/batch", "genomics-prod/spot", "joint-genotype", 6, "Dependency"),
    ("genomics-prod/queues/highmem", "genomics-prod/highmem", "assemble", 2, None),
    ("genomics-prod/queues/short", "genomics-prod/compute", "qc-report", 3, "Priority"),
    ("ml-training/queues/train", "ml-training/gpu-h100", "pretrain", 9, None),
    ("ml-training/queues/finetune", "ml-training/gpu-l40s", "finetune", 5, None),
    ("ml-training/queues/finetune", "ml-training/gpu-l40s", "sweep", 12, "AssocGrpGRES"),
    ("ml-training/queues/finetune", "ml-training/gpu-l40s", "distil", 2, "JobHeldUser"),
    ("ml-training/queues/next", "ml-training/gpu-next", "pretrain-v2", 4, "ReqNodeNotAvail"),
    ("cfd-prod/queues/solve", "cfd-prod/hpc7a", "wing-transient", 14, None),
    ("cfd-prod/queues/solve", "cfd-prod/hpc7a", "nacelle-steady", 4, "Licenses"),
    ("eda-regression/queues/regress", "eda-regression/spot", "nightly", 22, None),
    ("weather-graviton/queues/forecast", "weather-graviton/compute", "ensemble", 6, None),
    ("structures-prod/queues/batch", "structures-prod/compute", "modal-analysis", 5, None),
]
_LOGS = {
    "genomics-prod": [
        "PCS_SCHEDULER_LOGS",
        "PCS_JOBCOMP_LOGS",
        "PCS_SCHEDULER_AUDIT_LOGS",
        "PCS_SCALING_LOGS",
    ],
    "ml-training": ["PCS_SCHEDULER_LOGS"],
    "cryo-em": ["PCS_SCALING_LOGS"],
    "cfd-prod": ["PCS_SCHEDULER_LOGS", "PCS_SCALING_LOGS"],
    "structures-prod": ["PCS_SCHEDULER_LOGS", "PCS_SCHEDULER_AUDIT_LOGS"],
}
_POLICY = b"""\
def slurm_job_submit(job_desc, part_list, submit_uid):
    return slurm.ACCEPT_JOB

def slurm_job_modify(job_desc, job_rec, part_list, modify_uid):
    return slurm.ACCEPT_JOB
"""


def enliven(sandbox: Sandbox, arns: dict[str, str]) -> None:
    for queue, group, name, count, reason in _JOBS:
        sandbox.add_jobs(arns[queue], count, node_group=arns[group], name=name, reason=reason)
    sandbox.drain_node(arns["ml-training/gpu-h100"], "GPU 3 has uncorrectable ECC errors", number=7)
    sandbox.drain_node(arns["genomics-prod/compute"], "Prolog error", number=2)
    sandbox.set_boot(arns["cryo-em/gpu"], "never")
    sandbox.set_boot(arns["render-farm/preview"], "churn")
    _leave_half_replaced(sandbox, arns["cfd-prod/hpc7a"])
    for cluster, log_types in _LOGS.items():
        for log_type in log_types:
            sandbox.add_log_delivery(arns[cluster], log_type)
    _run_short_of_capacity(sandbox, arns)
    sandbox.add_log_delivery(arns["cfd-prod"], "PCS_JOBCOMP_LOGS", "arn:aws:s3:::example-hpc-logs")
    sandbox.add_bucket(_BUCKET, {"policy.star": _POLICY, "mount-fsx-lustre.sh": b"#!/bin/sh\n"})
    for name, arn in arns.items():
        if "/" not in name:
            _invent_history(sandbox, arn)


def _run_short_of_capacity(sandbox: Sandbox, arns: dict[str, str]) -> None:
    """Failed launches, a low quota, and Capacity Blocks that are ending, too small, unused and expired."""
    earlier = (now() - timedelta(minutes=10 * number) for number in range(1, 13))
    sandbox.log_scaling(arns["cryo-em/gpu"], "LAUNCH_FAILED", "INSUFFICIENT_CAPACITY", *earlier)
    sandbox.set_quota("L-DB2E81BA", 256, region="us-west-2")
    today = now().replace(hour=11, minute=30, second=0, microsecond=0)
    for group, size, starts, ends in (
        ("ml-training/gpu-h100", 8, -26, 2),
        ("ml-training/gpu-next", 4, 2, 30),
        ("cfd-prod/surrogate", 2, -3, 11),
        ("cfd-staging/surrogate", 2, -9, -2),
    ):
        sandbox.add_capacity_block(arns[group], size, today + timedelta(starts), today + timedelta(ends))


def _leave_half_replaced(sandbox: Sandbox, group_arn: str) -> None:
    """A new AMI and template version, with long jobs keeping most nodes on the old ones."""
    with sandbox.world() as world:
        group = world.resources[group_arn]
        current = group.document
        group.nodes.held = True
        group.document = current | {"amiId": "ami-0a1b2c3d4e5f62505"}
        template = current["customLaunchTemplate"] | {"version": "2"}
        sandbox.edit(group_arn, amiId=current["amiId"], customLaunchTemplate=template, actor="hpc-admin")
        sandbox.replace_nodes(group_arn, 5)


def _invent_history(sandbox: Sandbox, cluster_arn: str) -> None:
    """A daily swell that ends at today's load, over the nodes that never stop."""
    with sandbox.world() as world:
        cluster = world.resources[cluster_arn]
        nodes.reconcile(world, cluster)
        present, moment = cluster.capacity[-1], now()
        groups = [group for group in cluster.live_children(Kind.NODE_GROUP) if group.nodes.running]
        floor = sum(group.document["scalingConfiguration"]["minInstanceCount"] for group in groups)
        history = []
        for half_hours in range(14 * 48, 0, -1):
            swell = 0.65 + 0.35 * math.cos(half_hours / 48 * math.tau) + world.random.uniform(-0.08, 0.08)
            actual = floor + round((present.actual - floor) * swell)
            used = min(round(present.used * swell * world.random.uniform(0.85, 1)), actual)
            history.append((moment - timedelta(minutes=30 * half_hours), actual, used))
        sandbox.set_capacity_history(cluster_arn, history)
