"""Logging to stderr: JSON lines for a collector, or short text for a person."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

# Libraries whose INFO is a line per task or call, and whose DEBUG can hold keys and tokens.
_QUIET = ("boto3", "botocore", "celery", "kombu", "oauthlib")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if event := getattr(record, "event", None):
            line["event"] = event
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class HideLinks(logging.Filter):
    """Django logs the path of a request that fails, and a one-time link's path is a secret."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = re.sub(r"(/sign-in/[\w-]+/)[^/\s]+", r"\1…", record.getMessage()), ()
        return True


def configuration(log_format: str, level: str) -> dict[str, Any]:
    handler = {"class": "logging.StreamHandler", "formatter": log_format}
    # A log collector must receive every audit event, whatever the log level.
    events = {"handlers": ["events"], "level": "INFO", "propagate": False} if log_format == "json" else {}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "json": {"()": JsonFormatter},
            "text": {"format": "%(asctime)s %(levelname)s %(message)s", "datefmt": "%H:%M:%S"},
        },
        "filters": {"full disk": {"()": "pcsdash.disk.SayOnce"}, "links": {"()": f"{__name__}.HideLinks"}},
        "handlers": {
            "stderr": handler | {"level": level.upper(), "filters": ["full disk"]},
            "events": handler,
            "nowhere": {"class": "logging.NullHandler"},
        },
        "root": {"handlers": ["stderr"], "level": level.upper()},
        "loggers": {
            "pcsdash.audit": events,
            "django": {"handlers": []},
            # It logs a warning for each 4xx. Refusals are in the audit log already.
            "django.request": {"level": "ERROR", "filters": ["links"]},
            "django.security.csrf": {"filters": ["links"]},
            # These two can quote an alert's URL even in a warning. `alerts` logs each failure itself.
            "apprise": {"level": "WARNING", "handlers": ["nowhere"], "propagate": False},
            "urllib3": {"level": "ERROR"},
            **{name: {"level": "WARNING"} for name in _QUIET},
        },
    }
