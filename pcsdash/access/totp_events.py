"""Events for TOTP. allauth's adapter has no hooks for these, only signals."""

from typing import Any

from allauth.mfa import signals
from allauth.mfa.models import Authenticator
from django.dispatch import receiver
from django.http import HttpRequest

from pcsdash.access import sessions
from pcsdash.access.adapters import log_failed_sign_in
from pcsdash.access.models import User
from pcsdash.audit.log import log


@receiver(signals.authenticator_added)
def added(request: HttpRequest, user: User, authenticator: Authenticator, **kwargs: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        # Otherwise, other sessions that were blocked until TOTP was set up would get in without a code.
        sessions.end_all(user)
        sessions.start(request.session)
        log("user.totp_added", f"{user} turned two-factor sign-in on", actor=user.username)


@receiver(signals.authenticator_removed)
def removed(user: User, authenticator: Authenticator, **kwargs: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        log("user.totp_removed", f"{user} turned two-factor sign-in off", actor=user.username)


@receiver(signals.authenticator_reset)
def codes_replaced(user: User, **kwargs: Any) -> None:
    log("user.recovery_codes_made", f"{user} made new recovery codes", actor=user.username)


@receiver(signals.authenticator_used)
def used(user: User, authenticator: Authenticator, **kwargs: Any) -> None:
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        log("user.recovery_code_used", f"{user} used a recovery code", actor=user.username)


@receiver(signals.authentication_failed)
def failed(user: User, **kwargs: Any) -> None:
    log_failed_sign_in(user.username, "wrong code")
