"""The AMIs in use, and replacing them."""

from datetime import date
from typing import Any

from ninja import Field, Router, Schema, Status

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import ChangeOut, Reason
from pcsdash.changes.ami_replacement import plan_replacement
from pcsdash.changes.planning import find_targets
from pcsdash.fleet.filtersets import ResourceFilter
from pcsdash.fleet.models import Resource
from pcsdash.live.surveys import images_in_use

router = Router(tags=["images"])


class ImageOut(Schema):
    name: str
    architecture: str
    state: str
    created_on: date | None
    deprecated_on: date | None = Field(description="It may be in the future")
    slurm_versions: list[str] = Field(description="Empty if its name and description do not say")


class ImageUseOut(Schema):
    ami: str = Field(description="Empty for the groups that take their launch template's AMI")
    region: str
    groups: int
    old_nodes: int | None = Field(description="Nodes of those groups that PCS has yet to replace, if known")
    image: ImageOut | None = Field(description="What EC2 last said about it")
    is_missing: bool = Field(description="EC2 does not have it, so no new node can launch")
    is_expected: bool = Field(description="EC2 has yet to be asked, so ask again soon")
    error: str = Field(description="Why EC2 could not be asked")


class Replace(Reason):
    amis: dict[str, str] = Field({}, description="The new AMI for each old one")
    parameter: str = Field(
        "",
        description="In place of `amis`: an SSM parameter, which is read in each group's account and region. "
        "`{arch}`, `x86_64` or `arm64` in its name stands for the group's architecture.",
    )
    old: list[str] = Field([], description="With `parameter`: the AMIs to replace. By default, all.")
    targets: list[str] | None = Field(None, description="Only these node groups. By default, all of yours.")


@router.get("images", response=listing.Listing[ImageUseOut], openapi_extra=listing.parameters(ResourceFilter))
@needs(Role.VIEWER)
def list_images(request: ApiRequest) -> Any:
    """List the AMIs that node groups use, once for each region.

    The filters of `GET resources` select the groups. The whole list comes in one page.
    """
    groups = listing.filtered(request, ResourceFilter, scoped(request.user, Resource.objects.live()))
    return {"items": images_in_use(groups), "next": None}


@router.post("images/replace", response={201: ChangeOut})
@needs(Role.OPERATOR)
def replace_images(request: ApiRequest, body: Replace) -> Any:
    """Plan one rollout that moves node groups to new AMIs, with the health gate on.

    A group is skipped if its new AMI is missing or has the wrong architecture. Nothing is sent until the
    change is applied.
    """
    among = Resource.objects.all()
    if body.targets is not None:
        among = among.filter(pk__in=[each.pk for each in find_targets(request.user, body.targets)])
    return Status(201, plan_replacement(request.user, among, **body.model_dump(exclude={"targets"})))
