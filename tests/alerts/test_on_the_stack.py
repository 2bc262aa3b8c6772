"""Alerts, findings and metrics with a real worker, PostgreSQL and Redis."""

import re

import pytest
import requests

from tests.support.programs import wait_for
from tests.support.receiver import SECRET, Receiver


@pytest.fixture
def receiver(monkeypatch):
    """It must come before `stack`, whose processes inherit these variables."""
    with Receiver() as receiver:
        monkeypatch.setenv("PCSDASH_ALERT_URLS", f"{receiver.url} nosuch://{SECRET}")
        monkeypatch.setenv("PCSDASH_METRICS_TOKEN", "let-me-in")
        yield receiver


def test_one_alert_when_a_problem_opens_and_one_when_it_clears_across_a_restart(receiver, stack, sandbox):
    def titles():
        return [title for title in receiver.titles if ":" in title]

    def is_caught_up():
        return stack.sql("SELECT 1 FROM alerts_destination WHERE cursor = (SELECT max(id) FROM audit_event)")

    def calls():
        text = requests.get(
            f"{stack.url}/metrics", headers={"Authorization": "Bearer let-me-in"}, timeout=60
        ).text
        return float(re.search(r'calls_total{outcome="ok",service="pcs"} (\S+)', text)[1])

    cluster = sandbox.add_cluster("genomics")
    sandbox.add_queue(sandbox.add_cluster("wrong-already", status="UPDATE_FAILED"), "bare")
    stack.run("account", "add", "research", "--region", "us-east-1")
    wait_for(lambda: stack.sql("SELECT 1 FROM fleet_problem WHERE source = 'findings'"), "the findings")

    # The receiver is down as the problem opens, so the alert has to outlive the worker.
    wait_for(is_caught_up, "the import to be passed over")
    receiver.status = 503
    sandbox.edit(
        cluster, status="UPDATE_FAILED", errorInfo=[{"code": "InternalError", "message": "It broke."}]
    )
    wait_for(lambda: stack.sql("SELECT 1 FROM alerts_destination WHERE error LIKE '%HTTP 503.'"), "a try")
    stack.worker.kill()
    counted = calls()
    receiver.status = 200
    stack.worker.start()
    wait_for(titles, "the first alert")

    sandbox.edit(cluster, status="ACTIVE", errorInfo=None)
    wait_for(lambda: len(titles()) > 1 and is_caught_up(), "the second alert")
    assert titles() == ["Problem opened: genomics", "Problem cleared: genomics"]
    wait_for(lambda: calls() > counted > 0, "both workers' calls to add up")
    assert "Could not deliver an alert to destination 2" in stack.worker.output
    assert SECRET not in stack.worker.output + stack.web.output + stack.beat.output
