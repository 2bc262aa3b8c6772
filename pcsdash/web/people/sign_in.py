"""Signing in and out. Only these of allauth's routes are mounted, so there is no sign-up or e-mail."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account import views as account
from allauth.account.internal.stagekit import clear_login, get_pending_stage
from allauth.account.utils import perform_login
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as recovery_codes
from allauth.mfa.totp import views as totp
from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.mfa.totp.internal.auth import SECRET_SESSION_KEY
from allauth.mfa.utils import is_mfa_enabled
from allauth.socialaccount.helpers import render_authentication_error
from allauth.socialaccount.providers.openid_connect import views as oidc
from django import forms
from django.contrib import messages
from django.contrib.auth import password_validation
from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views import csrf
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_POST
from requests import RequestException

from pcsdash.access import links, people
from pcsdash.access.callers import log_refusal
from pcsdash.access.models import Link, User
from pcsdash.web.guard import UserRequest, public, signed_in
from pcsdash.web.refusals import shown

View = Callable[..., HttpResponseBase]


class PasswordForm(forms.Form):
    password = forms.CharField(
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="At least 12 characters. A few unrelated words make a good password.",
    )
    again = forms.CharField(
        label="Password again", strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )

    def __init__(self, data: Any, user: User | None = None) -> None:
        super().__init__(data)
        self.user = user

    def clean_password(self) -> str:
        password: str = self.cleaned_data["password"]
        password_validation.validate_password(password, self.user or User(username=self.data.get("name", "")))
        return password

    def clean_again(self) -> None:
        if self.cleaned_data["again"] != self.data.get("password"):
            raise ValidationError("The two passwords differ.")


class FirstAdminForm(PasswordForm):
    name = forms.CharField(label="User name", widget=forms.TextInput({"autocomplete": "username"}))
    field_order = ["name"]


def by_link(purpose: Link.Purpose) -> Callable[[View], View]:
    """Allow a view to anyone with a one-time link. The view gets the link instead of the secret."""

    def decorate(view: View) -> View:
        @wraps(view)
        def opened(request: HttpRequest, secret: str) -> HttpResponseBase:
            try:
                return view(request, links.find(purpose, secret))
            except links.DeadLink as refusal:
                log_refusal(request, str(refusal), action="user.sign_in_failed")
                return render(request, "account/dead_link.html", {"reason": refusal}, status=410)

        return public(sensitive_post_parameters()(opened))

    return decorate


@by_link(Link.Purpose.FIRST_ADMIN)
def first_admin(request: HttpRequest, link: Link) -> HttpResponse:
    form = FirstAdminForm(request.POST or None)
    if form.is_valid():
        with shown(form):
            user = links.make_first_admin(link, form.cleaned_data["name"], form.cleaned_data["password"])
            return _sign_in(request, user)
    return render(request, "account/first_admin.html", {"form": form})


@by_link(Link.Purpose.PASSWORD)
def set_password(request: HttpRequest, link: Link) -> HttpResponse:
    form = PasswordForm(request.POST or None, link.user)
    if form.is_valid():
        links.set_password(link, form.cleaned_data["password"])
        return _sign_in(request, link.user)
    return render(request, "account/set_password.html", {"form": form, "person": link.user})


@by_link(Link.Purpose.SIGN_IN)
@require_GET
def sign_in_by_link(request: HttpRequest, link: Link) -> HttpResponse:
    links.use(link)
    return _sign_in(request, link.user)


def _sign_in(request: HttpRequest, user: User | None) -> HttpResponse:
    """Sign in through allauth, which still asks for a second factor."""
    response: HttpResponse = perform_login(request, user)
    return response


@public
def enter_code(request: HttpRequest) -> HttpResponse:
    # Without the field allauth tries a security key, even though those are turned off.
    if request.method == "POST" and "code" not in request.POST:
        raise BadRequest("The form has no code.")
    # allauth would send this browser to the sign-in page, which would send it back here.
    if (stage := get_pending_stage(request)) and not is_mfa_enabled(stage.login.user):
        clear_login(request)
        messages.info(request, "An admin has reset your second factor. Sign in again.")
        return redirect("account_login")
    response: HttpResponse = mfa.authenticate(request)
    return response


@public
@require_POST
def start_sso(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        response: HttpResponse = oidc.login(request, provider_id)
    except RequestException as error:
        response = render_authentication_error(request, provider_id, exception=error)
    return response


@signed_in
@require_POST
def sign_out_everywhere(request: UserRequest) -> HttpResponse:
    people.sign_out_everywhere(request.user, by=request.user)
    return redirect("account_login")


def with_password(view: View) -> View:
    """A view for signed-in users with a local password. Single sign-on users are redirected."""

    @wraps(view)
    def checked(request: UserRequest) -> HttpResponseBase:
        with shown(request):
            people.require_local(request.user)
            return view(request)
        return redirect("mfa_index")

    return signed_in(checked)


def change_password(request: UserRequest) -> HttpResponse:
    if not request.user.has_usable_password():
        messages.info(request, "You have no password yet. An admin can make a link to set one.")
        return redirect("mfa_index")
    response: HttpResponse = account.PasswordChangeView.as_view(success_url=reverse("mfa_index"))(request)
    return response


class ActivateTotp(totp.ActivateTOTPView):  # type: ignore[misc]
    """Keeps one key until it is turned on. allauth makes another at each GET, though the first is scanned."""

    def get_form(self, form_class: Any = None) -> ActivateTOTPForm:
        scanned = self.request.session.get(SECRET_SESSION_KEY)
        form = super().get_form(form_class)
        if scanned:
            form.secret = self.request.session[SECRET_SESSION_KEY] = scanned
        return form

    def form_valid(self, form: ActivateTOTPForm) -> HttpResponse:
        response: HttpResponse = super().form_valid(form)
        self.request.session.pop(SECRET_SESSION_KEY, None)
        return response


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    log_refusal(request, f"The CSRF check failed. {reason}")
    return csrf.csrf_failure(request, reason)


urlpatterns = [
    path("sign-in/", public(account.login), name="account_login"),
    path("sign-in/code/", enter_code, name="mfa_authenticate"),
    path("sign-in/link/<str:secret>/", sign_in_by_link, name="link-sign-in"),
    path("sign-in/password/<str:secret>/", set_password, name="link-password"),
    path("sign-in/first-admin/<str:secret>/", first_admin, name="link-first-admin"),
    path("sso/<slug:provider_id>/", start_sso, name="openid_connect_login"),
    path("sso/<slug:provider_id>/callback/", public(oidc.callback), name="openid_connect_callback"),
    path("sign-out/", public(account.logout), name="account_logout"),
    path("sign-out/everywhere/", sign_out_everywhere, name="sign-out-everywhere"),
    path("security/", signed_in(mfa.index), name="mfa_index"),
    path("security/password/", with_password(change_password), name="account_change_password"),
    path("security/confirm/", with_password(account.reauthenticate), name="account_reauthenticate"),
    path("security/confirm/code/", with_password(mfa.reauthenticate), name="mfa_reauthenticate"),
    path("security/totp/", with_password(ActivateTotp.as_view()), name="mfa_activate_totp"),
    path("security/totp/off/", with_password(totp.deactivate_totp), name="mfa_deactivate_totp"),
    path(
        "security/codes/", with_password(recovery_codes.view_recovery_codes), name="mfa_view_recovery_codes"
    ),
    path(
        "security/codes/new/",
        with_password(recovery_codes.generate_recovery_codes),
        name="mfa_generate_recovery_codes",
    ),
]
