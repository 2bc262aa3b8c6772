"""The page of alert destinations and sent alerts."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from pcsdash.access.models import Account, Role
from pcsdash.alerts import destinations, routing
from pcsdash.alerts.models import Severity
from pcsdash.web.forms.row_forms import RowForm
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.lists import page_of
from pcsdash.web.refusals import shown


class RouteForm(RowForm):
    severity = forms.ChoiceField(
        choices=Severity.choices,
        help_text="Errors include stopped jobs and failed changes. Outside changes are warnings.",
    )
    accounts = forms.MultipleChoiceField(
        required=False, widget=forms.CheckboxSelectMultiple, help_text="With none selected, it gets all."
    )
    cluster_tag = forms.CharField(
        label="Cluster's tag", required=False, help_text="key, or key=value. Leave it empty for any cluster."
    )


def _account_names() -> dict[str, str]:
    return dict(Account.objects.order_by("name").values_list("pk", "name"))


@needs(Role.ADMIN, everywhere=True)
def route_page(request: UserRequest, position: int) -> HttpResponse:
    destination = get_object_or_404(destinations.destinations_for(request.user), position=position)
    form = RouteForm(request.POST if request.method == "POST" else None, initial=vars(destination))
    field = form.fields["accounts"]
    assert isinstance(field, forms.MultipleChoiceField)
    field.choices = {pk: f"{pk} (removed)" for pk in destination.accounts} | _account_names()
    if form.is_valid():
        given = form.cleaned_data
        with shown(form):
            severity = Severity(given["severity"])
            routing.set_route(request.user, destination, given["accounts"], given["cluster_tag"], severity)
            return redirect("alert-list")
    context = {"destination": destination, "form": form}
    return render(request, "alerts/route.html", context, status=422 if form.is_bound else 200)


@needs(Role.ADMIN, everywhere=True)
def alert_list(request: UserRequest) -> HttpResponse:
    rows, names = destinations.destinations_for(request.user).order_by("position"), _account_names()
    context = {
        "destinations": [(row, [names.get(pk, pk) for pk in row.accounts]) for row in rows],
        "page": page_of(request, destinations.deliveries_for(request.user), ["-pk"]),
    }
    return render(request, "alerts/list.html", context)


@needs(Role.ADMIN, everywhere=True)
@require_POST
def send_test(request: UserRequest) -> HttpResponse:
    with shown(request):
        destinations.request_test(request.user)
        messages.info(request, "A test alert is being sent. It will appear below once it is delivered.")
    return redirect("alert-list")


urlpatterns = [
    path("alerts/", alert_list, name="alert-list"),
    path("alerts/destinations/<int:position>/", route_page, name="alert-route"),
    path("alerts/test/", send_test, name="alert-test"),
]
