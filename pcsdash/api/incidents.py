"""Listing, acknowledging and muting incidents."""

from datetime import datetime
from typing import Any

from django.http import Http404
from ninja import Field, Router, Schema

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.problems import AcknowledgeIn, MuteIn
from pcsdash.fleet import incident_triage
from pcsdash.fleet.filtersets import IncidentFilter
from pcsdash.fleet.incidents import Harm, Incident
from pcsdash.fleet.models import Problem
from pcsdash.refusals import Invalid

router = Router(tags=["problems"])


class IncidentOut(Schema):
    id: int = Field(description="The ID of the problem that is its cause. Any of `problems` finds it too.")
    title: str
    detail: str
    severity: str = Field(description="`error` or `warning`. An incident that stops jobs is an error.")
    harm: str = Field(alias="harm.word", description=f"Worst first: {', '.join(each.word for each in Harm)}")
    problems: list[int] = Field(description="The IDs of its problems, the cause first")
    first_seen: datetime
    acknowledged_by: str = Field(description="Empty unless all of its problems are acknowledged")


def _find(request: ApiRequest, problem_id: int) -> Incident:
    problem = scoped(request.user, Problem.objects.filter(pk=problem_id)).first()
    if problem and (incident := incident_triage.incident_with(request.user, problem)):
        return incident
    raise Http404(f"No open incident has problem {problem_id}.")


@router.get(
    "incidents", response=listing.Listing[IncidentOut], openapi_extra=listing.parameters(IncidentFilter)
)
@needs(Role.VIEWER)
def list_incidents(request: ApiRequest) -> Any:
    """List the open incidents, the most harmful to jobs first.

    An incident is the open problems that share one cause. It passes a filter if one of its problems does.
    """
    filters = IncidentFilter(request.GET, scoped(request.user, Problem.objects.all()))
    if not filters.is_valid():
        raise Invalid(filters.faults())
    return listing.page_in_memory(request, filters.incidents())


@router.get("incidents/{int:problem_id}", response=IncidentOut)
@needs(Role.VIEWER)
def get_incident(request: ApiRequest, problem_id: int) -> Any:
    """Show the incident that an open problem is part of."""
    return _find(request, problem_id)


@router.post("incidents/{int:problem_id}/acknowledge", response=IncidentOut)
@needs(Role.OPERATOR)
def acknowledge_incident(request: ApiRequest, problem_id: int, body: AcknowledgeIn | None = None) -> Any:
    """Acknowledge all of an incident's problems, with a `note`."""
    incident_triage.acknowledge(request.user, _find(request, problem_id), body.note if body else "")
    return _find(request, problem_id)


@router.post("incidents/{int:problem_id}/mute", response=IncidentOut)
@needs(Role.OPERATOR)
def mute_incident(request: ApiRequest, problem_id: int, body: MuteIn) -> Any:
    """Mute all of an incident's problems.

    A problem that joins the incident later is not muted.
    """
    incident = _find(request, problem_id)
    incident_triage.mute(request.user, incident, body.until, body.note)
    return incident


@router.post("incidents/{int:problem_id}/unmute", response=IncidentOut)
@needs(Role.OPERATOR)
def unmute_incident(request: ApiRequest, problem_id: int) -> Any:
    """Unmute all of a muted incident's problems.

    The answer is 409 if it is not muted.
    """
    incident = _find(request, problem_id)
    incident_triage.unmute(request.user, incident)
    return incident
