from datetime import UTC, datetime

from pcsdash.changes import actions, planning
from pcsdash.changes.models import Freeze
from pcsdash.fleet.models import Resource
from tests.support.pages import words

FREEZE = {"name": "Audit", "not_before": "2020-07-01T09:00", "not_after": "2099-01-01T00:00"}


def test_a_freeze_is_added_in_a_time_zone_and_overridden_on_the_changes_page(
    client_for, admin, account, sandbox, sync, work
):
    client = client_for(admin)
    refused = client.post("/changes/freezes/", FREEZE | {"time_zone": "Mars"})
    assert (refused.status_code, "no time zone" in words(refused)) == (422, True)
    client.post("/changes/freezes/", FREEZE | {"time_zone": "Europe/London"})
    assert Freeze.objects.get().not_before == datetime(2020, 7, 1, 8, tzinfo=UTC)
    page = words(client.get("/changes/upcoming/"))
    assert ("Audit In force" in page, "Selects no clusters" in page) == (True, True)

    arn = sandbox.add_cluster("one")
    sync()
    assert "Selects 1 cluster now" in words(client.get("/changes/upcoming/"))
    change = planning.plan_update(admin, {Resource.objects.get(): {"tags": {"a": "b"}}}, "Why")
    actions.apply(admin, change, acknowledge=True)
    work()
    page = words(client.get(f"/changes/{change.pk}/"))
    assert ("holds back 1 target" in page, "Send despite the freeze" in page) == (True, True)
    client.post(f"/changes/{change.pk}/override/", {"reason": "Outage"})
    work()
    assert sandbox.tags(arn) == {"a": "b"}
    client.post(f"/changes/freezes/{Freeze.objects.get().pk}/remove/")
    assert not Freeze.objects.exists()
