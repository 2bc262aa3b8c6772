import csv

import pytest

from pcsdash.audit.models import Event
from pcsdash.lists import paging
from tests.support.pages import words


@pytest.fixture
def client(account, other_account, sandbox, sync, client_for, viewer):
    for name, version in (("alpha", "25.05"), ("beta", "24.11")):
        cluster = sandbox.add_cluster(name, version=version)
        group = sandbox.add_node_group(cluster, "login", scaling=(1, 2))
        sandbox.add_queue(cluster, "batch", node_groups=[group], settings={"MaxTime": "=1+1"})
    sandbox.add_cluster("theirs", account=other_account.id, version="25.11")
    sync()
    return client_for(viewer)


def names(response):
    return [resource.name for resource in response.context["page"].items]


def test_filters_and_sorting_are_in_the_url(client):
    assert names(client.get("/clusters/")) == ["alpha", "beta", "theirs"]
    assert names(client.get("/clusters/?sort=-version")) == ["theirs", "alpha", "beta"]
    assert names(client.get("/clusters/?account=research&sort=-name")) == ["beta", "alpha"]
    assert "Nothing matches" in words(client.get("/clusters/?q=zzz"))


def test_groups_of_one_name_are_distinguished_by_their_cluster(client):
    text = words(client.get("/node-groups/"))
    assert "login Active alpha" in text
    assert "login Active beta" in text


def test_a_list_holds_only_the_users_accounts(client, client_for, outsider):
    response = client_for(outsider).get("/clusters/")
    assert names(response) == ["theirs"]
    assert "research" not in response.text


@pytest.mark.parametrize("path", ["/clusters/", "/node-groups/", "/queues/"])
def test_the_csv_holds_every_page_in_every_order(client, monkeypatch, path):
    monkeypatch.setattr(paging, "BATCH_SIZE", 1)
    for sort in ("name", "-status", "account", "region", "-modified", "cluster", "-version"):
        shown = [resource.arn for resource in client.get(path, {"sort": sort}).context["page"].items]
        assert [row["ARN"] for row in exported(client, path, sort=sort)] == shown


def test_an_export_is_filtered_safe_and_logged(client):
    (row,) = exported(client, "/queues/", cluster="beta")
    assert (row["Cluster"], row["Node groups"], row["Max time"]) == ("beta", "login", "'=1+1")
    assert Event.objects.get(action="export.made").detail == {"filters": {"cluster": "beta"}, "rows": 1}


def test_bad_urls_get_an_explanation(client):
    assert "not valid, so this is the first" in words(client.get("/clusters/?cursor=x&sort=document"))
    response = client.get("/clusters/?problems=maybe&format=csv")
    assert (names(response), "Problems: Select a valid choice" in words(response)) == ([], True)


def exported(client, path, **query):
    content = b"".join(client.get(path, {"format": "csv", **query}).streaming_content)
    return list(csv.DictReader(content.decode("utf-8-sig").splitlines()))
