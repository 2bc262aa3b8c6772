"""A request's client IP address, and the audit events for refused requests."""

import ipaddress
import logging
import re
from contextlib import suppress

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest

from pcsdash.access.tokens import token_of
from pcsdash.audit.chain import BadKey
from pcsdash.audit.log import UNKNOWN, log
from pcsdash.audit.models import Outcome

logger = logging.getLogger(__name__)

# After this many anonymous refusals from one IP address, further ones are not logged for a minute.
ANONYMOUS_REFUSALS = 30
# A script that keeps polling with an invalid token is logged once in this period.
_BAD_TOKEN_SECONDS = 600


def client_address(request: HttpRequest) -> str:
    """The client's IP address.

    Each trusted proxy appends to X-Forwarded-For. Entries before theirs can be forged by the client.
    """
    hops = request.headers.get("X-Forwarded-For", "").split(",")
    if settings.BEHIND_TLS_PROXY and 0 < settings.PROXY_COUNT <= len(hops):
        hop = hops[-settings.PROXY_COUNT].strip()
        if with_port := re.fullmatch(r"\[(.+)\](?::\d+)?|([\d.]+):\d+", hop):
            hop = with_port[1] or with_port[2]
        with suppress(ValueError):
            return str(ipaddress.ip_address(hop))
    return str(request.META.get("REMOTE_ADDR") or UNKNOWN)


def log_refusal(request: HttpRequest, reason: str, *, action: str = "access.refused") -> None:
    actor = request.user.get_username()
    if not actor and _is_flooding(request):
        return
    if actor and _is_repeated_refresh(request):
        return
    path = request.path
    if request.resolver_match and (secret := request.resolver_match.kwargs.get("secret")):
        path = path.replace(secret, "...")
    summary = f"Refused {request.method} {path[:300]}: {reason[:500]}"
    try:
        log(action, summary, actor=actor or UNKNOWN, outcome=Outcome.REFUSED)
    except BadKey as error:  # The caller is refused all the same.
        logger.error("Not recorded, for %s: %r. %s", actor or UNKNOWN, summary, error)


def log_bad_token(request: HttpRequest) -> None:
    """Log an invalid token, by name if it is known: use of a revoked token may mean that it was stolen."""
    if not (secret := request.headers.get("Authorization", "").partition(" ")[2]):
        return
    token = token_of(secret)
    if cache.add(f"bad-token:{client_address(request)}:{token and token.pk}", 1, _BAD_TOKEN_SECONDS):
        reason = f"{token} of {token.user} is {token.state}." if token else "The token is unknown."
        log_refusal(request, reason, action="token.refused")


def _is_repeated_refresh(request: HttpRequest) -> bool:
    """Whether an open page, and not its user, asks again for what it was refused. That is logged once."""
    if request.method != "GET" or "HX-Request" not in request.headers:
        return False
    key = f"refused-refresh:{request.user.pk}:{request.path[:300]}"
    return not cache.add(key, 1, settings.SESSION_COOKIE_AGE)


def _is_flooding(request: HttpRequest) -> bool:
    """Rate-limit anonymous refusals. Events cannot be deleted, so a stranger must not fill the log."""
    key = f"refusals:{client_address(request)}"
    if cache.add(key, 1, timeout=60):
        return False
    count: int = cache.get(key, 0)
    if count >= ANONYMOUS_REFUSALS:
        return True
    cache.set(key, count + 1, timeout=60)
    return False
