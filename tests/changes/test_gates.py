"""The health gate over REST, from EC2 and Slurm to the change's state. `test_health` has every rule."""

from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.access.models import Account
from pcsdash.alerts.messages import TOPICS, messages_for
from pcsdash.audit.models import Event
from pcsdash.changes.models import Change, Step
from pcsdash.fleet.models import Evidence, Resource
from pcsdash.live import surveys
from pcsdash.live.models import Survey, Topic
from pcsdash.sandbox.catalogue import AMI, BROKEN_AMI, LAUNCH_TEMPLATES
from tests.support.changes import FILTER_ON, states
from tests.support.gates import poll
from tests.support.pages import words

GOOD = {"amiId": "ami-0a1b2c3d4e5f62605"}
BROKEN = {"amiId": BROKEN_AMI}
SOAK = 2400


@pytest.fixture
def groups(sandbox, account, sync):
    def make(count=2, scaling=(2, 4), **cluster_fields):
        cluster = sandbox.add_cluster("genomics", **cluster_fields)
        born = timezone.now() - timedelta(days=1)
        arns = [
            sandbox.add_node_group(cluster, f"g{n}", scaling=scaling, createdAt=born) for n in range(count)
        ]
        sync()
        return arns

    return make


@pytest.fixture
def follow(desk):
    def after_polls(change, count=1):
        for _ in range(count):
            poll()
        return desk.follow(change)

    return after_polls


@pytest.fixture
def age(sandbox):
    def by(seconds):
        """As if the steps had been written, and every node launched, that much earlier."""
        for step in Step.objects.exclude(ended_at=None):
            span = timedelta(seconds=seconds)
            Step.objects.filter(pk=step.pk).update(
                started_at=step.started_at - span, ended_at=step.ended_at - span
            )
        with sandbox.world() as world:
            for resource in world.resources.values():
                for instance in resource.nodes.instances:
                    instance.launched -= seconds

    return by


def gates(change):
    return [step["gate"] and step["gate"]["state"] for step in change["steps"]]


def alerts():
    events = list(Event.objects.filter(action__in=TOPICS, action__startswith="change.").order_by("pk"))
    return messages_for(events, "")


def test_dying_nodes_halt_the_change_and_a_revert_restores_the_canary(desk, groups, sandbox, follow):
    arns = groups(3)
    sandbox.behaviour.replacement_seconds = 0
    change = follow(desk.run(arns, BROKEN, soak_seconds=SOAK, wave_size=5))
    assert (change["state"], states(change)) == ("failed", ["succeeded", "skipped", "skipped"])
    assert "node group g0 in genomics: 2 new nodes died" in change["note"]
    (alert,) = alerts()
    assert alert.title.startswith("Change failed")
    assert "shut itself down" in alert.body
    assert "failed_before" in desk.do("apply", desk.do("retry", change, 201), 409)["detail"]
    assert desk.carry_out(desk.revert(change))["state"] == "succeeded"
    assert {sandbox.document(arn)["amiId"] for arn in arns} == {AMI}
    poll()
    assert not Evidence.objects.exists()


def test_a_group_that_launches_nothing_fails_after_the_soak(desk, groups, sandbox, follow, age):
    (arn,) = groups(1, scaling=(0, 4))
    sandbox.set_boot(arn, "never")
    change = follow(desk.run(arn, {"scalingConfiguration": {"minInstanceCount": 2}}, soak_seconds=SOAK))
    assert (change["state"], gates(change)) == ("running", ["waiting"])
    age(SOAK)
    assert "runs 0 nodes, and its minimum is 2" in follow(change)["note"]


def test_each_wave_waits_for_the_soak_and_old_nodes_are_shown_until_none_is_left(
    desk, groups, sandbox, follow, age, client_for, viewer
):
    arns = groups(scaling=(3, 3))
    poll()
    change = desk.run(arns, GOOD, soak_seconds=SOAK)
    sandbox.replace_nodes(arns[0], 1)
    change = follow(change)
    assert (states(change), gates(change)) == (["succeeded", "pending"], ["waiting", None])
    assert change["steps"][0]["old_nodes"] == {"left": 2, "total": 3}
    assert "Old nodes: 2 of 3 left" in words(client_for(viewer).get(f"/changes/{change['id']}/"))
    age(SOAK)
    change = follow(change)
    assert (change["state"], gates(change)) == ("running", ["passed", "waiting"])
    for arn in arns:
        sandbox.replace_nodes(arn)
    poll()
    age(SOAK)
    change = follow(change)
    assert (change["state"], [step["old_nodes"] for step in change["steps"]]) == ("succeeded", [None, None])


@pytest.mark.parametrize(("patch", "state"), [(GOOD, "passed"), (BROKEN, "waiting")])
def test_only_slurms_word_that_a_node_joined_ends_the_wait_early(desk, groups, sandbox, follow, patch, state):
    Account.objects.update(slurm_view=True)
    sandbox.behaviour.replacement_seconds, sandbox.behaviour.failed_boot_seconds = 0, 1800
    assert gates(follow(desk.run(groups(1, slurmRest="STANDARD"), patch, soak_seconds=SOAK))) == [state]


def test_an_unproven_gate_pauses_until_a_person_continues(
    desk, groups, sandbox, follow, client_for, operator
):
    sandbox.inject("denied", "DescribeInstances")
    change = follow(desk.run(groups(), GOOD, soak_seconds=SOAK))
    assert (follow(change)["state"], gates(change)) == ("paused", ["unproven", None])
    assert [alert.title for alert in alerts()] == [f"Change needs a decision: change {change['id']}"]
    page = words(client_for(operator).get(f"/changes/{change['id']}/"))
    assert "Continue without proof" in page
    assert "Gate unproven" in page
    change = desk.follow(desk.do("resume", change))
    assert states(change) == ["succeeded", "succeeded"]
    first = change["steps"][0]["gate"]
    assert (first["state"], first["accepted_by"]) == ("unproven", "operator")
    assert Event.objects.get(action="change.unproven_accepted").actor == "operator"
    assert follow(change)["state"] == "paused"


def test_a_paused_change_still_fails_when_its_nodes_die(desk, groups, sandbox, follow, age):
    arns = groups()
    change = desk.run(arns, BROKEN, soak_seconds=SOAK)
    age(SOAK)
    assert "2 old nodes, which may be busy" in follow(change)["note"]
    sandbox.replace_nodes(arns[0])
    assert follow(change, 2)["state"] == "failed"


def test_a_paused_change_says_when_its_gate_has_passed_and_still_waits(desk, groups, sandbox, follow, age):
    arns = groups()
    change = desk.run(arns, GOOD, soak_seconds=SOAK)
    age(SOAK)
    assert gates(follow(change)) == ["unproven", None]
    sandbox.replace_nodes(arns[0])
    poll()
    age(SOAK)
    change = follow(change)
    assert (change["state"], states(change)) == ("paused", ["succeeded", "pending"])
    assert "has since passed" in change["note"]


def test_continuing_without_proof_does_not_pass_over_a_failure_that_was_just_read(
    desk, groups, sandbox, follow, age
):
    arns = groups()
    change = desk.run(arns, BROKEN, soak_seconds=SOAK)
    age(SOAK)
    assert follow(change)["state"] == "paused"
    sandbox.replace_nodes(arns[0])
    poll()
    poll()
    change = desk.follow(desk.do("resume", change))
    assert (change["state"], states(change)) == ("failed", ["succeeded", "skipped"])


def test_a_cluster_that_has_lost_its_rest_endpoint_is_unproven(desk, sandbox, sync, follow, age):
    Account.objects.update(slurm_view=True)
    arn = sandbox.add_cluster("genomics", slurmRest="STANDARD")
    sync()
    change = desk.run(arn, FILTER_ON, soak_seconds=SOAK)
    Resource.objects.update(document=Resource.objects.get().document | {"endpoints": []})
    age(SOAK)
    assert "AWS shows no endpoint" in follow(change)["note"]


def test_a_pause_and_resume_does_not_skip_the_gate_and_a_cancel_ends_it(desk, groups, follow):
    change = desk.run(groups(), GOOD, soak_seconds=SOAK)
    assert states(follow(desk.do("resume", desk.do("pause", change)))) == ["succeeded", "pending"]
    change = desk.do("cancel", change)
    assert (change["state"], gates(change)) == ("cancelled", ["unproven", None])


def test_after_a_cluster_update_the_controller_must_answer(desk, sandbox, sync, follow, age):
    Account.objects.update(slurm_view=True)
    arns = [sandbox.add_cluster("no-rest"), *(sandbox.add_cluster(n, slurmRest="STANDARD") for n in "abc")]
    sync()
    change = follow(follow(desk.run(arns, FILTER_ON, soak_seconds=SOAK)))
    assert gates(change) == ["skipped", "passed", "waiting", None]
    sandbox.inject("5xx", "SlurmJobs")
    age(SOAK)
    change = follow(change)
    assert (change["state"], gates(change)) == ("paused", ["skipped", "passed", "unproven", None])


def test_over_rest_the_gate_is_off_unless_asked_for(desk, groups):
    planned = desk.plan(groups(), BROKEN)
    assert "soak time" in desk.do("apply", planned, 422, acknowledge=True, soak_seconds=-1)["detail"]
    change = desk.carry_out(planned)
    assert (change["state"], change["soak_seconds"], gates(change)) == ("succeeded", 0, [None, None])


@pytest.mark.parametrize(
    ("error", "state", "seen"),
    [
        ("", "passed", "finished booting, according to the scaling log"),
        ("LAUNCH_ERROR", "failed", "EC2 could not launch"),
        ("INSUFFICIENT_CAPACITY", "waiting", "No capacity for"),
    ],
)
def test_the_scaling_log_decides_without_the_soak(desk, groups, sandbox, follow, error, state, seen):
    (arn,) = groups(1, scaling=(0, 4))
    sandbox.add_log_delivery(Resource.objects.get(arn=arn).cluster_arn, "PCS_SCALING_LOGS")
    sandbox.set_boot(arn, "never" if error else "normal", error)
    surveys.tidy()
    surveys.take(Survey.objects.get(topic=Topic.LOGS).key)
    change = follow(desk.run(arn, {"scalingConfiguration": {"minInstanceCount": 3}}, soak_seconds=SOAK))
    gate = change["steps"][0]["gate"]
    assert (gate["state"], seen in gate["detail"]) == (state, True)


def test_a_retry_keeps_the_gate(desk, groups, sandbox):
    targets = groups(3)
    sandbox.inject("denied", "UpdateComputeNodeGroup", times=1)
    retry = desk.carry_out(desk.do("retry", desk.run(targets, BROKEN, soak_seconds=SOAK), 201))
    assert (retry["soak_seconds"], states(retry)) == (SOAK, ["succeeded", "pending", "pending"])


def test_nodes_of_another_launch_template_prove_nothing(desk, groups, sandbox, follow, age, sync):
    targets, other = groups(), list(LAUNCH_TEMPLATES)[1]
    change = desk.run(targets, {"customLaunchTemplate": {"version": "2"}}, soak_seconds=SOAK)
    sandbox.edit(targets[0], customLaunchTemplate={"id": other, "version": "2"})
    sandbox.replace_nodes(targets[0])
    sync(full=True)
    age(SOAK + 5)
    assert gates(follow(change, 2)) == ["unproven", None]


def test_each_template_version_has_its_own_canary(desk, groups):
    patches = {
        arn: {"customLaunchTemplate": {"version": version}}
        for arn, version in zip(groups(4), "2333", strict=True)
    }
    change = desk.api.post("changes", {"patches": patches, "reason": "A new template"}).json()
    done = desk.follow(desk.do("apply", change, acknowledge=True, wave_size=5))
    assert [step["wave"] for step in done["steps"]] == [0, 1, 2, 2]


def test_a_weekly_run_is_gated_if_it_finds_a_lower_minimum(desk, groups, sandbox, clock, work):
    targets, weekly = groups(scaling=(4, 8)), {"restore_at": clock(hours=12), "repeat": {"time_zone": "UTC"}}
    first = desk.run(targets, {"scalingConfiguration": {"minInstanceCount": 2}}, soak_seconds=SOAK, **weekly)
    assert gates(first) == [None, None]
    clock.skip(hours=13)
    work()
    sandbox.edit(targets[0], scaling=(0, 8))
    clock.skip(days=6, hours=12)
    work()
    assert gates(desk.follow({"id": Change.objects.get(repeats=first["id"]).pk})) == ["waiting", None]
