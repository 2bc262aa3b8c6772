"""Baselines, the resources that depart from them, and planning a fix."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body, ChangeOut, EditOut
from pcsdash.changes.baselines import checking, fixing, library, trials
from pcsdash.changes.models import Baseline
from pcsdash.pcs.kinds import Kind

router = Router(tags=["baselines"])


class BaselineIn(Body):
    name: str
    kind: Kind
    patch: dict[str, Any] = Field(description="A patch, as for `POST changes`")
    description: str = ""
    account: str = ""
    region: str = ""
    tag: str = Field("", description="Selects by `key` or `key=value`")
    cluster_tag: str = Field("", description="Likewise, among the tags of the resource's cluster")
    name_pattern: str = Field("", description="Selects by name, where * stands for any text")


class Mend(Body):
    targets: list[str] | None = Field(
        default=None, description="ARNs. By default, all that differ and are not muted."
    )
    reason: str = ""
    ticket: str = ""


class BaselineOut(Schema):
    id: int
    name: str
    kind: Kind
    patch: dict[str, Any]
    description: str
    account_id: str | None
    region: str
    tag: str
    cluster_tag: str
    name_pattern: str
    saved_by: str
    saved_at: datetime
    is_checked: bool = Field(description="False until the first check after a save has ended")
    departing: int = Field(description="How many resources differ from it")
    selects_nothing: bool = Field(description="If so, `departing` is 0 because nothing is checked")


class DepartureOut(Schema):
    arn: str = Field(alias="resource.arn")
    name: str = Field(alias="resource.name")
    problem_id: int = Field(alias="problem.pk")
    is_muted: bool = Field(alias="problem.is_muted")
    diff: list[EditOut]
    obstacle: str = Field(description="Why the resource cannot take the patch")
    contradiction: str = Field(description="Which other baseline asks otherwise")


class TrialOut(Schema):
    account_id: str | None
    is_saved: bool = Field(description="Whether exactly this baseline is saved")
    selected: int = Field(description="How many resources it selects")
    unread: int = Field(description="How many of them were not checked, because their tags are not known")
    departures: list[trials.Departing]


def _baseline(request: ApiRequest, baseline_id: int) -> Baseline:
    return get_object_or_404(library.visible_to(request.user), pk=baseline_id)


def _counted(request: ApiRequest, *baselines: Baseline) -> list[dict[str, Any]]:
    counts = fixing.departure_counts(request.user, baselines)
    empty = fixing.selecting_nothing(request.user, baselines)
    return [
        {**vars(each), "departing": counts[each.pk], "selects_nothing": each.pk in empty}
        for each in baselines
    ]


@router.get("baselines", response=listing.Listing[BaselineOut], openapi_extra=listing.parameters())
@needs(Role.VIEWER)
def list_baselines(request: ApiRequest) -> Any:
    """List the baselines by name."""
    page = listing.page(request, library.visible_to(request.user), ["name"])
    return {**page, "items": _counted(request, *page["items"])}


@router.post("baselines", response={201: BaselineOut})
@needs(Role.OPERATOR)
def add_baseline(request: ApiRequest, body: BaselineIn) -> Any:
    """Add a baseline.

    Without an `account` it covers the whole fleet, and needs the operator role on all accounts.
    """
    saved = library.save_baseline(request.user, library.Definition(**body.model_dump()))
    return Status(201, _counted(request, saved)[0])


@router.post("baselines/check", response=TrialOut)
@needs(Role.VIEWER)
def check_baseline(request: ApiRequest, body: BaselineIn) -> Any:
    """List the resources that differ from a baseline, without saving it."""
    return trials.try_baseline(request.user, library.Definition(**body.model_dump()))


@router.get("baselines/{int:baseline_id}", response=BaselineOut)
@needs(Role.VIEWER)
def get_baseline(request: ApiRequest, baseline_id: int) -> Any:
    """Show a baseline."""
    return _counted(request, _baseline(request, baseline_id))[0]


@router.put("baselines/{int:baseline_id}", response=BaselineOut)
@needs(Role.OPERATOR)
def replace_baseline(request: ApiRequest, baseline_id: int, body: BaselineIn) -> Any:
    """Replace a baseline's whole definition."""
    baseline = _baseline(request, baseline_id)
    saved = library.save_baseline(request.user, library.Definition(**body.model_dump()), baseline)
    return _counted(request, saved)[0]


@router.delete("baselines/{int:baseline_id}", response={204: None})
@needs(Role.OPERATOR)
def remove_baseline(request: ApiRequest, baseline_id: int) -> Any:
    """Remove a baseline, and resolve its problems."""
    library.remove_baseline(request.user, _baseline(request, baseline_id))
    return Status(204, None)


@router.get(
    "baselines/{int:baseline_id}/departures",
    response=listing.Listing[DepartureOut],
    openapi_extra=listing.parameters(),
)
@needs(Role.VIEWER)
def list_departures(request: ApiRequest, baseline_id: int) -> Any:
    """List the resources that differ from a baseline."""
    baseline = _baseline(request, baseline_id)
    problems = scoped(request.user, checking.problems_of(baseline)).select_related("resource__account")
    return listing.page(request, problems, ["id"], lambda each: fixing.departure_of(baseline, each))


@router.post("baselines/{int:baseline_id}/mend", response={201: ChangeOut})
@needs(Role.OPERATOR)
def mend_baseline(request: ApiRequest, baseline_id: int, body: Mend | None = None) -> Any:
    """Plan the change that makes resources match a baseline.

    The answer is 409 if no resource differs, and 422 if every target would be skipped. Nothing is sent until
    the change is applied.
    """
    baseline, body = _baseline(request, baseline_id), body or Mend()
    return Status(201, fixing.plan_fix(request.user, baseline, body.targets, body.reason, body.ticket))
