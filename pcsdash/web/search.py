"""The search box: its suggestions, and its page of results."""

from django.db.models import Case, F, Q, When
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.fleet.filtersets import ResourceFilter
from pcsdash.fleet.models import Resource
from pcsdash.web.coverage import coverage_of
from pcsdash.web.guard import UserRequest, needs

SUGGESTIONS, RESULTS = 8, 100


@needs(Role.VIEWER)
def search(request: UserRequest) -> HttpResponse:
    filters = ResourceFilter({"q": request.GET.get("q", "")}, scoped(request.user, Resource.objects.all()))
    text = filters.form.cleaned_data["q"] if filters.is_valid() else ""
    named = Q(name__iexact=text) | Q(aws_id=text) | Q(arn=text)
    ranked = (
        filters.qs.select_related("account")
        .defer("document", "spec")
        .annotate(cluster_name=F("cluster__name"), rank=Case(When(named, then=0), default=1))
        .order_by(F("gone_at").desc(nulls_first=True), "rank", "kind", "name", "pk")
    )
    limit = SUGGESTIONS if request.htmx else RESULTS
    found = list(ranked[: limit + 1]) if text else []
    context: dict[str, object] = {"searched": text, "found": found[:limit], "more": len(found) > limit}
    if text and not (found and request.htmx):
        context["coverage"] = coverage_of(request.user)
    if request.htmx:
        return render(request, "search/suggestions.html", context)
    exact = [resource for resource in found if resource.rank == 0 and not resource.gone_at]
    if len(found) == 1 or len(exact) == 1:
        return redirect("resource", (exact or found)[0].pk)
    return render(request, "search/results.html", context)


urlpatterns = [path("search/", search, name="search")]
