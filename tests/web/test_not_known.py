"""What pcsdash has not read, or cannot read now, never looks like all being well."""

import csv
from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.celery import DEFAULT_QUEUE
from pcsdash.changes.baselines.checking import check_moved
from pcsdash.fleet import triage
from pcsdash.fleet.models import Location, Problem, Pulse, Resource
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


def test_no_page_says_none_of_what_could_not_be_listed(sandbox, account, sync, client_for, viewer):
    sandbox.add_node_group(sandbox.add_cluster("genomics"), "compute")
    sandbox.inject(Fault.DENIED, "ListComputeNodeGroups")
    sync()
    client = client_for(viewer)
    for url in ("/node-groups/images/", "/node-groups/?cluster=genomics", "/search/?q=compute"):
        assert "Not known pcsdash has read nothing that matches" in words(client.get(url)), url
    assert "Running now Not known" in words(client.get("/capacity/"))
    assert "Known: 0 node groups" in words(client.get("/"))


def test_nothing_is_green_under_the_stopped_banner(sandbox, account, sync, client_for, operator, settings):
    sandbox.add_cluster("genomics")
    sync()
    client = client_for(operator)
    baseline = client.post("/baselines/new/clusters/", {"baseline-name": "off", "cli_filter": "off"}).url
    check_moved()
    claims = {"/": "No open problems", "/aws-accounts/": "Up to date", baseline: "Nothing departs"}
    assert all(claim in words(client.get(url)) for url, claim in claims.items())

    stopped = timezone.now() - timedelta(seconds=settings.SYNC_SECONDS + 3 * settings.WATCH_SECONDS + 16)
    Pulse.objects.create(queue=DEFAULT_QUEUE, at=stopped)
    Location.objects.update(synced_at=stopped)
    for url, claim in claims.items():
        page = client.get(url)
        assert ("Sync has stopped" in page.text, claim in words(page)) == (True, False), url


def test_muted_problems_are_not_called_no_error(sandbox, account, sync, client_for, operator):
    sandbox.add_cluster("genomics", status="UPDATE_FAILED")
    sync()
    triage.mute(operator, Problem.objects.get(), timezone.now() + timedelta(hours=1), "Known")
    for url in ("/", "/incidents/", "/problems/"):
        text = words(client_for(operator).get(url))
        assert ("Every open problem is muted" in text, "AWS reports no error" in text) == (True, False), url


@pytest.mark.parametrize("call", ["ListComputeNodeGroups", "GetComputeNodeGroup", "ListTagsForResource"])
def test_what_a_full_sync_missed_is_read_by_the_next_sync(sandbox, account, sync, call):
    group = sandbox.add_node_group(sandbox.add_cluster("genomics"), "compute")
    sync()
    sandbox.client().tag_resource(resourceArn=group, tags={"team": "astro"})
    sandbox.inject(Fault.DENIED, call)
    assert sync(full=True)
    sandbox.clear_faults()
    assert not sync()
    assert Resource.objects.get(arn=group).spec["tags"] == {"team": "astro"}
