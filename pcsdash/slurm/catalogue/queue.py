"""Settings of a queue, from its PartitionName line in slurm.conf."""

from functools import partial

from pcsdash.slurm import tres
from pcsdash.slurm.catalogue.setting import Scope, Setting
from pcsdash.slurm.values import (
    MAX_16_BITS,
    NAME,
    NAMES,
    OVER_TIME,
    TIME,
    YES_NO,
    Choice,
    Flags,
    Number,
    Pattern,
    Unchecked,
)

_setting = partial(Setting, Scope.QUEUE)

SETTINGS = (
    _setting(
        "AllowAccounts", NAMES, "The only Slurm accounts that may use the queue.", needs_accounting=True
    ),
    _setting(
        "AllowQos",
        NAMES,
        "The only QOSs that may use the queue. Each must exist already.",
        needs_accounting=True,
    ),
    _setting("Default", YES_NO, "Whether jobs that name no queue go to this one."),
    _setting("DefaultTime", TIME, "The time limit of a job that asks for none."),
    _setting("DenyAccounts", NAMES, "Slurm accounts that may not use the queue.", needs_accounting=True),
    _setting(
        "DenyQos", NAMES, "QOSs that may not use the queue. Each must exist already.", needs_accounting=True
    ),
    _setting(
        "Exclusive",
        Choice("NO NODE USER TOPO", closed=True),
        "What a job gets exclusive use of. Replaces ExclusiveUser and OverSubscribe=EXCLUSIVE.",
        min_version="26.05",
    ),
    _setting("ExclusiveUser", YES_NO, "Whether a node runs the jobs of only one user at a time."),
    _setting("GraceTime", Number("seconds"), "Time that a preempted job gets to finish."),
    _setting("MaxTime", TIME, "The longest time limit that a job may ask for."),
    _setting(
        "OverSubscribe",
        Pattern(
            r"no|exclusive|(yes|force)(:[0-9]+)?",
            "NO, EXCLUSIVE, YES or FORCE, the last two with an optional count, as in FORCE:2",
            ("NO", "EXCLUSIVE", "YES", "FORCE"),
        ),
        "Whether several jobs may share one CPU.",
    ),
    _setting(
        "OverTimeLimit", Unchecked(OVER_TIME), "How long a job in this queue may run past its time limit."
    ),
    _setting("PowerDownOnIdle", YES_NO, "Whether nodes are shut down as soon as they fall idle after a job."),
    _setting(
        "PreemptMode",
        Flags("OFF CANCEL GANG REQUEUE SUSPEND"),
        "What happens to a preempted job of this queue, instead of the cluster's rule.",
    ),
    _setting(
        "PriorityJobFactor",
        Number(high=MAX_16_BITS),
        "The queue's share in job priority, scaled by PriorityWeightPartition.",
    ),
    _setting(
        "PriorityTier",
        Number(high=MAX_16_BITS),
        "Jobs in a higher tier are scheduled first, and may preempt lower ones.",
    ),
    _setting(
        "QOS",
        Unchecked(NAME),
        "A QOS whose limits apply to the whole queue. It must exist already.",
        needs_accounting=True,
    ),
    _setting(
        "SelectTypeParameters",
        Flags(
            "CR_Core CR_Core_Memory CR_Socket CR_Socket_Memory",
            since={"CR_Socket": "25.11", "CR_Socket_Memory": "25.11"},
        ),
        "The unit in which this queue allocates nodes. Ignored if the cluster allocates by CPU.",
    ),
    _setting(
        "Topology",
        Choice("flat network-tree", closed=True, exact_case=True),
        "Whether jobs are placed on nodes that are close in the network. Not for UltraServers.",
        min_version="26.05",
    ),
    _setting(
        "TRESBillingWeights", tres.WEIGHTS, "What each resource costs in fair share and billing limits."
    ),
)
