import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings

from pcsdash.access.models import Role
from pcsdash.audit.log import log
from pcsdash.celery import DEFAULT_QUEUE, STEPS_QUEUE
from pcsdash.fleet import health
from pcsdash.fleet.models import Resource
from pcsdash.fleet.sync import sync_if_due
from pcsdash.web import shell
from tests.support.pages import page_of, queries_for, words


@pytest.fixture
def stopped_clock(monkeypatch):
    monkeypatch.setattr(shell, "CLOCK_SECONDS", 10**12)


def test_an_idle_poll_has_no_body_and_takes_three_queries(client_for, viewer, stopped_clock):
    client = client_for(viewer)
    url = f"/poll/?version={client.get('/poll/').context['version']}"
    assert (client.get(url).status_code, client.get(url).content) == (204, b"")
    assert queries_for(client, url) <= 3
    log("test.happened", "Something happened")
    assert client.get(url).status_code == 200


def test_a_page_refreshes_only_for_what_it_shows(
    sandbox, account, outsider, viewer, sync, client_for, stopped_clock, monkeypatch
):
    monkeypatch.setattr("pcsdash.web.templatetags.shell.RENDER_ALLOWANCE", timedelta())
    queue = sandbox.add_queue(sandbox.add_cluster("a"), "batch")
    sandbox.add_cluster("b")
    sync()
    a, b = (f"/resources/{Resource.objects.get(name=name).pk}/" for name in "ab")
    tabs = [(viewer, path) for path in (a, b, "/queues/", "/node-groups/", "/")] + [(outsider, "/")]
    clients = {user: client_for(user) for user, _ in tabs}
    versions = [
        re.findall(r'"version" value="(\w+)"', clients[user].get(path).text)[0] for user, path in tabs
    ]
    sandbox.edit(queue, settings={"MaxTime": "60"})
    sync()
    polls = [
        clients[user].get("/poll/", {"version": each}) for (user, _), each in zip(tabs, versions, strict=True)
    ]
    assert [poll.status_code for poll in polls] == [200, 204, 200, 204, 200, 204]


def test_a_sign_in_or_an_edit_does_not_refresh_pages_that_cannot_show_it(
    sandbox, account, viewer, sync, client_for, stopped_clock, monkeypatch
):
    monkeypatch.setattr("pcsdash.web.templatetags.shell.RENDER_ALLOWANCE", timedelta())
    cluster = sandbox.add_cluster("a")
    sync()
    client, paths = client_for(viewer), ("/events/", "/", "/incidents/")
    versions = [re.findall(r'"version" value="(\w+)"', client.get(path).text)[0] for path in paths]

    def refreshed():
        return [client.get("/poll/", {"version": each}).status_code == 200 for each in versions]

    log("user.signed_in", "Somebody signed in")
    assert refreshed() == [True, False, False]
    sandbox.edit(cluster, settings={"Prolog": "/opt/new.sh"})
    sync()
    assert refreshed() == [True, True, False]
    sandbox.edit(cluster, status="UPDATE_FAILED")
    sync()
    assert refreshed() == [True, True, True]


def test_every_page_says_which_work_has_stopped(client_for, viewer):
    client = client_for(viewer)
    assert "Sync has stopped" in words(client.get("/queues/"))
    health.beat(DEFAULT_QUEUE)
    assert "Changes are not being sent" in words(client.get("/changes/"))
    health.beat(STEPS_QUEUE)
    assert "pcsdash doctor" not in words(client.get("/"))


def test_navigation_follows_the_role(client_for, viewer, admin):
    assert "People" not in client_for(viewer).get("/").text
    assert "People" in client_for(admin).get("/").text


def test_every_link_of_the_navigation_opens_for_an_admin_of_one_account(client_for, make_user, account):
    client = client_for(make_user("local", Role.ADMIN, account))
    statuses = {link["url"]: client.get(link["url"]).status_code for link in client.get("/").context["links"]}
    assert "/users/" in statuses
    assert {url for url, status in statuses.items() if status != 200} == set()


def test_the_health_check_needs_no_sign_in_and_no_database(client):
    assert client.get("/healthz").status_code == 200


def test_every_icon_that_a_template_names_is_in_the_sprite():
    sprite = (Path(settings.STATICFILES_DIRS[0]) / "vendor/tabler/icons.svg").read_text()
    templates = "".join(path.read_text() for path in Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.html"))
    named = set(re.findall(r'{% (?:icon|empty) "([\w-]+)"', templates))
    assert named - set(re.findall(r'id="([\w-]+)"', sprite)) == set()


def test_a_worker_that_is_busy_with_syncs_does_not_look_stopped(account):
    assert DEFAULT_QUEUE in health.silent_queues()
    sync_if_due(account.locations.get().pk)
    assert DEFAULT_QUEUE not in health.silent_queues()


def test_navigation_marks_where_each_page_belongs(client_for, admin, account, sandbox, sync):
    cluster = sandbox.add_cluster("genomics")
    queue = sandbox.add_queue(cluster, "batch")
    sync()
    for address, expected in {
        "/": ["Overview"],
        page_of(cluster): ["Clusters"],
        page_of(queue) + "edit/": ["Queues"],
        page_of(queue) + "history/": ["Queues"],
        f"/resources/edit/?arn={queue}": ["Queues"],
        "/compare/?kind=queue": ["Compare"],
        "/tokens/": [],
    }.items():
        links = client_for(admin).get(address).context["links"]
        assert [link["entry"].label for link in links if link["current"]] == expected, address
