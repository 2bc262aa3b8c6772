"""What a slow load of credentials does to the calls that wait for it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from pcsdash.aws import calls, credentials
from pcsdash.aws.calls import Place, call, ready
from pcsdash.aws.credentials import Login, Patience
from pcsdash.aws.errors import BadCredentials, NoAnswer

WRITER = Place(Login("us-east-1"), "us-east-1", Patience.WRITE)


def test_a_write_that_waited_too_long_for_credentials_is_not_sent(sandbox, monkeypatch):
    cluster = sandbox.add_cluster("late")
    monkeypatch.setattr(calls, "LATEST_WRITE_SECONDS", 0)
    with pytest.raises(BadCredentials, match="nothing was sent"):
        call(WRITER, "pcs:TagResource", resourceArn=cluster, tags={"a": "b"})
    assert not sandbox.writes


def test_those_who_wait_for_one_load_of_credentials_share_its_timeout(sandbox, monkeypatch):
    loads, lock, all_waiting = [], threading.Lock(), threading.Barrier(4)

    @contextmanager
    def lock_once_all_wait():
        all_waiting.wait(30)
        with lock:
            yield

    class Locks:
        def __getitem__(self, login):
            return lock_once_all_wait()

    def time_out(login, patience):
        loads.append(login)
        raise NoAnswer("Unreachable", "Read timeout")

    monkeypatch.setattr(credentials, "_login_locks", Locks())
    monkeypatch.setattr(credentials, "Identity", time_out)
    with ThreadPoolExecutor(4) as pool:
        waits = [pool.submit(ready, WRITER, "pcs") for _ in range(4)]
    assert [type(each.exception()) for each in waits] == [NoAnswer] * 4
    assert len(loads) == 1
