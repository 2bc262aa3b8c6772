"""Users, their roles and their API tokens."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db.models import Prefetch, QuerySet
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from pcsdash.access import links, people, tokens
from pcsdash.access.backend import HAS_TOTP
from pcsdash.access.filtersets import UserFilter
from pcsdash.access.models import Account, Grant, Role, Token, User
from pcsdash.access.scope import may, scoped
from pcsdash.audit.log import transaction
from pcsdash.lists.paging import batches
from pcsdash.web.downloads import csv_export, wants_csv
from pcsdash.web.forms.repeats import shown_once
from pcsdash.web.guard import UserRequest, needs, signed_in
from pcsdash.web.lists import page_of
from pcsdash.web.refusals import shown

ALL_ACCOUNTS = "all"
ROLE_CHOICES = [
    (Role.VIEWER, "Viewer: reads"),
    (Role.AUDITOR, "Auditor: also makes reports"),
    (Role.OPERATOR, "Operator: also makes changes"),
    (Role.ADMIN, "Admin: also manages accounts and users, and deletes"),
]
ACTIONS: dict[str, tuple[Callable[..., None], str]] = {
    "activate": (partial(people.set_active, active=True), "{} can sign in again."),
    "deactivate": (partial(people.set_active, active=False), "{} is deactivated."),
    "require-totp": (partial(people.require_totp, required=True), "{} must now use a second factor."),
    "waive-totp": (partial(people.require_totp, required=False), "A second factor is now optional for {}."),
    "reset-totp": (people.reset_totp, "The second factor of {} was removed, and they were signed out."),
    "sign-out": (people.sign_out_everywhere, "{} was signed out everywhere."),
}


class GrantForm(forms.Form):
    role = forms.TypedChoiceField(
        choices=ROLE_CHOICES, coerce=Role, initial=Role.VIEWER, widget=forms.RadioSelect
    )
    accounts = forms.MultipleChoiceField(
        label="On", widget=forms.CheckboxSelectMultiple, error_messages={"required": "Choose at least one."}
    )

    def __init__(self, data: Any, admin: User) -> None:
        super().__init__(data)
        self.offered = {account.pk: account for account in scoped(admin, Account.objects.all(), Role.ADMIN)}
        everywhere = (
            [(ALL_ACCOUNTS, "All accounts, present and future")] if may(admin, Role.ADMIN, [None]) else []
        )
        field: Any = self.fields["accounts"]
        field.choices = everywhere + [(pk, f"{account} ({pk})") for pk, account in self.offered.items()]

    def clean_accounts(self) -> list[Account | None]:
        chosen = self.cleaned_data["accounts"]
        return [None] if ALL_ACCOUNTS in chosen else [self.offered[pk] for pk in chosen]


class UserForm(GrantForm):
    name = forms.CharField(label="User name", help_text="It appears in the audit log, and cannot be changed.")
    field_order = ["name"]


class TokenForm(forms.Form):
    name = forms.CharField(max_length=64, help_text="The script or tool that will use it.")
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[*((days, f"After {days} days") for days in (7, 30, 90, 365)), (0, "Never")],
        coerce=int,
        initial=30,
    )


def _users(admin: User) -> QuerySet[User]:
    """The users that the admin may see, each with the roles that the admin may see."""
    grants = scoped(admin, Grant.objects.select_related("account").order_by("pk"), Role.ADMIN)
    users = people.users_seen_by(admin).annotate(has_totp=HAS_TOTP)
    return users.prefetch_related(Prefetch("grants", grants, to_attr="visible_grants"))


@needs(Role.ADMIN)
def user_list(request: UserRequest) -> HttpResponseBase:
    filters = UserFilter(request.GET, _users(request.user))
    users = filters.qs
    if wants_csv(request) and filters.is_valid():
        header = ["Name", "Roles", "Active", "Single sign-on", "Second factor", "Last sign-in"]
        rows, used = _csv_rows(users), filters.form.cleaned_data
        return csv_export(request, "the list of people", "people.csv", header, rows, used, users.count())
    return render(request, "people/user_list.html", {"page": page_of(request, users, ["username"])})


def _csv_rows(users: QuerySet[Any]) -> Iterator[list[object]]:
    for batch in batches(users, ["username"]):
        for it in batch:
            roles = ", ".join(map(str, it.visible_grants))
            yield [it.username, roles, it.is_active, bool(it.sso_identity), it.has_totp, it.last_login]


@needs(Role.ADMIN)
def user_add(request: UserRequest) -> HttpResponse:
    form = UserForm(request.POST or None, request.user)
    if form.is_valid():
        with shown(form), transaction():
            return _show_password_link(request, people.add_user(**form.cleaned_data, by=request.user))
    return render(request, "people/user_add.html", {"form": form})


@needs(Role.ADMIN)
def user_detail(request: UserRequest, user_id: int) -> HttpResponse:
    person = get_object_or_404(_users(request.user), pk=user_id)
    form = GrantForm(request.POST or None, request.user)
    if form.is_valid():
        people.grant(person, **form.cleaned_data, by=request.user)
        messages.success(request, f"{person} has the role.")
        return redirect("user-detail", user_id)
    manages = people.may_manage(request.user, person)
    context = {"person": person, "form": form, "manages": manages, "all_need_totp": settings.REQUIRE_TOTP}
    return render(
        request, "people/user_detail.html", context | {"tokens": _tokens(person) if manages else []}
    )


@needs(Role.ADMIN)
@require_POST
def user_act(request: UserRequest, user_id: int) -> HttpResponse:
    person = get_object_or_404(people.users_seen_by(request.user), pk=user_id)
    action = request.POST.get("action", "")
    with shown(request):
        if action == "password-link":
            return _show_password_link(request, person)
        if action not in ACTIONS:
            raise BadRequest(f"Unknown action {action!r}.")
        act, done = ACTIONS[action]
        act(person, by=request.user)
        messages.success(request, done.format(person))
    return redirect("user-detail", user_id)


@needs(Role.ADMIN)
@require_POST
def grant_revoke(request: UserRequest, grant_id: int) -> HttpResponse:
    held = get_object_or_404(scoped(request.user, Grant.objects.all(), Role.ADMIN), pk=grant_id)
    with shown(request):
        people.revoke(held, by=request.user)
        messages.success(request, f"{held.user} is no longer {held}.")
    if held.user == request.user and not held.user.grants.filter(role=Role.ADMIN).exists():
        return redirect("mfa_index")
    if not people.users_seen_by(request.user).filter(pk=held.user_id).exists():
        messages.info(request, f"{held.user} has no role on your accounts now, and so is not listed.")
        return redirect("user-list")
    return redirect("user-detail", held.user_id)


def _show_password_link(request: UserRequest, person: User) -> HttpResponse:
    # Rendered at once, since a redirect would have to store the secret.
    link = settings.PUBLIC_URL + links.set_password_link(person, by=request.user)
    page = render(request, "people/password_link.html", {"person": person, "link": link})
    again = (
        f"The password link of {person} was already made, and is shown only once. Make another if it is lost."
    )
    return shown_once(page, reverse("user-detail", args=[person.pk]), again)


def _tokens(user: User) -> QuerySet[Token]:
    return user.tokens.order_by("-pk")


@signed_in
def token_list(request: UserRequest) -> HttpResponse:
    form, secret = TokenForm(request.POST or None), ""
    if form.is_valid():
        name, days = form.cleaned_data["name"], form.cleaned_data["days"]
        expires_at = timezone.now() + timedelta(days=days) if days else None
        with shown(form):
            secret = tokens.create_token(
                request.user, actor=request.user.username, name=name, expires_at=expires_at
            )
            form = TokenForm()
    context = {"form": form, "secret": secret, "tokens": _tokens(request.user)}
    page = render(request, "people/token_list.html", context)
    again = "That token was already made, and is shown only once. If it is lost, revoke it and make another."
    return shown_once(page, request.path, again) if secret else page


@signed_in
@require_POST
def token_revoke(request: UserRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=token_id)
    is_own = token.user == request.user
    if not is_own and not people.may_manage(request.user, token.user):
        raise Http404
    tokens.revoke_token(token, actor=request.user.username)
    messages.success(request, f"Revoked {token}.")
    return redirect("token-list") if is_own else redirect("user-detail", token.user_id)


urlpatterns = [
    path("users/", user_list, name="user-list"),
    path("users/add/", user_add, name="user-add"),
    path("users/<int:user_id>/", user_detail, name="user-detail"),
    path("users/<int:user_id>/act/", user_act, name="user-act"),
    path("grants/<int:grant_id>/revoke/", grant_revoke, name="grant-revoke"),
    path("tokens/", token_list, name="token-list"),
    path("tokens/<int:token_id>/revoke/", token_revoke, name="token-revoke"),
]
