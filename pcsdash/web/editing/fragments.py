"""What an open form asks for by htmx: a row's help and faults, pasted rows, and pickers' lists."""

from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import render
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.aws.credentials import Patience
from pcsdash.aws.errors import AwsError, Denied
from pcsdash.aws.pickers import Picker, options
from pcsdash.fleet.models import Location
from pcsdash.slurm.catalogue import Scope, lookup
from pcsdash.web.editing.lookup import found, member_of
from pcsdash.web.editing.pairs import Pasting, findings_of
from pcsdash.web.guard import UserRequest, needs


@needs(Role.OPERATOR)
@require_POST
def check_row(request: UserRequest, scope: str) -> HttpResponse:
    """htmx posts the whole form, and `row` says which of its rows is being typed in."""
    within, data = member_of(Scope, scope), request.POST
    row = data.get("row", "")
    name, value = (data.get(f"{row}.{part}", "") for part in ("name", "value"))
    findings = findings_of(within, name, value, data)
    context = {"name": row, "setting": lookup(within, name.strip()), "findings": findings}
    return render(request, "editing/controls/notes.html", context)


@needs(Role.OPERATOR)
@require_POST
def paste(request: UserRequest, scope: str) -> HttpResponse:
    """The control that `field` names, drawn again with the pasted text read into its rows."""
    control, name = Pasting(member_of(Scope, scope)), request.POST.get("field", "")
    state = control.value_from_datadict(request.POST, None, name)
    if state is None:
        return HttpResponseBadRequest("The form has no such field.")
    return HttpResponse(control.render(name, state), status=422 if state.fault else 200)


@needs(Role.OPERATOR)
def pick(request: UserRequest, pk: int, picker: str) -> HttpResponse:
    location = found(request, Location.objects.select_related("account"), pk, Role.OPERATOR)
    which = member_of(Picker, picker)
    context: dict[str, object] = {"picker": which, "location": location}
    try:
        context["options"] = options(location.place(Patience.INTERACTIVE), which)
    except AwsError as error:
        context |= {"error": error, "denied": isinstance(error, Denied)}
    return render(request, "editing/_picker.html", context)
