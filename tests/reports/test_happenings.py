import re
from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.access.models import User
from pcsdash.audit.log import log
from pcsdash.audit.models import Event
from pcsdash.changes import actions, planning
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.problems import Finding, reconcile
from pcsdash.reports import attribution
from tests.support.pages import page_of, words


@pytest.fixture
def clusters(sandbox, account, sync):
    arns = [sandbox.add_cluster(name, settings={"Prolog": "/old.sh"}) for name in "abcd"]
    sync()
    return arns


@pytest.fixture
def tagged(clusters, operator, work):
    patches = {each: {"tags": {"backup": "nightly"}} for each in Resource.objects.all()}
    change = planning.plan_update(operator, patches, "For <the> auditors")
    actions.apply(operator, change, acknowledge=True)
    work()
    return change


def rows(client, query=""):
    return client.get(f"/events/?{query}").context["rows"]


def test_a_rollout_is_one_row_that_opens_into_its_events(tagged, clusters, viewer, client_for):
    log("user.signed_in", "viewer signed in")
    client = client_for(viewer)
    row, found = rows(client)[:2]
    assert (row.title, row.who, row.why, row.state) == (
        "Update 4 clusters",
        "operator",
        tagged.reason,
        "succeeded",
    )
    assert (row.edited.diff[0]["after"], found.title) == ("nightly", "Found 4 clusters")
    page = client.get("/events/")
    assert (f"?change={tagged.pk}" in page.text, "<the>" in page.text) == (True, False)
    assert "signed in" not in words(page)
    assert len(rows(client, f"change={tagged.pk}")) == Event.objects.filter(change_id=tagged.pk).count() > 12
    assert len(rows(client, "show=all")) == Event.objects.count()
    assert rows(client, f"resource={clusters[2]}")[0].about == "c"


def test_rest_has_the_same_rows(viewer, outsider, tagged, api_for):
    api = api_for(viewer)
    _token, row, found = api.get("timeline").json()["items"][:3]
    assert (row["title"], row["who"], row["why"]) == ("Update 4 clusters", "operator", tagged.reason)
    assert (row["change_id"], row["diff"][0]["after"], len(found["events"])) == (tagged.pk, "nightly", 4)
    assert api.get("timeline", since="never").status_code == 422
    assert api_for(outsider).get("timeline", change=tagged.pk).json()["items"] == []


def test_a_change_across_accounts_shows_only_the_users_part(
    clusters, sandbox, sync, other_account, admin, outsider, work, client_for
):
    sandbox.add_cluster("theirs", account=other_account.id)
    sync()
    patches = {each: {"tags": {"a": "b"}} for each in Resource.objects.all()}
    actions.apply(admin, planning.plan_update(admin, patches, "All"), acknowledge=True)
    work()
    row = rows(client_for(outsider))[0]
    assert (row.title, row.about) == ("Updated cluster theirs", "theirs")


def test_an_outside_edit_is_one_row_with_its_caller_and_diff(clusters, sandbox, sync, viewer, client_for):
    sandbox.edit(clusters[0], actor="hpc-admin", settings={"Prolog": "/new.sh"})
    sync(full=True)
    attribution.open_inquiries()
    attribution.investigate(*attribution.places_due()[0])
    client = client_for(viewer)
    row, older = rows(client)[:2]
    assert ("hpc-admin" in row.who, row.edited.diff[0]["after"], len(row.events)) == (True, "/new.sh", 2)
    assert older.title == "Found 4 clusters"
    assert "hpc-admin" in words(client.get("/")).partition("Changed since yesterday")[2]
    for event in row.events:
        before, after = states_around(client, event)
        assert (before, after) == ({"Prolog": "/old.sh"}, {"Prolog": "/new.sh"})


def states_around(client, event, part=lambda spec: spec["slurmConfiguration"]["slurmCustomSettings"]):
    links = re.findall(r'href="([^"]+)">(?:Before|After) this', client.get(f"/events/{event.pk}/").text)
    return [part(client.get(link).context["revision"].spec) for link in links]


def test_a_steps_event_links_to_the_state_before_its_call(tagged, viewer, client_for):
    event = Event.objects.filter(action="resource.changed").first()
    assert states_around(client_for(viewer), event, lambda spec: spec["tags"]) == [{}, {"backup": "nightly"}]


def test_the_problems_of_one_incident_open_in_one_row(clusters, sandbox, sync, viewer, client_for):
    sandbox.edit(clusters[0], status="UPDATE_FAILED", errorInfo=[{"code": "X", "message": "It broke."}])
    sync()
    row = rows(client_for(viewer))[0]
    assert (row.title, len(row.events)) == ("Opened: Cluster a failed to update", 2)
    assert row.title in words(client_for(viewer).get(page_of(clusters[0], "history")))


def test_a_warning_does_not_open_in_red(clusters, viewer, client_for):
    warning = Finding("Odd", "It is odd.", Resource.objects.first(), severity="warning")
    reconcile("test", Location.objects.get(), [warning])
    tones = re.findall(r'<li id="event-\d+" class="tone-(\w+)', client_for(viewer).get("/events/").text)
    assert tones[0] == "warning"


def test_the_overview_goes_back_to_the_last_visit(tagged, viewer, client_for, monkeypatch):
    User.objects.update(overview_seen_at=timezone.now() - timedelta(hours=1))
    later = timezone.now() + timedelta(days=3)
    monkeypatch.setattr(timezone, "now", lambda: later)
    for _ in range(2):
        assert "Update 4 clusters" in words(client_for(viewer).get("/")).partition("your last visit")[2]
        client_for(viewer).post("/visit/")
    later += timedelta(hours=2)
    assert "Changed since yesterday Timeline pcsdash has seen no" in words(client_for(viewer).get("/"))
