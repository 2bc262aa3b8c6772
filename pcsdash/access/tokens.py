"""API tokens, which are shown once and stored hashed. A token has its user's current roles."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.utils import timezone

from pcsdash.access.models import Token, User
from pcsdash.audit.log import log, transaction
from pcsdash.refusals import Invalid, WrongState

# The provider's groups are read only at sign-in, so this limits how long a departed user's token works.
SSO_TOKEN_DAYS = 30


def create_token(user: User, *, actor: str, name: str = "", expires_at: datetime | None = None) -> str:
    if not user.is_active:
        raise WrongState(f"{user} is deactivated.")
    if len(name) > 64 or not name.isprintable():
        raise Invalid("A token's name must be one line of at most 64 characters.")
    if user.sso_identity and (not expires_at or expires_at > timezone.now() + timedelta(days=SSO_TOKEN_DAYS)):
        raise Invalid(f"With single sign-on, a token may last at most {SSO_TOKEN_DAYS} days.")
    secret = f"pcsdash_{secrets.token_urlsafe(32)}"
    with transaction():
        token = Token.objects.create(user=user, name=name, digest=digest_of(secret), expires_at=expires_at)
        summary = f"Created {token} for {user}"
        log("token.created", summary, actor=actor, token=token.pk, user=user.username, expires_at=expires_at)
    return secret


def revoke_token(token: Token, *, actor: str) -> None:
    with transaction():
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
            name = token.user.username
            log("token.revoked", f"Revoked {token} of {name}", actor=actor, token=token.pk, user=name)


def find_token(secret: str) -> Token | None:
    """The token, if both it and its user are active."""
    token = token_of(secret)
    return token if token and token.state == "active" and token.user.is_active else None


def token_of(secret: str) -> Token | None:
    """The token, even if it is expired or revoked. Never use this to authenticate."""
    return Token.objects.select_related("user").filter(digest=digest_of(secret)).first()


def digest_of(secret: str) -> str:
    # A secret has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
