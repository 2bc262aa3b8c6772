from datetime import date

import pytest

from pcsdash.pcs.kinds import Kind

ACCOUNTING = {"accounting": {"mode": "STANDARD"}}
PLUGIN = {"name": "policy", "type": "STARLARK", "scriptSource": {"scriptLocation": "s3://bucket/p.star"}}


def test_an_upgrade_cannot_be_undone_and_brings_its_checklist(site):
    outcome = site.update("hpc", version="26.05")
    assert not outcome.refusals
    assert "cannot be undone" in outcome.warnings["upgrade"]
    assert "every QOS" in outcome.impacts["upgrade_checklist"]


@pytest.mark.parametrize(
    ("current", "target", "code", "words"),
    [
        ("25.11", "25.05", "downgrade", "only move forward"),
        ("24.05", "26.05", "upgrade_too_far", "Upgrade to 25.11 first"),
        ("25.05", "25.11.2", "invalid_version", "such as 25.11"),
        ("25.05", "latest", "invalid_version", "such as 26.05"),
    ],
)
def test_an_impossible_hop_is_refused_even_in_a_revert(site, current, target, code, words):
    site.cluster(version=current)
    assert words in site.update("hpc", {"restoring": True}, version=target).refusals[code]


def test_end_of_life_is_a_warning_whose_date_an_admin_can_move(site):
    site.cluster(version="24.11")
    for outcome in (site.update("hpc", version="25.05"), site.create(Kind.CLUSTER, version="25.05")):
        assert not outcome.refusals
        assert "2026-11-30" in outcome.warnings["end_of_life"]
    moved = {"end_of_life": {"25.05": date(2027, 5, 31)}}
    assert "end_of_life" not in site.update("hpc", moved, version="25.05").warnings


def test_a_version_newer_than_we_know_is_left_to_aws(site):
    outcome = site.update("hpc", version="26.11")
    assert not outcome.refusals
    assert "unknown_version" in outcome.warnings


def test_23_11_upgrades_only_with_its_fleet_stopped(site):
    site.cluster(version="23.11")
    site.group()
    assert "Scale compute to 0" in site.update("hpc", version="24.11").warnings["fleet_running"]


def test_the_job_state_cache_must_go_before_or_with_26_05(site):
    site.cluster(settings={"SchedulerParameters": "defer,enable_job_state_cache"})
    assert "enable_job_state_cache" in site.update("hpc", version="26.05").refusals["setting_removed"]
    assert not site.update("hpc", version="26.05", settings={"SchedulerParameters": "defer"}).refusals


def test_settings_new_to_the_target_version_should_wait(site):
    site.cluster(version="25.05")
    outcome = site.update("hpc", version="25.11", settings={"SelectTypeParameters": "CR_Socket"})
    assert not outcome.refusals
    assert "settings_ahead_of_nodes" in outcome.warnings


@pytest.mark.parametrize(
    ("slurm", "too_old", "first"),
    [
        (ACCOUNTING, "24.05", "24.11"),
        ({"slurmRest": {"mode": "STANDARD"}}, "24.11", "25.05"),
        ({"jobSubmitPlugins": [PLUGIN]}, "25.05", "25.11"),
    ],
)
def test_a_feature_is_refused_below_its_version(site, slurm, too_old, first):
    site.cluster(version=too_old)
    assert first in site.update("hpc", slurm=slurm).refusals["slurm_too_old"]
    assert not site.update("hpc", version=first, slurm=slurm).refusals


@pytest.mark.parametrize(
    ("slurm", "code"),
    [
        ({"accounting": {"mode": "NONE"}}, "accounting_off"),
        ({"accounting": {"defaultPurgeTimeInDays": 30}}, "purges_records"),
        ({"slurmRest": {"mode": "NONE"}}, "rest_off"),
        ({"jobSubmitPlugins": [PLUGIN]}, "job_submit_plugin"),
    ],
)
def test_a_harmful_change_must_be_acknowledged(site, slurm, code):
    site.cluster(slurm={**ACCOUNTING, "slurmRest": {"mode": "STANDARD"}})
    assert set(site.update("hpc", slurm=slurm).warnings) == {code, "pauses_submissions"}


def test_records_can_be_kept_longer_but_not_for_no_time(site):
    site.cluster(slurm={"accounting": {"mode": "STANDARD", "defaultPurgeTimeInDays": 30}})
    assert (
        "purges_records"
        not in site.update("hpc", slurm={"accounting": {"defaultPurgeTimeInDays": 60}}).warnings
    )
    assert (
        "-1"
        in site.update("hpc", slurm={"accounting": {"defaultPurgeTimeInDays": 0}}).refusals[
            "invalid_purge_time"
        ]
    )


def test_what_blocks_an_update_is_named(site):
    site.queue("gpu", status="UPDATE_FAILED")
    site.group(status="UPDATING")
    outcome = site.update("hpc", settings={"KillWait": "60"})
    assert "queue gpu is UPDATE_FAILED" in outcome.warnings["blocked"]
    assert "node group compute is UPDATING" in outcome.impacts["waits"]
    assert not site.update("hpc", tags={"team": "a"}).warnings


def test_a_cluster_whose_update_failed_stays_editable(site):
    site.cluster(status="UPDATE_FAILED")
    outcome = site.update("hpc", settings={"KillWait": "60"})
    assert (outcome.refusals, list(outcome.warnings)) == ({}, ["pauses_submissions"])


def test_a_new_cluster_needs_a_free_name_and_one_subnet(site):
    assert "hpc in us-east-1" in site.create(Kind.CLUSTER, "hpc").refusals["duplicate_name"]
    network = {"subnetIds": ["subnet-00000001", "subnet-00000002"], "securityGroupIds": ["sg-00000001"]}
    assert list(site.create(Kind.CLUSTER, networking=network).refusals) == ["one_subnet"]


def test_the_regions_quotas_are_shown_but_never_refuse(site):
    for name in ("two", "three", "four"):
        site.cluster(name)
    assert not site.create(Kind.CLUSTER).warnings
    site.cluster("five", status="CREATING")
    outcome = site.create(Kind.CLUSTER)
    assert not outcome.refusals
    assert "default quota is 5" in outcome.warnings["quota"]
    assert "five is still CREATING" in outcome.impacts["one_create_at_a_time"]


def test_too_many_tags_warn_only_as_they_grow(site):
    site.cluster(tags={f"key{number}": "" for number in range(51)})
    assert not site.update("hpc", tags={"key0": "changed"}).warnings
    assert "52 tags" in site.update("hpc", tags={"more": ""}).warnings["tag_quota"]


def test_writing_to_an_owned_resource_warns_unless_nothing_changes(site):
    facts = {"owner": "CloudFormation stack hpc"}
    for outcome in (site.update("hpc", facts, tags={"a": "b"}), site.delete("hpc", facts)):
        assert "CloudFormation stack hpc" in outcome.warnings["owned"]
    assert not site.update("hpc", facts).warnings


def test_an_upgrade_must_acknowledge_each_qos_that_a_queue_names(site):
    site.cluster(version="24.11")
    site.queue("open", settings={"AllowQos": "ALL"})
    assert "qos_must_exist" not in site.update("hpc", version="25.11").warnings
    site.queue("batch", settings={"qos": "normal", "DenyQOS": "preempt,normal"})
    assert "qos_must_exist" not in site.update("hpc", version="25.05").warnings
    warning = site.update("hpc", version="25.11").warnings["qos_must_exist"]
    assert warning.startswith("The queue batch names the QOS normal and preempt.")
