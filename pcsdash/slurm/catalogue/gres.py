"""Keys of a node group's GRES records, from gres.conf."""

from functools import partial

from pcsdash.slurm.catalogue.setting import Scope, Setting
from pcsdash.slurm.values import (
    NAME,
    Choice,
    Flags,
    ListOf,
    Pattern,
    Ranges,
)

_FILES = ListOf(r"/\S*", "absolute paths, such as /dev/nvidia[0-7]")
_setting = partial(Setting, Scope.GRES)

SETTINGS = (
    _setting(
        "AutoDetect",
        Choice("full nvml nvidia nrt oneapi rsmi off"),
        "How the node finds its own GPUs.",
        min_version="25.11",
    ),
    _setting("Cores", Ranges("core numbers"), "The cores that are closest to this device."),
    _setting(
        "Count",
        Pattern(r"[0-9]{1,19}[kmgtp]?", "a whole number, optionally ending in K, M, G, T or P"),
        "How many of the resource each node has.",
    ),
    _setting("File", _FILES, "The device files, one for each unit of the resource."),
    _setting(
        "Flags",
        Flags(
            "all_sharing amd_gpu_env CountOnly explicit intel_gpu_env no_gpu_env nvidia_gpu_env "
            "one_sharing opencl_env"
        ),
        "How the resource is allocated, and which environment variables jobs get.",
    ),
    _setting(
        "Links",
        ListOf(r"-1|[0-9]+", "link counts, with -1 for the device itself"),
        "How well this device is connected to each of the others.",
    ),
    _setting("MultipleFiles", _FILES, "Device files that together make one unit, such as a MIG slice."),
    _setting("Name", NAME, "The resource, such as gpu, mps or shard."),
    _setting("Type", NAME, "The model, such as a100, that jobs can ask for."),
)
