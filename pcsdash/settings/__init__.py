"""Django's settings, from the environment. docs/configuration.md describes each variable."""

import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import django_stubs_ext
import platformdirs

from pcsdash import keys
from pcsdash.settings import environment as env
from pcsdash.settings import logs
from pcsdash.settings.sign_in import *  # noqa: F403

django_stubs_ext.monkeypatch()

DATA_DIR = env.folder("PCSDASH_DATA_DIR", platformdirs.user_data_dir("pcsdash"))

SYNC_SECONDS = env.seconds("PCSDASH_SYNC_SECONDS", 60)
FULL_SYNC_SECONDS = env.seconds("PCSDASH_FULL_SYNC_SECONDS", 900)
WATCH_SECONDS = env.seconds("PCSDASH_WATCH_SECONDS", 5)
LEASE_SECONDS = env.seconds("PCSDASH_LEASE_SECONDS", 60)
EVENT_QUEUE_URL = env.url("PCSDASH_EVENT_QUEUE_URL", "https", "http")
OWNER_TAGS = env.pairs("PCSDASH_OWNER_TAGS") or {"ManagedBy": "terraform"}
NOISY_TAGS = env.words("PCSDASH_NOISY_TAGS")
END_OF_LIFE = env.dates("PCSDASH_END_OF_LIFE")
ALERT_URLS = env.text("PCSDASH_ALERT_URLS").split()
METRICS_TOKEN = env.text("PCSDASH_METRICS_TOKEN")
AUDIT_KEY = env.text("PCSDASH_AUDIT_KEY")
CHECKPOINT_S3_URL = env.text("PCSDASH_CHECKPOINT_S3_URL")
REPORTS_DIR = Path(env.text("PCSDASH_REPORTS_DIR") or DATA_DIR / "reports")

# The URL that people use. An https URL means that pcsdash is behind a TLS proxy. If it is not set, commands
# print links to the URL on which the web process last listened.
LAST_URL_FILE = DATA_DIR / "last-url"
_last_url = LAST_URL_FILE.read_text() if LAST_URL_FILE.exists() else ""
PUBLIC_URL = env.origin("PCSDASH_URL") or _last_url or "http://127.0.0.1:8000"
_host = urlsplit(PUBLIC_URL).hostname or ""
BEHIND_TLS_PROXY = PUBLIC_URL.startswith("https://")
# A load balancer answers 502 if it reuses a connection as we close it, so this must exceed its idle timeout.
KEEPALIVE_SECONDS = env.seconds("PCSDASH_KEEPALIVE_SECONDS", 75)

SECRET_KEY = env.text("PCSDASH_SECRET_KEY") or keys.read_or_create(DATA_DIR / "secret.key")
DEBUG = env.flag("PCSDASH_DEBUG")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", f"[{_host}]" if ":" in _host else _host]
ALLOWED_HOSTS += env.words("PCSDASH_ALLOWED_HOSTS")
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = BEHIND_TLS_PROXY
SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
if BEHIND_TLS_PROXY:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "connect-src": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000

DATABASE_FILE = DATA_DIR / "pcsdash.sqlite3"
_database_url = env.url("DATABASE_URL", "postgres", "postgresql", "sqlite")
EMBEDDED = not _database_url
DATABASES: dict[str, Any] = {
    "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATABASE_FILE}
    if EMBEDDED
    else dj_database_url.parse(_database_url, conn_max_age=60, conn_health_checks=True)
}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # IMMEDIATE takes the write lock when a transaction begins, which replaces row locks on SQLite.
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL",
    }
else:
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

BROKER_FILE = DATA_DIR / "broker.sqlite3"
_redis_url = env.url("REDIS_URL", "redis", "rediss")
CELERY_BROKER_URL = _redis_url or f"sqla+sqlite:///{BROKER_FILE}"
# A web request gives up on the broker quickly, because the next sweep finds the work. Workers keep retrying.
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"max_retries": 0}
if _redis_url:
    CELERY_BROKER_TRANSPORT_OPTIONS |= {"socket_connect_timeout": 2, "socket_timeout": 3}
if _redis_url.startswith("rediss:"):
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # kombu would accept any certificate
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True  # only silences a warning
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
# A thread pool acknowledges messages late, and stalls at the prefetch limit until it does. The limit is
# needed only with Redis, where several workers share a queue.
CELERY_WORKER_PREFETCH_MULTIPLIER = 4 if _redis_url else 0

LOGGING = logs.configuration(
    env.choice("PCSDASH_LOG_FORMAT", "text", "json"),
    env.choice("PCSDASH_LOG_LEVEL", "warning", "debug", "info", "error"),
)

INSTALLED_APPS = [
    "pcsdash.web",
    "pcsdash.reports",
    "pcsdash.alerts",
    "pcsdash.filters",
    "pcsdash.live",
    "pcsdash.changes",
    "pcsdash.fleet",
    "pcsdash.access",
    "pcsdash.audit",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_filters",
    "django_htmx",
    "template_partials",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "pcsdash.web.monitoring.probes.answer_probes",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "pcsdash.access.middleware.AccessMiddleware",
    "pcsdash.web.forms.repeats.RepeatMiddleware",
    "pcsdash.api.errors.explain_wrong_methods",
]
ROOT_URLCONF = "pcsdash.urls"

# The wheel carries templates/, static/ and one doc inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent.parent
ASSETS_DIR = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
WHITENOISE_USE_FINDERS = True

USE_I18N = False
TIME_ZONE = "UTC"
