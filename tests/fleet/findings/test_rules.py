from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from pcsdash.cli.sync import sync as sync_command
from pcsdash.fleet.findings import rules
from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.findings.known_errors import known_error
from pcsdash.fleet.models import Location, Problem, Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.sandbox.demo import load_samples
from tests.support.calendar import end_of_life


@pytest.fixture
def found(account, sync, settings):
    """Syncs and evaluates, and gives the open findings as {(code, resource's name): problem}."""
    settings.END_OF_LIFE = end_of_life()

    def look():
        assert not sync(full=True)
        evaluate_all()
        problems = Problem.objects.open().filter(source="findings")
        assert all(problem.advice for problem in problems)
        return {(problem.code, problem.resource and problem.resource.name): problem for problem in problems}

    return look


def test_the_samples_raise_no_alarm_but_for_versions_that_are_truly_over(
    sandbox, found, settings, monkeypatch
):
    load_samples(sandbox)
    assert found() == {}
    assert not Problem.objects.exists()

    settings.END_OF_LIFE = {}
    monkeypatch.setattr(timezone, "now", lambda: datetime(2026, 12, 25, tzinfo=UTC))
    evaluate_all()
    assert set(Problem.objects.values_list("code", "resource__name")) == {
        ("SlurmEndOfLife", name) for name in ("terraform-recipe", "license-recipe", "open-ondemand")
    }


@pytest.mark.parametrize(
    ("days_left", "expected"),
    [
        (91, []),
        (90, [("SlurmNearEndOfLife", "warning")]),
        (0, [("SlurmNearEndOfLife", "warning")]),
        (-1, [("SlurmEndOfLife", "warning")]),
        (-367, [("SlurmGraceOver", "error")]),
    ],
)
def test_a_version_is_a_problem_from_90_days_before_its_end(
    sandbox, found, settings, monkeypatch, days_left, expected
):
    sandbox.add_cluster("old", version="25.05")
    sandbox.add_cluster("stopped", version="25.05", status="SUSPENDED")
    sandbox.add_cluster("future", version="31.05")
    found()
    noon = datetime(2027, 1, 15, 12, tzinfo=UTC)
    monkeypatch.setattr(timezone, "now", lambda: noon)
    settings.END_OF_LIFE = end_of_life({"25.05": days_left, "25.11": -1})
    evaluate_all()
    problems = Problem.objects.filter(source="findings")
    assert list(problems.values_list("code", "severity")) == expected
    assert all("Upgrade to Slurm 26.05:" in problem.advice for problem in problems)


def test_a_transition_is_stuck_once_it_has_been_seen_for_30_minutes(sandbox, found):
    arn = sandbox.add_cluster("slow", status="UPDATING")
    assert found() == {}
    Resource.objects.update(status_since=timezone.now() - timedelta(minutes=25))
    assert found() == {}

    # Nothing has been read for an hour, so nobody knows.
    hour = timedelta(hours=1)
    Resource.objects.update(status_since=F("status_since") - hour, read_at=F("read_at") - hour)
    Location.objects.update(synced_at=F("synced_at") - hour)
    evaluate_all()
    assert not Problem.objects.exists()

    assert set(found()) == {("StuckInTransition", "slow")}
    sandbox.edit(arn, status="ACTIVE")
    assert found() == {}


def test_a_queue_has_no_capacity_only_if_none_of_its_groups_has(sandbox, found):
    cluster = sandbox.add_cluster("genomics")
    off = sandbox.add_node_group(cluster, "off", scaling=(0, 0))
    idle = sandbox.add_node_group(cluster, "idle", scaling=(0, 4))
    for name, groups in {"dead": [off], "mixed": [off, idle], "bare": []}.items():
        sandbox.add_queue(cluster, name, groups)
    problems = found()
    assert set(problems) == {("QueueWithoutCapacity", "dead"), ("QueueWithoutCapacity", "bare")}
    assert "off has a maximum of 0" in problems["QueueWithoutCapacity", "dead"].message

    sandbox.edit(off, scaling=(0, 1))
    assert set(found()) == {("QueueWithoutCapacity", "bare")}
    sandbox.edit(cluster, status="SUSPENDED")
    assert found() == {}


def test_two_default_queues_are_found_however_they_are_spelt(sandbox, found):
    cluster = sandbox.add_cluster("genomics")
    groups = [sandbox.add_node_group(cluster, "compute")]
    sandbox.add_queue(cluster, "batch", groups, settings={"Default": "YES"})
    sandbox.add_queue(cluster, "long", groups, settings={"Default": "NO"})
    short = sandbox.add_queue(cluster, "short", groups, settings={"default": "yes"})
    assert "batch and short each" in found()["SeveralDefaultQueues", "genomics"].message
    sandbox.remove(short)
    assert found() == {}


def test_a_failed_child_is_named_on_the_cluster_that_it_blocks(sandbox, found):
    cluster = sandbox.add_cluster("genomics")
    sandbox.add_node_group(cluster, "gpu", status="CREATE_FAILED")
    [first] = found().values()
    assert (first.code, first.resource.name) == ("UpdatesBlocked", "genomics")

    sandbox.add_node_group(cluster, "spot", status="UPDATE_FAILED")
    [second] = found().values()
    assert second.pk == first.pk
    assert "gpu is CREATE_FAILED and node group spot is UPDATE_FAILED" in second.message


def test_a_quota_is_close_with_one_place_left_and_unknown_once_passed(sandbox, found):
    warned = []
    for number in range(1, 7):
        sandbox.add_cluster(f"cluster-{number}")
        warned.append(("NearClusterQuota", None) in found())
    assert warned == [False, False, False, True, True, False]


def test_quotas_within_a_cluster(sandbox, found):
    cluster = sandbox.add_cluster("full", tags={f"key{n}": "" for n in range(45)})
    for number in range(9):
        group = sandbox.add_node_group(cluster, f"group-{number}", scaling=(29 * (number == 0), 29))
        sandbox.add_queue(cluster, f"queue-{number}", [group])
    codes = {"NearNodeGroupQuota", "NearQueueQuota", "NearTagQuota", "NearInstanceLimit"}
    assert set(found()) == {(code, "full") for code in codes}


def test_the_sync_command_evaluates_the_rules(sandbox, account):
    sandbox.add_queue(sandbox.add_cluster("genomics"), "bare")
    assert CliRunner().invoke(sync_command).exit_code == 0
    assert Problem.objects.open().filter(code="QueueWithoutCapacity").count() == 1


def test_nothing_is_written_when_nothing_has_changed(sandbox, found):
    for number in range(4):
        sandbox.add_queue(sandbox.add_cluster(f"cluster-{number}"), f"bare-{number}")
    assert len(found()) == 5
    sandbox.calls.clear()
    with CaptureQueriesContext(connection) as queries:
        evaluate_all()
    assert [query["sql"].split()[0] for query in queries] == ["SELECT"] * 4
    assert sandbox.calls == []


@pytest.mark.parametrize(
    ("code", "message", "fix"),
    [
        (
            "X",
            "UpdateCluster failed. The Slurm custom settings of the cluster might be incompatible.",
            "logs",
        ),
        ("IamInstanceProfileNotFound", "", "deleted first"),
        ("ValidationException", "Instance Profile nodes cannot be found. (Service: Iam)", "profile's ARN"),
        ("ValidationException", "Scheduler version not found: type=SLURM, version=23.11", "end of life"),
        ("ValidationException", "1 or more required parameters are missing", "security group"),
        ("SUSPENDED", "Cluster old is SUSPENDED.", "new cluster"),
    ],
)
def test_a_known_error_has_its_fix(code, message, fix):
    assert fix in known_error(code, message).fix


def test_other_errors_are_not_guessed_at():
    assert (
        known_error("UpdatesBlocked", "Cluster a cannot be updated while queue b is UPDATE_FAILED: x") is None
    )


def test_the_released_way_to_run_the_rules_still_works():
    now = timezone.now()
    cluster = rules.Member(1, Kind.CLUSTER, "pcs_1", "hpc", "ACTIVE", now, now, {})
    queue = rules.Member(2, Kind.QUEUE, "pcs_2", "bare", "ACTIVE", now, now, {})
    (fault,) = rules.faults_of(
        rules.Region("us-east-1", [rules.Family(cluster, [], [queue])], now.date(), {})
    )
    assert (fault.member, fault.code) == (queue, "QueueWithoutCapacity")
