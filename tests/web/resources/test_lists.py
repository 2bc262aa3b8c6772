import csv

import pytest
from django.db import connection

from pcsdash.audit.models import Event
from pcsdash.fleet.filtersets import ResourceFilter
from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.models import Resource
from pcsdash.lists import paging
from pcsdash.lists.paging import paginate
from pcsdash.live.models import Census
from pcsdash.sandbox.catalogue import AMI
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
    assert text.index("alpha / login Active") < text.index("beta / login Active")
    assert [row["Full name"] for row in exported(client, "/queues/")] == ["alpha / batch", "beta / batch"]
    assert 'href="?cluster=alpha"' in client.get("/queues/?q=alpha").text


def test_a_row_says_its_worst_incident(client, sandbox, sync):
    alpha = Resource.objects.get(name="alpha")
    sandbox.add_node_group(alpha.arn, "gpu", status="CREATE_FAILED")
    sync()
    evaluate_all()
    assert "alpha Active gpu could not be created" in words(client.get("/clusters/"))
    assert "alpha / gpu Create failed Could not be created" in words(client.get("/node-groups/"))
    assert exported(client, "/clusters/")[0]["Worst incident"] == "gpu could not be created"


def test_chosen_columns_are_kept_for_that_person(client, sandbox, sync, viewer, admin, client_for, api_for):
    sandbox.edit(Resource.objects.get(name="alpha").arn, tags={"<i>": "<b>", "ManagedBy": "terraform"})
    sync(full=True)
    Census.objects.create(group=Resource.objects.get(name="login", cluster__name="alpha"), running=2)
    chosen = client.post("/clusters/columns/?q=a", {"column": ["running", "ami", "owner"], "tag": "<i>"})
    assert chosen.url == "/clusters/?q=a"
    alpha, beta, _ = exported(client_for(viewer), "/clusters/")
    assert (alpha["Running nodes"], beta["Running nodes"], alpha["Tag <i>"]) == ("2", "", "<b>")
    assert alpha["Owner"].startswith("terraform")
    assert alpha["AMI"].startswith("ami-")
    page = client.get("/clusters/").text
    assert ("&lt;b&gt;" in page, "<b>" in page, "not known" in page) == (True, False, True)
    assert "Running nodes" not in exported(client_for(admin), "/clusters/")[0]

    api = api_for(viewer)
    assert api.put("columns", {"kind": "queue", "columns": ["ami"]}).status_code == 422
    kept = api.put("columns", {"kind": "queue", "columns": ["owner"]}).json()
    assert kept == {"cluster": ["running", "ami", "owner", "tag:<i>"], "node_group": [], "queue": ["owner"]}
    assert exported(client, "/queues/")[0]["Owner"].startswith("terraform")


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


def test_names_sort_and_filter_in_any_letter_case(sandbox, account, sync):
    for name in ("beta", "Alpha", "Gamma", "delta"):
        sandbox.add_cluster(name)
    sync()
    rows = ResourceFilter({"account": "RESEARCH"}, Resource.objects.all()).qs
    first = paginate(rows, ["name"], size=2)
    names = [each.name for each in first.items + paginate(rows, ["name"], first.next).items]
    if connection.vendor == "sqlite":  # PostgreSQL follows the database's own collation.
        assert names == ["Alpha", "beta", "delta", "Gamma"]
    assert [each.name for each in ResourceFilter({"cluster": "gamma"}, rows).qs] == ["Gamma"]


def test_an_ami_is_whole_and_an_empty_added_column_is_hidden(client):
    page = client.post("/node-groups/columns/", {"column": ["ami", "owner"]}, follow=True)
    assert f'<td class="lines">{AMI}</td>' in page.text
    assert "Owner" not in [column.label for column in page.context["columns"]]
    assert "no row on this page has a value: Owner" in words(page)
    assert "Owner" in exported(client, "/node-groups/")[0]
