"""The page of what is coming, where admins also add and remove freezes."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST

from pcsdash.access.models import Account, Role
from pcsdash.access.scope import may, scoped
from pcsdash.changes import freezes
from pcsdash.changes.summaries import summaries
from pcsdash.changes.upcoming import upcoming
from pcsdash.web.changes.forms import FreezeForm
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.refusals import shown


@needs(Role.VIEWER)
def upcoming_page(request: UserRequest) -> HttpResponse:
    return _render(request, _freeze_form(request))


@needs(Role.ADMIN)
@require_POST
def add_freeze(request: UserRequest) -> HttpResponse:
    if (form := _freeze_form(request)).is_valid():
        with shown(form):
            given = {name: value for name, value in form.cleaned_data.items() if name != "time_zone"}
            messages.success(request, f"Added the {freezes.add_freeze(request.user, **given)}.")
            return redirect("upcoming")
    return _render(request, form)


@needs(Role.ADMIN)
@require_POST
def remove_freeze(request: UserRequest, pk: int) -> HttpResponse:
    freeze = get_object_or_404(freezes.visible_to(request.user), pk=pk)
    freezes.remove_freeze(request.user, freeze)
    messages.success(request, f"Removed the {freeze}.")
    return redirect("upcoming")


def _freeze_form(request: UserRequest) -> FreezeForm:
    accounts = scoped(request.user, Account.objects.order_by("name"), Role.ADMIN).values_list("pk", "name")
    everywhere = [("", "All accounts")] if may(request.user, Role.ADMIN, [None]) else []
    return FreezeForm(request.POST if request.method == "POST" else None, [*everywhere, *accounts])


def _render(request: UserRequest, form: FreezeForm) -> HttpResponse:
    coming, now = upcoming(request.user), timezone.now()
    ahead = freezes.visible_to(request.user).filter(not_after__gt=now).select_related("account")
    context = {
        "rows": list(zip(coming, summaries([each.change for each in coming]), strict=True)),
        "freezes": [
            (each, freezes.count_clusters(request.user, each)) for each in ahead.order_by("not_before")
        ],
        "form": form,
        "now": now,
    }
    return render(request, "changes/upcoming.html", context, status=422 if form.errors else 200)


urlpatterns = [
    path("changes/upcoming/", upcoming_page, name="upcoming"),
    path("changes/freezes/", add_freeze, name="freeze-add"),
    path("changes/freezes/<int:pk>/remove/", remove_freeze, name="freeze-remove"),
]
