"""The records that PCS writes as nodes come and go."""

import json

from pcsdash.sandbox.state import Resource

_EC2_ERRORS = {
    "INSUFFICIENT_CAPACITY": "InsufficientInstanceCapacity",
    "LIMIT_EXCEEDED": "VcpuLimitExceeded",
    "LAUNCH_ERROR": "InvalidParameterValue",
}


def write(group: Resource, status: str, reason: str, moment: float, instance_id: str = "") -> None:
    """Nothing is logged until the cluster has a delivery."""
    if not group.cluster.scaling_log_group:
        return
    details = {"ec2_error_code": _EC2_ERRORS[reason]} if reason in _EC2_ERRORS else {}
    if instance_id:
        instance_type = group.document["instanceConfigs"][0]["instanceType"]
        details |= {"instance_id": instance_id, "instance_type": instance_type}
    record = {
        "resource_id": group.cluster.id,
        "resource_type": "PCS_CLUSTER",
        "event_timestamp": int(moment * 1000),
        "compute_node_group_id": group.id,
        "scheduler_node_id": f"{group.name}-1",
        "status_code": status,
        "reason_code": reason,
        "description": f"{status}: {reason}".replace("_", " ").capitalize(),
        **({"details": details} if details else {}),
    }
    group.cluster.scaling_log.append((int(moment * 1000), json.dumps(record)))
