"""Rollouts: the canary, waves, windows, pausing, cancelling and reverting."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from pcsdash.access.models import Account
from pcsdash.audit.models import Event
from pcsdash.changes.models import Change, Step
from tests.support.changes import FILTER, FILTER_ON, Desk, only_step, settings_patch, states
from tests.support.pages import words


def later(**span):
    return (timezone.now() + timedelta(**span)).isoformat()


def test_a_failure_leaves_later_waves_untouched_and_a_revert_restores_the_done_ones(desk, clusters, sandbox):
    arns = clusters(20)
    before = [sandbox.settings(arn) for arn in arns]
    sandbox.fail_next_update(arns[2])
    change = desk.run(arns, settings_patch(KillWait="120", CliFilterPlugins="cli_filter/lua"), wave_size=4)
    assert change["state"] == "failed"
    assert states(change) == ["succeeded"] * 2 + ["failed"] + ["succeeded"] * 2 + ["skipped"] * 15
    assert {call.arn for call in sandbox.writes} == set(arns[:5])

    assert states(desk.carry_out(desk.revert(change))) == ["succeeded"] * 4
    assert [sandbox.settings(arn) for arn in arns] == before


def test_the_first_step_that_writes_goes_alone(desk, clusters, sandbox):
    arns = clusters(5)
    sandbox.edit(arns[0], settings=[FILTER])
    sandbox.behaviour.transition_seconds = None
    change = desk.run(arns, FILTER_ON, wave_size=2)
    assert states(change) == ["unchanged", "running", "pending", "pending", "pending"]
    sandbox.settle()
    assert states(desk.follow(change)) == ["unchanged", "succeeded", "running", "running", "pending"]


def test_targets_that_cannot_take_it_are_named_beforehand_and_skipped(desk, sandbox, sync, other_account):
    other_account.writable = False
    other_account.save()
    arns = [
        sandbox.add_cluster("old", version="24.05"),
        sandbox.add_cluster("theirs", account=other_account.id),
        sandbox.add_cluster("fine"),
    ]
    sync()
    planned = desk.plan(arns, FILTER_ON)
    assert states(planned) == ["skipped", "skipped", "pending"]
    assert "24.11" in planned["steps"][0]["error"]
    assert planned["steps"][1]["error"] == "Account engineering is read-only."
    assert desk.carry_out(planned)["state"] == "succeeded"
    assert [call.arn for call in sandbox.writes] == arns[2:]


def test_two_rollouts_that_meet_on_a_cluster_both_land(desk, clusters, sandbox):
    arns = clusters(3)
    sandbox.behaviour.transition_seconds = None
    changes = [desk.start(arns, FILTER_ON), desk.start(arns, settings_patch(MinJobAge="60"))]
    assert sorted(states(desk.follow(change))[0] for change in changes) == ["running", "waiting"]
    assert len(sandbox.writes) == 1
    sandbox.behaviour.transition_seconds = 0
    sandbox.settle()
    assert [states(desk.follow(change)) for change in changes] == [["succeeded"] * 3] * 2
    assert [set(sandbox.settings(arn)) for arn in arns] == [
        {("KillWait", wait), FILTER, ("MinJobAge", "60")} for wait in ("30", "31", "32")
    ]


def test_outside_edits_between_approval_and_a_later_wave_are_kept_or_are_a_conflict(
    desk, clusters, sandbox, api_for, second_operator, work
):
    arns = clusters(3)
    Account.objects.update(require_approval=True)
    change = desk.start(arns, settings_patch(KillWait="120"), wave_wait_seconds=600)
    change = desk.follow(Desk(api_for(second_operator), work).do("approve", change))
    assert states(change) == ["succeeded", "pending", "pending"]
    sandbox.edit(arns[1], settings={"KillWait": "31", "Prolog": "/p.sh"})
    sandbox.edit(arns[2], settings={"KillWait": "5"})
    Change.objects.update(wave_wait_seconds=0)
    assert states(desk.follow(change)) == ["succeeded", "succeeded", "conflict"]
    assert sandbox.settings(arns[1]) == [("KillWait", "120"), ("Prolog", "/p.sh")]
    assert sandbox.settings(arns[2]) == [("KillWait", "5")]


def test_the_next_wave_goes_once_the_wait_is_over(desk, clusters):
    change = desk.run(clusters(2), FILTER_ON, wave_wait_seconds=600)
    Step.objects.exclude(ended_at=None).update(ended_at=timezone.now() - timedelta(seconds=601))
    assert desk.follow(change)["state"] == "succeeded"


def test_nothing_is_sent_outside_the_window(desk, clusters, sandbox):
    sandbox.behaviour.transition_seconds = None
    change = desk.run(clusters(2), FILTER_ON, not_before=later(hours=1), not_after=later(hours=2))
    assert (change["state"], sandbox.writes) == ("queued", [])
    Change.objects.update(not_before=timezone.now())
    assert states(desk.follow(change)) == ["running", "pending"]
    Change.objects.update(not_after=timezone.now())
    sandbox.behaviour.transition_seconds = 0
    sandbox.settle()
    change = desk.follow(change)
    assert (change["state"], states(change)) == ("paused", ["succeeded", "pending"])
    assert desk.follow(desk.do("resume", change))["state"] == "succeeded"


def test_a_pause_holds_a_step_that_was_already_waiting(desk, cluster, sandbox):
    sandbox.edit(cluster, status="UPDATING")
    change = desk.run(cluster, FILTER_ON)
    desk.do("pause", change)
    sandbox.edit(cluster, status="ACTIVE")
    assert (desk.follow(change)["state"], sandbox.writes) == ("paused", [])
    assert desk.follow(desk.do("resume", change))["state"] == "succeeded"


def test_cancel_stops_only_unsent_steps_and_retry_takes_them_up(desk, clusters, sandbox):
    sandbox.behaviour.transition_seconds = None
    change = desk.run(clusters(3), FILTER_ON)
    assert states(desk.do("cancel", change)) == ["running", "skipped", "skipped"]
    sandbox.behaviour.transition_seconds = 0
    sandbox.settle()
    change = desk.follow(change)
    assert (change["state"], states(change)) == ("cancelled", ["succeeded", "skipped", "skipped"])
    assert states(desk.carry_out(desk.do("retry", change, 201))) == ["succeeded"] * 2


def test_a_change_is_applied_once(desk, cluster):
    change = desk.start(cluster, FILTER_ON)
    assert desk.do("apply", change, 409, acknowledge=True)["detail"].endswith("as it is queued.")


def test_a_revert_touches_only_what_its_change_touched(desk, cluster, sandbox):
    change = desk.run(cluster, FILTER_ON)
    sandbox.edit(cluster, settings=[FILTER, ("KillWait", "90")])
    assert desk.carry_out(desk.revert(change))["state"] == "succeeded"
    assert sandbox.settings(cluster) == [("KillWait", "90")]


def test_a_revert_leaves_a_setting_that_has_changed_again(desk, cluster, sandbox):
    change = desk.run(cluster, settings_patch(KillWait="60"))
    sandbox.edit(cluster, settings={"KillWait": "90"})
    revert = desk.revert(change)
    assert 'KillWait is now "90"' in only_step(revert)["error"]
    desk.do("apply", revert, 409, acknowledge=True)


def test_an_upgrade_cannot_be_reverted(desk, cluster):
    change = desk.run(cluster, {"scheduler": {"version": "26.05"}})
    assert change["state"] == "succeeded"
    assert "upgrade" in desk.do("revert", change, 422, reason="undo")["detail"]


def test_reverting_an_outside_change_restores_a_wiped_list(desk, sandbox, sync):
    settings = [("KillWait", "60"), ("Prolog", "/a.sh"), ("Prolog", "/b.sh")]
    cluster = sandbox.add_cluster("wiped", settings=settings)
    sync()
    sandbox.edit(cluster, settings=[])
    sync()
    event = Event.objects.get(action="resource.changed_outside")
    revert = desk.api.post(f"events/{event.pk}/revert", reason="restore").json()
    assert desk.carry_out(revert)["state"] == "succeeded"
    assert sandbox.settings(cluster) == settings


@pytest.mark.timeout(600)
def test_a_large_rollout_is_planned_and_carried_out(desk, sandbox, clusters):
    """Each target costs about 0.1 s of CPU, so only the production database is given all 500."""
    count = 500 if connection.vendor == "postgresql" else 20
    arns = clusters(count)
    change = desk.run(arns, {"tags": {"site": "north"}}, wave_size=count // 2)
    assert states(change) == ["succeeded"] * count
    assert [step["arn"] for step in change["steps"]] == arns
    assert sandbox.count("TagResource") == count


def test_a_failed_step_names_the_cause_and_fix_of_a_known_error(desk, cluster, sandbox, client_for, operator):
    sandbox.fail_next_update(cluster)
    change = desk.plan(cluster, FILTER_ON)
    assert only_step(change)["known_error"] is None
    fix = only_step(desk.carry_out(change))["known_error"]["fix"]
    assert fix in words(client_for(operator).get(f"/changes/{change['id']}/"))


def test_steps_go_alone_until_one_has_carried_the_real_edits(desk, clusters, sandbox):
    arns = clusters(4)
    sandbox.edit(arns[0], settings=[FILTER])
    sandbox.behaviour.transition_seconds = None
    change = desk.run(arns, FILTER_ON | {"tags": {"site": "north"}}, wave_size=5)
    assert states(change) == ["succeeded", "running", "pending", "pending"]
    sandbox.settle()
    assert [step["wave"] for step in desk.follow(change)["steps"]] == [0, 0, 1, 1]


def test_a_setting_that_the_canary_already_had_gets_a_canary_of_its_own(desk, clusters):
    change = desk.run(clusters(4), settings_patch(KillWait="30", MinJobAge="60"), wave_size=5)
    assert [step["wave"] for step in change["steps"]] == [0, 1, 2, 2]
