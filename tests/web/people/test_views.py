from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from pcsdash.access import people
from pcsdash.access.models import Account, Grant, Role, Token, User
from pcsdash.access.tokens import create_token, find_token
from pcsdash.audit.models import Event
from pcsdash.refusals import WrongState
from pcsdash.web.people.views import ACTIONS


@pytest.fixture
def physics(db):
    return Account.objects.create(id="111111111111", name="physics", home_region="us-east-1")


@pytest.fixture
def biology(db):
    return Account.objects.create(id="222222222222", name="biology", home_region="us-east-1")


@pytest.fixture
def physics_admin(make_user, client_for, physics):
    return client_for(make_user("physics_admin", Role.ADMIN, physics))


def roles_of(name):
    return sorted(map(str, Grant.objects.filter(user__username=name)))


def path_of(reply):
    return "/" + reply.context["link"].split("/", 3)[3]


def test_an_admin_adds_a_user_who_then_sets_a_password(client, client_for, admin, physics):
    reply = client_for(admin).post(
        "/users/add/", {"name": "physicist", "role": "operator", "accounts": physics.pk}
    )
    password = "plough lantern quietly seven"
    assert client.post(path_of(reply), {"password": password, "again": password}).url == "/"
    assert roles_of("physicist") == ["operator on physics"]
    event = Event.objects.get(action="role.granted")
    assert (event.actor, event.account_id) == ("admin", physics.pk)
    assert event.diff == [{"path": ["role"], "before": None, "after": "operator"}]


def test_a_name_is_taken_in_any_letter_case(client_for, admin):
    reply = client_for(admin).post("/users/add/", {"name": "ADMIN", "role": "viewer", "accounts": "all"})
    assert "There is already a user named ADMIN." in reply.text
    assert 'value="ADMIN"' in reply.text


def test_a_role_is_gone_at_the_next_request(client_for, admin, make_user):
    second = make_user("second", Role.ADMIN)
    client = client_for(second)
    assert client.get("/users/").status_code == 200
    client_for(admin).post(f"/grants/{second.grants.get().pk}/revoke/")
    assert client.get("/users/").status_code == 403
    assert (
        Event.objects.get(action="role.revoked").summary == "Took the role admin on all accounts from second"
    )


def test_an_admin_of_one_account_grants_only_there(physics_admin, physics, biology):
    me = User.objects.get(username="physics_admin")
    for accounts in (["all"], [biology.pk], [physics.pk, biology.pk]):
        physics_admin.post("/users/add/", {"name": "new", "role": "viewer", "accounts": accounts})
        physics_admin.post(f"/users/{me.pk}/", {"role": "viewer", "accounts": accounts})
    assert [str(grant) for grant in Grant.objects.all()] == ["admin on physics"]
    physics_admin.post("/users/add/", {"name": "new", "role": "viewer", "accounts": physics.pk})
    assert roles_of("new") == ["viewer on physics"]


def test_an_admin_of_one_account_sees_nothing_of_another(physics_admin, make_user, physics, biology, admin):
    biologist, both = make_user("biologist", Role.VIEWER, biology), make_user("both", Role.VIEWER, physics)
    elsewhere = Grant.objects.create(user=both, role=Role.OPERATOR, account=biology)
    for url in ("/users/", "/users/add/", f"/users/{both.pk}/"):
        assert "biolog" not in physics_admin.get(url).text
    for user in (biologist, admin):
        assert physics_admin.get(f"/users/{user.pk}/").status_code == 404
    assert physics_admin.post(f"/grants/{elsewhere.pk}/revoke/").status_code == 404


def test_an_admin_of_one_account_cannot_manage_someone_who_reaches_further(physics_admin, make_user, physics):
    wider, from_sso = make_user("wider", Role.VIEWER, physics), make_user("from_sso", Role.VIEWER, physics)
    Grant.objects.create(user=wider, role=Role.VIEWER)
    User.objects.filter(pk=from_sso.pk).update(sso_identity="https://id.example.org 1")
    for user in (wider, from_sso):
        for action in [*ACTIONS, "password-link"]:
            assert physics_admin.post(f"/users/{user.pk}/act/", {"action": action}).status_code == 403
        token = find_token(create_token(user, actor="cli"))
        assert physics_admin.post(f"/tokens/{token.pk}/revoke/").status_code == 404


def test_a_password_link_dies_when_its_user_outgrows_its_maker(client, physics_admin, make_user, physics):
    user = make_user("physicist", Role.VIEWER, physics)
    link = path_of(physics_admin.post(f"/users/{user.pk}/act/", {"action": "password-link"}))
    assert client.get(link).status_code == 200
    people.grant(user, Role.ADMIN, [None], by=None)
    assert client.get(link).status_code == 410


@pytest.mark.parametrize("action", ["password-link", "reset-totp"])
def test_a_session_alone_cannot_replace_its_own_credentials(client_for, admin, action):
    reply = client_for(admin).post(f"/users/{admin.pk}/act/", {"action": action}, follow=True)
    assert "Change your own password" in reply.text
    assert not Event.objects.exists()


def test_the_last_admin_stays(client_for, admin, physics_admin):
    client = client_for(admin)
    for url in (f"/grants/{admin.grants.get().pk}/revoke/", f"/users/{admin.pk}/act/"):
        assert "would leave no admin" in client.post(url, {"action": "deactivate"}, follow=True).text
    assert list(people.full_admins()) == [admin]
    assert not Event.objects.exists()


def test_two_admins_who_remove_each_other_at_once_leave_one(transactional_db, admin, make_user):
    second, together = make_user("second", Role.ADMIN), Barrier(2)

    def remove(by, user):
        try:
            held = user.grants.get()
            assert by.roles
            together.wait(60)
            people.revoke(held, by=by)
        except WrongState:
            return "refused"
        finally:
            connection.close()
        return "done"

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(remove, (admin, second), (second, admin))) == ["done", "refused"]
    assert people.full_admins().count() == 1


def test_activating_again_revives_no_session_or_token(client_for, admin, viewer):
    session, secret = client_for(viewer), create_token(viewer, actor="viewer")
    for action in ("deactivate", "activate"):
        client_for(admin).post(f"/users/{viewer.pk}/act/", {"action": action})
    assert User.objects.get(pk=viewer.pk).is_active
    assert session.get("/tokens/").status_code == 302
    assert find_token(secret) is None


def test_a_token_is_shown_once_stored_hashed_and_can_be_revoked(client_for, viewer, operator):
    client = client_for(viewer)
    made = client.post("/tokens/", {"name": "<b>script</b>", "days": 7})
    secret = made.context["secret"]
    assert secret in made.text
    listed = client.get("/tokens/").text
    assert "&lt;b&gt;script" in listed
    assert "<b>script" not in listed
    assert secret not in listed + str(list(Token.objects.values())) + str(list(Event.objects.values()))
    revoke = f"/tokens/{find_token(secret).pk}/revoke/"
    assert client_for(operator).post(revoke).status_code == 404
    client.post(revoke)
    assert find_token(secret) is None
    assert Event.objects.get(action="token.revoked").actor == "viewer"


def test_a_token_expires(client_for, viewer):
    secret = client_for(viewer).post("/tokens/", {"name": "script", "days": 7}).context["secret"]
    assert (find_token(secret).expires_at - timezone.now()).days == 6
    Token.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert find_token(secret) is None


def test_tokens_of_single_sign_on_users_are_short_lived(client_for, viewer):
    User.objects.update(sso_identity="https://id.example.org 1")
    for days in (90, 0):
        assert "at most 30 days" in client_for(viewer).post("/tokens/", {"name": "script", "days": days}).text
    assert client_for(viewer).post("/tokens/", {"name": "script", "days": 30}).context["secret"]


def test_an_admin_of_one_account_can_add_again_only_a_user_whom_that_account_lost(
    client_for, make_user, account, outsider, admin
):
    client, former = (
        client_for(make_user("local", Role.ADMIN, account)),
        make_user("kim", Role.VIEWER, account),
    )
    client.post(f"/grants/{former.grants.get().pk}/revoke/")
    client_for(admin).post(f"/grants/{outsider.grants.get().pk}/revoke/")
    role = {"role": "operator", "accounts": [account.pk]}
    client.post("/users/add/", {"name": "Kim", **role})
    assert former.grants.get().role == "operator"
    assert "Only an admin of all accounts" in client.post("/users/add/", {"name": "outsider", **role}).text
    assert not outsider.grants.exists()
