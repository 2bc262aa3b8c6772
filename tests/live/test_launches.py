from datetime import timedelta

import pytest
from django.apps import apps
from django.utils import timezone

from pcsdash.fleet.models import Problem
from pcsdash.live import scaling_log
from pcsdash.live.console import _match
from pcsdash.live.models import Survey
from tests.support.pages import page_of, words

NO_CAPACITY = ("LAUNCH_FAILED", "INSUFFICIENT_CAPACITY")


def ago(*minutes):
    return [timezone.now() - timedelta(minutes=each) for each in minutes]


def problems():
    return {problem.code: problem for problem in Problem.objects.open()}


@pytest.fixture
def gpu(fleet, sandbox, sync, survey):
    """A node group in a cluster whose scaling log is on."""
    arn = sandbox.add_node_group(fleet.cluster, "gpu", scaling=(0, 4), instance_types=["p5.48xlarge"])
    sandbox.add_log_delivery(fleet.cluster, "PCS_SCALING_LOGS")
    sync()
    survey(topics=["logs"])
    return arn


@pytest.fixture
def poll(survey):
    def run():
        survey(again=True, topics=["scaling"])
        survey(again=True, topics=["console"])
        return problems()

    return run


def test_repeated_failures_open_a_problem_until_a_launch_succeeds(gpu, sandbox, poll, client_for, viewer):
    first, *others = ago(*range(130, -1, -10))
    sandbox.log_scaling(gpu, *NO_CAPACITY, first, others[-1])
    assert poll() == {}
    sandbox.log_scaling(gpu, *NO_CAPACITY, *ago(*range(1, 13)))  # delivered after a later record was read
    sandbox.behaviour.page_size = 5
    for _ in range(2):
        problem = poll()["LaunchesFailing"]
        assert problem.message.startswith(f"No capacity for p5.48xlarge, 14 times since {first:%H:%M} UTC")
    assert (problem.resource.arn, "other zones" in problem.advice) == (gpu, True)
    assert problem.message in words(client_for(viewer).get(page_of(gpu)))
    assert sandbox.calls[-1].params["startTime"] > ago(20)[0].timestamp() * 1000
    sandbox.set_demand(gpu, 1)
    assert poll() == {}


def test_a_group_on_a_capacity_block_is_not_told_to_reserve_capacity(gpu, sandbox, sync, poll):
    sandbox.add_capacity_block(gpu, 4, *ago(60, -6000))
    sandbox.log_scaling(gpu, *NO_CAPACITY, *ago(1, 2, 3))
    sync(full=True)
    assert poll()["LaunchesFailing"].advice.startswith("The group launches only into its reservation.")


def test_a_backlog_is_read_in_parts_and_opens_nothing_that_has_cleared(gpu, sandbox, survey, monkeypatch):
    monkeypatch.setattr(scaling_log, "RECORDS_PER_READ", 5)
    sandbox.log_scaling(gpu, *NO_CAPACITY, *ago(*range(60, 68)))
    sandbox.log_scaling(gpu, "ACTIVE", "BOOTSTRAP_SUCCESS", *ago(50))
    sandbox.log_scaling(gpu, "LAUNCH_FAILED", "A_NEW_CODE", *ago(40, 30, 20))
    while Survey.due().filter(topic="scaling").exists():
        survey(topics=["scaling"])
    (problem,) = Problem.objects.all()
    assert problem.message.startswith("EC2 could not launch p5.48xlarge, 3 times since")


def test_the_cause_of_a_failed_boot_is_named_and_only_its_line_is_stored(gpu, fleet, sandbox, poll):
    sandbox.set_console_output(fleet.compute, "")
    sandbox.set_boot(fleet.compute, "churn")
    sandbox.behaviour.churn_seconds = 3600
    assert "AMI" not in poll()["LaunchesFailing"].message
    line = "cloud-init: pcs_bootstrap_init.sh: No such file or directory"
    sandbox.set_console_output(fleet.compute, f"password=hunter2\r\n{line}\r\nafterwards")
    assert "Its AMI lacks the PCS agent." in poll()["LaunchesFailing"].message
    poll()
    assert sandbox.count("GetConsoleOutput") == 2
    stored = str([list(model._base_manager.values()) for model in apps.get_models()])
    assert (line in stored, "hunter2" in stored, "afterwards" in stored) == (True, False, False)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("nvidia-smi not found!\nJob for slurmd.service failed", "no_gpu_driver"),
        ("Job for slurmd.service failed", "slurmd_failed"),
        ("nvidia-smi not found!\nRegistration timeout (600 seconds) reached", "register_timeout"),
        ("nvidia-smi not found!", ""),
    ],
)
def test_a_missing_driver_is_the_cause_only_if_slurmd_failed(output, cause):
    assert _match(output)["cause"] == cause


def test_with_the_log_off_that_is_why_the_cause_is_unknown_until_a_console_names_it(fleet, sandbox, survey):
    sandbox.set_boot(fleet.compute, "churn")
    sandbox.behaviour.churn_seconds = 3600
    for topic in ("logs", "instances"):
        survey(topics=[topic])
    advice = problems()["NodesChurning"].advice
    assert advice.startswith("The cluster's scaling log is off. That is why the cause is unknown.")
    for topic in ("console", "instances"):
        survey(again=True, topics=[topic])
    assert "It was not allowed to register with PCS." in problems()["NodesChurning"].advice
    assert sandbox.count("FilterLogEvents") == 0


def test_each_denied_reader_gives_a_notice_and_no_problem(
    gpu, fleet, sandbox, sync, survey, client_for, viewer
):
    sandbox.add_capacity_block(gpu, 1, *ago(600, -60))
    sandbox.set_boot(fleet.compute, "churn")
    sandbox.log_scaling(gpu, *NO_CAPACITY, *ago(3, 2, 1))
    sync(full=True)
    survey()
    assert {"LaunchesFailing", "CapacityBlockEnding"} <= problems().keys()
    denied = ["FilterLogEvents", "GetConsoleOutput", "GetServiceQuota", "DescribeCapacityReservations"]
    sandbox.inject("denied", denied)
    survey(again=True)
    page = words(client_for(viewer).get(page_of(fleet.cluster, "nodes")))
    assert (page.count("Not permitted"), list(problems())) == (4, ["NodesChurning"])
