"""Building reports in a worker, and who may download them."""

from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.db.transaction import atomic
from django.http import FileResponse, Http404, QueryDict
from django.utils import timezone

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require
from pcsdash.audit.log import log, transaction
from pcsdash.audit.models import Outcome
from pcsdash.aws.errors import AwsError, NoAnswer, Throttled
from pcsdash.refusals import Refusal, WrongState
from pcsdash.reports import destinations, formats
from pcsdash.reports.files import replacing
from pcsdash.reports.models import Format, Report
from pcsdash.reports.selection import Selection
from pcsdash.text import storable
from pcsdash.work import LeaseLost, from_now

KEPT_FOR = timedelta(days=7)

_MOST_TRIES = 3
_MOST_WAITING = 5
_RETRY_SECONDS = 300
# Zipping and uploading report no progress, so they get a longer lease.
_FINISHING_SECONDS = 15 * 60


def request_report(user: User, format: Format, query: str) -> Report:
    selection = Selection(user, query)
    require_room(user)
    # "Yesterday" means the day before it was asked for, whenever a worker gets to it.
    fixed = QueryDict(query, mutable=True)
    for name in ("since", "until"):
        if moment := selection.filters[name]:
            fixed[name] = moment.isoformat()
    report = Report(owner=user, format=format, query=fixed.urlencode(), file_name=formats.file_name(format))
    report.rows = selection.count
    return queue(report)


def require_room(user: User) -> None:
    """Limit one user's queued reports, because reports share their workers with syncs."""
    if reports_of(user).filter(ended_at=None).count() >= _MOST_WAITING:
        raise WrongState(f"{user} already has {_MOST_WAITING} reports waiting. Ask again when one is ready.")


def queue(report: Report) -> Report:
    with atomic():
        report.save()
        report.wake()
    return report


def reports_of(user: User) -> QuerySet[Report]:
    """The user's own reports. A report holds what its owner could see, so other users cannot read it."""
    return Report.objects.filter(owner=user).order_by("-pk")


def download(user: User, report: Report) -> FileResponse:
    if report.state != Report.State.READY:
        raise WrongState(f"The report is {report.state}, so there is nothing to download. {report.error}")
    require(user, Role.AUDITOR, report.account_ids)
    if not report.path.exists():
        raise Http404("The report's file is gone. Web and worker must share one data folder.")
    log("export.downloaded", f"Downloaded {report}", actor=user.username, report=report.pk)
    content_type = formats.CONTENT_TYPES[Format(report.format)]
    return FileResponse(
        report.path.open("rb"), as_attachment=True, filename=report.file_name, content_type=content_type
    )


def build(pk: int) -> None:
    if not (report := Report.claim(pk)):
        return
    with suppress(LeaseLost):
        if report.tries >= _MOST_TRIES:
            _fail(report, f"It was started {_MOST_TRIES} times and never finished. See the worker's log.")
        else:
            _try(report)


def prune() -> None:
    for report in Report.objects.filter(ended_at__lt=timezone.now() - KEPT_FOR):
        # A schedule's last run stays, as it says whether the schedule works.
        if not report.schedule or report.schedule.reports.filter(pk__gt=report.pk).exists():
            report.path.unlink(missing_ok=True)
            report.delete()


def _try(report: Report) -> None:
    report.renew(state=Report.State.BUILDING, tries=report.tries + 1, rows_done=0)
    try:
        selection = _write(report)
    except PermissionDenied as error:
        _fail(report, f"{report.owner} may no longer have this report. {error}", Outcome.REFUSED)
    except (Refusal, AwsError, OSError) as error:
        if isinstance(error, NoAnswer | Throttled) and report.tries < _MOST_TRIES:
            report.release(
                state=Report.State.QUEUED, error=storable(str(error)), due_at=from_now(_RETRY_SECONDS)
            )
        else:
            _fail(report, str(error))
    else:
        schedule = report.schedule
        detail = {"schedule": schedule.name, "to": schedule.destination} if schedule else {}
        with transaction():
            report.release(state=Report.State.READY, error="", due_at=None, ended_at=timezone.now())
            formats.log_export(selection, Format(report.format), report=report.pk, **detail)


def _write(report: Report) -> Selection:
    # The owner is read again here, so their current rights apply.
    selection, format = Selection(report.owner, report.query), Format(report.format)
    destination = report.schedule and destinations.parse(report.owner, report.schedule.destination)
    account_ids = [None] if selection.scope is None else sorted(selection.scope)
    report.renew(rows=selection.count, account_ids=account_ids)

    def progress(rows: int) -> None:
        seconds = _FINISHING_SECONDS if rows and rows == selection.count else settings.LEASE_SECONDS
        report.renew(rows_done=rows, leased_until=from_now(seconds))

    selection.on_progress = progress
    report.path.parent.mkdir(mode=0o700, exist_ok=True)
    with replacing(report.path) as file:
        file.writelines(formats.chunks(selection, format))
        report.renew(leased_until=from_now(_FINISHING_SECONDS))
    if destination:
        report.renew(delivered_to=destinations.deliver(destination, report))
    return selection


def _fail(report: Report, reason: str, outcome: Outcome = Outcome.FAILED) -> None:
    with transaction():
        report.release(
            state=Report.State.FAILED, error=storable(reason), due_at=None, ended_at=timezone.now()
        )
        log("export.failed", f"{report} was not made: {reason}", actor=report.owner.username, outcome=outcome)
