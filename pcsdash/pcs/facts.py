"""Facts about a spec that reviews, findings and pages all use."""

from collections.abc import Mapping
from typing import Any

from pcsdash.pcs.fields import IDLE_TIME, QUEUE_GROUPS, SLURM_SETTINGS, VERSION
from pcsdash.pcs.paths import dig
from pcsdash.pcs.spec import Spec
from pcsdash.slurm.parsers import truth
from pcsdash.slurm.settings import value_of

FILTER_SCRIPT_PREFIX = "pcsdash-cli-filter"


def version_of(cluster: Spec) -> str:
    return str(dig(cluster, VERSION) or "")


def setting(spec: Spec, name: str) -> str:
    return value_of(dig(spec, SLURM_SETTINGS) or {}, name)


def group_ids(queue: Spec) -> list[str]:
    return [entry.get("computeNodeGroupId", "") for entry in dig(queue, QUEUE_GROUPS) or ()]


def is_default_queue(queue: Spec) -> bool:
    return bool(truth(setting(queue, "Default")))


def filter_is_on(cluster: Spec) -> bool:
    return bool(setting(cluster, "CliFilterPlugins"))


def is_filter_script(script: Mapping[str, Any]) -> bool:
    """Whether a lifecycle script is one that installs the CLI filter."""
    return str(script.get("name", "")).startswith(FILTER_SCRIPT_PREFIX)


def idle_seconds(group: Spec, cluster: Spec) -> int:
    """How long PCS keeps an idle node of the group. The group's own value wins, and AWS's default is 600."""
    times = (dig(spec, IDLE_TIME) or 0 for spec in (group, cluster))
    return next((time for time in times if time > 0), 600)


def instance_types(group: Spec) -> list[str]:
    return [config.get("instanceType", "") for config in group.get("instanceConfigs", ())]


def purchase_option(group: Spec) -> str:
    return str(group.get("purchaseOption") or "ONDEMAND")
