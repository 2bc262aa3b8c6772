"""What happens around every request, to a page or to the API."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.core.exceptions import PermissionDenied, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from pcsdash.access import sessions
from pcsdash.access.callers import client_address, log_bad_token, log_refusal
from pcsdash.access.models import User
from pcsdash.audit.chain import BadKey
from pcsdash.audit.log import acting_from, log
from pcsdash.text import is_storable

logger = logging.getLogger(__name__)

OPEN_WITHOUT_TOTP = {"mfa_activate_totp", "account_reauthenticate", "account_logout"}
# Anonymous visitors see this on the sign-in page, so it includes no file path.
_NO_KEY = (
    "The audit key is missing or wrong, so pcsdash cannot record this. "
    "On the server, `pcsdash audit verify` says how to fix it."
)


class AccessMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if refusal := _refuse_oversized(request) or _refuse_unstorable_text(request):
            return refusal
        with acting_from(client_address(request)):
            _enforce_session_limits(request)
            response = self.get_response(request)
            _log_other_refusals(request, response)
        # After a sign-out, the back button must not show cached pages to the next person at the computer.
        response.setdefault("Cache-Control", "no-store")
        return response

    def process_view(self, request: HttpRequest, *view_and_arguments: Any) -> HttpResponse | None:
        """If TOTP is required and the user has not set it up, allow only the set-up pages."""
        user = request.user
        # `backend.Backend` loads `has_totp` with the user.
        if not isinstance(user, User) or not user.must_use_totp or getattr(user, "has_totp", False):
            return None
        if request.resolver_match and request.resolver_match.url_name in OPEN_WITHOUT_TOTP:
            return None
        set_up = reverse("mfa_activate_totp")
        return HttpResponseClientRedirect(set_up) if _is_htmx(request) else redirect(set_up)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        """Handle a page's exception. The API's are answered and logged by `api.errors` instead."""
        if isinstance(exception, BadKey):
            logger.error("%s", exception)
            return _plain_reply(request, _NO_KEY, 503)
        if isinstance(exception, PermissionDenied):
            log_refusal(request, str(exception) or "Not allowed.")
        return None


def _log_other_refusals(request: HttpRequest, response: HttpResponseBase) -> None:
    """Log the refusals that do not raise PermissionDenied: a bad token, and a write outside the scope."""
    is_write = request.method not in ("GET", "HEAD")
    if response.status_code == 401:
        log_bad_token(request)
    elif response.status_code == 404 and is_write and request.user.is_authenticated:
        log_refusal(request, "It does not exist, or is outside this user's scope.")


def _is_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def _is_htmx(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def _enforce_session_limits(request: HttpRequest) -> None:
    if not isinstance(user := request.user, User):
        return
    if reason := sessions.why_ended(request.session, user):
        with suppress(BadKey):  # A session ends on time even when that cannot be recorded.
            log("user.signed_out", f"The session of {user} is over: {reason}", actor=user.username)
        auth.logout(request)
        messages.info(request, f"Your session is over: {reason}. Sign in again.")
    elif not _is_unattended(request):
        sessions.note_activity(request.session)


def _is_unattended(request: HttpRequest) -> bool:
    """Whether a page made the request by itself, which does not count as a person's activity."""
    return _is_htmx(request) and (request.method == "GET" or "Unattended" in request.headers)


def _refuse_oversized(request: HttpRequest) -> HttpResponse | None:
    """Refuse an oversized request before reading its body.

    Django's own error does not state the limit, and does not count uploaded files.
    """
    most_bytes, most_fields = settings.DATA_UPLOAD_MAX_MEMORY_SIZE, settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
    with suppress(ValueError):  # Django takes a length that is no number as 0.
        if int(request.headers.get("Content-Length", "")) > most_bytes:
            return _plain_reply(request, f"The request's body is larger than {most_bytes} bytes.", 400)
    try:
        _fields(request)
    except TooManyFieldsSent:
        return _plain_reply(request, f"The request has more than {most_fields} fields.", 400)
    return None


def _fields(request: HttpRequest) -> list[tuple[str, list[str]]]:
    # The API's body is JSON, and parsing it as a form would consume it.
    return [*request.GET.lists(), *(() if _is_api(request) else request.POST.lists())]


def _refuse_unstorable_text(request: HttpRequest) -> HttpResponse | None:
    """Refuse NUL characters once for all views, because PostgreSQL cannot store or search for them."""
    fields = _fields(request)
    places = (
        f"The field {name[:80]!a}" for name, values in fields if not is_storable(name + "".join(values))
    )
    place = next(places, "") if is_storable(request.path) else "The URL"
    if not place:
        return None
    detail = f"{place} holds a NUL or another character that is not text. Remove it and try again."
    return _plain_reply(request, detail, 400)


def _plain_reply(request: HttpRequest, detail: str, status: int) -> HttpResponse:
    if _is_api(request):
        return JsonResponse({"detail": detail}, status=status)
    return HttpResponse(detail, status=status, content_type="text/plain; charset=utf-8")
