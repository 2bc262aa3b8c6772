import pytest

from pcsdash.access.models import Account, Role
from pcsdash.audit.models import Event
from pcsdash.sandbox import DEFAULT_ACCOUNT
from tests.support.pages import words

ADD = "/aws-accounts/add/"
FORM = {"name": "research", "method": "default", "regions": ["us-east-1"]}


@pytest.fixture
def client(sandbox, client_for, admin):
    return client_for(admin)


def test_a_new_account_is_read_only_and_ignores_the_fields_of_other_methods(client):
    assert client.post(ADD, FORM | {"role_arn": "left over", "other_regions": "xx-new-1"}).url == "/"
    account = Account.objects.get()
    assert (account.id, account.writable, account.role_arn) == (DEFAULT_ACCOUNT, False, "")
    assert {location.region for location in account.locations.all()} == {"us-east-1", "xx-new-1"}


def test_a_wrong_external_id_is_refused_in_awss_words_and_the_form_is_kept(client, sandbox):
    role = FORM | {"method": "role", "role_arn": sandbox.role_arn("444455556666", external_id="right")}
    response = client.post(ADD, role | {"external_id": "wrong"})
    assert (response.status_code, "AccessDenied" in words(response)) == (422, True)
    assert role["role_arn"] in response.text
    client.post(ADD, role | {"external_id": "right"})
    assert Account.objects.get().id == "444455556666"


def test_the_connection_test_tells_signing_in_from_reading(client, sandbox):
    trial = {"method": "default", "try": "connection"}
    assert f"AWS account {DEFAULT_ACCOUNT} us-east-1 has 0 clusters" in words(client.post(ADD, trial))
    sandbox.inject("denied", "ListClusters")
    assert "us-east-1: AccessDeniedException" in words(client.post(ADD, trial))
    assert "nope" in words(client.post(ADD, trial | {"method": "profile", "profile": "nope"}))
    assert not Account.objects.exists()


def test_finding_regions_selects_those_with_clusters(client, sandbox):
    sandbox.add_cluster("far", region="eu-north-1")
    response = client.post(ADD, {"method": "default", "try": "regions"})
    assert response.context["form"]["regions"].value() == ["eu-north-1"]
    assert "pcs:ListClusters" in response.text


def test_an_account_is_edited_and_then_removed_by_name(client, account):
    url = f"/aws-accounts/{account.id}/"
    assert client.get(url).context["form"]["writable"].value() is True
    client.post(url, FORM | {"name": "renamed"})
    assert "renamed" in words(client.get("/aws-accounts/"))
    assert not Account.objects.get().writable
    assert "type its name exactly" in words(client.post(f"{url}remove/", {"name": "research"}, follow=True))
    client.post(f"{url}remove/", {"name": "renamed"})
    assert not Account.objects.exists()


def test_an_accounts_admin_can_touch_no_other(account, other_account, make_user, client_for):
    client = client_for(make_user("local", Role.ADMIN, other_account))
    urls = (f"/aws-accounts/{other_account.id}/", f"/aws-accounts/{account.id}/", ADD)
    assert [client.get(url).status_code for url in urls] == [200, 404, 403]


def test_removing_a_region_is_confirmed_and_its_problems_are_not_logged_as_cleared(
    client, sandbox, account, sync
):
    sandbox.add_cluster("genomics", status="UPDATE_FAILED")
    sync()
    url, moved = f"/aws-accounts/{account.pk}/", FORM | {"regions": ["us-west-2"]}
    assert "If you remove us-east-1" in words(client.post(url, moved))
    assert account.resources.exists()
    client.post(url, moved | {"remove_regions": "us-east-1"})
    assert not account.resources.exists()
    closings = Event.objects.filter(action="problem.resolved").values_list("summary", flat=True)
    assert "UPDATE_FAILED was closed, as pcsdash no longer checks it" in closings
