import logging
import sqlite3
from contextlib import closing

import pytest
from django.db import OperationalError, connection

from pcsdash import disk


@pytest.fixture
def full(tmp_path):
    """The error that SQLite gives when it cannot grow its file, as Django wraps it."""
    with closing(sqlite3.connect(tmp_path / "small")) as database:
        database.execute("PRAGMA max_page_count = 1")
        with pytest.raises(sqlite3.OperationalError) as caught:
            database.execute("CREATE TABLE t (c)")
    error = OperationalError(*caught.value.args)
    error.__cause__ = caught.value
    return error


def test_the_api_names_a_full_disk(admin, client_for, full, settings):
    def fail(*_):
        raise full

    client = client_for(admin, raise_request_exception=False)
    with connection.execute_wrapper(fail):
        reply = client.get("/api/v1/resources", headers={"Authorization": "Bearer pcsdash_any"})
        page = client.get("/clusters/")
    assert (reply.status_code, page.status_code) == (507, 507)
    assert f"The disk that holds {settings.DATA_DIR} is full." in reply.json()["detail"]
    assert "is full" in page.text


def test_the_log_names_it_once_and_keeps_other_tracebacks(full, caplog):
    caplog.handler.addFilter(once := disk.SayOnce())
    for error in (full, full, ValueError("a bug"), full):
        logging.getLogger("test").error("A task failed", exc_info=error)
    caplog.handler.removeFilter(once)
    assert [("is full" in each.getMessage(), bool(each.exc_info)) for each in caplog.records] == [
        (True, False),
        (False, True),
    ]
