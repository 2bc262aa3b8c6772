"""Which script version each node group installs, and planning the change that installs another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require
from pcsdash.changes.models import Change
from pcsdash.changes.planning import find_targets, plan_update
from pcsdash.filters.models import Publication, Version
from pcsdash.fleet.models import Resource
from pcsdash.pcs.facts import FILTER_SCRIPT_PREFIX, is_filter_script, setting, version_of
from pcsdash.pcs.fields import BOOTSTRAP_SCRIPTS
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import InvalidPatch, Patch
from pcsdash.pcs.paths import dig
from pcsdash.pcs.spec import Spec
from pcsdash.prose import listed
from pcsdash.refusals import Invalid
from pcsdash.slurm.versions import (
    CLI_FILTER_SINCE,
    at_least,
    filter_files,
    filter_path,
    major,
    upgrade_targets,
)


@dataclass(frozen=True)
class Delivery:
    """What a node group is configured to install. Nodes that are already running may have an older script."""

    group: Resource
    action_name: str  # Empty if no delivery is known.
    version: Version | None  # None if the action does not run a published installer.
    paths: tuple[str, ...]
    reaches_path_in_force: bool  # on every Slurm version that its nodes may run
    missing_paths: tuple[str, ...] = ()


def path_in_force(cluster: Resource, slurm_version: str = "") -> str:
    """The path from which the cluster loads the script, now or after an upgrade to `slurm_version`."""
    return filter_path(
        slurm_version or version_of(cluster.spec), setting(cluster.spec, "CliFilterParameters")
    )


def files_needed(cluster: Resource, slurm_version: str = "") -> list[str]:
    """Where to install the script so that `path_in_force` leads to it, whichever AMI a node has."""
    return filter_files(
        slurm_version or version_of(cluster.spec), setting(cluster.spec, "CliFilterParameters")
    )


def supports_filter(cluster: Resource) -> bool:
    return at_least(version_of(cluster.spec), CLI_FILTER_SINCE)


def find_clusters(user: User, arns: Sequence[str]) -> list[Resource]:
    if not arns:
        raise Invalid("Choose at least one cluster.")
    clusters = find_targets(user, arns)
    if other := next((each for each in clusters if each.kind != Kind.CLUSTER), None):
        raise Invalid(f"{other.arn} is not a cluster.")
    return clusters


def node_groups(cluster: Resource) -> list[Resource]:
    groups = Resource.objects.live().filter(cluster=cluster, kind=Kind.NODE_GROUP).exclude(status="DELETING")
    return list(groups.order_by("name"))


def deliveries(cluster: Resource) -> list[Delivery]:
    # If a group has several such actions, the one that runs last determines the node's script.
    files = files_needed(cluster)
    actions = [
        (group, [{}, *filter(is_filter_script, _scripts(group.spec))][-1]) for group in node_groups(cluster)
    ]
    published = Publication.objects.filter(
        installer_checksum__in={_checksum(action) for _, action in actions}
    )
    # Two versions can have the same text, and so the same checksum. Their S3 locations differ.
    versions = {
        (publication.installer_location, publication.installer_checksum): publication.version
        for publication in published.select_related("version__script").defer("version__source")
    }
    return [
        Delivery(
            group=group,
            action_name=action.get("name", ""),
            version=versions.get((_location(action), _checksum(action))),
            paths=tuple(action.get("arguments", ())),
            reaches_path_in_force=set(files) <= set(action.get("arguments", ())),
            missing_paths=tuple(path for path in files if path not in action.get("arguments", ())),
        )
        for group, action in actions
    ]


def plan_delivery(
    user: User,
    cluster: Resource | Sequence[Resource],
    publication: Publication,
    *,
    reason: str = "",
    terminate_on_error: bool = True,
    upgrade_to: str = "",
) -> Change:
    """Plan one change that has each node group of the cluster, or clusters, install the publication.

    The groups of a cluster that cannot take it are skipped, with the reason. Nothing is sent.
    """
    clusters = [cluster] if isinstance(cluster, Resource) else cluster
    require(user, Role.OPERATOR, [each.account_id for each in clusters])
    action = {
        "name": f"{FILTER_SCRIPT_PREFIX} {publication.version}",
        "scriptSource": {
            "scriptLocation": publication.installer_location,
            "checksum": publication.installer_checksum,
        },
        "onError": "TERMINATE" if terminate_on_error else "CONTINUE",
    }

    def patch(cluster: Resource, group: Spec) -> Patch:
        return _with_action(action | {"arguments": _arguments(cluster, publication, upgrade_to)}, group)

    patches = {group: partial(patch, each) for each in clusters for group in node_groups(each)}
    if not patches:
        raise Invalid(f"There are no node groups in {listed([each.name for each in clusters])}.")
    return plan_update(user, patches, reason or f"Install the CLI filter {publication.version}")


def _arguments(cluster: Resource, publication: Publication, upgrade_to: str) -> list[str]:
    """The paths that the cluster's installer writes."""
    version = version_of(cluster.spec)
    if not supports_filter(cluster):
        raise InvalidPatch(
            f"CLI filters need Slurm {CLI_FILTER_SINCE} or later, and {cluster.name} is older."
        )
    # The cluster's nodes could never fetch the installer, and by default would then be terminated.
    if publication.account.partition != cluster.account.partition:
        raise InvalidPatch(
            f"{cluster.name} is in another AWS partition than {publication}. Publish it there."
        )
    if upgrade_to not in ("", major(version), *upgrade_targets(version)):
        raise InvalidPatch(f"{cluster.name} cannot be upgraded to Slurm {upgrade_to}.")
    # In the order that a delivery after the upgrade would give, so that it then replaces no nodes.
    paths = list(dict.fromkeys([*files_needed(cluster, upgrade_to), *files_needed(cluster)]))
    if not all(path.startswith("/") for path in paths):
        raise InvalidPatch(
            "CliFilterParameters gives a relative path. Make cli_filter_lua_path absolute first."
        )
    return paths


def _with_action(action: Mapping[str, Any], group: Spec) -> Patch:
    """A patch that adds the installer to the group's scripts.

    It replaces the previous installer, or else goes last, after any script that mounts the path.
    """
    scripts = _scripts(group)
    place = next((index for index, script in enumerate(scripts) if is_filter_script(script)), len(scripts))
    others = [script for script in scripts if not is_filter_script(script)]
    return {
        "nodeLifecycleActions": {"stages": {"nodeBootstrapped": [*others[:place], action, *others[place:]]}}
    }


def _scripts(group: Spec) -> list[dict[str, Any]]:
    return list(dig(group, BOOTSTRAP_SCRIPTS) or ())


def _location(action: Mapping[str, Any]) -> str:
    return str(dig(action, ("scriptSource", "scriptLocation")) or "")


def _checksum(action: Mapping[str, Any]) -> str:
    return str(dig(action, ("scriptSource", "checksum")) or "").lower()
