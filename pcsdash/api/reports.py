"""Exports of the audit log, reports and their schedules."""

from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpResponseBase
from ninja import Field, Router, Schema, Status

from pcsdash.access.models import Role
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body
from pcsdash.refusals import Invalid, WrongState
from pcsdash.reports import building, formats, schedules
from pcsdash.reports.filtersets import EventFilter
from pcsdash.reports.formats import export_response
from pcsdash.reports.models import Cadence, Format, Report, Schedule
from pcsdash.reports.selection import Selection, query_of

router = Router(tags=["reports"])


class ReportIn(Body):
    format: Format
    filters: dict[str, str | int | list[str]] = Field({}, description="Those of `GET events`")

    @property
    def query(self) -> str:
        _require_filters(set(self.filters))
        return urlencode(self.filters, doseq=True)


class ScheduleIn(ReportIn):
    name: str
    cadence: Cadence
    destination: str = Field("", description="A folder in PCSDASH_REPORTS_DIR, or `s3://bucket/folder`")


class ReportOut(Schema):
    id: int
    state: Report.State
    format: Format
    query: str
    file_name: str
    schedule_id: int | None
    rows: int
    rows_done: int
    delivered_to: str
    error: str
    created_at: datetime
    ended_at: datetime | None


class ScheduleOut(Schema):
    id: int
    name: str
    format: Format
    query: str
    cadence: Cadence
    destination: str
    next_at: datetime


@router.get("events/export", openapi_extra=listing.parameters(EventFilter))
@needs(Role.AUDITOR)
def export_events(request: ApiRequest, format: Format) -> HttpResponseBase:
    """Download the audit log as a file.

    It takes the filters of `GET events`, as in `?format=csv&since=yesterday`. The answer is 409 for a large
    XLSX or HTML report: request that with `POST reports`. `limit` and `cursor` have no effect.
    """
    selection = Selection(request.user, query_of(request.GET))
    if formats.needs_a_worker(selection, format):
        raise WrongState("This report is too large to make while you wait. Request it with POST reports.")
    return export_response(selection, format)


@router.post("reports", response={202: ReportOut})
@needs(Role.AUDITOR)
def request_report(request: ApiRequest, body: ReportIn) -> Any:
    """Have a worker build a report.

    Poll `GET reports/{report_id}` until its `state` is `ready`, then download its file.
    """
    return Status(202, building.request_report(request.user, body.format, body.query))


@router.get("reports", response=listing.Listing[ReportOut], openapi_extra=listing.parameters())
@needs(Role.AUDITOR)
def list_reports(request: ApiRequest) -> Any:
    """List your reports, newest first."""
    return listing.page(request, building.reports_of(request.user), ["-id"])


@router.get("reports/{int:report_id}", response=ReportOut)
@needs(Role.AUDITOR)
def get_report(request: ApiRequest, report_id: int) -> Report:
    """Show a report's state and progress."""
    if report := building.reports_of(request.user).filter(pk=report_id).first():
        return report
    raise Http404(f"There is no report {report_id}.")


@router.get("reports/{int:report_id}/file")
@needs(Role.AUDITOR)
def download_report(request: ApiRequest, report_id: int) -> HttpResponseBase:
    """Download a report that is `ready`.

    A report is kept for seven days. Only its owner can download it, and only while they have the auditor role
    on its accounts.
    """
    return building.download(request.user, get_report(request, report_id))


@router.get("report-schedules", response=listing.Listing[ScheduleOut], openapi_extra=listing.parameters())
@needs(Role.AUDITOR)
def list_schedules(request: ApiRequest) -> Any:
    """List your report schedules.

    An admin of all accounts sees everybody's.
    """
    return listing.page(request, schedules.schedules_of(request.user), ["id"])


@router.post("report-schedules", response={201: ScheduleOut})
@needs(Role.AUDITOR)
def add_schedule(request: ApiRequest, body: ScheduleIn) -> Any:
    """Add a report schedule.

    Each run covers one whole period, so the filters `since` and `until` do not apply.
    """
    choices = (body.name, body.format, body.cadence, body.destination, body.query)
    return Status(201, schedules.add_schedule(request.user, *choices))


@router.post("report-schedules/{int:schedule_id}/run", response={202: ReportOut})
@needs(Role.AUDITOR)
def run_schedule(request: ApiRequest, schedule_id: int) -> Any:
    """Run a schedule now, for the current period so far."""
    return Status(202, schedules.run_now(request.user, _schedule(request, schedule_id)))


@router.delete("report-schedules/{int:schedule_id}", response={204: None})
@needs(Role.AUDITOR)
def remove_schedule(request: ApiRequest, schedule_id: int) -> Any:
    """Remove a schedule and its built reports.

    Files that it delivered are kept.
    """
    schedules.remove_schedule(request.user, _schedule(request, schedule_id))
    return Status(204, None)


def _schedule(request: ApiRequest, schedule_id: int) -> Schedule:
    if schedule := schedules.schedules_of(request.user).filter(pk=schedule_id).first():
        return schedule
    raise Http404(f"There is no schedule {schedule_id}.")


def _require_filters(names: set[str]) -> None:
    """A misspelt filter would otherwise silently widen the report."""
    if unknown := names.difference(EventFilter.base_filters):
        raise Invalid(
            f"There is no filter {min(unknown)!r}. There are {', '.join(EventFilter.base_filters)}."
        )
