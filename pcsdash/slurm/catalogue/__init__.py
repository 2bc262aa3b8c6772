"""The Slurm settings that PCS lets you set, looked up in any letter case."""

from pcsdash.slurm.catalogue import cgroup, cluster, gres, node_group, queue, slurmdbd
from pcsdash.slurm.catalogue.setting import Scope, Setting

__all__ = ["SETTINGS", "Scope", "Setting", "lookup", "settings_in", "spelling"]

SETTINGS: tuple[Setting, ...] = (
    *cluster.SETTINGS,
    *node_group.SETTINGS,
    *queue.SETTINGS,
    *slurmdbd.SETTINGS,
    *cgroup.SETTINGS,
    *gres.SETTINGS,
)
_BY_NAME = {(setting.scope, setting.name.lower()): setting for setting in SETTINGS}


def lookup(scope: Scope, name: str) -> Setting | None:
    return _BY_NAME.get((scope, name.lower()))


def settings_in(scope: Scope) -> list[Setting]:
    return [setting for setting in SETTINGS if setting.scope == scope]


def spelling(scope: Scope, name: str) -> str:
    """The name as AWS spells it. An unknown name is returned unchanged."""
    setting = lookup(scope, name)
    return setting.name if setting else name
