import os
import re
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from pcsdash.changes import actions, planning
from pcsdash.fleet.models import Problem
from pcsdash.live import surveys, tasks
from pcsdash.live.models import Survey
from pcsdash.web.live.chart import BOTTOM, LEFT, RIGHT, TOP, chart_of
from tests.support.pages import page_of, queries_for, words

CALLS = {
    "instances": "DescribeInstances",
    "capacity": "GetMetricData",
    "logs": "DescribeDeliverySources",
    "slurm": "GetSecretValue",
}


def states(panels):
    return {topic: reading["state"] for topic, reading in panels["readings"].items()}


@pytest.mark.parametrize("topic", CALLS)
def test_a_denied_action_is_said_in_its_panel_alone(
    fleet, slurm_view, live, sandbox, client_for, viewer, topic
):
    sandbox.set_boot(fleet.compute, "churn")
    live()
    sandbox.inject("denied", CALLS[topic])
    assert states(live()) == dict.fromkeys(CALLS, "ok") | {topic: "denied"}
    tabs = (page_of(fleet.cluster, tab) for tab in ("jobs", "nodes", "connections"))
    page = " ".join(words(client_for(viewer).get(url)) for url in tabs)
    assert page.count("Not permitted") == 1
    assert re.search(f"pcsdash needs \\w+:{CALLS[topic]}", page)
    expected = [] if topic == "instances" else ["NodesChurning"]
    assert [problem.code for problem in Problem.objects.open()] == expected


def test_a_failed_read_keeps_what_was_read_and_says_how_old_it_is(fleet, live, sandbox, client_for, viewer):
    before = live()
    sandbox.inject("5xx", "DescribeInstances")
    after = live()
    assert (states(after)["instances"], after["groups"]) == ("failed", before["groups"])
    assert "Could not read instances. The data shown is from" in words(
        client_for(viewer).get(page_of(fleet.cluster, "nodes"))
    )
    assert not Problem.objects.exists()


def test_billed_calls_are_made_only_for_a_cluster_that_is_looked_at(
    fleet, slurm_view, sandbox, survey, client_for, viewer
):
    def billed():
        survey()
        return sandbox.count("GetMetricData"), sandbox.count("GetSecretValue")

    client, page = client_for(viewer), page_of(fleet.cluster)
    sandbox.calls.clear()
    assert f'hx-post="{page}live/?topic=instances&amp;topic=slurm"' in client.get(page).text
    assert sandbox.calls == []
    assert billed() == (0, 0)
    for _ in range(3):
        assert client.post(f"{page}live/").status_code == 204
        assert billed() == (1, 1)
    assert f'hx-post="{page}live/' not in client.get(page).text
    Survey.objects.update(tried_at=timezone.now() - timedelta(hours=1))
    assert billed() == (1, 1)
    client.post(f"{page}live/")
    assert billed() == (2, 2)
    Survey.objects.update(tried_at=timezone.now() - timedelta(hours=1))
    client.post(f"{page}live/?topic=slurm")
    assert billed() == (2, 3)


def test_a_survey_is_read_by_one_worker_and_taken_over_when_it_dies(fleet, sandbox):
    surveys.tidy()
    key = Survey.objects.get(topic="instances").key
    assert Survey.claim(key)
    tasks.survey(key)
    assert sandbox.count("DescribeInstances") == 0
    Survey.objects.update(leased_until=timezone.now())
    tasks.survey(key)
    tasks.survey(key)
    assert sandbox.count("DescribeInstances") == 1


def test_the_cluster_page_takes_no_more_queries_for_more_groups(
    fleet, slurm_view, live, sandbox, sync, client_for, admin
):
    client, page = client_for(admin), page_of(fleet.cluster)
    live()
    before = queries_for(client, page)
    for number in range(5):
        sandbox.add_node_group(fleet.cluster, f"more-{number}", scaling=(2, 2))
    sync()
    live()
    assert queries_for(client, page) == before


def test_the_chart_shows_capacity_and_marks_only_changes_in_scope(
    fleet, live, sandbox, sync, work, admin, other_account, account, make_user, client_for
):
    other = sandbox.add_cluster("theirs", account=other_account.id)
    sync()
    now = timezone.now()
    sandbox.set_capacity_history(
        fleet.cluster, [(now - timedelta(days=2), 40, 30), (now - timedelta(hours=5), 8, 2)]
    )
    for arns, reason in (([fleet.compute], "Ours <alone>"), ([fleet.queue, other], "Shared")):
        patches = {fleet.row(arn): {"tags": {"a": "b"}} for arn in arns}
        actions.apply(admin, planning.plan_update(admin, patches, reason), acknowledge=True)
    work()
    points = live()["capacity"]
    assert {"actual": 40, "used": 30, "idle": 10}.items() <= points[0].items()

    def chart(user):
        return re.search(
            r'(?s)<svg class="chart".*?</svg>', client_for(user).get(page_of(fleet.cluster, "nodes")).text
        )[0]

    assert chart(admin).count("chart-mark") == 2
    local = chart(make_user("local", "viewer", account))
    assert (local.count("chart-mark"), "Ours &lt;alone&gt;" in local, "style" in local) == (1, True, False)


def test_the_chart_is_to_scale_and_leaves_gaps_empty():
    now = timezone.now()
    day_ago, just_now = now.timestamp() - 86400, now.timestamp() - 300
    points = [
        {"time": day_ago, "actual": 40, "used": 20, "idle": 20},
        {"time": just_now, "actual": 0, "used": 0, "idle": 0},
    ]
    chart = chart_of(points, [], now)
    assert chart.actual == f"M{LEFT},{TOP} {LEFT + 2},{TOP}M{RIGHT - 2},{BOTTOM} {RIGHT},{BOTTOM}"
    assert chart.used.startswith(f"M{LEFT},{(TOP + BOTTOM) // 2} ")
    assert [level for _, level in chart.levels] == [0, 20, 40]
    assert chart_of(points, [], now + timedelta(days=2)) is None


def test_log_delivery_says_where_each_log_goes(fleet, live, sandbox, sync):
    sandbox.add_log_delivery(fleet.cluster, "PCS_SCHEDULER_LOGS")
    sandbox.add_log_delivery(fleet.cluster, "PCS_JOBCOMP_LOGS", "arn:aws:s3:::our-logs")
    sandbox.add_log_delivery(sandbox.add_cluster("other"), "PCS_SCALING_LOGS")
    sandbox.edit(fleet.cluster, version="25.05")
    sandbox.behaviour.page_size = 1
    sync()
    scheduler, jobs, audit, scaling = live()["logs"]
    assert scheduler["destinations"][0]["url"].endswith(
        "log-group/$252Faws$252Fvendedlogs$252Fpcs$252Fgenomics"
    )
    assert jobs["destinations"][0]["url"].endswith("amazon.com/s3/buckets/our-logs?region=us-east-1")
    assert (audit["needs_version"], audit["commands"], scaling["destinations"]) == ("25.11", "", [])


def test_the_commands_shown_turn_a_log_on(live, require_program):
    path = f"{Path(require_program('aws')).parent}{os.pathsep}{os.environ['PATH']}"
    commands = live()["logs"][-1]["commands"]
    done = subprocess.run(
        ["bash", "-ec", commands], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    scaling = live()["logs"][-1]
    assert ([each["name"] for each in scaling["destinations"]], scaling["commands"]) == (
        ["/aws/vendedlogs/pcs/genomics/scaling"],
        "",
    )


def test_a_source_with_no_delivery_is_off_and_is_used_again(fleet, live, sandbox):
    sandbox.client("logs").put_delivery_source(
        name="left", resourceArn=fleet.cluster, logType="PCS_SCALING_LOGS"
    )
    commands = live()["logs"][-1]["commands"]
    assert ("put-delivery-source" in commands, "--delivery-source-name left" in commands) == (False, True)


def test_the_login_node_panel_has_the_endpoints_the_secret_and_the_procedure(
    fleet, sandbox, client_for, viewer
):
    document = sandbox.document(fleet.cluster)
    panel = re.search(
        r'(?s)id="login-node".*?</section>',
        client_for(viewer).get(page_of(fleet.cluster, "connections")).text,
    )[0]
    assert len(document["endpoints"]) > 1
    for endpoint in document["endpoints"]:
        assert endpoint["privateIpAddress"] in panel
        assert f"port {endpoint['port']}" in panel
    assert document["slurmConfiguration"]["authKey"]["secretArn"] in panel
    assert "working-with_login-nodes_standalone.html" in panel
