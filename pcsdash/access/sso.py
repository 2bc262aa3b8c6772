"""Single sign-on. allauth handles OIDC; this module maps the identity to a user and their roles."""

import re
from itertools import count
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest
from django.shortcuts import redirect

from pcsdash.access import people
from pcsdash.access.callers import log_refusal
from pcsdash.access.models import Account, Role, User
from pcsdash.audit.log import SYSTEM, UNKNOWN, log, transaction
from pcsdash.audit.models import Outcome
from pcsdash.refusals import Invalid
from pcsdash.text import storable

Claims = dict[str, Any]


class SsoAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """Set the user explicitly, so that allauth never matches by e-mail, signs up or connects accounts."""
        sociallogin.state["process"] = "login"
        try:
            claims = _claims_in(sociallogin.account.extra_data)
            user = user_for(claims)
        except Invalid as refusal:
            self.on_authentication_error(request, exception=refusal)
        if not user or not user.grants.exists():
            summary = f"Single sign-on as {user or _name_in(claims)} failed: no group gives a role"
            actor = user.username if user else UNKNOWN
            log(
                "user.sign_in_failed",
                summary,
                actor=actor,
                outcome=Outcome.REFUSED,
                groups=_groups_in(claims),
            )
            _back_to_sign_in(request, "None of your groups has a role in pcsdash. Ask an admin.")
        sociallogin.user = user

    def on_authentication_error(
        self, request: HttpRequest, *args: Any, exception: Exception | None = None, **kwargs: Any
    ) -> NoReturn:
        cause = str(exception or "") or "It was refused or cancelled at the provider, or took too long."
        said = request.GET.get("error_description") or request.GET.get("error", "")
        log_refusal(request, f"{cause} {said}".strip(), action="user.sign_in_failed")
        # Anonymous visitors see this page, and an exception's text can include internal host names.
        shown = "The provider could not be reached, or refused pcsdash's request." if exception else cause
        _back_to_sign_in(request, f"Single sign-on failed. {shown} The audit log has the details.")


def user_for(claims: Claims) -> User | None:
    """Find or create the user with this identity, and update their roles from their current groups.

    Returns None for a new identity whose groups give no role.
    """
    identity = f"{claims['iss']} {claims['sub']}"
    wanted = _roles_for(_groups_in(claims))
    with transaction():
        user = User.objects.select_for_update().filter(sso_identity=identity).first()
        if not user and not wanted:
            return None
        user = user or people.create_user(_free_name(_name_in(claims)), actor=SYSTEM, sso_identity=identity)
        for held in user.grants.filter(from_sso=True):
            if (held.role, held.account) not in wanted:
                people.remove_grant(held, actor=SYSTEM)
        for role, account in wanted:
            people.add_grant(user, role, account, actor=SYSTEM, from_sso=True)
    return user


def _claims_in(reply: dict[str, Claims]) -> Claims:
    """Merge the ID token and userinfo, because providers differ in which of them has the groups."""
    token, info = reply.get("id_token", {}), reply.get("userinfo", {})
    if not token.get("sub") or info.get("sub", token["sub"]) != token["sub"]:
        raise Invalid("The provider sent no ID token, or one for another person.")
    claims: Claims = storable(info | token)
    return claims


def _groups_in(claims: Claims) -> list[str]:
    groups = claims.get(settings.OIDC_GROUPS_CLAIM)
    return [group for group in (groups if isinstance(groups, list) else [groups]) if isinstance(group, str)]


def _roles_for(groups: list[str]) -> list[tuple[Role, Account | None]]:
    """The roles that these groups give. A rule for an account that has not been added is ignored."""
    accounts: dict[str | None, Account | None] = {None: None, **Account.objects.in_bulk()}
    return [
        (Role(role), accounts[account_id])
        for group, role, account_id in settings.OIDC_ROLES
        if group in groups and account_id in accounts
    ]


def _name_in(claims: Claims) -> str:
    name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
    return re.sub(r"[^\w.@+-]", "_", name, flags=re.ASCII)[:140]


def _free_name(name: str) -> str:
    """An unused user name. People can often pick their name at the provider, so a match proves nothing."""
    candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(
        candidate
        for candidate in candidates
        if candidate.lower() not in people.RESERVED_NAMES
        and not User.objects.filter(username__iexact=candidate).exists()
    )


def _back_to_sign_in(request: HttpRequest, message: str) -> NoReturn:
    messages.error(request, message)
    raise ImmediateHttpResponse(redirect("account_login"))
