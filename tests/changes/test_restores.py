import pytest

from pcsdash.access.models import Account, Grant
from pcsdash.audit.models import Event
from pcsdash.changes import steps, waves
from pcsdash.changes.models import Change, Step
from tests.support.changes import Desk, only_step, settings_patch, states
from tests.support.restores import NIGHT, maximum, problems, scaling


def restore_of(desk, change):
    return desk.follow({"id": desk.follow(change)["restore"]["revert_id"]})


def coming(desk):
    return [each["what"] for each in desk.api.get("upcoming").json()["items"]]


def test_one_approval_covers_the_restore_which_keeps_what_others_changed(
    desk, groups, sizes, clock, sandbox, api_for, second_operator, work
):
    Account.objects.update(require_approval=True)
    change = desk.start(groups, NIGHT, restore_at=clock(hours=12))
    Desk(api_for(second_operator), work).do("approve", change)
    assert (sizes(), coming(desk)) == ([(0, 0), (0, 0)], ["restore"])
    desk.do("keep", change, 403)
    sandbox.edit(groups[1], scalingConfiguration=scaling(0, 3))
    clock.skip(hours=12)
    assert (sizes(), coming(desk), problems()) == ([(1, 8), (1, 3)], [], [])
    restore = restore_of(desk, change)
    assert (restore["state"], restore["reverts_id"]) == ("succeeded", change["id"])
    assert restore["steps"][1]["progress"] == "Kept what somebody changed meanwhile: Maximum instances."


def test_a_restore_takes_out_only_its_own_entry(desk, cluster, clock, sandbox):
    change = desk.run(cluster, settings_patch(Licenses={"add": ["trial:5"]}), restore_at=clock(hours=1))
    sandbox.edit(cluster, settings={"Licenses": "trial:5,theirs:1"})
    clock.skip(hours=1)
    assert (states(restore_of(desk, change)), sandbox.settings(cluster)) == (
        ["succeeded"],
        [("Licenses", "theirs:1")],
    )


def test_the_restores_warnings_need_acknowledging_too(desk, groups, clock):
    change = desk.plan(groups[0], {"scalingConfiguration": {"maxInstanceCount": 20}})
    assert only_step(change)["warnings"] == []
    assert "lowers_maximum" in desk.do("apply", change, 409, restore_at=clock(hours=1))["detail"]
    desk.follow(desk.do("apply", change, acknowledge=True, restore_at=clock(hours=1)))
    clock.skip(hours=1)
    assert states(restore_of(desk, change)) == ["succeeded"]


def test_a_failed_restore_is_a_problem_until_it_is_fixed_and_holds_up_no_other(
    desk, groups, sizes, clock, sandbox
):
    change = desk.run(groups, NIGHT, restore_at=clock(hours=1))
    sandbox.inject("denied", "UpdateComputeNodeGroup", times=1)
    clock.skip(hours=1)
    assert sizes() == [(0, 0), (1, 8)]
    (message,) = problems()
    assert "group a has not been restored" in message
    desk.carry_out(desk.do("retry", restore_of(desk, change), 201))
    clock.skip(minutes=5)
    assert (sizes(), problems(), coming(desk)) == ([(1, 8), (1, 8)], [], [])
    assert Event.objects.get(action="problem.resolved").summary == "RestoreFailed has cleared"


def test_a_frozen_restore_is_a_problem_until_somebody_keeps_the_values(desk, groups, sizes, clock, freeze):
    change = desk.run(groups, NIGHT, restore_at=clock(hours=1))
    freeze()
    clock.skip(hours=1)
    assert (sizes(), ["Year end" in each for each in problems()]) == ([(0, 0), (0, 0)], [True, True])
    desk.do("keep", change)
    clock.skip(hours=30)
    assert (sizes(), problems()) == ([(0, 0), (0, 0)], [])


def test_a_scale_down_whose_restore_would_be_frozen_does_not_start(desk, groups, sizes, clock, freeze):
    times = {"not_before": clock(hours=1), "restore_at": clock(hours=12)}
    applied_before = desk.start(groups, NIGHT, **times)
    freeze(10, 20)
    assert (
        "would fall in"
        in desk.do("apply", desk.plan(groups, NIGHT), 409, acknowledge=True, **times)["detail"]
    )
    clock.skip(hours=1)
    change = desk.follow(applied_before)
    assert (sizes(), change["state"], "would fall in" in change["note"]) == (
        [(1, 8), (1, 8)],
        "cancelled",
        True,
    )


def test_nothing_is_sent_once_the_time_to_restore_has_come(desk, groups, sizes, clock):
    change = desk.run(groups, NIGHT, restore_at=clock(hours=1), wave_wait_seconds=7200)
    assert sizes() == [(0, 0), (1, 8)]
    clock.skip(hours=3)
    assert (sizes(), states(desk.follow(change))) == ([(1, 8), (1, 8)], ["succeeded", "skipped"])
    assert "temporary" in desk.do("apply", desk.do("retry", change, 201), 422, acknowledge=True)["detail"]


def test_it_repeats_with_each_days_sizes_until_it_is_ended(desk, groups, sizes, clock, sandbox):
    repeat = {"time_zone": "Asia/Tokyo"}
    first = desk.run(groups, NIGHT, restore_at=clock(hours=12), repeat=repeat)
    clock.skip(days=1)
    assert (sizes(), coming(desk)) == ([(1, 8), (1, 8)], ["repeat"])
    sandbox.edit(groups[0], scalingConfiguration=scaling(2, 20))
    clock.skip(days=6)
    assert sizes() == [(0, 0), (0, 0)]
    desk.do("end", {"id": Change.objects.get(repeats=first["id"]).pk})
    clock.skip(days=7)
    assert (sizes(), coming(desk), Change.objects.count()) == ([(2, 20), (1, 8)], [], 4)


def test_a_run_that_was_missed_is_not_made_up(desk, groups, sizes, clock):
    desk.run(groups, NIGHT, restore_at=clock(hours=12), repeat={"time_zone": "UTC"})
    clock.skip(days=8)
    assert (sizes(), coming(desk), Change.objects.count()) == ([(1, 8), (1, 8)], ["repeat"], 2)


def test_a_repeat_that_nobody_approved_never_runs(desk, groups, clock, sandbox, api_for, admin, work):
    Account.objects.update(require_approval=True)
    change = desk.start(groups, NIGHT, restore_at=clock(hours=12), repeat={"time_zone": "UTC"})
    Desk(api_for(admin), work).do("override", change, 409, reason="For ever")
    clock.skip(days=7, hours=1)
    assert (desk.follow(change)["state"], coming(desk), sandbox.writes) == ("cancelled", [], [])


def test_a_restore_that_makes_no_sense_is_refused(desk, groups, cluster, clock):
    for patch, target, body, cause in [
        (NIGHT, groups, {"restore_at": clock(hours=-1)}, "after the change starts"),
        (NIGHT, groups, {"repeat": {"time_zone": "UTC"}}, "needs a time"),
        ({"scheduler": {"version": "26.05"}}, cluster, {"restore_at": clock(hours=1)}, "cannot be restored"),
    ]:
        assert cause in desk.do("apply", desk.plan(target, patch), 422, acknowledge=True, **body)["detail"]


def test_a_value_that_a_later_change_set_again_is_kept(desk, groups, sizes, clock):
    desk.run(groups[0], NIGHT, restore_at=clock(hours=1))
    desk.run(groups[0], {"scalingConfiguration": scaling(1, 2)})
    desk.run(groups[0], NIGHT)
    clock.skip(hours=1)
    assert (sizes()[0], problems(), coming(desk)) == ((0, 0), [], [])


@pytest.mark.parametrize(
    ("hours", "expected"),
    [((1, 2), [2, 8]), ((2, 1), [4, 8]), ((1, 1), [8]), ((3, 1, 2), [1, 4, 8]), ((1, 2, 3), [1, 1, 8])],
)
def test_overlapping_changes_end_at_what_the_first_found(desk, groups, sizes, clock, hours, expected):
    for count, restore_at in zip((4, 2, 1), [clock(hours=each) for each in hours], strict=False):
        desk.run(groups[0], maximum(count), restore_at=restore_at)
    for count in expected:
        clock.skip(hours=1)
        assert sizes()[0] == (1, count)
    assert (problems(), coming(desk)) == ([], [])


def test_restores_of_one_target_go_in_order(desk, groups, sizes, clock, freeze):
    desk.run(groups[1], maximum(4), restore_at=clock(hours=2))
    desk.run(groups, maximum(2), restore_at=clock(hours=1))
    freeze(0, 3)
    for _ in range(3):
        clock.skip(hours=1)
        now = sizes()
    assert now == [(1, 8), (1, 8)]


def test_an_overlap_does_not_undo_a_value_that_was_kept(desk, groups, sizes, clock):
    first = desk.run(groups[0], maximum(4), restore_at=clock(hours=1))
    desk.run(groups[0], maximum(2), restore_at=clock(hours=2))
    desk.do("keep", first)
    clock.skip(hours=2)
    assert sizes()[0] == (1, 4)


def test_overlapping_changes_to_one_entry(desk, cluster, clock, sandbox, work):
    for hours, entries in enumerate((["trial:5", "a:1"], ["trial:9", "b:1"]), 1):
        desk.run(cluster, settings_patch(Licenses={"add": entries}), restore_at=clock(hours=hours))
    for expected in ("trial:9,b:1", None):
        clock.skip(hours=1)
        work()
        assert dict(sandbox.settings(cluster)).get("Licenses") == expected


def test_a_write_whose_outcome_is_unknown_is_restored(desk, groups, sizes, clock, sandbox):
    change = desk.start(groups[0], NIGHT, restore_at=clock(hours=12))
    waves.release(change["id"])
    steps.advance(Step.objects.get().pk)
    sandbox.inject("denied", "GetComputeNodeGroup", times=1)
    clock.skip(hours=4)
    assert "Outcome unknown" in only_step(desk.follow(change))["error"]
    clock.skip(hours=8)
    assert sizes()[0] == (1, 8)


def test_once_its_author_has_lost_the_role_a_colleagues_retry_restores_and_no_run_is_sent(
    desk, groups, sizes, clock, sandbox, operator, second_operator, api_for, work
):
    change = desk.run(groups[0], NIGHT, restore_at=clock(hours=12), repeat={"time_zone": "UTC"})
    Grant.objects.filter(user=operator).delete()
    clock.skip(hours=12)
    assert (sizes()[0], ["no longer has" in each for each in problems()]) == ((0, 0), [True])
    sandbox.edit(groups[0], scalingConfiguration=scaling(0, 3))
    colleague = Desk(api_for(second_operator), work)
    colleague.carry_out(colleague.do("retry", restore_of(colleague, change), 201))
    clock.skip(days=6, hours=13)
    assert (sizes()[0], problems(), Change.objects.get(repeats=change["id"]).state) == ((1, 3), [], "failed")


def test_an_override_of_a_freeze_does_not_approve_later_runs(
    desk, groups, sizes, clock, freeze, api_for, admin, work
):
    freeze(0, 1)
    change = desk.run(groups[0], NIGHT, restore_at=clock(hours=12), repeat={"time_zone": "UTC"})
    Desk(api_for(admin), work).do("override", change, reason="Outage")
    assert sizes()[0] == (0, 0)
    Account.objects.update(require_approval=True)
    for span in ({"hours": 12}, {"days": 6, "hours": 13}):
        clock.skip(**span)
        assert sizes()[0] == (1, 8)


def test_a_preview_says_that_an_old_value_is_temporary(desk, groups, clock):
    desk.run(groups[0], NIGHT, restore_at=clock(hours=1))
    found = [[each["code"] for each in step["impacts"]] for step in desk.plan(groups, maximum(4))["steps"]]
    assert ["temporary_value" in codes for codes in found] == [True, False]


def test_a_change_that_was_restored_here_overlaps_no_later_one(desk, groups, sizes, clock, sandbox):
    desk.run(groups, maximum(4), restore_at=clock(hours=1))
    sandbox.inject("denied", "UpdateComputeNodeGroup", times=1)
    clock.skip(hours=1)
    assert sizes() == [(1, 4), (1, 8)]
    sandbox.edit(groups[1], scalingConfiguration=scaling(1, 4))
    desk.run(groups[1], maximum(2), restore_at=clock(hours=1))
    clock.skip(hours=1)
    assert sizes()[1] == (1, 4)


def test_a_retry_of_a_discarded_retry_is_still_temporary(desk, groups, sizes, clock, sandbox):
    sandbox.inject("denied", "UpdateComputeNodeGroup", times=1)
    discarded = desk.do("retry", desk.run(groups, NIGHT, restore_at=clock(hours=12)), 201)
    desk.do("cancel", discarded)
    desk.carry_out(desk.do("retry", discarded, 201))
    assert sizes() == [(0, 0)] * 2
    clock.skip(hours=13)
    assert sizes() == [(1, 8)] * 2


def test_keeping_the_values_cancels_a_retry_of_the_restore(desk, groups, sizes, clock, sandbox):
    change = desk.run(groups[0], NIGHT, restore_at=clock(hours=1))
    sandbox.inject("denied", "UpdateComputeNodeGroup", times=1)
    clock.skip(hours=1)
    sizes()
    retry = desk.do("retry", restore_of(desk, change), 201)
    desk.do("apply", retry, acknowledge=True, not_before=clock(hours=1))
    desk.do("keep", change)
    clock.skip(hours=2)
    assert (sizes()[0], desk.follow(retry)["state"]) == ((0, 0), "cancelled")


def test_a_restore_keeps_its_approval_when_the_window_closes(
    desk, groups, sizes, clock, api_for, second_operator, work
):
    Account.objects.update(require_approval=True)
    pace = {"not_after": clock(hours=1), "wave_wait_seconds": 7200}
    change = desk.start(groups, NIGHT, restore_at=clock(hours=12), **pace)
    Desk(api_for(second_operator), work).do("approve", change)
    assert sizes() == [(0, 0), (1, 8)]
    clock.skip(hours=3)
    sizes()
    assert desk.do("resume", change)["state"] == "awaiting_approval"
    clock.skip(hours=10)
    assert (sizes(), problems()) == ([(1, 8)] * 2, [])


def test_a_first_run_that_stays_paused_does_not_repeat(desk, groups, sizes, clock):
    change = desk.run(
        groups, NIGHT, restore_at=clock(hours=12), repeat={"time_zone": "UTC"}, wave_wait_seconds=60
    )
    desk.do("pause", change)
    clock.skip(hours=13)
    sizes()
    clock.skip(days=6, hours=12)
    assert (sizes(), Change.objects.filter(repeats=change["id"]).exists()) == ([(1, 8)] * 2, False)


def test_a_window_with_no_real_end_repeats(desk, groups, sizes, clock):
    weekly = {"restore_at": clock(hours=12), "repeat": {"time_zone": "UTC"}}
    desk.run(groups, NIGHT, not_after="9999-12-31T00:00:00Z", **weekly)
    clock.skip(hours=13)
    sizes()
    clock.skip(days=6, hours=12)
    assert sizes() == [(0, 0)] * 2


@pytest.mark.parametrize(
    ("window", "cause"),
    [
        ({"not_before": "0001-01-01T00:00:00+14:00"}, "years 1 to 9999"),
        ({"not_after": "9999-12-31T23:59:59-12:00"}, "years 1 to 9999"),
        ({"not_before": "0001-01-01T00:00:00Z"}, "within a week"),
    ],
)
def test_a_time_at_the_calendars_edge_is_refused(desk, groups, clock, window, cause):
    weekly = {"restore_at": clock(hours=2), "repeat": {"time_zone": "America/New_York"}}
    refused = desk.do("apply", desk.plan(groups, NIGHT), 422, acknowledge=True, **weekly, **window)
    assert cause in refused["detail"]
