"""Publishing a version, delivering it to clusters' nodes, and turning the cluster's filter on or off."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from pcsdash.access.models import Account, Role
from pcsdash.access.scope import scoped
from pcsdash.changes.planning import plan_update
from pcsdash.filters import delivery, library, publishing
from pcsdash.filters.installer import user_data
from pcsdash.filters.results import checks_of
from pcsdash.fleet.models import Resource
from pcsdash.pcs.edits import Edit, patch_of
from pcsdash.pcs.facts import version_of
from pcsdash.pcs.fields import CLI_FILTER
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid
from pcsdash.slurm.versions import upgrade_targets
from pcsdash.web import refusals
from pcsdash.web.editing.patch_form import FILTER_SWITCH
from pcsdash.web.filters.forms import DeliveryForm, PublishForm
from pcsdash.web.guard import UserRequest, needs


@needs(Role.OPERATOR)
def publish(request: UserRequest, name: str, number: int) -> HttpResponse:
    version = library.find_version(name, number)
    accounts = scoped(request.user, Account.objects.filter(writable=True), Role.OPERATOR)
    form = PublishForm(request.POST or None, accounts, publishing.likely_bucket(request.user, accounts))
    if form.is_valid():
        with refusals.shown(form):
            publication = publishing.publish(request.user, version, **form.cleaned_data)
            messages.success(
                request, f"Published {publication}. Deliver it from a cluster's CLI filter panel."
            )
            return redirect("filter-version", name, number)
    context = {
        "version": version,
        "form": form,
        "has_accounts": accounts.exists(),
        "unproven": not all(check.passed for check in checks_of(version)),
    }
    return render(request, "filters/publish.html", context)


@needs(Role.OPERATOR)
def deliver(request: UserRequest, pk: int) -> HttpResponse:
    clusters = scoped(request.user, Resource.objects.live().filter(kind=Kind.CLUSTER))
    cluster = get_object_or_404(clusters, pk=pk)
    publications = publishing.publications(request.user)
    # Never suggest a version that another account published: its operators have no rights on this cluster.
    suggested = publications.filter(Q(fails_cases=False), account_id=cluster.account_id).first()
    asked = request.POST.get("publication") or request.GET.get("publication")
    chosen = next((each for each in publications if str(each.pk) == asked), suggested)
    form = DeliveryForm(request.POST or None, publications, chosen, upgrade_targets(version_of(cluster.spec)))
    if form.is_valid():
        with refusals.shown(form):
            return redirect("change", delivery.plan_delivery(request.user, cluster, **form.cleaned_data).pk)
    paths = delivery.files_needed(cluster)
    context = {
        "cluster": cluster,
        "form": form,
        "paths": paths,
        "deliveries": delivery.deliveries(cluster),
        "has_publications": bool(publications),
        "publication": chosen,
        "user_data": chosen and user_data(chosen.script_location, chosen.version.checksum, *paths),
    }
    return render(request, "filters/deliver.html", context)


@needs(Role.OPERATOR)
def deliver_to_many(request: UserRequest) -> HttpResponse:
    """Deliver to the clusters given as `arn` values. A POST from the list opens the empty form."""
    try:
        clusters = delivery.find_clusters(
            request.user, request.POST.getlist("arn") or request.GET.getlist("arn")
        )
    except Invalid as refusal:
        messages.error(request, str(refusal))
        return redirect("cluster-list")
    publications = publishing.publications(request.user)
    upgrades = sorted({target for each in clusters for target in upgrade_targets(version_of(each.spec))})
    form = DeliveryForm(request.POST if "publication" in request.POST else None, publications, None, upgrades)
    if form.is_valid():
        with refusals.shown(form):
            return redirect("change", delivery.plan_delivery(request.user, clusters, **form.cleaned_data).pk)
    context = {"clusters": clusters, "form": form, "has_publications": publications.exists()}
    return render(request, "filters/deliver.html", context)


@needs(Role.OPERATOR)
@require_POST
def switch_filter(request: UserRequest, pk: int) -> HttpResponse:
    cluster = get_object_or_404(scoped(request.user, Resource.objects.live()), pk=pk, kind=Kind.CLUSTER)
    if request.POST.get("to") not in FILTER_SWITCH:
        return HttpResponseBadRequest('"to" must be on or off.', content_type="text/plain")
    patch = patch_of([Edit(CLI_FILTER, None, FILTER_SWITCH[request.POST["to"]])])
    with refusals.shown(request):
        return redirect("change", plan_update(request.user, {cluster: patch}).pk)
    return redirect("resource", pk)
