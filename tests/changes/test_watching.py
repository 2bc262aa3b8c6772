"""From a call to its outcome, through failures, lost replies and dead workers."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.changes import steps, watching, waves
from pcsdash.changes.models import Step
from pcsdash.fleet.models import Problem
from pcsdash.work import from_now
from tests.support.changes import FILTER, FILTER_ON, age_calls, only_step, states, sweep

PROLOG = ("Prolog", "/opt/prolog.sh")


def age(**span):
    then = timezone.now() - timedelta(**span)
    Step.objects.update(sent_at=then, started_at=then)


def actions():
    return list(Event.objects.filter(action__startswith="resource.changed").values_list("action", flat=True))


@pytest.mark.parametrize("new_values", [False, True])
@pytest.mark.parametrize("modified_at_moves", [False, True])
def test_accepted_is_not_done_and_our_own_write_is_no_outside_change(
    desk, cluster, sandbox, sync, new_values, modified_at_moves
):
    sandbox.behaviour.transition_seconds = None
    sandbox.behaviour.new_values_while_updating = new_values
    sandbox.behaviour.modified_at_moves_on_update = modified_at_moves
    change = desk.run(cluster, FILTER_ON)
    assert (change["state"], only_step(change)["progress"]) == ("running", "It is UPDATING.")
    sandbox.settle()
    sync()
    assert desk.follow(change)["state"] == "succeeded"
    assert actions() == ["resource.changed"]
    moves = Event.objects.filter(action="resource.status").order_by("id")
    assert [event.detail["after"] for event in moves] == ["UPDATING", "ACTIVE"]


@pytest.mark.parametrize("new_values", [False, True])
def test_an_accepted_request_that_ends_update_failed_is_failed_and_can_be_retried(
    desk, cluster, sandbox, new_values
):
    sandbox.behaviour.new_values_after_failure = new_values
    sandbox.fail_next_update(cluster, "Incompatible", "Check the settings.")
    change = desk.run(cluster, FILTER_ON)
    assert change["state"] == "failed"
    assert only_step(change)["error"] == "It ended UPDATE_FAILED. Incompatible: Check the settings."
    assert {problem.code for problem in Problem.objects.open()} == {"UPDATE_FAILED", "Incompatible"}
    assert actions() == []

    assert desk.carry_out(desk.do("retry", change, 201))["state"] == "succeeded"
    assert (sandbox.settings(cluster), sandbox.count("UpdateCluster")) == ([PROLOG, FILTER], 2)
    assert not Problem.objects.open().exists()


def test_a_failed_status_from_before_the_call_is_not_our_failure(desk, cluster, sandbox):
    sandbox.edit(cluster, status="UPDATE_FAILED")
    sandbox.behaviour.stale_reads = 1
    change = desk.run(cluster, FILTER_ON)
    assert desk.follow(change)["state"] == "succeeded"


def test_an_unmoved_document_is_allowed_two_minutes(desk, cluster, sandbox):
    sandbox.behaviour.stale_reads = 1000
    change = desk.run(cluster, FILTER_ON)
    assert only_step(change)["state"] == "running"
    age(minutes=3)
    step = only_step(desk.follow(change))
    assert (step["state"], "without CliFilterPlugins" in step["error"]) == ("failed", True)
    assert sandbox.count("UpdateCluster") == 1


@pytest.mark.parametrize("sync_sees_it_first", [False, True])
def test_a_field_that_aws_drops_fails_the_step_halts_the_rest_and_is_restored_by_revert(
    desk, sandbox, sync, sync_sees_it_first
):
    accounting = {"mode": "STANDARD", "defaultPurgeTimeInDays": 30}
    arns = [sandbox.add_cluster(name, accounting=accounting) for name in ("a", "b", "c")]
    sync()
    sandbox.behaviour.omitted_siblings_kept = False
    sandbox.behaviour.transition_seconds = None
    change = desk.run(arns, FILTER_ON, wave_size=2)
    sandbox.behaviour.transition_seconds = 0
    if sync_sees_it_first:
        sync()
    change = desk.follow(change)
    assert states(change) == ["failed", "skipped", "skipped"]
    assert "were lost: Purge records after, Accounting." in change["steps"][0]["error"]
    assert (len(sandbox.writes), actions()) == (1, [])

    assert desk.carry_out(desk.revert(change))["state"] == "succeeded"
    assert [sandbox.document(arn)["slurmConfiguration"]["accounting"] for arn in arns] == [accounting] * 3
    assert sandbox.settings(arns[0]) == []


def test_defaults_that_aws_fills_in_and_an_outside_edit_just_after_ours_are_not_losses(
    desk, cluster, sandbox
):
    sandbox.behaviour.fills_defaults, sandbox.behaviour.transition_seconds = True, None
    change = desk.run(cluster, FILTER_ON)
    sandbox.settle()
    sandbox.edit(cluster, scaleDownIdleTimeInSeconds=60)
    assert desk.follow(change)["state"] == "succeeded"
    assert sorted(actions()) == ["resource.changed", "resource.changed_outside"]


def test_a_status_that_we_do_not_know_is_watched_until_it_settles(desk, cluster, sandbox):
    sandbox.behaviour.transition_seconds = None
    change = desk.run(cluster, FILTER_ON)
    sandbox.settle()
    sandbox.edit(cluster, status="MIGRATING")
    age(minutes=10)
    assert (only_step(desk.follow(change))["progress"], Step.objects.get().lock) == (
        "It is MIGRATING.",
        cluster,
    )
    sandbox.edit(cluster, status="ACTIVE")
    assert desk.follow(change)["state"] == "succeeded"


def test_a_waiting_step_costs_one_get_and_is_polled_less_often_as_it_ages(
    desk, cluster, sandbox, sync, settings
):
    busy = sandbox.add_cluster("busy")
    sandbox.add_queue(busy, "batch", status="UPDATING")
    sync()
    sandbox.behaviour.transition_seconds = None
    for target in (cluster, cluster, busy):
        desk.run(target, FILTER_ON)
    age(minutes=10)
    sandbox.calls.clear()
    sweep()
    assert [call.operation for call in sandbox.calls] == ["GetCluster", "GetQueue"]
    assert not Step.objects.filter(due_at__lt=from_now(4 * settings.WATCH_SECONDS)).exists()


def test_sleeping_steps_share_one_listing_and_wake_when_their_wait_ends(desk, account, sandbox, sync):
    clusters = [sandbox.add_cluster(name) for name in "abc"]
    sync()
    sandbox.behaviour.transition_seconds = None
    for cluster in (*clusters, clusters[0]):
        desk.run(cluster, FILTER_ON)
    first, *_, behind_it = Step.objects.order_by("pk")
    sandbox.calls.clear()
    assert (watching.sleeping().count(), watching.wake_those_ready()) == (4, [])
    assert [call.operation for call in sandbox.calls] == ["ListClusters"]
    sandbox.settle(clusters[0])
    assert watching.wake_those_ready() == [first.pk]
    steps.advance(first.pk)
    assert watching.wake_those_ready() == [behind_it.pk]


@pytest.mark.parametrize("stale_reads", [0, 6])
def test_a_write_whose_reply_is_lost_is_adopted_though_get_lags_and_tokens_are_ignored(
    desk, cluster, sandbox, stale_reads
):
    sandbox.behaviour.stale_reads, sandbox.behaviour.honours_tokens = stale_reads, False
    sandbox.inject("dropped_reply", "UpdateCluster", times=1)
    change = desk.start(cluster, FILTER_ON)
    for _ in range(1 + stale_reads):
        sweep()
    assert desk.follow(change)["state"] == "succeeded"
    assert (sandbox.count("UpdateCluster"), actions()) == (1, ["resource.changed"])


@pytest.mark.parametrize("fault", ["dropped_request", "5xx"])
def test_a_write_that_never_landed_goes_again_with_the_same_token(desk, cluster, sandbox, fault):
    sandbox.inject(fault, "UpdateCluster", times=1)
    change = desk.run(cluster, FILTER_ON)
    assert (change["state"], len(sandbox.writes)) == ("running", 1)
    age_calls(minutes=2)
    assert desk.follow(change)["state"] == "succeeded"
    first, second = sandbox.writes
    assert first.params == second.params


def test_a_write_that_goes_again_with_another_body_has_another_token(desk, cluster, sandbox):
    sandbox.inject("dropped_request", "UpdateCluster", times=1)
    change = desk.start(cluster, FILTER_ON)
    waves.release(change["id"])
    steps.advance(Step.objects.get().pk)
    sandbox.edit(cluster, settings=[PROLOG, ("KillWait", "90")])
    age_calls(minutes=2)
    assert desk.follow(change)["state"] == "succeeded"
    assert sandbox.settings(cluster) == [PROLOG, ("KillWait", "90"), FILTER]
    assert len({call.params["clientToken"] for call in sandbox.writes}) == 2


def test_a_write_that_is_never_answered_ends_and_frees_the_lock(desk, cluster, sandbox):
    sandbox.inject("5xx", "UpdateCluster")
    change = desk.run(cluster, FILTER_ON)
    for _ in range(8):
        age_calls(minutes=2)
        step = only_step(desk.follow(change))
    assert len(sandbox.writes) == 8
    assert (step["state"], step["error"].startswith("Outcome unknown")) == ("failed", True)
    assert Step.objects.get().lock is None


def test_after_three_hours_the_outcome_is_unknown(desk, cluster, sandbox):
    sandbox.behaviour.transition_seconds = None
    change = desk.run(cluster, FILTER_ON)
    age(hours=3, minutes=1)
    assert only_step(desk.follow(change))["error"] == "Outcome unknown after three hours. It is UPDATING."
    assert Step.objects.get().lock is None


def test_a_write_that_succeeded_while_no_worker_ran_is_still_a_success(desk, cluster, sandbox):
    sandbox.behaviour.transition_seconds = None
    change = desk.run(cluster, FILTER_ON)
    sandbox.settle()
    age(days=1)
    assert desk.follow(change)["state"] == "succeeded"


def test_a_step_that_has_waited_three_hours_is_not_sent(desk, cluster, sandbox):
    sandbox.edit(cluster, status="UPDATING")
    change = desk.run(cluster, FILTER_ON)
    age(hours=4)
    sandbox.edit(cluster, status="ACTIVE")
    assert (desk.follow(change)["state"], sandbox.writes) == ("failed", [])


def test_denied_reads_after_the_call_decide_nothing(desk, cluster, sandbox):
    sandbox.after("UpdateCluster", lambda call: sandbox.inject("denied", "GetCluster"))
    change = desk.run(cluster, FILTER_ON)
    assert only_step(change)["state"] == "running"
    sandbox.clear_faults()
    assert desk.follow(change)["state"] == "succeeded"


def test_a_dead_workers_step_is_taken_over_only_when_its_lease_ends(desk, cluster, sandbox):
    change = desk.start(cluster, FILTER_ON)
    waves.release(change["id"])
    assert Step.claim(Step.objects.get().pk)
    assert (desk.follow(change)["state"], sandbox.writes) == ("running", [])
    Step.objects.update(leased_until=timezone.now())
    assert desk.follow(change)["state"] == "succeeded"


@pytest.mark.django_db(transaction=True)
def test_a_worker_that_lost_its_lease_while_reading_sends_nothing(desk, cluster, sandbox):
    def take_over(call):
        Step.objects.update(lease=None, leased_until=None)
        connection.close()

    change = desk.start(cluster, FILTER_ON)
    waves.release(change["id"])
    sandbox.after("GetCluster", take_over, skip=1)
    steps.advance(Step.objects.get().pk)
    assert sandbox.writes == []
    assert desk.follow(change)["state"] == "succeeded"


def test_a_target_deleted_in_flight_fails_its_step(desk, cluster, sandbox):
    sandbox.behaviour.transition_seconds = None
    change = desk.run(cluster, FILTER_ON)
    sandbox.remove(cluster)
    assert only_step(desk.follow(change))["error"] == "It was deleted while the write was in flight."
