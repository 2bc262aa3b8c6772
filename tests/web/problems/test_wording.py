"""What a problem's row and page say, and finding it by those words."""

from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.models import Location, Problem, Resource
from pcsdash.fleet.problems import Finding, reconcile
from tests.support.pages import page_of, words


@pytest.fixture
def cluster(sandbox, account, sync):
    arn = sandbox.add_cluster("cryo-em")
    sandbox.add_queue(arn, "viz", [sandbox.add_node_group(arn, "gpu", scaling=(0, 0))])
    sandbox.add_node_group(arn, "cpu", status="UPDATE_FAILED")
    sync()
    evaluate_all()
    return arn


@pytest.fixture
def client(cluster, client_for, viewer):
    return client_for(viewer)


def report(code, message, name=None):
    resource = Resource.objects.filter(name=name).first()
    reconcile(code, Location.objects.get(), [Finding(code, message, resource)])


def test_a_problem_that_stops_jobs_says_so_and_keeps_its_severity(client, api_for, viewer):
    pk = Problem.objects.get(code="QueueWithoutCapacity").pk
    assert "can run no job Jobs stopped" in words(client.get(f"/problems/{pk}/"))
    assert "Jobs stopped Queue cryo-em / viz" in words(client.get("/problems/?severity=warning"))
    assert api_for(viewer).get(f"problems/{pk}").json()["severity"] == "warning"


def test_search_finds_the_words_of_titles(client):
    report("LaunchesFailing", "No capacity.", "gpu")
    report("VcpuQuotaTooLow", "They need 768 vCPUs.")

    def found(text):
        return [each.code for each in client.get("/problems/", {"q": text}).context["page"].items]

    for text, codes in {
        "cannot launch": ["LaunchesFailing"],
        "Failed to update": ["UPDATE_FAILED"],
        "cryo-em / viz": ["QueueWithoutCapacity"],
        "Node group cryo-em / gpu cannot launch nodes": ["LaunchesFailing"],
        "Region us-east-1 of research has too low a vCPU quota": ["VcpuQuotaTooLow"],
        "cannot launch rockets": [],
        "/ /": [],
    }.items():
        assert found(text) == codes, text


def test_a_row_says_each_thing_once_and_links_to_its_resource(client, cluster):
    report(
        "BaselineDeparture", "Cluster cryo-em departs from the baseline “Prod”. Prolog is not set.", "cryo-em"
    )
    report("Novel", "It is odd. Nobody knows why.", "cryo-em")
    page = client.get("/problems/")
    text = words(page)
    assert "baseline “Prod” BaselineDeparture · Prolog is not set." in text
    assert "It is odd Novel · Nobody knows why." in text
    assert "cannot be updated UpdatesBlocked · Node group cpu is UPDATE_FAILED." in text
    assert f'href="{page_of(cluster)}"' in page.text


@pytest.mark.parametrize(("count", "standing"), [(4, "near"), (5, "at or over"), (6, "at or over")])
def test_a_quota_that_is_reached_is_not_called_near(client, count, standing):
    report("NearClusterQuota", f"There are {count} clusters in us-east-1, and the quota is 5.")
    assert f"is {standing} the quota of clusters" in words(client.get("/problems/", {"q": standing}))


def test_no_change_is_claimed_only_for_the_time_that_was_watched(client):
    url = f"/problems/{Problem.objects.get(code='QueueWithoutCapacity').pk}/"
    hour_ago = timezone.now() - timedelta(hours=1)
    for first_read, said in (
        (hour_ago, f"has watched this region only since {hour_ago:%Y-%m-%d %H:%M} UTC"),
        (hour_ago - timedelta(days=1), "saw no change to this cluster in the 24 hours"),
        (None, "had not read this region"),
    ):
        Location.objects.update(imported_at=first_read)
        assert said in words(client.get(url))
