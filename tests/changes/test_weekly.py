from datetime import datetime

import pytest

from pcsdash.changes.weekly import DAYS, Weekly
from pcsdash.refusals import Invalid

at = datetime.fromisoformat


def runs(start, restore, days=(), count=1, zone="Europe/London"):
    weekly, found = Weekly.like(at(start), at(restore), zone, days), [(None, at(restore))]
    for _ in range(count):
        found.append(weekly.next_run(found[-1][1]))
    return [f"{start:%a %d %H:%M} {restore:%a %d %H:%M}" for start, restore in found[1:]]


def test_weeknights_cover_the_weekend_and_follow_the_clocks_forward():
    assert runs("2027-03-25T19:00Z", "2027-03-26T07:00Z", DAYS[:5], 2) == [
        "Fri 26 19:00 Mon 29 06:00",
        "Mon 29 18:00 Tue 30 06:00",
    ]


def test_once_a_week_follows_the_clocks_back():
    assert runs("2027-10-22T07:00+01:00", "2027-10-25T19:00+01:00") == ["Fri 29 06:00 Mon 01 19:00"]


def test_a_skipped_time_comes_an_hour_later_and_a_repeated_one_counts_once():
    assert runs("2027-03-27T01:30Z", "2027-03-27T07:00Z", DAYS) == ["Sun 28 01:30 Sun 28 06:00"]
    assert runs("2027-10-30T01:10+01:00", "2027-10-30T01:40+01:00", DAYS, 2) == [
        "Sun 31 00:10 Sun 31 00:40",
        "Mon 01 01:10 Mon 01 01:40",
    ]


def test_a_run_that_the_skipped_hour_swallows_is_left_out():
    assert runs("2027-03-27T01:30Z", "2027-03-27T02:15Z", DAYS) == ["Mon 29 00:30 Mon 29 01:15"]


@pytest.mark.parametrize(
    ("restore", "days", "zone", "cause"),
    [
        ("2027-03-27T07:00Z", (), "BST", "no time zone"),
        ("2027-03-27T07:00Z", ["friday"], "UTC", "not one of mon"),
        ("2027-03-27T07:00Z", ["mon"], "UTC", "starts on a Friday"),
        ("2027-03-27T07:00Z", DAYS[:5], "UTC", "restored on Monday 2027-03-29"),
        ("2027-04-03T07:00Z", (), "UTC", "within a week"),
    ],
)
def test_a_pattern_that_contradicts_its_first_run_is_refused(restore, days, zone, cause):
    with pytest.raises(Invalid, match=cause):
        runs("2027-03-26T19:00Z", restore, days, zone=zone)
