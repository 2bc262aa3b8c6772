"""Settings of a node group, from its NodeName line in slurm.conf."""

from functools import partial

from pcsdash.slurm.catalogue.setting import Scope, Setting
from pcsdash.slurm.values import (
    COUNT,
    MAX_16_BITS,
    MEGABYTES,
    Flags,
    Labels,
    Number,
    Ranges,
    Unchecked,
)

_setting = partial(Setting, Scope.NODE_GROUP)

SETTINGS = (
    _setting(
        "CpuSpecList", Unchecked(Ranges("CPU IDs")), "CPUs reserved for the system, which jobs cannot use."
    ),
    _setting("Features", Labels(r"\S+", "names"), "Labels that jobs can ask for with --constraint."),
    _setting(
        "Gres",
        Labels(r"[^\s:]+(:[^\s:]+){0,3}", "resources as name:count or name:type:count"),
        "GPUs and other resources on each node. Each needs a GRES record.",
    ),
    _setting("MemSpecLimit", MEGABYTES, "Memory reserved for the system, which jobs cannot use."),
    _setting(
        "Parameters",
        Flags("l3cache_as_socket numa_node_as_socket"),
        "What counts as a socket on these nodes.",
        min_version="25.11",
    ),
    _setting("RealMemory", MEGABYTES, "Memory that Slurm expects on each node. A node with less is drained."),
    _setting(
        "Sockets",
        Number(low=1, high=MAX_16_BITS),
        "Sockets on each node. Must divide the cores evenly and match the hardware.",
        min_version="25.11",
    ),
    _setting("Weight", COUNT, "Jobs go first to the nodes with the lowest weight."),
)
