"""The page of a resource's past states."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils import timezone

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.audit import dates
from pcsdash.fleet.models import Resource
from pcsdash.lists.filtersets import MomentField
from pcsdash.pcs.edits import diff
from pcsdash.pcs.kinds import Kind
from pcsdash.reports.history import compared, revision_at
from pcsdash.web.coverage import why_unread
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.lists import page_of
from pcsdash.web.resources.columns import group_names


class MomentsForm(forms.Form):
    at = MomentField(read=dates.end_of, label="As it was at", required=False, help_text="Empty means now.")
    against = MomentField(
        read=dates.end_of, label="Compared with", required=False, help_text="A date means its end, in UTC."
    )


@needs(Role.VIEWER)
def history_page(request: UserRequest, pk: int) -> HttpResponse:
    resource = get_object_or_404(scoped(request.user, Resource.objects.select_related("cluster")), pk=pk)
    form = MomentsForm(request.GET)
    page = page_of(request, resource.revisions.all(), ["-at"], size=25)
    before_page = (
        resource.revisions.filter(at__lt=page.items[-1].at).order_by("at").last() if page.items else None
    )
    earlier = [*page.items[1:], before_page]
    context: dict[str, object] = {
        "resource": resource,
        "unread": why_unread(resource),
        "form": form,
        "page": page,
        "steps": [
            (new, old, len(diff(Kind(resource.kind), old.spec, new.spec)) if old else 0)
            for new, old in zip(page.items, earlier, strict=False)
        ],
        "first": resource.revisions.order_by("at").only("at").first(),
        "names": group_names([resource.cluster_id or resource.pk]),
    }
    if form.is_valid():
        moment = form.cleaned_data["at"] or timezone.now()
        context |= {"moment": moment, "revision": revision_at(resource, moment)}
        if against := form.cleaned_data["against"]:
            context["compared"] = compared(resource, moment, against)
    return render(request, "audit/history.html", context)


urlpatterns = [path("resources/<int:pk>/history/", history_page, name="history")]
