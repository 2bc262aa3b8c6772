import json
import logging
import re
import runpy
import ssl

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from pcsdash.settings.logs import JsonFormatter, configuration
from tests.support.programs import ROOT

SETTINGS = ROOT / "pcsdash" / "settings"


@pytest.fixture
def load(monkeypatch):
    def with_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        return runpy.run_path(str(SETTINGS / "__init__.py"))

    return with_variables


def test_the_manual_has_a_row_for_each_variable_and_for_no_other():
    source = "".join(file.read_text() for file in [*SETTINGS.glob("*.py"), ROOT / "pcsdash/cli/server.py"])
    read = set(re.findall(r'"(PCSDASH_[A-Z0-9_]+|[A-Z]+_URL)"', source))
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert {"DATABASE_URL", "PCSDASH_DATA_DIR"} < read
    assert set(re.findall(r"^\| `([A-Z0-9_]+)` \|", manual, re.MULTILINE)) == read


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PCSDASH_SYNC_SECONDS", "0"),
        ("PCSDASH_WATCH_SECONDS", "nan"),
        ("PCSDASH_DEBUG", "maybe"),
        ("PCSDASH_OWNER_TAGS", "terraform"),
        ("PCSDASH_END_OF_LIFE", "25.05=soon"),
        ("PCSDASH_LOG_LEVEL", "loud"),
        ("PCSDASH_DATA_DIR", "/dev/null/data"),
        ("PCSDASH_URL", "pcs.example.org"),
        ("PCSDASH_URL", "https://example.org/pcs"),
        ("DATABASE_URL", "mysql://pcsdash:hunter2@db/pcsdash"),
        ("DATABASE_URL", "postgres://pcsdash:hunter2/x@db/pcsdash"),
        ("REDIS_URL", "amqp://:hunter2@broker"),
    ],
)
def test_a_bad_value_is_refused_by_its_name_and_no_password_is_repeated(load, name, value):
    with pytest.raises(ImproperlyConfigured, match=name) as refusal:
        load(**{name: value})
    assert "hunter2" not in str(refusal.value)


def test_the_public_url_is_an_allowed_host_and_origin(load):
    settings = load(PCSDASH_URL="https://PCS.example.org/")
    assert "pcs.example.org" in settings["ALLOWED_HOSTS"]
    assert settings["CSRF_TRUSTED_ORIGINS"] == ["https://pcs.example.org"]


def test_redis_over_tls_has_its_certificate_checked(load):
    assert load(REDIS_URL="rediss://broker")["CELERY_BROKER_USE_SSL"] == {"ssl_cert_reqs": ssl.CERT_REQUIRED}


def test_a_log_record_is_one_line_whatever_its_text():
    error = ValueError("two\nlines")
    record = logging.makeLogRecord({"msg": "a\nb", "exc_info": (ValueError, error, None), "event": {"id": 7}})
    [line] = JsonFormatter().format(record).splitlines()
    expected = {"message": "a\nb", "traceback": "ValueError: two\nlines", "event": {"id": 7}}
    assert json.loads(line).items() >= expected.items()


@pytest.mark.parametrize("logger", ["django.request", "django.security.csrf"])
def test_a_failed_request_does_not_log_its_one_time_link(logger, caplog, monkeypatch):
    log = logging.getLogger(logger)
    config = configuration("json", "info")
    classes = [import_string(config["filters"][name]["()"]) for name in config["loggers"][logger]["filters"]]
    monkeypatch.setattr(log, "filters", [each() for each in classes])
    log.error("%s: %s", "Internal Server Error", "/sign-in/password/uIJ4-Tls_m9/")
    assert caplog.messages == ["Internal Server Error: /sign-in/password/…/"]
