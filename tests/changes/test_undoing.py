"""Reverts and restores among other changes to the same value."""

import pytest

from pcsdash.sandbox import catalogue
from tests.support.changes import only_step, settings_patch
from tests.support.restores import NIGHT, maximum, problems, scaling

EVERY_DAY = {"time_zone": "UTC", "days": ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]}
OURS, THEIRS = list(catalogue.LAUNCH_TEMPLATES)[:2]


@pytest.fixture
def after(clock, sizes):
    """The first group's size, that many hours on."""

    def skip(hours):
        clock.skip(hours=hours)
        return sizes()[0]

    return skip


def adding(*entries):
    return settings_patch(Licenses={"add": list(entries)})


def licenses(sandbox, cluster):
    return dict(sandbox.settings(cluster)).get("Licenses")


def test_a_revert_removes_only_its_own_entry(desk, cluster, sandbox):
    first = desk.run(cluster, adding("matlab:5"))
    desk.run(cluster, adding("ansys:5"))
    desk.carry_out(desk.revert(first))
    assert licenses(sandbox, cluster) == "ansys:5"


def test_a_revert_is_refused_if_its_entry_has_changed(desk, cluster):
    first = desk.run(cluster, adding("matlab:5"))
    desk.run(cluster, adding("matlab:50"))
    assert "It has changed again since" in only_step(desk.revert(first))["error"]


def test_a_new_order_cannot_be_reverted_once_the_list_has_changed(desk, groups, sandbox):
    one, two, three = catalogue.SUBNETS
    sandbox.edit(groups[0], subnetIds=[one, two])
    change = desk.run(groups[0], {"subnetIds": [two, one]})
    sandbox.edit(groups[0], subnetIds=[two, one, three])
    assert "It has changed again since" in only_step(desk.revert(change))["error"]


def test_a_restore_keeps_an_entry_that_was_added_again(desk, cluster, clock, sandbox, work):
    desk.run(cluster, adding("matlab:5", "ansys:5"), restore_at=clock(hours=1))
    desk.run(cluster, settings_patch(Licenses={"remove": ["matlab"]}))
    desk.run(cluster, adding("matlab:5"))
    clock.skip(hours=1)
    work()
    assert licenses(sandbox, cluster) == "matlab:5"


def test_a_revert_does_not_bring_back_a_temporary_value_whose_time_is_up(desk, groups, clock, after):
    desk.run(groups[0], maximum(4), restore_at=clock(hours=1))
    second = desk.run(groups[0], maximum(2), restore_at=clock(hours=5))
    assert after(2) == (1, 2)
    desk.carry_out(desk.revert(second))
    assert [after(0), after(5)] == [(1, 8)] * 2


@pytest.mark.parametrize(
    ("hours", "at_13", "at_101"), [(5, (1, 8), (1, 8)), (100, (0, 0), (1, 8)), (None, (0, 0), (0, 0))]
)
def test_a_value_that_two_changes_ask_for_holds_until_both_are_over(
    desk, groups, clock, after, hours, at_13, at_101
):
    desk.start(groups[0], NIGHT, not_before=clock(hours=1), restore_at=clock(hours=12))
    desk.start(groups[0], NIGHT, not_before=clock(hours=2), restore_at=hours and clock(hours=hours))
    assert [after(1), after(1), after(4)] == [(0, 0)] * 3
    assert (after(7), after(88), problems()) == (at_13, at_101, [])


@pytest.mark.parametrize(("hours", "expected"), [(42, "0 0 0 8 0 8"), (54, "0 0 0 0 0 8")])
def test_a_holiday_holds_through_the_nightly_runs(desk, groups, clock, after, hours, expected):
    desk.start(groups[0], NIGHT, not_before=clock(hours=2), restore_at=clock(hours=hours))
    desk.run(groups[0], NIGHT, restore_at=clock(hours=12), repeat=EVERY_DAY)
    after(2)
    # At hours 13, 25, 37, 43, 49 and 61. The nights are 0 to 12, 24 to 36, and 48 to 60.
    found = [after(step)[1] for step in (11, 12, 12, 6, 6, 12)]
    assert (" ".join(map(str, found)), problems()) == (expected, [])


@pytest.mark.parametrize("cause", ["outage", "freeze"])
def test_a_late_restore_does_not_undo_the_next_run(desk, groups, sizes, clock, freeze, after, cause):
    desk.run(groups, NIGHT, restore_at=clock(hours=12), repeat=EVERY_DAY)
    if cause == "freeze":
        freeze(10, 26)
        after(13)
        after(12)
    after(2 if cause == "freeze" else 25)
    assert sizes() == [(0, 0)] * 2
    after(12)
    assert sizes() == [(1, 8)] * 2


def test_a_revert_that_waited_while_a_temporary_value_expired_is_a_conflict(desk, groups, clock, after):
    desk.run(groups[0], NIGHT, restore_at=clock(hours=1))
    revert = desk.revert(desk.run(groups[0], {"scalingConfiguration": scaling(2, 4)}))
    after(1)
    assert (only_step(desk.carry_out(revert))["state"], after(0)) == ("conflict", (2, 4))
    desk.carry_out(desk.do("retry", revert, 201))
    assert after(0) == (1, 8)


def test_a_late_retry_of_a_restore_goes_back_past_what_has_expired(desk, groups, clock, after, sandbox):
    desk.run(groups[0], NIGHT, restore_at=clock(hours=5))
    inner = desk.run(groups[0], {"scalingConfiguration": scaling(2, 4)}, restore_at=clock(hours=1))
    sandbox.inject("denied", "UpdateComputeNodeGroup", times=1)
    assert [after(1), after(5)] == [(2, 4)] * 2
    desk.carry_out(desk.do("retry", {"id": desk.follow(inner)["restore"]["revert_id"]}, 201))
    assert (after(1), problems()) == ((1, 8), [])


@pytest.mark.parametrize("start", [3, 6])
def test_a_frozen_restore_does_not_undo_a_change_that_goes_before_it(
    desk, groups, clock, after, freeze, start
):
    desk.start(groups[0], NIGHT, not_before=clock(hours=start))
    desk.run(groups[0], NIGHT, restore_at=clock(hours=4))
    freeze(2, 8)
    assert ([after(hours) for hours in (3, 2, 2, 2, 1)], problems()) == ([(0, 0)] * 5, [])


def test_a_restore_leaves_an_entry_that_it_never_touched(desk, cluster, clock, sandbox, work, sync):
    desk.run(cluster, adding("matlab:5"), restore_at=clock(hours=1))
    desk.run(cluster, adding("ansys:5"), restore_at=clock(hours=5))
    clock.skip(hours=1)
    work()
    sandbox.edit(cluster, settings={"Licenses": "ansys:5,matlab:5"})
    sync(full=True)
    clock.skip(hours=5)
    work()
    assert licenses(sandbox, cluster) == "matlab:5"


def test_a_change_that_only_holds_a_value_can_be_reverted(desk, groups, clock, after):
    holiday = desk.start(groups[0], NIGHT, not_before=clock(hours=2), restore_at=clock(hours=100))
    desk.run(groups[0], NIGHT, restore_at=clock(hours=12))
    assert [after(2), after(11)] == [(0, 0)] * 2
    desk.carry_out(desk.revert(holiday))
    assert [after(0), after(100)] == [(1, 8)] * 2


def template(identifier, version):
    return {"customLaunchTemplate": {"id": identifier, "version": version}}


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_version_is_not_set_on_another_launch_template(desk, groups, sandbox, version):
    change = desk.plan(groups[0], template(OURS, "2"))
    sandbox.edit(groups[0], **template(THEIRS, version))
    assert (only_step(desk.carry_out(change))["state"], sandbox.writes) == ("conflict", [])


@pytest.mark.parametrize(
    ("first", "ours", "theirs"),
    [((OURS, "1"), (OURS, "2"), (THEIRS, "2")), ((OURS, "2"), (THEIRS, "1"), (OURS, "1"))],
)
def test_undoing_keeps_a_launch_template_that_somebody_chose(
    desk, groups, sandbox, clock, work, first, ours, theirs
):
    sandbox.edit(groups[0], **template(*first))
    change = desk.run(groups[0], template(*ours), restore_at=clock(hours=1))
    assert change["state"] == "succeeded"
    sandbox.edit(groups[0], **template(*theirs))
    assert "It has changed again since" in only_step(desk.revert(change))["error"]
    clock.skip(hours=1)
    work()
    assert sandbox.document(groups[0]).items() >= template(*theirs).items()
    assert problems() == []


def test_an_export_sets_the_launch_template_that_was_previewed(desk, groups, sandbox):
    change = desk.plan(groups[0], template(OURS, "2"))
    sandbox.edit(groups[0], **template(THEIRS, "1"))
    text = desk.api.get(f"changes/{change['id']}/export").json()["steps"][0]["export"]["text"]
    assert [line for line in text.splitlines() if THEIRS in line and not line.startswith("#")] == []
    assert OURS in text
