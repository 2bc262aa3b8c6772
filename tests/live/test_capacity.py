import csv
from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.models import Problem, Resource
from pcsdash.live import hours, usage
from pcsdash.live.models import DailyUsage
from pcsdash.web.live import capacity
from tests.support.pages import queries_for, words

TOPICS = ["instances", "sizes", "usage"]


@pytest.fixture
def gpu(account, sandbox, sync):
    """For ten days, one cluster has run two GPU nodes, one of them idle, and another has run nothing."""
    then = timezone.now() - timedelta(days=10)
    busy = sandbox.add_cluster("busy", tags={"team": "ml"}, createdAt=then)
    group = sandbox.add_node_group(
        busy, "gpu", scaling=(2, 4), instance_types=["p5.48xlarge"], createdAt=then
    )
    sandbox.set_capacity_history(busy, [(then, 2, 1)])
    sandbox.add_cluster("quiet", createdAt=then)
    sync()
    return group


def test_hours_are_totalled_and_gaps_are_not_zeroes(gpu, survey, api_for, client_for, viewer, outsider):
    api = api_for(viewer)
    unread = api.get("capacity/usage").json()
    assert (unread["total"]["node_hours"], unread["total"]["gpu_hours"], unread["ran_nothing"]) == (
        None,
        None,
        [],
    )
    for _ in range(2):
        survey(again=True, topics=TOPICS)
    (row,) = api.get("capacity").json()["items"]
    expected = {"arn": gpu, "running": 2, "minimum": 2, "maximum": 4, "vcpus": 384, "gpus": 16}
    assert (expected | {"purchase_option": "ONDEMAND"}).items() <= row.items()
    assert row["gpu_hours"] == pytest.approx(16 * 0.75, abs=0.5)
    found = api.get("capacity/usage").json()
    day = found["days"][0]
    assert (len(found["days"]), day["node_hours"], day["idle_share"], day["gpu_hours"]) == (7, 48, 0.5, None)
    assert [(each["name"], bool(each["node_hours"])) for each in found["by_tag"]] == [
        ("ml", True),
        ("", False),
    ]
    assert found["by_account"][0]["node_hours"] == found["total"]["node_hours"]
    assert [[each["name"] for each in found[key]] for key in ("ran_nothing", "always_on")] == [
        ["quiet"],
        ["gpu"],
    ]
    assert len(api.get("capacity/usage", days=30, cluster_tag="team=ml").json()["clusters"]) == 1
    assert api.get("capacity", days=9).status_code == 422
    assert api_for(outsider).get("capacity/usage").json()["clusters"] == []
    page = client_for(viewer).get("/capacity/")
    assert "2 nodes 384 vCPUs, 16 GPUs" in words(page)
    assert ("48 hours, 50% idle" in page.text, ": no data" in page.text) == (True, True)


def test_csv_and_prometheus_have_the_same_figures(gpu, survey, client_for, viewer, settings):
    client, settings.METRICS_TOKEN = client_for(viewer), "token"

    def scrape():
        return client.get("/metrics", headers={"Authorization": "Bearer token"}).text

    assert "pcsdash_node_group_running{" not in scrape()
    survey(again=True, topics=TOPICS)
    labels = (
        'account="111111111111",cluster="busy",node_group="gpu",purchase_option="ONDEMAND",region="us-east-1"'
    )
    assert f"pcsdash_node_group_gpus{{{labels}}} 16.0" in scrape()
    for table, cells in (
        ("", {"arn": gpu, "gpus": "16"}),
        ("clusters", {"name": "busy", "idle_share": "0.5"}),
    ):
        text = client.get("/capacity/", {"format": "csv", "table": table}).getvalue().decode("utf-8-sig")
        assert cells.items() <= next(csv.DictReader(text.splitlines())).items()


def test_a_denied_source_is_named_and_queries_do_not_grow(gpu, sandbox, sync, survey, client_for, viewer):
    sandbox.inject("denied", "GetMetricData")
    survey(again=True, topics=TOPICS)
    client = client_for(viewer)
    assert "pcsdash needs cloudwatch:GetMetricData" in words(client.get("/capacity/"))
    before = queries_for(client, "/capacity/")
    for number in range(3):
        sandbox.add_node_group(sandbox.add_cluster(f"more-{number}"), "compute")
    sync()
    assert queries_for(client, "/capacity/") == before


def test_a_pause_in_counting_is_a_gap_and_old_days_are_deleted(gpu):
    group, start = Resource.objects.get(arn=gpu), usage.midnight(timezone.now().date())
    for minutes in (-10, 5, 5, 600):
        usage.add_instances(group.location, {}, start + timedelta(minutes=minutes))
    covered = DailyUsage.objects.order_by("day").values_list("covered_hours", flat=True)
    assert [round(hours * 60) for hours in covered] == [45 + 10, 5 + 45]
    usage.add_instances(group.location, {}, start + timedelta(days=usage.KEPT_DAYS, hours=12))
    assert DailyUsage.objects.count() == 1


def test_the_real_quotas_decide_the_problems(gpu, sandbox, sync, survey):
    def messages():
        survey(again=True, topics=["sizes", "quotas"])
        evaluate_all()
        return dict(Problem.objects.open().filter(code__contains="Quota").values_list("code", "message"))

    sandbox.set_quota("L-417A185B", 768)
    assert messages() == {}
    sandbox.set_quota("L-417A185B", 767)
    sandbox.behaviour.max_clusters = 3
    assert messages() == {
        "NearClusterQuota": "There are 2 clusters in us-east-1, and the quota is 3.",
        "VcpuQuotaTooLow": "At their maximums, the node groups in us-east-1 need 768 vCPUs of On-Demand P "
        "instances, and the quota is 767.",
    }


def test_the_wait_for_the_next_read_is_no_gap_but_a_stopped_reader_is(gpu, survey, settings, monkeypatch):
    settings.SYNC_SECONDS = 60
    read_at = usage.midnight(timezone.now().date() - usage.DAY) + timedelta(hours=3, minutes=40)

    def today(**later):
        monkeypatch.setattr(timezone, "now", lambda: read_at + timedelta(**later))
        return hours.usage_of(Resource.objects.all(), 7).days[-1]

    today()
    survey(again=True, topics=TOPICS)
    assert (today(hours=6).coverage, today(hours=6).node_hours) == (1, 6)
    assert today(minutes=5).gpu_coverage == today().gpu_coverage
    assert today(hours=8).has_gaps


def test_a_cluster_made_since_the_last_read_has_no_figures(gpu, sandbox, sync, survey):
    survey(again=True, topics=TOPICS)
    sandbox.add_cluster("new")
    sync()
    found = hours.usage_of(Resource.objects.all(), 7)
    assert {each.name: each.node_hours for each in found.clusters}["new"] is None
    assert [each.name for each in found.ran_nothing] == ["quiet"]


def test_the_lists_are_capped_and_show_what_they_are_sorted_by(
    gpu, sandbox, sync, survey, client_for, viewer, monkeypatch
):
    then = timezone.now() - timedelta(days=10)
    wasteful = sandbox.add_cluster("wasteful", createdAt=then)
    sandbox.add_node_group(wasteful, "gpu", scaling=(6, 6), instance_types=["p5.48xlarge"], createdAt=then)
    sandbox.set_capacity_history(wasteful, [(then, 6, 0)])
    sync()
    survey(again=True, topics=TOPICS)
    monkeypatch.setattr(capacity, "_LISTED", 1)
    page = client_for(viewer).get("/capacity/")
    text, idle = words(page), page.context["most_idle"][0].idle_hours
    assert [each.name for each in page.context["ran_nothing"]] == ["wasteful"]
    assert ("quiet" in text, "the CSV has every cluster" in text) == (False, True)
    assert f"Idle hours Idle share GPU-hours wasteful {idle:,.0f} {idle:,.0f} 100%" in text
    assert "p5.48xlarge 6 1,152 48" in text


def test_a_bad_period_is_not_taken_for_an_unread_fleet(gpu, client_for, viewer):
    text = words(client_for(viewer).get("/capacity/?days=9"))
    assert ("Select a valid choice" in text, "once a cluster has been read" in text) == (True, False)
