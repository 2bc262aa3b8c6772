import pytest
from django.utils import timezone

from pcsdash.audit.models import Event


@pytest.fixture
def fleet(sandbox, account, other_account, sync):
    sandbox.add_queue(sandbox.add_cluster("genomics"), "batch")
    sandbox.add_cluster("crash-test", account=other_account.id)
    sync()


def test_pages_of_events_run_from_newest_to_oldest(fleet, viewer, api_for):
    api = api_for(viewer)
    page = api.get("events", limit=2).json()
    assert page["items"][0].items() >= {"action": "token.created", "arn": None, "diff": []}.items()
    ids = [item["id"] for item in page["items"]]
    while page["next"]:
        page = api.get(page["next"]).json()
        ids += [item["id"] for item in page["items"]]
    assert ids == list(range(Event.objects.count(), 0, -1))


def test_filters_take_what_people_type(fleet, viewer, api_for):
    api = api_for(viewer)

    def names(**filters):
        return {item["name"] for item in api.get("events", action="resource", **filters).json()["items"]}

    assert names(resource="genomics") == {"genomics", "batch"}
    assert (
        names(resource=["batch", "crash-test"])
        == names(resource="batch, crash-test")
        == {"batch", "crash-test"}
    )
    assert names(account="engineering") == names(q="CRASH") == {"crash-test"}
    assert len(names(until=f"{timezone.now():%d %B %Y}")) == 3
    assert names(since="tomorrow") == names(actor="nobody") == names(change=10**30) == set()


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"since": "03/04/2026"}, "could mean"),
        ({"since": "today", "until": "yesterday"}, "ends before it starts"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(viewer, api_for, filters, cause):
    reply = api_for(viewer).get("events", filters)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


def test_other_accounts_events_look_as_if_they_did_not_exist(fleet, outsider, other_account, api_for):
    api = api_for(outsider)
    assert {item["account_id"] for item in api.get("events").json()["items"]} == {other_account.id}
    assert api.get(f"events/{Event.objects.get(name='batch').pk}").status_code == 404
    assert api.get(f"events/{Event.objects.get(name='crash-test').pk}").json()["name"] == "crash-test"


def test_a_past_state_and_a_diff_are_given_within_scope(sandbox, account, sync, viewer, outsider, api_for):
    arn = sandbox.add_cluster("genomics", tags={"team": "a"})
    sync()
    before = timezone.now().isoformat()
    sandbox.edit(arn, tags={"team": "b"})
    sync(full=True)
    api = api_for(viewer)

    then = api.get("history", arn=arn, at=before, against="now").json()
    assert then["spec"]["tags"] == {"team": "a"}
    assert then["diff"] == [{"path": ["tags", "team"], "before": "a", "after": "b"}]
    now = api.get("history", arn=arn).json()
    assert (now["spec"]["tags"], now["diff"]) == ({"team": "b"}, None)
    assert "had not yet seen it" in api.get("history", arn=arn, at="2020").json()["detail"]
    assert "could mean" in api.get("history", arn=arn, at="03/04/2026").json()["detail"]
    assert api_for(outsider).get("history", arn=arn).status_code == 404
