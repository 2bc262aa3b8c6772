"""Listing, reading and editing scripts."""

from collections.abc import Iterator
from typing import Any, cast

from django.contrib import messages
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.filters import cases, library
from pcsdash.filters.installer import installer
from pcsdash.filters.models import Script
from pcsdash.filters.publishing import publications
from pcsdash.filters.results import checks_of, latest_versions, with_case_counts
from pcsdash.filters.starters import SKELETON, STARTERS
from pcsdash.filters.text import MOST_LINES_COMPARED, lines_of, unified_diff
from pcsdash.lists.paging import batches
from pcsdash.refusals import WrongState
from pcsdash.web import refusals
from pcsdash.web.downloads import attachment, csv_export, wants_csv
from pcsdash.web.filters.forms import BenchForm, ScriptForm, VersionForm
from pcsdash.web.forms.row_forms import editable_data
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.lists import page_of

DIFF_CLASSES = {"+": "diff-after", "-": "diff-before", "@": "text-secondary"}
_BYTES = "application/octet-stream"


@needs(Role.VIEWER)
def script_list(request: UserRequest) -> HttpResponseBase:
    if wants_csv(request):
        header = ["Name", "Description", "Version", "Saved", "Author", "SHA-256"]
        header += ["Cases", "Passed", "Failed", "Fault"]
        return csv_export(request, "the CLI filter list", "cli-filters.csv", header, _csv_rows())
    taken = set(Script.objects.filter(name__in=STARTERS).values_list("name", flat=True))
    context = {
        "page": page_of(request, latest_versions(), ["name"]),
        "starters": [starter for name, starter in STARTERS.items() if name not in taken],
    }
    return render(request, "filters/list.html", context)


def _csv_rows() -> Iterator[list[object]]:
    for batch in batches(latest_versions(), ["name"]):
        for it in batch:
            saved = [it.number, it.created_at, it.author, it.checksum]
            counts = [getattr(it, name) for name in ("case_count", "passed", "failed")]
            yield [it.script.name, it.script.description, *saved, *counts, it.fault]


@needs(Role.VIEWER)
def detail(request: UserRequest, name: str, number: int | None = None) -> HttpResponse:
    version = library.find_version(name, number)
    versions = list(with_case_counts(version.script.versions.all()))
    # Compare with the version in the URL, or else with the previous one.
    against = request.GET.get("against", str(version.number - 1))
    other = next((each for each in versions if str(each.number) == against and each != version), None)
    diff = unified_diff(other.source, version.source) if other else None
    lines, checks = lines_of(version.source), checks_of(version)
    context = {
        "script": version.script,
        "version": version,
        "versions": versions,
        "lines": lines if len(lines) <= MOST_LINES_COMPARED else None,
        "other": other,
        "diff": None if diff is None else [(DIFF_CLASSES.get(line[:1], ""), line) for line in diff],
        "checks": checks,
        "failed": [check for check in checks if check.result and not check.passed],
        "not_run": [check for check in checks if not check.result],
        "publications": publications(request.user).filter(version=version),
        "may_edit": library.may_edit(request.user, version.script),
        "bench_form": BenchForm(),
    }
    return render(request, "filters/detail.html", context)


@needs(Role.OPERATOR)
def new(request: UserRequest) -> HttpResponse:
    form = ScriptForm(request.POST or None, request.FILES or None, initial={"source": SKELETON})
    if form.is_valid():
        with refusals.shown(form):
            name, description = form.cleaned_data["name"], form.cleaned_data["description"]
            return _show(
                request, library.create_script(request.user, name, form.content(), description=description)
            )
    form.keep_upload()
    return render(request, "filters/edit.html", {"form": form, "bench_form": BenchForm()})


@needs(Role.OPERATOR)
def edit(request: UserRequest, name: str) -> HttpResponse:
    latest = library.find_version(name)
    script = latest.script
    library.require_editor(request.user, script)
    initial = {"source": latest.source, "description": script.description, "based_on": latest.number}
    form = VersionForm(request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals.shown(form):
            details = {key: form.cleaned_data[key] for key in ("note", "description", "based_on")}
            try:
                return _show(
                    request, library.save_version(request.user, script, form.content(latest), **details)
                )
            except WrongState:
                # The user is now warned of the newer version, so a second save succeeds.
                cast(Any, editable_data(form))["based_on"] = latest.number
                raise
    form.keep_upload()
    return render(request, "filters/edit.html", {"script": script, "form": form, "bench_form": BenchForm()})


@needs(Role.OPERATOR)
@require_POST
def add_starter(request: UserRequest) -> HttpResponse:
    if (starter := STARTERS.get(request.POST.get("name", ""))) is None:
        raise Http404("No such starter.")
    with refusals.shown(request):
        return _show(request, cases.add_starter(request.user, starter))
    return redirect("filter-list")


@needs(Role.OPERATOR)
@require_POST
def delete(request: UserRequest, name: str) -> HttpResponse:
    with refusals.shown(request):
        library.delete_script(request.user, library.find_version(name).script)
        messages.success(request, f"Deleted {name}.")
        return redirect("filter-list")
    return redirect("filter-detail", name)


@needs(Role.VIEWER)
def download(request: UserRequest, name: str, number: int) -> HttpResponse:
    return attachment(library.find_version(name, number).content, "cli_filter.lua", _BYTES)


@needs(Role.VIEWER)
def download_installer(request: UserRequest, name: str, number: int) -> HttpResponse:
    return attachment(installer(library.find_version(name, number).content), "install.sh", _BYTES)


def _show(request: UserRequest, saved: library.Saved) -> HttpResponse:
    for note in saved.notes:
        messages.info(request, note)
    return redirect("filter-detail", saved.version.script.name)
