"""How a change that failed its health gate, or had little to do, reads on the pages."""

from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.changes.models import Gate
from pcsdash.sandbox.catalogue import BROKEN_AMI
from tests.support.changes import Desk
from tests.support.gates import poll
from tests.support.pages import words

WAITS = "Failed the health gate, and not reverted"


@pytest.fixture
def desk(api_for, operator, work, account):
    return Desk(api_for(operator), work)


@pytest.fixture
def groups(sandbox, account, sync):
    cluster = sandbox.add_cluster("genomics")
    arns = [sandbox.add_node_group(cluster, f"g{n}", scaling=(2, 4)) for n in range(4)]
    sync()
    return arns


@pytest.fixture
def failed(desk, groups, sandbox):
    sandbox.behaviour.replacement_seconds = 0
    change = desk.run(groups, {"amiId": BROKEN_AMI}, soak_seconds=2400)
    poll()
    return desk.follow(change)


def test_a_failed_gate_stays_on_the_overview_until_it_is_reverted(failed, desk, client_for, viewer, outsider):
    client = client_for(viewer)
    revert = desk.revert(failed)
    assert f"{WAITS}See all Update 4 node groups" in words(client.get("/"))
    assert WAITS not in words(client_for(outsider).get("/"))
    desk.carry_out(revert)
    assert WAITS not in words(client.get("/"))


def test_a_failed_gate_leaves_the_overview_after_a_week(failed, client_for, viewer):
    for days, is_shown in ((6, True), (8, False)):
        Gate.objects.update(closed_at=timezone.now() - timedelta(days=days))
        assert (WAITS in words(client_for(viewer).get("/"))) is is_shown


def test_a_target_that_failed_its_gate_is_not_counted_as_a_success(failed, client_for, viewer):
    client, url = client_for(viewer), f"/changes/{failed['id']}/"
    text = words(client.get(url))
    assert ("Progress 1 gate failed, 3 skipped" in text, "succeeded" in text) == (True, False)
    found = [
        len(client.get(url, {"state": state}).context["rows"])
        for state in ("gate_failed", "succeeded", "skipped")
    ]
    assert found == [1, 0, 3]
    assert failed["steps"][0]["state"] == "succeeded"
    assert b",1,0,3,0,0" in client.get("/changes/?format=csv").getvalue()


def test_progress_accounts_for_a_target_that_needed_nothing(desk, groups, client_for, viewer):
    patch = {"tags": {"backup": "nightly"}}
    desk.run(groups[0], patch)
    text = words(client_for(viewer).get(f"/changes/{desk.run(groups, patch)['id']}/"))
    assert "Update 3 node groups" in text
    assert "Progress 3 succeeded, 1 unchanged" in text
