"""How people sign in. docs/access.md describes it."""

import re
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from pcsdash.settings import environment as env


def _group_roles(name: str) -> list[tuple[str, str, str | None]]:
    """Each group with its role and its account's ID, or None for all accounts. A group may repeat."""
    rules = []
    for entry in filter(None, map(str.strip, env.text(name).split(","))):
        rule = re.fullmatch(r"(.+?) *= *(viewer|auditor|operator|admin)(?::([0-9]{12}))?", entry)
        if not rule:
            raise ImproperlyConfigured(
                f"{name} must look like hpc-admins=admin,physics=operator:111122223333, with the role "
                f"viewer, auditor, operator or admin. {entry!r} does not."
            )
        rules.append((rule[1], rule[2], rule[3]))
    return rules


def _provider(issuer: str) -> dict[str, Any]:
    url = urlsplit(issuer)
    # The ID token is trusted because it comes straight from the provider, so that channel must be TLS.
    if url.scheme != "https" and (url.scheme != "http" or url.hostname not in ("127.0.0.1", "localhost")):
        raise ImproperlyConfigured(f"PCSDASH_OIDC_ISSUER must be an https URL, not {issuer!r}.")
    for name in ("PCSDASH_OIDC_CLIENT_ID", "PCSDASH_OIDC_CLIENT_SECRET", "PCSDASH_OIDC_ROLES"):
        if not env.text(name):
            raise ImproperlyConfigured(f"{name} must be set, since PCSDASH_OIDC_ISSUER is.")
    return {
        "provider_id": "oidc",
        "name": env.text("PCSDASH_OIDC_NAME", "single sign-on"),
        "client_id": env.text("PCSDASH_OIDC_CLIENT_ID"),
        "secret": env.text("PCSDASH_OIDC_CLIENT_SECRET"),
        "settings": {
            "server_url": issuer.rstrip("/"),
            "scope": list(
                dict.fromkeys(["openid", *(env.words("PCSDASH_OIDC_SCOPES") or ["profile", "email"])])
            ),
            "oauth_pkce_enabled": True,
        },
    }


AUTH_USER_MODEL = "access.User"
AUTHENTICATION_BACKENDS = ["pcsdash.access.backend.Backend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
CSRF_FAILURE_VIEW = "pcsdash.web.people.sign_in.csrf_failure"
PROXY_COUNT = env.count("PCSDASH_PROXY_COUNT", 1)

SESSION_ENGINE = "pcsdash.access.sessions"
SESSION_COOKIE_AGE = int(env.seconds("PCSDASH_SESSION_SECONDS", 12 * 3600))
SESSION_IDLE_SECONDS = env.seconds("PCSDASH_SESSION_IDLE_SECONDS", 30 * 60)
SESSION_EXPIRE_AT_BROWSER_CLOSE = True

# allauth counts attempts and remembers used codes in the default cache, so all processes must share it.
CACHES = {
    "default": {"BACKEND": "pcsdash.access.cache.SharedCache"},
    # For `{% cache %}`. Each process has its own, so a fragment may depend on nothing but its key.
    "template_fragments": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}

ACCOUNT_ADAPTER = "pcsdash.access.adapters.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = False
ACCOUNT_RATE_LIMITS = {"login": "30/m/ip", "login_failed": "10/m/ip,5/5m/key"}

REQUIRE_TOTP = env.flag("PCSDASH_REQUIRE_TOTP")
MFA_ADAPTER = "pcsdash.access.adapters.TotpAdapter"
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_TOTP_ISSUER = "pcsdash"
MFA_TOTP_TOLERANCE = 1
MFA_RECOVERY_CODES_SHOW_ONCE = True

OIDC_GROUPS_CLAIM = env.text("PCSDASH_OIDC_GROUPS_CLAIM", "groups")
OIDC_ROLES = _group_roles("PCSDASH_OIDC_ROLES")
SOCIALACCOUNT_ADAPTER = "pcsdash.access.sso.SsoAdapter"
_ISSUER = env.text("PCSDASH_OIDC_ISSUER")
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider(_ISSUER)] if _ISSUER else []}}
