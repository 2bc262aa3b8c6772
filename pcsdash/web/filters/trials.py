"""The bench, and saved cases."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.filters import cases, library
from pcsdash.filters.results import run_cases
from pcsdash.filters.text import read_script
from pcsdash.web import refusals
from pcsdash.web.filters.forms import BenchForm, CaseForm, SourceForm
from pcsdash.web.guard import UserRequest, needs


@needs(Role.OPERATOR)
@require_POST
def bench(request: UserRequest) -> HttpResponse:
    """Run the posted script, saved or not. The response is only the result, which the page swaps in."""
    script, form = SourceForm(request.POST, request.FILES), BenchForm(request.POST)
    if script.is_valid() and form.is_valid():
        with refusals.shown(form):
            source, notes = read_script(script.content())
            result = cases.try_script(source.encode(), form.case())
            return render(request, "filters/_result.html", {"result": result, "notes": notes})
    return render(request, "filters/_result.html", {"form": script if script.errors else form}, status=422)


@needs(Role.OPERATOR)
def add_case(request: UserRequest, name: str) -> HttpResponse:
    script = library.find_version(name).script
    library.require_editor(request.user, script)
    # The bench's "Save as a case" posts its fields here to fill in the form, which is not validated yet.
    form = CaseForm(request.POST) if "expected" in request.POST else CaseForm(initial=request.POST.dict())
    if form.is_valid():
        with refusals.shown(form):
            case = form.case()
            case.script = script
            cases.add_case(request.user, case)
            return redirect("filter-detail", name)
    return render(request, "filters/case.html", {"script": script, "form": form, "page_url": request.path})


@needs(Role.OPERATOR)
@require_POST
def remove_case(request: UserRequest, name: str, pk: int) -> HttpResponse:
    cases.remove_case(request.user, get_object_or_404(library.find_version(name).script.cases, pk=pk))
    return redirect("filter-detail", name)


@needs(Role.OPERATOR)
@require_POST
def run_remaining(request: UserRequest, name: str, number: int) -> HttpResponse:
    run_cases(library.find_version(name, number))
    return redirect("filter-version", name, number)
