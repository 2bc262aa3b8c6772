"""Reports on a schedule. Each covers one whole day, week (from Monday) or month, in UTC."""

from contextlib import suppress
from datetime import datetime, timedelta

from dateutil.relativedelta import relativedelta
from django.db.models import QuerySet
from django.db.transaction import atomic
from django.http import QueryDict
from django.utils import timezone
from django.utils.text import slugify

from pcsdash.access.models import Role, User
from pcsdash.access.scope import may
from pcsdash.audit.log import log, transaction
from pcsdash.fleet.models import Problem
from pcsdash.fleet.problems import Finding, reconcile
from pcsdash.refusals import Invalid, checked_text
from pcsdash.reports import building, destinations
from pcsdash.reports.models import Cadence, Format, Report, Schedule
from pcsdash.reports.selection import Selection
from pcsdash.work import LeaseLost

_LENGTHS = {
    Cadence.DAILY: relativedelta(days=1),
    Cadence.WEEKLY: relativedelta(weeks=1),
    Cadence.MONTHLY: relativedelta(months=1),
}


def schedules_of(user: User) -> QuerySet[Schedule]:
    """The user's schedules. An admin of all accounts gets everyone's, to remove those of people who left."""
    schedules = Schedule.objects.select_related("owner")
    return schedules if may(user, Role.ADMIN, [None]) else schedules.filter(owner=user)


def add_schedule(
    user: User, name: str, format: Format, cadence: Cadence, destination: str, query: str
) -> Schedule:
    filters = QueryDict(query, mutable=True)
    for bound in ("since", "until"):
        filters.pop(bound, None)
    Selection(user, filters.urlencode())
    destination = checked_text("The destination", destination, 500)
    destinations.parse(user, destination)
    if not 0 < len(slug := slugify(name)) <= 64:
        raise Invalid("A schedule needs a name of up to 64 Latin letters, digits and hyphens, for its files.")
    with transaction():
        schedule = Schedule.objects.create(
            name=slug,
            owner=user,
            format=format,
            query=filters.urlencode(),
            cadence=cadence,
            destination=destination,
            next_at=_start_of_period(cadence, timezone.now()) + _LENGTHS[cadence],
        )
        _log("schedule.added", f"Scheduled the {cadence} report {schedule}", user, schedule)
    return schedule


def remove_schedule(user: User, schedule: Schedule) -> None:
    built = [report.path for report in schedule.reports.all()]
    with transaction():
        _log("schedule.removed", f"Ended the scheduled report {schedule}", user, schedule)
        schedule.delete()
    for path in built:
        path.unlink(missing_ok=True)


def run_now(user: User, schedule: Schedule) -> Report:
    """Report on the current period so far, to try the schedule out."""
    building.require_room(schedule.owner)
    now = timezone.now()
    start = _start_of_period(Cadence(schedule.cadence), now)
    with transaction():
        _log("schedule.run", f"Ran the scheduled report {schedule} ahead of its time", user, schedule)
        return _queue(schedule, start, now, f"{start:%Y-%m-%d}-until-{now:%Y%m%dT%H%M%S}")


def run_due() -> None:
    """Queue a report for each period that has ended. Each call also catches up on one missed period."""
    for schedule in Schedule.claim_each():
        end, length = schedule.next_at, _LENGTHS[Cadence(schedule.cadence)]
        with suppress(LeaseLost), atomic():
            schedule.release(next_at=end + length)
            _queue(schedule, end - length, end - timedelta(microseconds=1), f"{end - length:%Y-%m-%d}")


def report_failures() -> None:
    """Keep a problem open for each schedule whose last run failed."""
    runs = (
        schedule.reports.exclude(ended_at=None).order_by("pk").last() for schedule in Schedule.objects.all()
    )
    findings = [
        Finding(
            "ScheduledReportFailed",
            f"{run} was not delivered: {run.error}",
            about=str(run.schedule_id),
            severity=Problem.Severity.WARNING,
            advice="Fix the cause and run the schedule from the Reports page, or remove it there.",
        )
        for run in runs
        if run and run.state == Report.State.FAILED
    ]
    reconcile("report-schedules", None, findings)


def _queue(schedule: Schedule, since: datetime, until: datetime, period: str) -> Report:
    filters = QueryDict(schedule.query, mutable=True)
    filters["since"] = since.isoformat()
    filters["until"] = until.isoformat()
    # The ID keeps two people's schedules of one name from overwriting each other's files.
    file_name = f"{schedule.name}-{schedule.pk}-{period}.{schedule.format}"
    report = Report(owner_id=schedule.owner_id, schedule=schedule, format=schedule.format)
    report.query, report.file_name = filters.urlencode(), file_name
    return building.queue(report)


def _start_of_period(cadence: Cadence, moment: datetime) -> datetime:
    days = {Cadence.DAILY: 0, Cadence.WEEKLY: moment.weekday(), Cadence.MONTHLY: moment.day - 1}[cadence]
    return moment.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days)


def _log(action: str, summary: str, user: User, schedule: Schedule) -> None:
    log(
        action,
        summary,
        actor=user.username,
        schedule=schedule.pk,
        owner=schedule.owner.username,
        destination=schedule.destination,
        filters=schedule.query,
    )
