"""What is coming: scheduled changes, restores, weekly runs and freezes."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from pydantic import AwareDatetime

from pcsdash.access.models import Role
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body, FreezeOut
from pcsdash.changes import freezes
from pcsdash.changes.upcoming import What, upcoming

router = Router(tags=["changes"])


class UpcomingOut(Schema):
    at: datetime
    what: What = Field(description="The change starts, is restored, or has its next weekly run")
    change_id: int = Field(alias="change.pk")
    reason: str = Field(alias="change.reason")
    restore_at: datetime | None
    freezes: list[FreezeOut] = Field(description="Those that cover one of its targets at either time")


class FreezeIn(Body):
    name: str
    not_before: AwareDatetime = Field(description="When it starts")
    not_after: AwareDatetime = Field(description="When it ends")
    account: str | None = Field(None, description="Its name or ID. By default, all accounts.")
    cluster_tag: str | None = Field(None, description="`key` or `key=value`. By default, all clusters.")


@router.get("upcoming", response=listing.Listing[UpcomingOut])
@needs(Role.VIEWER)
def list_upcoming(request: ApiRequest) -> Any:
    """List the scheduled changes, restores and weekly runs, soonest first.

    It has the next 200 of each kind.
    """
    return {"items": upcoming(request.user), "next": None}


@router.get("freezes", response=listing.Listing[FreezeOut], openapi_extra=listing.parameters())
@needs(Role.VIEWER)
def list_freezes(request: ApiRequest) -> Any:
    """List the freezes, past ones too, newest first."""
    return listing.page(request, freezes.visible_to(request.user), ["-id"])


@router.post("freezes", response={201: FreezeOut})
@needs(Role.ADMIN)
def add_freeze(request: ApiRequest, body: FreezeIn) -> Any:
    """Add a freeze, during which no step is sent to the clusters that it selects, or to their children.

    Without an `account` it needs the admin role on all accounts.
    """
    return Status(201, freezes.add_freeze(request.user, **body.model_dump(exclude_none=True)))


@router.delete("freezes/{int:freeze_id}", response={204: None})
@needs(Role.ADMIN)
def remove_freeze(request: ApiRequest, freeze_id: int) -> Any:
    """Remove a freeze.

    The steps that wait for it are then sent.
    """
    freezes.remove_freeze(request.user, get_object_or_404(freezes.visible_to(request.user), pk=freeze_id))
    return Status(204, None)
