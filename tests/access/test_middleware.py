from datetime import timedelta
from unittest.mock import patch

import pytest
from django.test import Client
from django.utils import timezone

from pcsdash.access import callers
from pcsdash.audit.models import Event
from tests.conftest import PASSWORD
from tests.support.api import Api


def test_a_refusal_is_an_event(client_for, viewer):
    assert client_for(viewer).get("/users/").status_code == 403
    event = Event.objects.get(action="access.refused")
    assert (event.actor, event.outcome, event.source) == ("viewer", "refused", "127.0.0.1")
    assert event.summary == "Refused GET /users/: This needs the admin role."


def test_a_refusal_over_the_api_is_one_event(api_for, viewer):
    assert api_for(viewer).post("reports", format="csv").status_code == 403
    assert Event.objects.get(outcome="refused").actor == "viewer"


@pytest.mark.parametrize(("column", "state"), [("revoked_at", "revoked"), ("expires_at", "expired")])
def test_a_dead_token_is_named_once_however_often_it_is_tried(api_for, viewer, column, state):
    api = api_for(viewer)
    viewer.tokens.update(name="nightly", **{column: timezone.now() - timedelta(seconds=1)})
    assert {caller.get("events").status_code for caller in (Api("guess"), api, api, Api(""))} == {401}
    assert [event.summary for event in Event.objects.filter(action="token.refused").order_by("id")] == [
        "Refused GET /api/v1/events: The token is unknown.",
        f"Refused GET /api/v1/events: nightly of viewer is {state}.",
    ]


def test_a_write_out_of_scope_is_an_event_though_it_looks_like_nothing(client_for, api_for, outsider):
    event = Event.objects.latest("id").pk + 100
    assert client_for(outsider).get(f"/events/{event}/").status_code == 404
    assert client_for(outsider).post(f"/events/{event}/revert/").status_code == 404
    assert api_for(outsider).delete("report-schedules/1").status_code == 404
    assert [event.actor for event in Event.objects.filter(outcome="refused")] == ["outsider"] * 2


def test_without_the_audit_key_nobody_signs_in_and_the_page_says_why(client, client_for, viewer, settings):
    signed_in = client_for(viewer)
    signed_in.get("/users/")  # the first event, which ties the log to its key
    settings.AUDIT_KEY = "another key"
    reply = client.post("/sign-in/", {"login": "viewer", "password": PASSWORD})
    assert (reply.status_code, reply.text[:33]) == (503, "The audit key is missing or wrong")
    assert client.get("/events/").status_code == 302
    assert (signed_in.get("/events/").status_code, signed_in.get("/users/").status_code) == (200, 403)


def test_a_failed_csrf_check_is_an_event(client_for, admin):
    assert (
        client_for(admin, enforce_csrf_checks=True).post("/tokens/", {"name": "x", "days": 7}).status_code
        == 403
    )
    assert "CSRF" in Event.objects.get(action="access.refused", actor="admin").summary
    assert not admin.tokens.exists()


def test_a_stranger_cannot_fill_the_log(db):
    client = Client(enforce_csrf_checks=True)
    with patch.object(callers, "ANONYMOUS_REFUSALS", 3):
        assert {client.post("/sign-in/").status_code for _ in range(6)} == {403}
    assert Event.objects.count() == 3


@pytest.mark.parametrize(
    ("behind_proxy", "proxies", "header", "address"),
    [
        (False, 1, "192.0.2.1", "127.0.0.1"),
        (True, 1, "198.51.100.9, 192.0.2.1", "192.0.2.1"),
        (True, 2, "198.51.100.9, 192.0.2.1, 192.0.2.200", "192.0.2.1"),
        (True, 2, "192.0.2.1", "127.0.0.1"),
        (True, 0, "192.0.2.1", "127.0.0.1"),
        (True, 1, "192.0.2.1:5000", "192.0.2.1"),
        (True, 1, "[2001:db8::1]:5000", "2001:db8::1"),
        (True, 1, "2001:db8::1", "2001:db8::1"),
        (True, 1, "cli", "127.0.0.1"),
    ],
)
def test_only_our_own_proxies_are_believed(rf, settings, behind_proxy, proxies, header, address):
    settings.BEHIND_TLS_PROXY, settings.PROXY_COUNT = behind_proxy, proxies
    assert callers.client_address(rf.get("/", headers={"X-Forwarded-For": header})) == address


def test_nul_is_refused_by_name(client_for, admin):
    client = client_for(admin)
    for reply, place in [
        (client.get("/users/%00/"), "The URL"),
        (client.get("/users/?q=a%00"), "The field 'q'"),
        (client.post("/tokens/", {"name": "a\0", "days": 7}), "The field 'name'"),
    ]:
        assert reply.status_code == 400
        assert reply.text.startswith(f"{place} holds a NUL")
    assert "NUL" in client.get("/api/v1/resources?kind=%00").json()["detail"]


def test_pages_are_not_kept_by_the_browser(client_for, admin):
    assert client_for(admin).get("/users/")["Cache-Control"] == "no-store"
