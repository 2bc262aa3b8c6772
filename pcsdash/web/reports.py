"""Making, scheduling and downloading reports."""

from collections.abc import Iterable

from django import forms
from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from pcsdash.access.models import Account, Role
from pcsdash.access.scope import scoped
from pcsdash.audit.models import Event
from pcsdash.reports import building, formats, schedules
from pcsdash.reports.filtersets import EventFilter
from pcsdash.reports.formats import export_response
from pcsdash.reports.models import Cadence, Format, Report
from pcsdash.reports.selection import Selection, query_of
from pcsdash.web.audit.views import action_choices
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.refusals import shown

_RECENT = 30


class ReportForm(forms.Form):
    format = forms.TypedChoiceField(choices=Format.choices, coerce=Format, initial=Format.XLSX)
    name = forms.CharField(required=False, help_text="Used in the names of the schedule's files.")
    cadence = forms.TypedChoiceField(
        label="How often",
        choices=Cadence.choices,
        coerce=Cadence,
        required=False,
        initial=Cadence.MONTHLY,
        help_text="Each run covers the day, week or month that has just ended, not the period above.",
    )
    destination = forms.CharField(
        required=False, help_text="A folder inside the server's reports folder, or s3://bucket/folder."
    )


@needs(Role.AUDITOR)
def report_list(request: UserRequest) -> HttpResponseBase:
    """The page of reports. Its URL accepts the timeline's filters."""
    is_post = request.method == "POST"
    given = request.POST if is_post else request.GET
    filters, form = EventFilter(given, Event.objects.none()), ReportForm(given if is_post else None)
    if is_post and filters.is_valid() and form.is_valid():
        with shown(form):
            return (_schedule if "schedule" in given else _make)(request, form)

    reports = list(building.reports_of(request.user)[:_RECENT])
    accounts = scoped(request.user, Account.objects.all(), Role.AUDITOR)
    runs = Report.objects.filter(schedule=OuterRef("pk")).order_by("-pk")
    context = {
        "form": form,
        "filters": filters.form,
        "carried": [filters.form[name] for name in ("q", "arn", "outcome", "change") if given.get(name)],
        "account_options": _checkboxes(filters, "account", accounts.values_list("name", flat=True)),
        "action_options": _checkboxes(filters, "action", action_choices(request.user)),
        "reports": reports,
        "busy": any(report.ended_at is None for report in reports),
        "kept_days": building.KEPT_FOR.days,
        "schedules": schedules.schedules_of(request.user).annotate(
            last_state=Subquery(runs.values("state")[:1]), last_error=Subquery(runs.values("error")[:1])
        ),
        "scheduling": "schedule" in given,
    }
    return render(request, "reports/list.html", context, status=422 if is_post else 200)


def _checkboxes(filters: EventFilter, name: str, options: Iterable[str]) -> dict[str, bool]:
    """Each option, and whether it is chosen. A value from the URL is shown too."""
    filters.is_valid()
    return dict.fromkeys(options, False) | dict.fromkeys(filters.form.cleaned_data.get(name, ()), True)


def _make(request: UserRequest, form: ReportForm) -> HttpResponseBase:
    selection, format = Selection(request.user, query_of(request.POST)), form.cleaned_data["format"]
    if not formats.needs_a_worker(selection, format):
        return export_response(selection, format)
    building.request_report(request.user, format, selection.query)
    messages.success(request, f"A worker is building the report of {selection.count:,} events.")
    return redirect(f"{reverse('report-list')}?{selection.query}")


def _schedule(request: UserRequest, form: ReportForm) -> HttpResponse:
    values = form.cleaned_data | {"cadence": form.cleaned_data["cadence"] or Cadence.MONTHLY}
    schedule = schedules.add_schedule(request.user, **values, query=query_of(request.POST))
    messages.success(request, f"Scheduled {schedule}. It first runs on {schedule.next_at:%Y-%m-%d}.")
    return redirect("report-list")


@needs(Role.AUDITOR)
def event_export(request: UserRequest) -> HttpResponseBase:
    """The timeline's rows, as CSV or JSON Lines."""
    if (format := request.GET.get("format")) not in (Format.CSV, Format.JSONL):
        return redirect(f"{reverse('report-list')}?{query_of(request.GET)}")
    with shown(request):
        return export_response(Selection(request.user, query_of(request.GET)), Format(format))
    return redirect(f"{reverse('event-list')}?{query_of(request.GET)}")


@needs(Role.AUDITOR)
def report_file(request: UserRequest, pk: int) -> HttpResponseBase:
    report = get_object_or_404(building.reports_of(request.user), pk=pk)
    with shown(request):
        return building.download(request.user, report)
    return redirect("report-list")


@needs(Role.AUDITOR)
@require_POST
def schedule_run(request: UserRequest, pk: int) -> HttpResponse:
    schedule = get_object_or_404(schedules.schedules_of(request.user), pk=pk)
    with shown(request):
        schedules.run_now(request.user, schedule)
        messages.success(request, f"A worker is running {schedule} for the current period, up to now.")
    return redirect("report-list")


@needs(Role.AUDITOR)
@require_POST
def schedule_remove(request: UserRequest, pk: int) -> HttpResponse:
    schedule = get_object_or_404(schedules.schedules_of(request.user), pk=pk)
    schedules.remove_schedule(request.user, schedule)
    messages.success(request, f"Removed {schedule}. The files that it delivered are still there.")
    return redirect("report-list")


urlpatterns = [
    path("events/export/", event_export, name="event-export"),
    path("reports/", report_list, name="report-list"),
    path("reports/<int:pk>/file/", report_file, name="report-file"),
    path("reports/schedules/<int:pk>/run/", schedule_run, name="schedule-run"),
    path("reports/schedules/<int:pk>/remove/", schedule_remove, name="schedule-remove"),
]
