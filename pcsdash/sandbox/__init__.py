"""A simulator of AWS on loopback. It speaks the wire protocols, so any SDK or the AWS CLI can use it.

    with Sandbox() as sandbox:
        os.environ.update(sandbox.environment())
        cluster = sandbox.add_cluster("genomics", settings={"Prolog": "/opt/prolog.sh"})
        group = sandbox.add_node_group(cluster, "compute", scaling=(0, 8))
        sandbox.add_queue(cluster, "batch", node_groups=[group])

Connecting
    `start()`, `stop()`, `reset()`, `endpoint`, `environment(account)`, `keys(account)`,
    `role_arn(account, external_id)`, `expire_credentials()`, and `client(service, account, region)` to
    act as somebody else. Any twelve digits are an account. `GOVCLOUD_ACCOUNT`, and any account seeded in a
    GovCloud region, needs its own keys, since partitions do not cross.

Seeding, with no HTTP, quota or validation
    `add_cluster`, `add_node_group` and `add_queue` return the ARN. They and `edit(arn, ...)` take any
    member of the document or of its `slurmConfiguration` by its API name (None removes it), and the short
    forms `settings`, `tags`, `version`, `scaling=(min, max)`, `instance_types` and `node_groups`.
    `document(arn)`, `tags(arn)`, `settings(arn)` and `arns()` read; `remove(arn)` deletes at once.

Timing, and behaviour that AWS does not document
    `behaviour` holds every switch: see `Behaviour`. With `behaviour.transition_seconds = None` a write
    stays in transition until `settle()`.

Faults
    `inject(fault, operation, account=, region=, arn=, times=, skip=, rate=)`, where the fault is
    "throttling", "5xx", "denied", "dropped_reply", "dropped_request", "hang" or an `AwsError`.
    `fail_next_update`, `fail_next_create` and `fail_next_delete` accept a write and fail it later.
    `before(operation, hook)` and `after(operation, hook)` run `hook(call)` while the caller waits.
    `clear_faults()` ends all of these. `calls` is the log, `writes` its PCS writes, and `count(operation)`
    counts. Operations go by their API names, such as "UpdateCluster".

Around PCS
    EC2 and IAM list what `catalogue` holds. A group runs its minimum of instances: see `instances(arn)`,
    `set_demand`, `set_boot(arn, "never" | "churn")` and `replace_nodes`. Slurm REST shows `add_jobs` and
    `drain_node` to a token signed with `cluster_key(arn)`. CloudWatch follows the instances, after any
    `set_capacity_history`. CloudTrail has the PCS calls received, and any `add_*`, `edit` or `remove`
    given an `actor=`. There are also `add_log_delivery`, `add_bucket` and `objects(bucket)`.
    A scaling log that has a delivery follows the instances, and takes more from `log_scaling`. See also
    `set_console_output`, `set_quota`, `add_capacity_block` and `power_down_node`.

The organization
    `add_member(account, name, *units)`, `disable_region`, `limit_regions` (a service control policy), and
    `add_event_queue()`, an SQS queue that gets what CloudTrail records of PCS's writes.

`pcsdash.sandbox.demo.populate` builds the demo fleet, and `load_samples` the published configurations.
"""

from pcsdash.sandbox.behaviour import Behaviour
from pcsdash.sandbox.calls import Call
from pcsdash.sandbox.control import Sandbox
from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.faults import Fault
from pcsdash.sandbox.world import DEFAULT_ACCOUNT, DEFAULT_REGION, GOVCLOUD_ACCOUNT, GOVCLOUD_REGION

__all__ = [
    "DEFAULT_ACCOUNT",
    "DEFAULT_REGION",
    "GOVCLOUD_ACCOUNT",
    "GOVCLOUD_REGION",
    "AwsError",
    "Behaviour",
    "Call",
    "Fault",
    "Sandbox",
]
