"""Putting PCS resources in place and changing them, with no HTTP, quota or validation."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from pcsdash.sandbox import catalogue, nodes, outsiders
from pcsdash.sandbox.gateway import Gateway
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.pcs import documents
from pcsdash.sandbox.pcs.tagging import set_tags
from pcsdash.sandbox.state import Kind, Region, Resource, partition_of
from pcsdash.sandbox.world import DEFAULT_ACCOUNT, DEFAULT_REGION, GOVCLOUD_ACCOUNT, GOVCLOUD_REGION, World

Settings = Mapping[str, str] | Iterable[tuple[str, str]]

_SETTING_LISTS = ("slurmCustomSettings", "slurmdbdCustomSettings", "cgroupCustomSettings")
_SLURM_MEMBERS = {
    *_SETTING_LISTS,
    "gresCustomSettings",
    "scaleDownIdleTimeInSeconds",
    "jobSubmitPlugins",
    "accounting",
    "slurmRest",
    "authKey",
    "jwtAuth",
}


class Seeding:
    _gateway: Gateway

    @contextmanager
    def world(self) -> Iterator[World]:
        """The state itself, locked and up to date."""
        with self._gateway.lock:
            self._gateway.world.advance()
            yield self._gateway.world

    def add_cluster(
        self, name: str, account: str | None = None, region: str | None = None, **fields: Any
    ) -> str:
        document = {
            "name": name,
            "scheduler": {"type": "SLURM", "version": "25.11"},
            "size": "SMALL",
            "networking": {
                "subnetIds": [catalogue.SUBNETS[0]],
                "securityGroupIds": [catalogue.SECURITY_GROUPS[0]],
            },
        }
        with self.world() as world:
            return _add(world, Kind.CLUSTER, locate(world, account, region), None, document, fields)

    def add_node_group(self, cluster_arn: str, name: str, **fields: Any) -> str:
        with self.world() as world:
            cluster = resource_at(world, cluster_arn)
            document = {
                "name": name,
                "amiId": catalogue.AMI,
                "subnetIds": [catalogue.SUBNETS[0]],
                "purchaseOption": "ONDEMAND",
                "launchTemplateMode": "CUSTOM",
                "customLaunchTemplate": {"id": catalogue.LAUNCH_TEMPLATE, "version": "1"},
                "iamInstanceProfileArn": cluster.region.arn(
                    "iam", f"instance-profile/{catalogue.INSTANCE_PROFILE}"
                ),
                "scalingConfiguration": {"minInstanceCount": 0, "maxInstanceCount": 4},
                "instanceConfigs": [{"instanceType": "c7i.xlarge"}],
            }
            if fields.get("launchTemplateMode") == "MANAGED":
                del document["customLaunchTemplate"]
                document["securityGroupIds"] = [catalogue.SECURITY_GROUPS[0]]
            return _add(world, Kind.NODE_GROUP, cluster.region, cluster, document, fields)

    def add_queue(self, cluster_arn: str, name: str, node_groups: Iterable[str] = (), **fields: Any) -> str:
        with self.world() as world:
            cluster = resource_at(world, cluster_arn)
            fields = {"node_groups": list(node_groups), **fields}
            return _add(world, Kind.QUEUE, cluster.region, cluster, {"name": name}, fields)

    def edit(self, arn: str, actor: str | None = None, **fields: Any) -> None:
        """Edit at once, as an outside change. `settings` and `tags` are replaced whole; `status` ends a
        transition.
        """
        with self.world() as world:
            resource = resource_at(world, arn)
            before, tags = resource.document, resource.tags
            if "tags" in fields:
                set_tags(world, resource, dict(fields.pop("tags") or {}))
            if fields:
                _edit(world, resource, fields)
            if actor:
                outsiders.record_tagging(world, resource, actor, tags)
                if fields:
                    outsiders.record_write(world, resource, actor, "Update", before)

    def remove(self, arn: str, actor: str | None = None) -> None:
        """Delete the resource and its children at once."""
        with self.world() as world:
            resource = resource_at(world, arn)
            if actor:
                outsiders.record_write(world, resource, actor, "Delete", resource.document)
            documents.remove(world, resource)

    def arns(self) -> list[str]:
        with self.world() as world:
            return [arn for arn, resource in world.resources.items() if resource.status != "DELETED"]

    def document(self, arn: str) -> Json:
        """A copy of the current document, ignoring stale reads. Raises KeyError if the resource is gone."""
        with self.world() as world:
            return deepcopy(resource_at(world, arn).document)

    def tags(self, arn: str) -> dict[str, str]:
        with self.world() as world:
            return dict(resource_at(world, arn).tags)

    def settings(self, arn: str, member: str = "slurmCustomSettings") -> list[tuple[str, str]]:
        entries = self.document(arn).get("slurmConfiguration", {}).get(member, [])
        return [(entry["parameterName"], entry["parameterValue"]) for entry in entries]


def resource_at(world: World, arn: str) -> Resource:
    if arn not in world.resources:
        raise KeyError(f"The sandbox has no resource {arn}")
    return world.resources[arn]


def locate(world: World, account: str | None, region: str | None) -> Region:
    """Find a region. A missing account or region defaults to one in the other's partition.

    Naming a GovCloud region moves the account to that partition.
    """
    govcloud = partition_of(region) == "aws-us-gov" if region else account in world.govcloud_accounts
    account = account or (GOVCLOUD_ACCOUNT if govcloud else DEFAULT_ACCOUNT)
    if govcloud and account != DEFAULT_ACCOUNT:
        world.govcloud_accounts.add(account)
    region = region or (GOVCLOUD_REGION if govcloud else DEFAULT_REGION)
    if world.partition(account) != partition_of(region):
        raise ValueError(
            f"Account {account} is in the {world.partition(account)} partition, and {region} is not."
        )
    return world.region(account, region)


def _add(
    world: World, kind: Kind, region: Region, parent: Resource | None, document: Json, fields: Json
) -> str:
    tags, actor = fields.pop("tags", None) or {}, fields.pop("actor", None)
    document = _overridden(
        document | {"status": "ACTIVE"}, fields | {"status": fields.get("status") or "ACTIVE"}
    )
    resource = documents.register(world, kind, region, parent, document)
    resource.tags = dict(tags)
    _provision(world, resource, fields)
    if actor:
        outsiders.record_write(world, resource, actor, "Create", {})
    return resource.arn


def _edit(world: World, resource: Resource, fields: Json) -> None:
    if resource.kind is Kind.NODE_GROUP:
        # Launch the group's instances before the edit, or the edit would make none of them outdated.
        nodes.reconcile(world, resource.cluster)
    edited = _overridden(resource.document, fields)
    if "status" in fields:
        world.transitions.pop(resource.arn, None)
    resource.document, resource.stale_reads = edited, 0
    if world.behaviour.modified_at_moves_on_update and "modifiedAt" not in fields:
        documents.touch(resource)
    if fields.keys() & {"slurmConfiguration", "accounting", "slurmRest", "networking"}:
        _provision(world, resource, fields)


def _provision(world: World, resource: Resource, fields: Json) -> None:
    if resource.kind is Kind.CLUSTER:
        documents.provision(world, resource)
        given = {key: fields[key] for key in ("endpoints", "authKey", "jwtAuth") if key in fields}
        resource.document = _overridden(resource.document, given)


def _overridden(document: Json, fields: Json) -> Json:
    document = dict(document)
    slurm = dict(document.pop("slurmConfiguration", {}))
    for key, value in (_spelt_out(*field) for field in deepcopy(fields).items()):
        if key == "slurmConfiguration":
            slurm = {} if value is None else slurm | value
        else:
            (slurm if key in _SLURM_MEMBERS else document)[key] = value
    document["slurmConfiguration"] = {key: value for key, value in slurm.items() if value is not None} or None
    return {key: value for key, value in document.items() if value is not None}


def _spelt_out(key: str, value: Any) -> tuple[str, Any]:
    """Expand a short form such as `scaling` to its API name and value."""
    match key:
        case "settings":
            return "slurmCustomSettings", _entries(value or []) or None
        case "version":
            return "scheduler", {"type": "SLURM", "version": value}
        case "scaling":
            return "scalingConfiguration", {"minInstanceCount": value[0], "maxInstanceCount": value[1]}
        case "instance_types":
            return "instanceConfigs", [{"instanceType": name} for name in value]
        case "node_groups":
            ids = (arn.rpartition("/")[2] for arn in value)
            return "computeNodeGroupConfigurations", [{"computeNodeGroupId": each} for each in ids]
        case "accounting" | "slurmRest" if isinstance(value, str):
            return key, {"mode": value}
        case _ if key in _SETTING_LISTS and isinstance(value, Mapping):
            return key, _entries(value)
        case _ if "_" in key:
            raise TypeError(f"{key} is neither a short form nor an API name.")
        case _:
            return key, value


def _entries(settings: Settings) -> list[Json]:
    pairs = settings.items() if isinstance(settings, Mapping) else settings
    return [{"parameterName": name, "parameterValue": value} for name, value in pairs]
