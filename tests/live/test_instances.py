from dataclasses import replace
from datetime import timedelta

import pytest
from botocore.endpoint import Endpoint
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from pcsdash.aws.instances import Instance, list_instances
from pcsdash.fleet.models import Problem
from pcsdash.live.instances import take_census
from pcsdash.live.models import Census
from pcsdash.sandbox.catalogue import BROKEN_AMI
from tests.support.pages import page_of, words

TEMPLATE = "lt-0a1b2c3d4e5f60001"


def codes():
    return list(Problem.objects.open().filter(source="instances").values_list("code", flat=True))


def test_one_query_counts_a_region_and_no_pcs_call_is_added(fleet, sandbox, sync, survey, client_for, viewer):
    sandbox.add_node_group(sandbox.add_cluster("other"), "more", scaling=(3, 3))
    sandbox.set_demand(fleet.compute, 5)
    sync()
    sandbox.calls.clear()
    survey()
    survey()
    assert sorted(call.operation for call in sandbox.calls) == [
        "DescribeDeliverySources",
        "DescribeImages",
        "DescribeInstanceTypes",
        "DescribeInstances",
        "GetAWSDefaultServiceQuota",
        "GetServiceQuota",
        "GetServiceQuota",
    ]
    client = client_for(viewer)
    assert "compute 5 2 8" in words(client.get(page_of(fleet.cluster, "nodes")))
    page, first = client.get(page_of(fleet.compute)), sandbox.instances(fleet.compute)[0]
    assert "5 running minimum 2, maximum 8" in words(page)
    assert f"{first['InstanceId']} Running {first['InstanceType']} {first['ImageId']}" in words(page)
    assert f"ec2/home?region=us-east-1#InstanceDetails:instanceId={first['InstanceId']}" in page.text


def test_an_unchanged_count_is_not_written_again(fleet, survey):
    survey()
    with CaptureQueriesContext(connection) as queries:
        survey(again=True)
    assert not [query for query in queries if 'INTO "live_census"' in query["sql"]]


@pytest.mark.parametrize("names_custom", [True, False])
@pytest.mark.parametrize(
    "edit",
    [
        {"amiId": "ami-0a1b2c3d4e5f62605"},
        {"customLaunchTemplate": {"id": TEMPLATE, "version": "2"}},
        {"customLaunchTemplate": {"id": "lt-0a1b2c3d4e5f60002", "version": "1"}},
    ],
)
def test_old_nodes_are_counted_until_replaced(
    account, sandbox, sync, survey, api_for, viewer, names_custom, edit
):
    sandbox.behaviour.instances_name_custom_template = names_custom
    group = sandbox.add_node_group(
        sandbox.add_cluster("genomics"),
        "compute",
        scaling=(3, 3),
        createdAt=timezone.now() - timedelta(days=1),
        customLaunchTemplate={"id": TEMPLATE, "version": "1"},
    )

    def old():
        sync(full=True)
        survey(again=True)
        panel = api_for(viewer).get(f"node-groups/{Census.objects.get().pk}/instances").json()
        assert sum(row["old"] for row in panel["instances"]) == panel["count"]["old"]
        return panel["count"]["old"]

    assert old() == 0
    sandbox.edit(group, **edit)
    assert old() == 3
    sandbox.replace_nodes(group, 2)
    assert old() == 1


def test_below_the_minimum_is_a_problem_only_after_half_an_hour(fleet, sandbox, survey):
    sandbox.set_boot(fleet.compute, "never")
    for minutes, expected in ((0, []), (29, []), (31, ["BelowMinimum"])):
        Census.objects.exclude(below_since=None).update(
            below_since=timezone.now() - timedelta(minutes=minutes)
        )
        survey(again=True)
        assert codes() == expected
    sandbox.set_boot(fleet.compute, "normal")
    survey(again=True)
    assert codes() == []


def test_nodes_replaced_again_and_again_are_a_problem_with_the_steps(fleet, sandbox, survey):
    sandbox.set_boot(fleet.compute, "churn")
    survey()
    assert codes() == ["NodesChurning"]
    assert "pcs:RegisterComputeNodeGroupInstance" in Problem.objects.get().advice


@pytest.mark.parametrize(
    ("lives", "is_spot", "churns"),
    [
        ([(58, 44), (40, 25), (20, 5)], False, False),  # short jobs, each followed by the idle time
        ([(20, 18)] * 5, False, False),  # one batch, which ended together
        ([(30, 27), (20, 17), (10, 7)], True, False),  # Spot, taken back
        ([(30, 27), (20, 17), (10, 7)], False, True),
    ],
)
def test_scaling_above_a_steady_minimum_is_not_churn(fleet, lives, is_spot, churns):
    group, now = fleet.row(fleet.compute), timezone.now()
    steady = Instance(
        "i-1", group.aws_id, "running", "c7i.large", "", "", "", is_spot, now - timedelta(days=1), None
    )
    ended = [
        replace(
            steady,
            state="terminated",
            launched_at=now - timedelta(minutes=a),
            ended_at=now - timedelta(minutes=b),
        )
        for a, b in lives
    ]
    take_census(group.location, [steady, steady, *ended], now)
    assert codes() == ["NodesChurning"] * churns


def test_nodes_that_time_out_one_after_another_are_churn_with_no_minimum(fleet):
    group, start = fleet.row(fleet.compute), timezone.now()
    group.spec["scalingConfiguration"]["minInstanceCount"] = 0
    group.save()

    def codes_at(now, *lives):
        """Times are in minutes. EC2 lists only the nodes that ended within the hour."""
        ended = [
            Instance("i-1", group.aws_id, "terminated", "", "", "", "", False, *map(at, life))
            for life in lives
        ]
        take_census(group.location, ended, at(now))
        return [code for code in codes() if code != "BelowMinimum"]  # of the login group

    def at(minutes):
        return start + timedelta(minutes=minutes)

    assert codes_at(65, (0, 30), (1, 31), (32, 62)) == []
    assert codes_at(95, (32, 62), (64, 94)) == ["NodesChurning"]
    assert codes_at(150, (64, 94)) == []
    # A job each hour, and then jobs of different lengths.
    assert codes_at(400, (240, 270), (300, 330), (360, 390)) == []
    assert codes_at(700, (600, 615), (616, 650), (651, 672)) == []


def test_nodes_that_shut_themselves_down_are_churn_although_ec2_gives_no_end_time(fleet):
    """Each lasts 29 minutes, and the polls are five minutes apart."""
    group, start = fleet.row(fleet.compute), timezone.now()
    group.spec["scalingConfiguration"]["minInstanceCount"] = 0
    group.save()
    for minute in range(5, 95, 5):
        nodes = [
            Instance(f"i-{launch}", group.aws_id, state, "", "", "", "", False, launched_at, None)
            for launch in range(0, minute, 29)
            for state in ["terminated" if minute > launch + 29 else "running"]
            for launched_at in [start + timedelta(minutes=launch)]
        ]
        take_census(group.location, nodes, start + timedelta(minutes=minute))
        assert ("NodesChurning" in codes()) == (minute == 90)


def test_the_sandbox_gives_no_end_time_for_a_node_that_shut_itself_down(fleet, sandbox):
    sandbox.behaviour.replacement_seconds = 0
    sandbox.edit(fleet.compute, amiId=BROKEN_AMI)
    sandbox.instances(fleet.compute)
    listed = list_instances(fleet.row(fleet.compute).location.place())
    ended = {(each.end_code, each.ended_at is None) for each in listed if each.has_ended}
    assert ended == {("Client.UserInitiatedShutdown", False), ("Client.InstanceInitiatedShutdown", True)}


def test_a_thousand_instances_are_read_in_small_pages_with_a_long_timeout(
    fleet, sandbox, survey, monkeypatch
):
    timeouts, send = set(), Endpoint.make_request

    def noting(endpoint, operation, request):
        if operation.name == "DescribeInstances":
            timeouts.add(endpoint.http_session._timeout.read_timeout)
        return send(endpoint, operation, request)

    monkeypatch.setattr(Endpoint, "make_request", noting)
    sandbox.edit(fleet.compute, scaling=(1000, 1000))
    survey(topics=["instances"])
    pages = [call.params["MaxResults"] for call in sandbox.calls if call.operation == "DescribeInstances"]
    assert (pages, timeouts) == ([200] * 6, {25})
    assert Census.objects.get(group__arn=fleet.compute).running == 1000
