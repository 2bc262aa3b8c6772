import time
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from pcsdash.access import links, sessions
from pcsdash.access.models import Link, User
from pcsdash.audit.models import Event
from tests.conftest import PASSWORD

NEW = "plough lantern quietly seven"


def attempt(client, name, password=PASSWORD, **options):
    return client.post("/sign-in/", {"login": name, "password": password}, **options)


def is_signed_in(client):
    return client.get("/tokens/").status_code == 200


def events(action):
    return list(Event.objects.filter(action=action).order_by("id"))


def age_session(client, key, seconds):
    session = client.session
    session[key] = time.time() - seconds
    session.save()


def test_signing_in_and_out_are_events(client, viewer):
    assert client.get("/tokens/").url == "/sign-in/?next=/tokens/"
    assert attempt(client, "Viewer", REMOTE_ADDR="192.0.2.7").status_code == 302
    assert is_signed_in(client)
    client.post("/sign-out/")
    assert not is_signed_in(client)
    [event] = events("user.signed_in")
    assert (event.actor, event.source) == ("viewer", "192.0.2.7")
    assert event.summary == "viewer signed in with a password"
    assert [event.actor for event in events("user.signed_out")] == ["viewer"]


def test_the_session_table_holds_no_cookie_and_a_cookie_dies_at_sign_out(client, viewer):
    attempt(client, "viewer")
    copy = Client()
    copy.cookies["sessionid"] = Session.objects.get().pk
    assert not is_signed_in(copy)
    copy.cookies["sessionid"] = client.cookies["sessionid"].value
    assert is_signed_in(copy)
    client.post("/sign-out/")
    assert not is_signed_in(copy)


def test_htmx_is_sent_to_sign_in_and_back_to_its_page(client, db):
    reply = client.get("/poll/", headers={"HX-Request": "true", "HX-Current-URL": "http://testserver/users/"})
    assert reply["HX-Redirect"] == "/sign-in/?next=/users/"


def test_sign_in_never_leads_to_another_site(client, viewer):
    assert attempt(client, "viewer", query_params={"next": "https://example.org/"}).url == "/"


def test_a_wrong_name_and_a_wrong_password_look_alike_and_only_known_names_are_logged(client, viewer):
    for name in ("viewer", "my-password-in-the-wrong-box"):
        assert "The user name or the password is wrong." in attempt(client, name, "wrong").text
    known, unknown = events("user.sign_in_failed")
    assert (known.actor, known.outcome, unknown.actor) == ("viewer", "failed", "unknown")
    assert "wrong-box" not in unknown.summary


def test_five_failures_lock_a_name_whatever_the_ip_port_or_letter_case(client, viewer, admin):
    for n in range(5):
        attempt(
            client, "VIEWER", "wrong", REMOTE_ADDR=f"192.0.2.{n}", headers={"Host": f"localhost:{8000 + n}"}
        )
    assert "Too many failed attempts" in attempt(client, "viewer").text
    assert not is_signed_in(client)
    assert events("user.sign_in_failed")[-1].outcome == "refused"
    assert attempt(client, "admin").status_code == 302


def test_ten_failures_lock_an_ip_address(client, viewer):
    for n in range(10):
        attempt(client, f"name{n}", "wrong")
    assert "Too many failed attempts" in attempt(client, "viewer").text
    assert attempt(client, "viewer", REMOTE_ADDR="192.0.2.9").status_code == 302


def test_a_deactivated_user_sees_why_sign_in_fails(client, viewer):
    User.objects.update(is_active=False)
    assert "This user is deactivated" in attempt(client, "viewer", follow=True).text
    assert not is_signed_in(client)


@pytest.mark.parametrize(("key", "limit"), [(sessions.STARTED, 12 * 3600), (sessions.LAST_ACTIVE, 30 * 60)])
def test_sessions_end_with_age_and_with_idleness(client, viewer, key, limit):
    attempt(client, "viewer")
    age_session(client, key, limit - 600)
    assert is_signed_in(client)
    age_session(client, key, limit + 1)
    assert "Your session is over" in client.get("/tokens/", follow=True).text
    assert not is_signed_in(client)


def test_polls_do_not_keep_a_session_alive_but_pages_do(client, viewer):
    attempt(client, "viewer")
    age_session(client, sessions.LAST_ACTIVE, 600)
    before = client.session[sessions.LAST_ACTIVE]
    client.get("/poll/", headers={"HX-Request": "true"})
    client.post("/resources/1/live/", headers={"HX-Request": "true", "Unattended": "true"})
    assert client.session[sessions.LAST_ACTIVE] == before
    client.get("/tokens/")
    assert client.session[sessions.LAST_ACTIVE] > before


def test_signing_out_everywhere_ends_other_sessions(client, viewer):
    other = Client()
    attempt(client, "viewer")
    attempt(other, "viewer")
    client.post("/sign-out/everywhere/")
    assert not is_signed_in(other)
    attempt(other, "viewer")
    assert is_signed_in(other)


def test_changing_the_password_needs_the_old_one_and_ends_other_sessions(client_for, viewer):
    client, other = client_for(viewer), client_for(viewer)
    form = {"oldpassword": "wrong", "password1": NEW, "password2": NEW}
    assert client.post("/security/password/", form).status_code == 200
    assert client.post("/security/password/", form | {"oldpassword": PASSWORD}).url == "/security/"
    assert is_signed_in(client)
    assert not is_signed_in(other)
    assert len(events("user.password_set")) == 1


def test_the_first_admin_link_works_once_and_only_while_there_is_no_admin(client, db):
    link, earlier = links.first_admin_link(), links.first_admin_link()
    assert client.get(link).status_code == 200
    assert client.post(link, {"name": "admin", "password": NEW, "again": NEW}).url == "/"
    assert client.get("/users/").status_code == 200
    assert links.first_admin_link() is None
    for dead in (link, earlier):
        assert Client().post(dead, {"name": "second", "password": NEW, "again": NEW}).status_code == 410
    assert User.objects.count() == 1


@pytest.mark.parametrize(
    ("name", "password", "again", "message"),
    [
        ("admin", "too short", "too short", "at least 12 characters"),
        ("admin", "1qaz2wsx3edc", "1qaz2wsx3edc", "too common"),
        ("administrator", "administrator1", "administrator1", "too similar"),
        ("admin", NEW, NEW + "x", "passwords differ"),
        ("pcsdash", NEW, NEW, "audit log uses the name"),
        ("\N{CYRILLIC SMALL LETTER A}dmin", NEW, NEW, "unaccented letters"),
    ],
)
def test_a_refused_first_admin_keeps_the_link(client, db, name, password, again, message):
    link = links.first_admin_link()
    assert message in client.post(link, {"name": name, "password": password, "again": again}).text
    assert not User.objects.exists()
    assert client.get(link).status_code == 200


def test_a_sign_in_link_works_once_and_stays_out_of_the_log_and_the_database(client, viewer):
    link = links.sign_in_link(viewer)
    secret = link.split("/")[-2]
    assert secret not in str(Link.objects.values())
    assert client.head(link).status_code == 405
    assert client.get(link).url == "/"
    assert is_signed_in(client)
    assert Client().get(link).status_code == 410
    assert secret not in str(list(Event.objects.values()))
    assert events("user.signed_in")[0].summary == "viewer signed in with a one-time link"


def test_a_link_expires_and_serves_only_its_own_purpose(client, viewer):
    link = links.set_password_link(viewer)
    assert client.get(reverse("link-sign-in", args=[link.split("/")[-2]])).status_code == 410
    Link.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert client.get(link).status_code == 410


def test_a_password_link_replaces_the_password_and_ends_old_sessions(client, client_for, viewer):
    old_session = client_for(viewer)
    replaced, link = links.set_password_link(viewer), links.set_password_link(viewer)
    assert client.get(replaced).status_code == 410
    client.post(link, {"password": NEW, "again": NEW})
    assert is_signed_in(client)
    assert not is_signed_in(old_session)
    assert attempt(Client(), "viewer").status_code == 200
    assert attempt(Client(), "viewer", NEW).status_code == 302


def test_single_sign_on_is_absent_until_it_is_set_up(client, db):
    assert "Continue with" not in client.get("/sign-in/").text
    assert client.post("/sso/oidc/").status_code == 404
