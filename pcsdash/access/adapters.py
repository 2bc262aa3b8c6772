"""Changes to allauth's defaults for passwords and TOTP, and the audit events for both."""

import base64
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from allauth.mfa.adapter import DefaultMFAAdapter
from cryptography.fernet import Fernet, InvalidToken
from django.contrib import messages
from django.contrib.auth.hashers import make_password
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.crypto import salted_hmac

from pcsdash.access import sessions
from pcsdash.access.callers import client_address
from pcsdash.access.models import User
from pcsdash.audit.log import UNKNOWN, log, transaction
from pcsdash.audit.models import Outcome

SAID_BY_THE_PAGE = {"account/messages/logged_in.txt", "mfa/messages/recovery_codes_generated.txt"}
METHODS = {"password": "a password", "socialaccount": "single sign-on", "mfa": "a second factor"}


def log_failed_sign_in(username: str, reason: str, outcome: Outcome = Outcome.FAILED) -> None:
    # An unknown name may be a password typed into the wrong field, so it is not logged.
    user = User.objects.filter(username__iexact=username).first()
    summary = f"Sign-in as {user or 'an unknown user'} failed: {reason}"
    log("user.sign_in_failed", summary, actor=user.username if user else UNKNOWN, outcome=outcome)


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": "The user name or the password is wrong.",
        "too_many_login_attempts": "Too many failed attempts. Try again in five minutes.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def get_client_ip(self, request: HttpRequest) -> str:
        return client_address(request)

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: str) -> str:
        # allauth's key includes the Host header, so changing the port in that header would reset the limit.
        return "password:" + credentials.get("username", "").upper().casefold()

    def pre_authenticate(self, request: HttpRequest, **credentials: str) -> None:
        try:
            super().pre_authenticate(request, **credentials)
        except ValidationError:
            log_failed_sign_in(credentials.get("username", ""), "too many attempts", Outcome.REFUSED)
            raise

    def authentication_failed(self, request: HttpRequest, **credentials: str) -> None:
        log_failed_sign_in(credentials.get("username", ""), "wrong name or password")

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        log_failed_sign_in(user.username, "the user is deactivated", Outcome.REFUSED)
        messages.error(request, "This user is deactivated. Ask an admin.")
        return redirect("account_login")

    def is_reauthentication_required(self, **kwargs: Any) -> bool:
        """A user who signed in with a one-time link may have no password to enter again."""
        can = self.get_reauthentication_methods(self.request.user)
        return bool(can and super().is_reauthentication_required(**kwargs))

    def login(self, request: HttpRequest, user: User) -> None:
        used = {record["method"] for record in get_authentication_records(request, user)}
        how = [words for method, words in METHODS.items() if method in used]
        if used <= {"mfa"}:
            how.insert(0, "a one-time link")
        log("user.signed_in", f"{user} signed in with {' and '.join(how)}", actor=user.username)
        super().login(request, user)
        sessions.start(request.session)

    def logout(self, request: HttpRequest) -> None:
        name = request.user.get_username()
        super().logout(request)
        log("user.signed_out", f"{name} signed out", actor=name)

    def add_message(
        self, request: HttpRequest, level: int, template: str = "", *args: Any, **kwargs: Any
    ) -> None:
        if template not in SAID_BY_THE_PAGE:
            super().add_message(request, level, template, *args, **kwargs)

    def set_password(self, user: User, password: str) -> None:
        self.store_password(user, make_password(password))

    def store_password(self, user: User, hashed: str) -> None:
        """Hashing is slow on purpose, so callers do it before a transaction that may lock the audit log."""
        user.password = hashed
        with transaction():
            user.save(update_fields=["password"])
            user.links.all().delete()
            log("user.password_set", f"{user} set a new password", actor=user.username, user=user.username)


class TotpAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    """Encrypts TOTP secrets, so that a copy of the database does not reveal them."""

    error_messages = DefaultMFAAdapter.error_messages | {
        "cannot_delete_authenticator": "An admin requires two-factor sign-in for you, so it stays on."
    }

    def can_delete_authenticator(self, authenticator: Any) -> bool:
        return not authenticator.user.must_use_totp

    def encrypt(self, text: str) -> str:
        return _cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return _cipher().decrypt(encrypted_text).decode()
        except InvalidToken:
            raise PermissionDenied(
                "Your second factor cannot be read, because pcsdash's secret key has changed. "
                "An admin can restore the key, or reset your two-factor sign-in."
            ) from None


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("pcsdash.totp", "", algorithm="sha256").digest()))
