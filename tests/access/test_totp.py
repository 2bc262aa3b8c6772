import time

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.test import Client

from pcsdash.access import links, people
from pcsdash.audit.models import Event
from pcsdash.web.shell import fleet_version
from tests.conftest import PASSWORD

# allauth sends its signals after commit.
pytestmark = pytest.mark.django_db(transaction=True)


def code_for(secret):
    return format_hotp_value(hotp_value(secret, int(time.time()) // 30))


def after_password(name="viewer"):
    client = Client()
    client.post("/sign-in/", {"login": name, "password": PASSWORD})
    return client


def is_signed_in(client):
    return client.get("/tokens/").status_code == 200


def enrol(client):
    """Turn TOTP on as a user would, and return the secret and the recovery codes."""
    assert client.get("/security/totp/").url.startswith("/security/confirm/")
    client.post("/security/confirm/", {"password": PASSWORD})
    secret = client.get("/security/totp/").context["form"].secret
    shown = client.post("/security/totp/", {"code": code_for(secret)}, follow=True)
    assert "\n".join(shown.context["unused_codes"]) in shown.text
    return secret, shown.context["unused_codes"]


def test_a_password_alone_is_not_enough_and_a_code_works_once(viewer):
    secret, _ = enrol(after_password())
    client, code = after_password(), code_for(secret)
    assert not is_signed_in(client)
    assert "Incorrect code" in client.post("/sign-in/code/", {"code": "x"}).text
    assert client.post("/sign-in/code/", {}).status_code == 400
    assert not is_signed_in(client)
    client.post("/sign-in/code/", {"code": code})
    assert is_signed_in(client)
    assert "Incorrect code" in after_password().post("/sign-in/code/", {"code": code}).text
    summaries = set(Event.objects.values_list("summary", flat=True))
    assert summaries >= {
        "viewer turned two-factor sign-in on",
        "Sign-in as viewer failed: wrong code",
        "viewer signed in with a password and a second factor",
    }


def test_guessing_codes_is_throttled(viewer):
    secret, _ = enrol(after_password())
    client = after_password()
    for _ in range(5):
        client.post("/sign-in/code/", {"code": "x"})
    assert "Too many failed" in after_password().post("/sign-in/code/", {"code": code_for(secret)}).text


def test_recovery_codes_are_shown_once_and_work_once(viewer):
    first = after_password()
    _, codes = enrol(first)
    assert codes[0] not in first.get("/security/codes/").text
    for works in (True, False):
        client = after_password()
        client.post("/sign-in/code/", {"code": codes[0]})
        assert is_signed_in(client) is works
    assert "9 recovery codes are left" in first.get("/security/").text


def test_links_do_not_get_around_the_second_factor(client, viewer):
    enrol(after_password())
    assert client.get(links.sign_in_link(viewer)).url == "/sign-in/code/"
    new = "plough lantern quietly seven"
    assert (
        client.post(links.set_password_link(viewer), {"password": new, "again": new}).url == "/sign-in/code/"
    )
    assert not is_signed_in(client)


def test_the_secret_is_stored_encrypted_and_a_changed_key_is_named(viewer, settings):
    secret, _ = enrol(after_password())
    assert secret not in str(list(Authenticator.objects.values()))
    settings.SECRET_KEY = "another key"
    reply = after_password().post("/sign-in/code/", {"code": code_for(secret)})
    assert reply.status_code == 403
    assert "secret key has changed" in reply.text


def test_a_user_who_must_have_totp_can_only_set_it_up_and_cannot_turn_it_off(viewer, admin, client_for):
    client = after_password()
    client_for(admin).post(f"/users/{viewer.pk}/act/", {"action": "require-totp"})
    assert client.post("/tokens/", {"name": "script", "days": 7}).url == "/security/totp/"
    assert client.get("/poll/", headers={"HX-Request": "true"})["HX-Redirect"] == "/security/totp/"
    enrol(client)
    assert is_signed_in(client)
    assert "so it stays on" in client.post("/security/totp/off/").text
    assert Authenticator.objects.filter(type="totp").exists()


def test_an_admin_resets_a_lost_device(viewer, admin, client_for):
    lost = after_password()
    enrol(lost)
    client_for(admin).post(f"/users/{viewer.pk}/act/", {"action": "reset-totp"})
    assert not is_signed_in(lost)
    assert is_signed_in(after_password())
    assert Event.objects.get(action="user.totp_reset").actor == "admin"


def test_totp_can_be_required_of_everyone_and_a_session_still_costs_two_queries(
    viewer, settings, django_assert_num_queries
):
    settings.REQUIRE_TOTP = True
    client = after_password()
    assert client.get("/tokens/").url == "/security/totp/"
    enrol(client)
    version = fleet_version(user=viewer)
    with django_assert_num_queries(2 + 1):  # The poll itself makes one.
        reply = client.get("/poll/", {"version": version}, headers={"HX-Request": "true"})
    assert reply.status_code == 204
    assert "HX-Redirect" not in reply


def test_turning_totp_on_ends_sessions_that_had_only_the_password(viewer, settings):
    settings.REQUIRE_TOTP = True
    waiting, owner = after_password(), after_password()
    enrol(owner)
    assert is_signed_in(owner)
    assert not is_signed_in(waiting)


def test_a_reset_at_the_code_prompt_leads_back_to_the_sign_in_form(viewer, admin):
    Authenticator.objects.create(user=viewer, type=Authenticator.Type.TOTP, data={})
    waiting = after_password()
    people.reset_totp(viewer, by=admin)
    page = waiting.get("/sign-in/code/", follow=True)
    assert page.redirect_chain == [("/sign-in/", 302)]
    assert "reset your second factor" in page.text
    waiting.post("/sign-in/", {"login": "viewer", "password": PASSWORD})
    assert is_signed_in(waiting)


def test_reloading_the_set_up_page_keeps_the_key_that_was_scanned(viewer):
    client = after_password()
    client.post("/security/confirm/", {"password": PASSWORD})
    scanned, reloaded = (client.get("/security/totp/").context["form"].secret for _ in range(2))
    assert scanned == reloaded
    assert client.post("/security/totp/", {"code": code_for(scanned)}).status_code == 302
    client.post("/security/totp/off/")
    assert client.get("/security/totp/").context["form"].secret != scanned
