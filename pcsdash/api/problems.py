"""Listing, acknowledging and muting problems."""

from datetime import datetime
from typing import Any

from django.http import Http404
from ninja import Field, Router, Schema
from pydantic import AwareDatetime

from pcsdash.access.models import Role
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body, EditOut, KnownErrorOut
from pcsdash.fleet import triage
from pcsdash.fleet.filtersets import ProblemFilter, ProblemState
from pcsdash.fleet.findings.known_errors import KnownError, known_error
from pcsdash.fleet.models import Problem

router = Router(tags=["problems"])


class ProblemOut(Schema):
    id: int
    arn: str | None = Field(None, alias="resource.arn", description="Null for an account or a region")
    account_id: str | None
    region: str | None = Field(None, alias="location.region")
    code: str
    message: str
    advice: str
    known_error: KnownErrorOut | None
    severity: str
    first_seen: datetime
    last_seen: datetime
    resolved_at: datetime | None
    closed_because: str = Field(description="Why it was closed, if it was not seen to clear")
    acknowledged_by: str
    acknowledged_at: datetime | None
    note: str
    muted: bool = Field(alias="is_muted")
    muted_by: str
    muted_until: datetime | None
    mute_note: str

    @staticmethod
    def resolve_known_error(problem: Problem) -> KnownError | None:
        return known_error(problem.code, problem.message)


class PriorChangeOut(Schema):
    event_id: int = Field(alias="id")
    time: datetime
    actor: str
    action: str
    summary: str
    arn: str
    change_id: int | None
    diff: list[EditOut]


class AcknowledgeIn(Body):
    note: str = ""


class MuteIn(Body):
    until: AwareDatetime = Field(description="A time with its zone, within 365 days")
    note: str


def _find(request: ApiRequest, problem_id: int) -> Problem:
    if problem := triage.problems_of(request.user, Problem.objects.filter(pk=problem_id)).first():
        return problem
    raise Http404(f"There is no problem {problem_id}.")


@router.get(
    "problems",
    response=listing.Listing[ProblemOut],
    openapi_extra=listing.parameters(ProblemFilter, typed=("state", "muted")),
    operation_id="pcsdash_api_triage_list_problems",
)
@needs(Role.VIEWER)
def list_problems(request: ApiRequest, state: ProblemState | None = None, muted: bool | None = None) -> Any:
    """List problems, newest first.

    Resolved and muted problems are included, unless `state` or `muted` leaves them out.
    """
    problems = triage.problems_of(request.user, Problem.objects.all())
    problems = listing.filtered(request, ProblemFilter, problems, state=state, muted=muted)
    return listing.page(request, problems, ["-id"])


@router.get("problems/{int:problem_id}", response=ProblemOut, operation_id="pcsdash_api_triage_get_problem")
@needs(Role.VIEWER)
def get_problem(request: ApiRequest, problem_id: int) -> Any:
    """Show a problem, with its `advice` and any `known_error`."""
    return _find(request, problem_id)


@router.get(
    "problems/{int:problem_id}/changes",
    response=listing.Listing[PriorChangeOut],
    operation_id="pcsdash_api_triage_list_changes_before",
)
@needs(Role.VIEWER)
def list_changes_before(request: ApiRequest, problem_id: int) -> Any:
    """List the changes that came just before a problem, newest first.

    These are the last ten changes to its cluster in the day before it opened.
    """
    events = triage.changes_before(request.user, _find(request, problem_id))
    return {"items": events, "next": None}


@router.post(
    "problems/{int:problem_id}/acknowledge",
    response=ProblemOut,
    operation_id="pcsdash_api_triage_acknowledge",
)
@needs(Role.OPERATOR)
def acknowledge(request: ApiRequest, problem_id: int, body: AcknowledgeIn | None = None) -> Any:
    """Acknowledge a problem, with a `note`.

    The answer is 409 if it has cleared.
    """
    return triage.acknowledge(request.user, _find(request, problem_id), body.note if body else "")


@router.post("problems/{int:problem_id}/mute", response=ProblemOut, operation_id="pcsdash_api_triage_mute")
@needs(Role.OPERATOR)
def mute(request: ApiRequest, problem_id: int, body: MuteIn) -> Any:
    """Mute a problem.

    Its later occurrences are muted too, until the same time.
    """
    return triage.mute(request.user, _find(request, problem_id), body.until, body.note)


@router.post(
    "problems/{int:problem_id}/unmute", response=ProblemOut, operation_id="pcsdash_api_triage_unmute"
)
@needs(Role.OPERATOR)
def unmute(request: ApiRequest, problem_id: int) -> Any:
    """Unmute a problem.

    The answer is 409 if it is not muted.
    """
    return triage.unmute(request.user, _find(request, problem_id))
