"""Instances, capacity and jobs, and the checklists."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from pydantic import StrictBool

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body, ChangeOut, NoticeOut
from pcsdash.changes import planning
from pcsdash.changes.models import Change
from pcsdash.fleet.models import Resource
from pcsdash.live import checklists, jobs, load, panels
from pcsdash.live.models import Checklist, Procedure
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.situation import Notice

router = Router(tags=["live"])


class Start(Body):
    cluster: str = Field(description="Its ARN")
    procedure: Procedure
    reason: str
    acknowledge: StrictBool = Field(False, description="Confirms that running jobs will be killed")
    version: str = Field("", description="The Slurm version, for an upgrade")
    amis: dict[str, str] = Field({}, description="By node group ID, to set after an upgrade")
    parameter: str = Field("", description="Gives the other groups their AMIs, as in `POST images/replace`")


class ChecklistOut(Schema):
    id: int
    cluster_arn: str = Field(alias="cluster.arn")
    procedure: Procedure
    stage: str = Field(description="stop, wait, upgrade or rotate, restore; then finished or abandoned")
    reason: str
    version: str
    amis: dict[str, str]
    sizes: dict[str, dict[str, int]]
    stop_change: int | None = Field(alias="stop_id")
    upgrade_change: int | None = Field(alias="upgrade_id")
    restore_change: int | None = Field(alias="restore_id")
    started_at: datetime
    ended_at: datetime | None


class ChecklistDetail(ChecklistOut):
    warnings: list[NoticeOut] = Field(description="What the upgrade's preview will warn of, until it is done")
    ami_warnings: list[NoticeOut] = Field(description="What EC2 said of the groups' AMIs at the start")

    @staticmethod
    def resolve_warnings(checklist: Checklist) -> list[Notice]:
        return checklists.warnings_ahead(checklist)


class JobsOut(listing.Listing[jobs.JobsAtRisk]):
    unseen_accounts: list[str] = Field(description="The accounts in which some jobs could not be counted")


def _checklist(request: ApiRequest, checklist_id: int) -> Checklist:
    return get_object_or_404(scoped(request.user, Checklist.objects.all()), pk=checklist_id)


def _resource(request: ApiRequest, kind: Kind, pk: int) -> Resource:
    return get_object_or_404(scoped(request.user, Resource.objects.live().filter(kind=kind)), pk=pk)


@router.get("load", response=load.Load)
@needs(Role.VIEWER)
def fleet_load(request: ApiRequest) -> Any:
    """Count the fleet's running nodes, and its running and waiting jobs, as the overview does.

    A total is null if it is not known. `groups_counted` and `clusters_counted` say how much of the fleet it
    covers. The answer is what was last read. A worker then counts the jobs again where the count is old, with
    one billed `GetSecretValue` for each cluster.
    """
    load.ask_for_jobs(request.user)
    return load.load_of(request.user)


@router.get("clusters/{cluster_id}/live", response=panels.ClusterPanels)
@needs(Role.VIEWER)
def cluster_live(request: ApiRequest, cluster_id: int) -> Any:
    """Show a cluster's instances, capacity, jobs and log delivery.

    `cluster_id` is the `id` in `GET resources`, and `readings` has one entry for each topic. The answer is
    what was last read. A worker then refreshes any stale data, so ask again while `is_expected` is true in a
    reading. A reading's `state` is `ok`, `waiting`, `denied`, `failed` or `off`.
    """
    panels.ask_about(cluster := _resource(request, Kind.CLUSTER, cluster_id))
    return panels.cluster_panels(cluster)


@router.get("node-groups/{node_group_id}/instances", response=panels.GroupPanel)
@needs(Role.VIEWER)
def group_instances(request: ApiRequest, node_group_id: int) -> Any:
    """List a node group's instances.

    `node_group_id` is the `id` in `GET resources`. The answer is what was last read. A worker then refreshes
    any stale data, so ask again while `is_expected` is true in a reading. A reading's `state` is `ok`,
    `waiting`, `denied`, `failed` or `off`.
    """
    panels.ask_about(group := _resource(request, Kind.NODE_GROUP, node_group_id))
    return panels.group_panel(group)


@router.get("changes/{change_id}/jobs", response=JobsOut)
@needs(Role.VIEWER)
def change_jobs(request: ApiRequest, change_id: int) -> Any:
    """Count the jobs on each unsent target that a change can harm.

    It covers the accounts that show jobs. `running` and `pending` are null if not known. The answer is what
    was last read. A worker then refreshes any stale data, so ask again while `is_expected` is true in a
    reading. A reading's `state` is `ok`, `waiting`, `denied`, `failed` or `off`.
    """
    change = get_object_or_404(scoped(request.user, Change.objects.all()), pk=change_id)
    counts = jobs.jobs_at_risk(change, ask=True)
    return {"items": counts, "next": None, "unseen_accounts": jobs.unseen_accounts(change, counts)}


@router.get("checklists", response=listing.Listing[ChecklistOut], openapi_extra=listing.parameters())
@needs(Role.VIEWER)
def list_checklists(request: ApiRequest) -> Any:
    """List checklists, newest first."""
    return listing.page(request, scoped(request.user, Checklist.objects.select_related("cluster")), ["-id"])


@router.post("checklists", response={201: ChecklistDetail})
@needs(Role.OPERATOR)
def start_checklist(request: ApiRequest, body: Start) -> Any:
    """Start a checklist for a secret rotation or a Slurm upgrade.

    Nothing is planned or sent yet.
    """
    (cluster,) = planning.find_targets(request.user, [body.cluster])
    options = body.model_dump(include={"acknowledge", "version", "amis", "parameter"})
    return Status(201, checklists.start(request.user, cluster, body.procedure, body.reason, **options))


@router.get("checklists/{checklist_id}", response=ChecklistDetail)
@needs(Role.VIEWER)
def get_checklist(request: ApiRequest, checklist_id: int) -> Any:
    """Show a checklist and its `stage`."""
    return _checklist(request, checklist_id)


@router.post("checklists/{checklist_id}/stop", response={201: ChangeOut})
@needs(Role.OPERATOR)
def plan_stop(request: ApiRequest, checklist_id: int) -> Any:
    """Plan the change that scales every node group to zero.

    Nothing is sent until the change is applied.
    """
    return Status(201, checklists.plan_stop(request.user, _checklist(request, checklist_id)))


@router.post("checklists/{checklist_id}/upgrade", response={201: ChangeOut})
@needs(Role.OPERATOR)
def plan_upgrade(request: ApiRequest, checklist_id: int) -> Any:
    """Plan the upgrade, once no instance is left.

    Nothing is sent until the change is applied.
    """
    return Status(201, checklists.plan_upgrade(request.user, _checklist(request, checklist_id)))


@router.post("checklists/{checklist_id}/restore", response={201: ChangeOut})
@needs(Role.OPERATOR)
def plan_restore(request: ApiRequest, checklist_id: int) -> Any:
    """Plan the change that restores the node groups' sizes.

    Before the upgrade or rotation, this abandons it. Nothing is sent until the change is applied.
    """
    return Status(201, checklists.plan_restore(request.user, _checklist(request, checklist_id)))


@router.post("checklists/{checklist_id}/confirm", response=ChecklistDetail)
@needs(Role.OPERATOR)
def confirm_stage(request: ApiRequest, checklist_id: int) -> Any:
    """Confirm that the wait or the rotation is done, when pcsdash cannot check it."""
    return checklists.confirm(request.user, _checklist(request, checklist_id))


@router.post("checklists/{checklist_id}/close", response=ChecklistDetail)
@needs(Role.OPERATOR)
def close_checklist(request: ApiRequest, checklist_id: int) -> Any:
    """Close a checklist. No node group may still be scaled to zero by it."""
    return checklists.close(request.user, _checklist(request, checklist_id))
