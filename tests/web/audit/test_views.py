import pytest
from playwright.sync_api import expect

from pcsdash.audit.log import log
from pcsdash.audit.models import Event
from pcsdash.changes.models import Change
from pcsdash.fleet.models import Resource

MARKUP = "<img src=x>"


@pytest.fixture
def outside(sandbox, account, sync):
    arn = sandbox.add_cluster("genomics", settings={"Prolog": "/opt/prolog.sh"})
    sync()
    sandbox.edit(arn, settings={"Prolog": MARKUP})
    sync(full=True)
    return Event.objects.get(action="resource.changed_outside")


def test_markup_stays_text_wherever_an_event_shows(outside, viewer, client_for):
    resource = f"/resources/{Resource.objects.get().pk}/"
    for url in (
        "/events/",
        f"/events/{outside.pk}/",
        resource.replace("resources", "clusters") + "history/",
        f"{resource}history/",
    ):
        text = client_for(viewer).get(url).text
        assert MARKUP not in text
        assert "&lt;img" in text


def test_an_outside_change_can_be_reverted_from_its_page(outside, operator, viewer, client_for):
    url = f"/events/{outside.pk}/"
    assert f"{url}revert/" not in client_for(viewer).get(url).text
    assert "actor unknown so far" in client_for(operator).get(url).text
    reply = client_for(operator).post(f"{url}revert/", follow=True)
    assert reply.status_code == 200
    assert Change.objects.get().steps.get().diff[0]["after"] == "/opt/prolog.sh"


def test_an_outsider_sees_none_of_it(outside, outsider, client_for):
    client = client_for(outsider)
    assert "genomics" not in client.get("/events/").text
    assert "research" not in client.get("/reports/").text
    assert client.get(f"/events/{outside.pk}/").status_code == 404
    assert client.post(f"/events/{outside.pk}/revert/").status_code == 404
    assert client.get(f"/resources/{Resource.objects.get().pk}/history/").status_code == 404


def test_a_date_that_is_not_understood_shows_a_message_and_no_rows(outside, auditor, client_for):
    for url in ("/events/?since=03/04/2026", "/events/export/?format=csv&since=03/04/2026"):
        text = client_for(auditor).get(url, follow=True).text
        assert "could mean" in text
        assert "genomics" not in text


def test_the_timeline_is_live_and_exports_what_it_shows(page, sign_in, live_server, auditor):
    sign_in(page, auditor)
    page.goto(f"{live_server.url}/events/?action=test")
    log("test.ran", "Something new")
    expect(page.get_by_role("link", name="Something new")).to_be_visible(timeout=60_000)
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    _, row = download.value.path().read_text().splitlines()
    assert "Something new" in row
