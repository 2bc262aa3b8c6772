import pytest

from pcsdash.pcs.facts import FILTER_SCRIPT_PREFIX
from pcsdash.pcs.kinds import Kind

ON = {"CliFilterPlugins": "cli_filter/lua"}


def actions(
    name=f"{FILTER_SCRIPT_PREFIX}-v2", stage="nodeBootstrapped", versions=("25.11", "25.05", "24.11")
):
    paths = [f"/etc/aws/pcs/scheduler/slurm-{version}/cli_filter.lua" for version in versions]
    script = {"name": name, "scriptSource": {"scriptLocation": "s3://bucket/a.sh"}, "arguments": paths}
    return {"stages": {stage: [script]}}


@pytest.mark.parametrize("version", ["24.11", "26.05"])
def test_turning_it_on_warns_with_the_path_for_that_version(site, version):
    site.cluster(version=version)
    for outcome in (site.update("hpc", settings=ON), site.create(Kind.CLUSTER, version=version, settings=ON)):
        assert not outcome.refusals
        assert "Every job submission fails" in outcome.warnings["cli_filter_script"]
        assert (
            f"/etc/aws/pcs/scheduler/slurm-{version}/cli_filter.lua" in outcome.warnings["cli_filter_script"]
        )


def test_the_warning_gives_a_custom_path_and_survives_any_letter_case(site):
    site.cluster(settings={"CliFilterParameters": "cli_filter_lua_path=/fsx/filter.lua"})
    outcome = site.update("hpc", settings={"clifilterplugins": "cli_filter/lua"})
    assert "/fsx/filter.lua" in outcome.warnings["cli_filter_script"]


def test_it_is_refused_below_24_11(site):
    site.cluster(version="24.05")
    assert "24.11" in site.update("hpc", settings=ON).refusals["slurm_too_old"]


def test_turning_it_off_works_whatever_else_is_wrong(site):
    site.cluster(version="23.11", settings={"CliFilterPlugins": "lua", "KillWait": "soon", "Odd": "1"})
    outcome = site.update("hpc", settings={"CliFilterPlugins": None})
    assert not outcome.refusals
    assert list(outcome.warnings) == ["pauses_submissions"]


def test_turning_it_on_lists_the_groups_with_no_known_delivery(site):
    site.group("compute", nodeLifecycleActions=actions())
    assert "cli_filter_undelivered" not in site.update("hpc", settings=ON).warnings
    site.group("login", nodeLifecycleActions=actions(name="mount"))
    site.group("gpu", nodeLifecycleActions=actions(stage="nodeReady"))
    site.group("gone", status="DELETED")
    assert "script to gpu and login." in site.update("hpc", settings=ON).warnings["cli_filter_undelivered"]


def test_a_group_that_loses_or_lacks_delivery_warns_while_it_is_on(site):
    site.group(nodeLifecycleActions=actions())
    assert "cli_filter_undelivered" not in site.update("compute", nodeLifecycleActions=None).warnings
    site.cluster(settings=ON)
    assert "cli_filter_undelivered" in site.update("compute", nodeLifecycleActions=None).warnings
    assert "cli_filter_undelivered" in site.create(Kind.NODE_GROUP).warnings


def test_an_upgrade_warns_that_the_path_moves(site):
    site.cluster(settings=ON)
    warnings = site.update("hpc", version="26.05").warnings
    assert (
        "slurm-25.11/cli_filter.lua to /etc/aws/pcs/scheduler/slurm-26.05/"
        in warnings["cli_filter_path_moves"]
    )
    assert "cli_filter_upgrade" in warnings


def test_other_edits_do_not_repeat_the_warning(site):
    site.cluster(settings=ON)
    assert list(site.update("hpc", settings={"KillWait": "60"}).warnings) == ["pauses_submissions"]


def test_a_new_installer_says_what_it_needs_and_does_not_reach(site):
    site.group(nodeLifecycleActions=actions())
    changed = site.update("compute", nodeLifecycleActions=actions(f"{FILTER_SCRIPT_PREFIX}-v3"))
    assert "Standalone login nodes" in changed.impacts["cli_filter_delivery"]
    assert "cli_filter_delivery" not in site.update("compute", amiId="ami-2").impacts


def test_an_upgrade_with_the_filter_off_names_the_groups_that_deliver_only_to_the_old_path(site):
    assert "cli_filter_path_moves" not in site.update("hpc", version="26.05").warnings
    site.group("ready", nodeLifecycleActions=actions(versions=("26.05", "25.11", "25.05", "24.11")))
    assert "cli_filter_path_moves" not in site.update("hpc", version="26.05").warnings
    site.group("compute", nodeLifecycleActions=actions())
    assert "old path in compute." in site.update("hpc", version="26.05").warnings["cli_filter_path_moves"]


def test_a_delivery_to_another_versions_path_is_no_delivery(site):
    site.cluster(version="26.05")
    site.group(nodeLifecycleActions=actions())
    assert "script to compute." in site.update("hpc", settings=ON).warnings["cli_filter_undelivered"]
    site.cluster(version="26.05", settings=ON)
    assert "cli_filter_undelivered" in site.create(Kind.NODE_GROUP, nodeLifecycleActions=actions()).warnings
    assert "cli_filter_undelivered" not in site.update("compute", amiId="ami-2").warnings


def test_a_delivery_to_the_clusters_version_alone_misses_nodes_with_an_older_ami(site):
    site.cluster(version="26.05")
    site.group(nodeLifecycleActions=actions(versions=["26.05"]))
    assert "script to compute." in site.update("hpc", settings=ON).warnings["cli_filter_undelivered"]
