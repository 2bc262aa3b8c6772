"""Fixtures for all tests. `pytest` runs on SQLite, and `pytest --database postgres` on its own PostgreSQL.

AWS
    sandbox          Empty at the start of each test, with the environment pointing at it.
    account          "research": the sandbox's default account in us-east-1, writable.
    other_account    "engineering": another ID, through a role. Seed it with `account=other_account.id`.
    sync(full=False) Syncs every account in this process, and returns the failures in words.
    work()           Runs the steps' sweep and its tasks in this process, until no step or change moves.

People, whose password is `tests.conftest.PASSWORD`
    admin, operator, second_operator, auditor, viewer    That role on all accounts.
    outsider         An operator of `other_account` only.
    make_user(name, role=None, account=None)
    client_for(user) A signed-in Django client.
    api_for(user)    A JSON client with a token: `.get("resources", kind="queue")`, `.post("changes", {...})`.

Real programs
    require_program(name)   Its path. If it is missing the test skips, or fails when CI=true.
    slurm            Real Slurm, skipped in the same way: see `support.slurm`.
    page             A Chromium page. A request to another host, a CSP violation or a JavaScript error
                     fails the test. `new_page(**context_options)` makes more, in the same `browser`.
    sign_in(page, user)     Signs the page in to pytest-django's `live_server`.
    stack            Web, worker and beat processes on PostgreSQL and Redis: see `support.stack.Stack`.

`support.programs` also has `wait_for(condition)`, `free_port()` and `run_pcsdash(*arguments)`.
"""

import gc
from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import connections
from django.test import Client
from django.utils import timezone

from pcsdash.access.models import Grant, Role, User
from pcsdash.access.tokens import create_token
from pcsdash.aws import credentials
from pcsdash.changes.models.change import Change, Step
from pcsdash.fleet.accounts import add_account
from pcsdash.fleet.sync import sync_all
from pcsdash.sandbox import DEFAULT_REGION, Sandbox
from tests.support import programs
from tests.support.api import Api
from tests.support.audit_log import allow_flush
from tests.support.browser import running_chromium, watched_page
from tests.support.changes import sweep
from tests.support.servers import running_postgres
from tests.support.slurm import DEFAULT_ROOT, Slurm
from tests.support.stack import DATABASE, Stack

PASSWORD = "correct horse battery staple"
OTHER_ACCOUNT = "444455556666"

allow_flush()


def pytest_collection_finish():
    """Spare the garbage collector from searching the imported modules again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    """Each xdist worker has its own data folder and server, so database names need no suffix."""
    if request.config.getoption("database") == "sqlite":
        yield
        return
    with running_postgres() as server:
        connections["default"].settings_dict["PORT"] = server.port
        yield


@pytest.fixture(scope="session")
def django_db_keepdb():
    """The database goes with its temporary folder, so there is no need to drop it."""
    return True


@pytest.fixture(scope="session")
def _session_sandbox():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(_session_sandbox, monkeypatch):
    _session_sandbox.start().reset()
    credentials.forget()
    for name, value in _session_sandbox.environment().items():
        monkeypatch.setenv(name, value)
    yield _session_sandbox
    _session_sandbox.clear_faults()
    credentials.forget()


@pytest.fixture
def account(db, sandbox):
    return add_account("research", [DEFAULT_REGION], actor="admin", writable=True)


@pytest.fixture
def other_account(db, sandbox):
    role_arn = sandbox.role_arn(OTHER_ACCOUNT)
    return add_account("engineering", [DEFAULT_REGION], actor="admin", role_arn=role_arn, writable=True)


@pytest.fixture
def sync(db, sandbox):
    return lambda full=False: sync_all(full=full)


@pytest.fixture
def work(db, sandbox):
    def progress():
        columns = ("pk", "state", "wave", "tries", "accepted", "call", "mark", "landed_rows")
        return [
            *Change.objects.order_by("pk").values_list("pk", "state"),
            *Step.objects.values_list(*columns),
        ]

    def run():
        for _ in range(500):
            before = progress()
            sweep()
            if progress() == before:
                return
        pytest.fail("The work never settled.")

    return run


@pytest.fixture
def make_user(db):
    def make(name, role=None, account=None):
        user = User.objects.create_user(name, password=PASSWORD)
        if role:
            Grant.objects.create(user=user, role=role, account=account)
        return user

    return make


@pytest.fixture
def admin(make_user):
    return make_user("admin", Role.ADMIN)


@pytest.fixture
def operator(make_user):
    return make_user("operator", Role.OPERATOR)


@pytest.fixture
def second_operator(make_user):
    return make_user("second_operator", Role.OPERATOR)


@pytest.fixture
def auditor(make_user):
    return make_user("auditor", Role.AUDITOR)


@pytest.fixture
def viewer(make_user):
    return make_user("viewer", Role.VIEWER)


@pytest.fixture
def outsider(make_user, other_account):
    return make_user("outsider", Role.OPERATOR, other_account)


@pytest.fixture
def client_for(db):
    def signed_in(user, **options):
        client = Client(**options)
        client.force_login(user)
        return client

    return signed_in


@pytest.fixture
def api_for(db):
    return lambda user: Api(create_token(user, actor=user.username))


@pytest.fixture(scope="session")
def require_program():
    return programs.require_program


@pytest.fixture(scope="session")
def slurm(request):
    return Slurm(request.config.getoption("slurm_root") or DEFAULT_ROOT)


@pytest.fixture(scope="session")
def browser():
    with running_chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser, request):
    if "live_server" in request.fixturenames:
        # Set up first and so torn down last, when no page is left to poll the database.
        request.getfixturevalue("transactional_db")
    fault_lists = []
    with ExitStack() as pages:

        def open_page(**options):
            page, faults = pages.enter_context(watched_page(browser, **options))
            fault_lists.append(faults)
            return page

        yield open_page
    assert [fault for faults in fault_lists for fault in faults] == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def sign_in(live_server, client_for):
    def give_session(page, user):
        name = settings.SESSION_COOKIE_NAME
        cookie = {"name": name, "value": client_for(user).cookies[name].value, "url": live_server.url}
        page.context.add_cookies([cookie])

    return give_session


@pytest.fixture(scope="session")
def _migrated_postgres():
    """A server apart from the tests' own, since drills kill it. Its database `migrated` is a template."""
    with running_postgres() as server:
        server.sql("CREATE DATABASE migrated")
        result = programs.run_pcsdash("migrate", DATABASE_URL=server.url("migrated"))
        assert result.returncode == 0, result.stderr
        yield server


@pytest.fixture
def stack(_migrated_postgres, sandbox, tmp_path):
    postgres = _migrated_postgres.start()
    postgres.sql(f"DROP DATABASE IF EXISTS {DATABASE} WITH (FORCE)")
    postgres.sql(f"CREATE DATABASE {DATABASE} TEMPLATE migrated")
    stack = Stack(tmp_path, postgres)
    try:
        stack.start()
        yield stack
    finally:
        stack.close()


@pytest.fixture
def clock(monkeypatch):
    """`clock(hours=2)` gives the time that far ahead, and `clock.skip(hours=2)` goes there."""
    real = timezone.now

    class Clock:
        offset = timedelta()

        def __call__(self, **span):
            return (timezone.now() + timedelta(**span)).isoformat()

        def skip(self, **span):
            self.offset += timedelta(**span)

    clock = Clock()
    monkeypatch.setattr(timezone, "now", lambda: real() + clock.offset)
    return clock
