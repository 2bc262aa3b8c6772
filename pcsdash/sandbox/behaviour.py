"""The switches: time, quotas, and each point on which AWS's documentation is silent."""

from dataclasses import dataclass
from datetime import date
from typing import Literal


@dataclass(slots=True)
class Behaviour:
    """Read at each call, so a switch takes effect at once. Slots make a misspelt name an error."""

    # Time
    transition_seconds: float | None = 0
    """How long a resource is in transition. 0: done by the next read. None: held until `settle()`."""
    latency: float = 0
    """Seconds added to every call."""
    hang_seconds: float = 120
    """How long the "hang" fault holds a call, unless `clear_faults()` comes first."""
    credential_seconds: float | None = None
    """The life of role credentials. None: what the caller asked for."""
    replacement_seconds: float | None = None
    """How long outdated instances take to be replaced, one by one. None: until `replace_nodes()`."""
    termination_seconds: float | None = 0
    """How long a surplus instance is shutting down. None: until this is set to a number."""
    churn_seconds: float = 0
    """The life of an instance in a churning group. 0: each read finds new ones."""
    trail_delay_seconds: float | None = 0
    """How late CloudTrail shows an event. None: it shows none until this is set to a number."""
    today: date = date(2026, 12, 25)
    """The day on which end of life is judged. Fixed, so that tests do not change with the calendar."""

    # Reading
    page_size: int | None = None
    """A cap on every page, whatever the caller asked for."""
    empty_pages: bool = False
    """Put an empty page, with a token, before each page of a PCS listing."""
    stale_reads: int = 0
    """How many Gets after an update still show the document from before it."""
    check_replies: bool = True
    """Answer 500 in place of a reply whose types or required members break botocore's model."""
    trail_namesakes: bool = True
    """Beside each PCS write, CloudTrail has a same-named event of another service, by somebody else."""
    trail_calls_per_second: int | None = None
    """AWS allows 2. Off, so that a test does not depend on its own speed."""
    slurm_api_versions: tuple[str, ...] = ("v0.0.42", "v0.0.43")
    checks_references: bool = False
    """Refuse an instance profile or launch template that the sandbox does not list."""
    call_log_limit: int | None = None
    """Keep about this many calls in the log. None keeps all."""

    # Not settled by AWS's documentation
    modified_at_moves_on_update: bool = True
    modified_at_moves_on_tagging: bool = False
    update_spreads_to_parent: bool = False
    """The cluster shows UPDATING while one of its groups or queues does."""
    update_spreads_to_children: bool = False
    new_values_while_updating: bool = False
    """A group's scaling stays old either way, as documented."""
    new_values_after_failure: bool = False
    list_deleted_groups: bool = False
    """A deleted group stays, as DELETED, in listings and Gets."""
    reused_token: Literal["replay", "refuse"] = "replay"
    """What a known client token with another body gets."""
    empty_stages: Literal["clear", "ignore", "refuse"] = "clear"
    """What `nodeLifecycleActions={"stages": {}}` does in an update."""
    omitted_siblings_kept: bool = True
    """False: an update that has a `slurmConfiguration` drops the members that it leaves out."""
    concurrent_child_updates: bool = True
    child_write_states: tuple[str, ...] = ("ACTIVE", "UPDATE_FAILED")
    """The cluster statuses in which its groups and queues can be updated."""
    upgrade_resumes: bool = True
    """Upgrading a SUSPENDED cluster resumes it and its children. False: it stays SUSPENDED."""
    system_tags_listed: bool = True
    fills_defaults: bool = False
    """Writes spell out the defaults that the request left out."""
    keeps_empty_lists: bool = False
    """A cleared list shows as `[]` instead of being absent."""
    refuses_unknown_settings: bool = True
    """Entries that the resource already has always pass."""
    case_sensitive_settings: bool = False
    caps_instances: bool = False
    """Refuse groups whose maximums add up to more than the cluster's size allows."""
    instances_name_custom_template: bool = True
    """False: instances' `aws:ec2launchtemplate:` tags name a template of PCS's own."""
    rotation_shows_in_cluster: bool = True
    """After a rotation, the cluster's document names the secret's new version."""

    # Quotas
    max_clusters: int = 5
    max_node_groups: int = 10
    max_queues: int = 10
    max_creating_clusters: int = 1
    max_tags: int = 50

    # Nodes
    failed_boot_seconds: float = 0
    """How long an instance of `catalogue.BROKEN_AMI` runs before it shuts itself down."""
    launch_retry_seconds: float = 0
    """How often a group whose launches fail tries again. 0: at each read."""

    # After a lost reply
    honours_tokens: bool = True
    """False: a repeated client token is ignored, so the call is carried out again."""
    unlisted_reads: int = 0
    """How many Gets and listings after a create still do not show the new resource."""

    # Order
    reorders_instance_types: bool = False
    """A new group lists its `instanceConfigs` in reverse."""
