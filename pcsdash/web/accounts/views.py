"""AWS accounts: their sync status, and adding, changing and removing one."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from pcsdash.access.models import Account, Role, User
from pcsdash.access.scope import require, scoped
from pcsdash.aws import permissions
from pcsdash.aws.calls import Place
from pcsdash.aws.credentials import Login, Patience
from pcsdash.aws.errors import AwsError
from pcsdash.aws.pcs import count_clusters, list_resources
from pcsdash.fleet.accounts import add_account, change_account, identify, remove_account
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.regions import partition_of
from pcsdash.refusals import Invalid
from pcsdash.web.accounts import organization
from pcsdash.web.accounts.forms import AccountForm
from pcsdash.web.coverage import Area, coverage_of, with_cluster_counts
from pcsdash.web.downloads import csv_export, wants_csv
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.refusals import shown


@dataclass(frozen=True)
class Trial:
    """The result of testing the credentials."""

    account_id: str
    clusters: dict[str, int]  # by region
    errors: dict[str, AwsError]


@needs(Role.VIEWER)
def account_list(request: UserRequest) -> HttpResponseBase:
    areas: defaultdict[str, list[tuple[Area, int]]] = defaultdict(list)
    for area, clusters in with_cluster_counts(request.user, coverage_of(request.user).areas):
        areas[area.account_name].append((area, clusters))
    accounts = [(one, areas[one.name]) for one in scoped(request.user, Account.objects.order_by("name"))]
    if wants_csv(request):
        header = ["Account", "Account ID", "Changes allowed", "Approval required"]
        header += ["Region", "State", "Clusters", "Synced", "Problem"]
        return csv_export(request, "the account list", "accounts.csv", header, _csv_rows(accounts))
    return render(request, "accounts/list.html", {"accounts": accounts})


def _csv_rows(accounts: list[tuple[Account, list[tuple[Area, int]]]]) -> Iterator[list[object]]:
    """A row for each region. If a region could not be read, its cluster count is empty, not zero."""
    for it, areas in accounts:
        for area, clusters in areas:
            is_known = clusters or (area.synced_at and not area.problem)
            yield [
                *(it.name, it.pk, it.writable, it.require_approval, area.region, area.reading.label),
                *(clusters if is_known else None, area.synced_at, area.problem and area.problem.message),
            ]


@needs(Role.ADMIN, everywhere=True)
def account_add(request: UserRequest) -> HttpResponse:
    return _form_page(request, None)


@needs(Role.ADMIN)
def account_edit(request: UserRequest, account_id: str) -> HttpResponse:
    return _form_page(request, _administered(request.user, account_id))


@needs(Role.ADMIN)
@require_POST
def account_remove(request: UserRequest, account_id: str) -> HttpResponse:
    account = _administered(request.user, account_id)
    with shown(request):
        if request.POST.get("name", "").strip() != account.name:
            raise Invalid(f"To remove {account}, type its name exactly.")
        remove_account(account, actor=request.user)
        messages.success(request, f"Removed {account}. Nothing was changed in AWS.")
        return redirect("account-list")
    return redirect("account-edit", account_id)


def _administered(user: User, account_id: str) -> Account:
    """Only its admins may see the form, which shows the external ID and can test the credentials."""
    account = get_object_or_404(scoped(user, Account.objects.all()), pk=account_id)
    require(user, Role.ADMIN, [account.pk])
    return account


def _form_page(request: UserRequest, account: Account | None) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    form = AccountForm(data, initial=AccountForm.values_of(account) if account else None)
    intent = request.POST.get("try")
    form.fields["name"].required = not intent
    trial, partition = None, account.partition if account else "aws"
    if data and form.is_valid():
        with shown(form):
            login = form.login(account)
            partition = partition_of(login.region)
            if not intent:
                return _save(request, form, account)
            trial = _try(login, everywhere=intent == "regions")
            if intent == "regions":
                found = [region for region, number in trial.clusters.items() if number]
                form.add_regions(found)
    policies = {
        "To read": permissions.read_policy(partition),
        "To make changes, in addition to the read policy": permissions.write_policy(partition),
        "Optional features": permissions.optional_policy(partition),
    }
    context = {
        "account": account,
        "form": form,
        "trial": trial,
        "policies": [(title, json.dumps(policy, indent=2)) for title, policy in policies.items()],
    }
    return render(request, "accounts/form.html", context, status=422 if form.errors else 200)


def _save(request: UserRequest, form: AccountForm, account: Account | None) -> HttpResponse:
    values = {"regions": form.chosen_regions, "actor": request.user, **form.options}
    if account:
        form.confirm_removals(account)
        messages.success(request, f"Saved {change_account(account, **values)}.")
        return redirect("account-list")
    messages.success(request, f"Added {add_account(**values)}. Its first sync starts now.")
    return redirect("overview")


def _try(login: Login, *, everywhere: bool) -> Trial:
    account_id = identify(login)
    results = count_clusters(login) if everywhere else {login.region: _count_at_home(login)}
    return Trial(
        account_id,
        {region: result for region, result in results.items() if isinstance(result, int)},
        {region: result for region, result in results.items() if isinstance(result, AwsError)},
    )


def _count_at_home(login: Login) -> int | AwsError:
    try:
        return len(list_resources(Place(login, login.region, Patience.INTERACTIVE), Kind.CLUSTER))
    except AwsError as error:
        return error


urlpatterns = [
    path("aws-accounts/", account_list, name="account-list"),
    path("aws-accounts/add/", account_add, name="account-add"),
    *organization.urlpatterns,
    path("aws-accounts/<slug:account_id>/", account_edit, name="account-edit"),
    path("aws-accounts/<slug:account_id>/remove/", account_remove, name="account-remove"),
]
