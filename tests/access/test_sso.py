"""Single sign-on against a real OIDC provider on loopback."""

import runpy
import threading

import oidc_provider_mock
import pytest
import requests
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from jinja2 import ChoiceLoader, DictLoader
from playwright.sync_api import expect
from werkzeug.serving import make_server

from pcsdash.access import people, sso
from pcsdash.access.models import Account, Grant, Role, User
from pcsdash.audit.models import Event
from pcsdash.settings import sign_in
from tests.support.programs import NOBODY_LISTENS

PHYSICS = "111111111111"


@pytest.fixture(scope="module")
def issuer():
    app = oidc_provider_mock.app()
    # Its own layout loads a style sheet from another host.
    layout = DictLoader({"_base.html": "{% block content %}{% endblock %}"})
    app.jinja_env.loader = ChoiceLoader([layout, app.jinja_env.loader])
    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    thread.join()


@pytest.fixture
def configure(issuer, settings, monkeypatch):
    """Set single sign-on up from environment variables, as an admin does."""

    def run(**changes):
        roles = f"hpc admins=admin, physics=operator:{PHYSICS}, physics=viewer, later=admin:999999999999"
        variables = {"ISSUER": issuer, "CLIENT_ID": "pcsdash", "CLIENT_SECRET": "secret", "ROLES": roles}
        for name, value in (variables | changes).items():
            monkeypatch.setenv(f"PCSDASH_OIDC_{name}", value)
        values = runpy.run_path(sign_in.__file__)
        for name in ("SOCIALACCOUNT_PROVIDERS", "OIDC_ROLES", "OIDC_GROUPS_CLAIM"):
            setattr(settings, name, values[name])

    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    run()
    return run


@pytest.fixture
def set_claims(db, issuer, configure):
    Account.objects.create(id=PHYSICS, name="physics", home_region="us-east-1")
    return lambda sub, **claims: requests.put(f"{issuer}/users/{sub}", json=claims).raise_for_status()


def callback_for(client, answer, **start):
    authorize = client.post("/sso/oidc/", start).url
    assert "code_challenge=" in authorize
    return requests.post(authorize, answer, allow_redirects=False).headers["Location"]


def through_provider(sub, client=None, **start):
    client = client or Client()
    reply = client.get(callback_for(client, {"sub": sub}, **start))
    return client, client.get("/sign-in/").text if reply.url == "/sign-in/" else ""


def signed_in_as(client):
    reply = client.get("/security/")
    return reply.context["user"].username if reply.status_code == 200 else None


def roles_of(name):
    return sorted(map(str, Grant.objects.filter(user__username=name)))


def test_a_browser_signs_in_through_the_provider(live_server, page, set_claims):
    set_claims("1", preferred_username="hpc-admin", groups=["hpc admins"])
    page.goto(f"{live_server.url}/users/")
    page.get_by_role("button", name="Continue with single sign-on").click()
    page.get_by_placeholder("sub").fill("1")
    page.get_by_role("button", name="Authorize").click()
    expect(page.get_by_role("row", name="hpc-admin")).to_contain_text("Admin on all accounts")
    assert page.url == f"{live_server.url}/users/"
    assert Event.objects.get(action="user.signed_in").summary == "hpc-admin signed in with single sign-on"


def test_groups_give_and_take_roles_at_each_sign_in(set_claims):
    set_claims("2", preferred_username="person", groups=["hpc admins", "unmapped"])
    first, _ = through_provider("2")
    assert roles_of("person") == ["admin on all accounts"]

    set_claims("2", preferred_username="renamed", groups=["physics", "later"])
    through_provider("2")
    assert roles_of("person") == ["operator on physics", "viewer on all accounts"]
    assert first.get("/users/").status_code == 403

    set_claims("2", preferred_username="renamed")
    client, page = through_provider("2")
    assert "None of your groups has a role" in page
    assert (signed_in_as(client), roles_of("person")) == (None, [])
    assert Event.objects.filter(action="role.revoked").count() == 3


def test_a_role_given_by_an_admin_outlives_the_groups(set_claims):
    set_claims("3", preferred_username="person", groups="hpc admins")
    through_provider("3")
    people.grant(User.objects.get(), Role.AUDITOR, [None], by=None)
    set_claims("3", groups=[])
    assert signed_in_as(through_provider("3")[0]) == "person"
    assert roles_of("person") == ["auditor on all accounts"]


def test_a_stranger_with_no_mapped_group_gets_no_user(set_claims):
    set_claims("4", preferred_username="stranger", groups=["everyone", {"name": "physics"}])
    assert "None of your groups" in through_provider("4")[1]
    assert not User.objects.exists()
    assert Event.objects.get(action="user.sign_in_failed").detail == {"groups": ["everyone"]}


@pytest.mark.parametrize("process", ["login", "connect"])
def test_an_identity_never_takes_over_a_local_user(set_claims, admin, client_for, process):
    User.objects.update(email="admin@example.org")
    set_claims(
        "5", preferred_username="Admin", email="admin@example.org", email_verified=True, groups=["physics"]
    )
    client, _ = through_provider("5", client_for(admin), process=process)
    assert signed_in_as(client) == "Admin-2"
    assert roles_of("admin") == ["admin on all accounts"]
    assert client.get("/users/").status_code == 403


def test_the_same_subject_at_another_issuer_is_another_person(set_claims):
    claims = {"sub": "pcsdash", "groups": ["physics"]}
    names = [sso.user_for(claims | {"iss": f"https://{host}.example.org"}).username for host in "aba"]
    assert names == ["pcsdash-2", "pcsdash-3", "pcsdash-2"]


def test_a_deactivated_user_stays_out(set_claims):
    set_claims("6", preferred_username="person", groups=["physics"])
    through_provider("6")
    people.set_active(User.objects.get(), False, by=None)
    client, page = through_provider("6")
    assert "deactivated" in page
    assert signed_in_as(client) is None


def test_a_user_of_single_sign_on_gets_no_password_and_needs_no_totp(set_claims, settings):
    settings.REQUIRE_TOTP = True
    set_claims("7", preferred_username="person", groups=["hpc admins"])
    client, _ = through_provider("7")
    reply = client.post(f"/users/{User.objects.get().pk}/act/", {"action": "password-link"}, follow=True)
    assert "person uses single sign-on" in reply.text
    assert client.get("/security/totp/").url == "/security/"


def test_a_callback_works_only_in_the_browser_that_asked(set_claims):
    set_claims("8", groups=["physics"])
    other = Client()
    assert "Single sign-on failed" in other.get(callback_for(Client(), {"sub": "8"}), follow=True).text
    assert signed_in_as(other) is None


def test_a_refusal_at_the_provider_is_shown_and_logged(client, set_claims):
    assert "Single sign-on failed" in client.get(callback_for(client, {"action": "deny"}), follow=True).text
    assert Event.objects.get().action == "user.sign_in_failed"


def test_a_provider_that_is_down_is_named(client, db, configure):
    configure(ISSUER=f"http://127.0.0.1:{NOBODY_LISTENS}")
    assert "could not be reached" in client.post("/sso/oidc/", follow=True).text
    assert "Connection refused" in Event.objects.get().summary


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ROLES": "physics=boss"}, "'physics=boss' does not"),
        ({"ROLES": "physics=admin:123"}, "'physics=admin:123' does not"),
        ({"CLIENT_SECRET": ""}, "PCSDASH_OIDC_CLIENT_SECRET must be set"),
        ({"ISSUER": "http://id.example.org"}, "must be an https URL"),
    ],
)
def test_bad_settings_are_named(configure, change, message):
    with pytest.raises(ImproperlyConfigured, match=message):
        configure(**change)
