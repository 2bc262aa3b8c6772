"""Clusters, node groups and queues: listed, compared, and counted by Slurm version."""

from datetime import date, datetime
from typing import Any

from ninja import Field, Router, Schema

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body
from pcsdash.fleet import extra_columns
from pcsdash.fleet.comparison import ORDER, Setting, compare
from pcsdash.fleet.filtersets import ResourceFilter
from pcsdash.fleet.findings.versions import versions_in_use
from pcsdash.fleet.models import Resource
from pcsdash.fleet.ownership import owner_of
from pcsdash.pcs.kinds import Kind
from pcsdash.slurm.versions import Support

router = Router(tags=["fleet"])


class ResourceOut(Schema):
    id: int = Field(description="pcsdash's own ID, which other routes take")
    arn: str
    kind: Kind
    name: str
    status: str
    account_id: str
    region: str
    cluster_arn: str
    owner: str = Field(description="The tool that manages it, if any")
    modified_at: datetime
    spec: dict[str, Any] = Field(description="Its configuration, with lists of Slurm settings as maps")

    @staticmethod
    def resolve_owner(resource: Resource) -> str:
        return owner_of(resource)


class MatrixRowOut(Schema):
    path: list[str]
    differs: bool
    has_usual: bool
    usual: Any


class ColumnOut(Schema):
    arn: str
    name: str
    tags_known: bool
    unlisted: list[str] = Field(description="The kinds of a cluster's children that could not be listed")
    values: list[Any]
    odd: list[bool] = Field(description="Whether each value differs from the usual one")


class MatrixOut(Schema):
    settings: list[MatrixRowOut]
    items: list[ColumnOut]
    next: str | None
    compared: int
    is_whole: bool = Field(description="False above 250 resources, when only the first 250 are compared")


class SlurmVersionOut(Schema):
    version: str
    support: Support
    end_of_life: date | None
    grace_ends: date | None
    overridden: bool
    upgrades_to: list[str]
    clusters: int
    accounts: dict[str, int]


@router.get(
    "resources",
    response=listing.Listing[ResourceOut],
    openapi_extra=listing.parameters(ResourceFilter),
    operation_id="pcsdash_api_fleet_list_resources",
)
@needs(Role.VIEWER)
def list_resources(request: ApiRequest) -> Any:
    """List clusters, node groups and queues, leaving out deleted ones.

    It takes the same filters as the list pages. `tag`, `cluster_tag`, `has` and `lacks` may each be given up
    to 20 times, and every value must match.
    """
    resources = scoped(request.user, Resource.objects.live().defer("document").prefetch_related("cluster"))
    return listing.page(request, listing.filtered(request, ResourceFilter, resources), ["id"])


@router.get(
    "compare",
    response=MatrixOut,
    openapi_extra=listing.parameters(ResourceFilter),
    tags=["compare"],
    operation_id="pcsdash_api_compare_compare_resources",
)
@needs(Role.VIEWER)
def compare_resources(request: ApiRequest, differences_only: bool = False) -> Any:
    """Compare the settings of resources of one `kind`, clusters by default.

    It takes the filters of `GET resources`. `differences_only` leaves out the settings on which all agree.
    Each item's `values` and `odd` follow the order of this page's `settings`.
    """
    kind = Kind(request.GET["kind"]) if request.GET.get("kind") in list(Kind) else Kind.CLUSTER
    resources = scoped(request.user, Resource.objects.live().filter(kind=kind))
    selection = listing.filtered(request, ResourceFilter, resources)
    page = listing.page(request, selection.only("arn", "name", "tags_known"), ORDER)
    matrix = compare(kind, selection, page["items"])
    settings = [each for each in matrix.settings if each.differs or not differences_only]
    return {
        "settings": settings,
        "items": [_column(resource, settings) for resource in page["items"]],
        "next": page["next"],
        "compared": matrix.compared,
        "is_whole": matrix.is_whole,
    }


def _column(resource: Resource, settings: list[Setting]) -> ColumnOut:
    return ColumnOut(
        arn=resource.arn,
        name=resource.name,
        tags_known=resource.tags_known,
        unlisted=resource.unlisted,
        values=[each.values.get(resource.pk) for each in settings],
        odd=[resource.pk in each.odd for each in settings],
    )


@router.get(
    "versions",
    response=listing.Listing[SlurmVersionOut],
    tags=["problems"],
    operation_id="pcsdash_api_triage_list_versions",
)
@needs(Role.VIEWER)
def list_versions(request: ApiRequest) -> Any:
    """Count the clusters on each Slurm version.

    It lists the versions that are in use or still supported, oldest first.
    """
    return {"items": versions_in_use(request.user), "next": None}


class ColumnsIn(Body):
    kind: Kind
    columns: list[str] = Field(description="Any of `running`, `ami`, `owner` and `tag:KEY`")


@router.get("columns", response=dict[str, list[str]])
@needs(Role.VIEWER)
def get_columns(request: ApiRequest) -> Any:
    """Show the columns that you have added to each kind's list and its CSV."""
    return {kind.value: extra_columns.chosen_by(request.user, kind) for kind in Kind}


@router.put("columns", response=dict[str, list[str]])
@needs(Role.VIEWER)
def choose_columns(request: ApiRequest, body: ColumnsIn) -> Any:
    """Choose the columns to add to one kind's list and its CSV."""
    extra_columns.choose(request.user, body.kind, body.columns)
    return {kind.value: extra_columns.chosen_by(request.user, kind) for kind in Kind}
