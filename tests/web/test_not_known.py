"""What pcsdash has not read, or cannot read now, never looks like all being well."""

import csv

from pcsdash.fleet.models import Problem
from pcsdash.sandbox import Fault
from tests.support.pages import page_of, words


def test_a_status_says_whether_it_was_so_when_first_read(sandbox, account, sync, client_for, viewer):
    client, old = client_for(viewer), sandbox.add_cluster("genomics", status="UPDATE_FAILED")
    sync()
    assert "Status since Before it was first read" in words(client.get(page_of(old)))
    problem = Problem.objects.get(code="UPDATE_FAILED")
    assert "already like this when pcsdash first read it" in words(client.get(f"/problems/{problem.pk}/"))
    sandbox.client().update_cluster(clusterIdentifier="genomics", slurmConfiguration={})
    sandbox.settle()
    sync()
    assert "Before it was first read" not in words(client.get(page_of(old)))


def test_other_pages_say_that_aws_cannot_be_read(sandbox, account, sync, client_for, viewer):
    client, arn = client_for(viewer), sandbox.add_cluster("genomics", status="UPDATE_FAILED")
    sync()
    sandbox.inject(Fault.DENIED, "ListClusters")
    sync()
    problem = Problem.objects.get(code="UPDATE_FAILED")
    assert "Status now Not known" in words(client.get(f"/problems/{problem.pk}/"))
    assert "This may be out of date" in words(client.get(page_of(arn) + "history/"))
    assert "Not known" in words(client.get("/search/?q=astro"))


def test_a_csv_gives_no_count_of_what_could_not_be_listed(sandbox, account, sync, client_for, viewer):
    sandbox.add_node_group(sandbox.add_cluster("genomics"), "compute")
    sandbox.inject(Fault.DENIED, "ListComputeNodeGroups")
    sync()
    text = client_for(viewer).get("/clusters/?format=csv").getvalue().decode("utf-8-sig")
    (row,) = csv.DictReader(text.splitlines())
    assert (row["Groups"], row["Queues"]) == ("not known", "0")
