"""A pytest plugin that cuts the run off from the user's AWS, database and broker before Django loads."""

import os
import shutil
import tempfile

import pytest

from tests.support.programs import NOBODY_LISTENS

_FOREIGN = ("AWS_", "PCSDASH_", "CELERY_", "DJANGO_", "PG", "GUNICORN_", "DATABASE_URL", "REDIS_URL")
_DATABASES = {"db", "transactional_db", "live_server"}
# The fixtures that start servers or other programs.
_SERVERS = {
    "browser",
    "first_start",
    "installation",
    "launch",
    "live_server",
    "require_program",
    "slurm",
    "stack",
}


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.addoption("--installed", metavar="PATH", help="an installed `pcsdash`, for the demo's tests")
    parser.addoption("--slurm-root", metavar="PATH", help="a root that .ci/slurm-root has built")
    parser.addoption("--every-value", action="store_true", help="give slurmctld every generated value")
    parser.addoption("--record-release", action="store_true", help="list what is offered today as released")


def isolate(data_dir):
    """Drop the user's own settings from the environment. The benchmarks do this too."""
    for name in list(os.environ):
        if name.startswith(_FOREIGN) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        PCSDASH_DATA_DIR=str(data_dir),
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        BOTO_CONFIG=os.devnull,
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{NOBODY_LISTENS}",
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_EC2_METADATA_DISABLED="true",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    data_dir = tempfile.mkdtemp(prefix="pcsdash-tests-")
    early_config.add_cleanup(lambda: shutil.rmtree(data_dir, ignore_errors=True))
    isolate(data_dir)
    os.environ.update(
        DJANGO_SETTINGS_MODULE="tests.support.settings",
        # Playwright keeps an event loop in the tests' thread, which Django mistakes for async code.
        DJANGO_ALLOW_ASYNC_UNSAFE="true",
    )
    if early_config.known_args_namespace.database == "postgres":
        # The port is filled in when the first test needs the server.
        os.environ["DATABASE_URL"] = f"postgres://postgres@127.0.0.1:{NOBODY_LISTENS}/postgres"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark tests by the fixtures that they use, for `make quick` and for the second run on PostgreSQL."""
    for item in items:
        fixtures = set(item.fixturenames)
        has_database = bool(fixtures & _DATABASES or item.get_closest_marker("django_db"))
        # With a database, the sandbox serves whole syncs and changes, which take most of the suite's time.
        if not (fixtures & _SERVERS or ("sandbox" in fixtures and has_database)):
            item.add_marker("quick")
        if "stack" in fixtures:
            item.add_marker("stack")
        elif "browser" in fixtures or item.get_closest_marker("one_database"):
            continue  # These are slow, and tests without a browser make the same queries.
        elif has_database:
            item.add_marker("database")
