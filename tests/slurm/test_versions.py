from datetime import date

import pytest

from pcsdash.slurm import versions
from pcsdash.slurm.versions import Support


@pytest.mark.parametrize(
    ("version", "expected"),
    [("24.05", False), ("24.11", True), ("25.05", True), ("24.05.8", False), ("next", True), (None, True)],
)
def test_only_a_version_known_to_be_older_fails_a_gate(version, expected):
    assert versions.at_least(version, "24.11") is expected


def test_an_upgrade_reaches_at_most_three_majors_ahead():
    assert {
        version: versions.upgrade_targets(version) for version in ("23.11", "24.05", "25.05", "26.05", "?")
    } == {
        "23.11": ["24.05", "24.11", "25.05"],
        "24.05": ["24.11", "25.05", "25.11"],
        "25.05": ["25.11", "26.05"],
        "26.05": [],
        "?": [],
    }


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        (date(2026, 5, 29), Support.SUPPORTED),
        (date(2026, 11, 30), Support.ENDING),
        (date(2026, 12, 1), Support.GRACE),
        (date(2027, 11, 30), Support.GRACE),
        (date(2027, 12, 1), Support.EXPIRED),
    ],
)
def test_support_runs_out_in_stages(today, expected):
    assert versions.support("25.05", today) is expected


def test_an_admins_dates_replace_and_add_to_ours():
    today, overrides = date(2026, 12, 25), {"25.05": date(2027, 5, 31), "26.11": date(2028, 5, 31)}
    assert versions.is_end_of_life("25.05", today)
    assert not versions.is_end_of_life("25.05", today, overrides)
    assert versions.support("26.11", today) is Support.UNKNOWN
    assert versions.grace_ends("26.11", overrides) == date(2029, 5, 31)


def test_the_checklist_offers_a_rolling_upgrade_only_where_there_is_one():
    def rolls(*hop, **options):
        return "keep jobs running" in " ".join(versions.upgrade_checklist(*hop, **options))

    assert rolls("25.05", "25.11")
    assert rolls("25.11", "26.05", cli_filter=True)
    assert not rolls("25.05", "25.11", cli_filter=True)
    assert not rolls("23.11", "24.11")


@pytest.mark.parametrize(
    ("version", "parameters", "expected"),
    [
        ("24.11", None, "/etc/aws/pcs/scheduler/slurm-24.11/cli_filter.lua"),
        ("25.05", "cli_filter_lua_path=/fsx/f.lua", "/etc/aws/pcs/scheduler/slurm-25.05/cli_filter.lua"),
        ("26.05", None, "/etc/aws/pcs/scheduler/slurm/cli_filter.lua"),
        ("25.11", "other,CLI_FILTER_LUA_PATH=/fsx/F.lua", "/fsx/F.lua"),
    ],
)
def test_the_filters_path_follows_the_version_and_from_25_11_the_parameter(version, parameters, expected):
    assert versions.filter_path(version, parameters) == expected
