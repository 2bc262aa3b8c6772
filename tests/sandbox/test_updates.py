from datetime import date

import pytest


def test_a_list_is_replaced_whole_and_its_siblings_are_kept(sandbox, cluster, update_cluster):
    sandbox.edit(cluster, scaleDownIdleTimeInSeconds=300)
    update_cluster(CliFilterPlugins="cli_filter/lua")
    assert sandbox.settings(cluster) == [("CliFilterPlugins", "cli_filter/lua")]
    update_cluster()
    assert sandbox.document(cluster)["slurmConfiguration"].keys() == {"authKey", "scaleDownIdleTimeInSeconds"}
    sandbox.behaviour.omitted_siblings_kept = False
    sandbox.behaviour.keeps_empty_lists = True
    update_cluster()
    assert sandbox.document(cluster)["slurmConfiguration"].keys() == {"authKey", "slurmCustomSettings"}


@pytest.mark.parametrize(("early", "shown"), [(False, "30"), (True, "60")])
def test_a_held_update_shows_old_or_new_values_until_it_settles(
    sandbox, cluster, update_cluster, refused, early, shown
):
    sandbox.behaviour.transition_seconds = None
    sandbox.behaviour.new_values_while_updating = early
    assert update_cluster(KillWait="60")["status"] == "UPDATING"
    assert dict(sandbox.settings(cluster))["KillWait"] == shown
    with refused("ConflictException", "UPDATING"):
        update_cluster(KillWait="90")
    sandbox.settle()
    assert sandbox.document(cluster)["status"] == "ACTIVE"
    assert sandbox.settings(cluster) == [("KillWait", "60")]


def test_a_timed_transition_ends_when_its_time_is_up(sandbox, cluster, update_cluster):
    sandbox.behaviour.transition_seconds = 3600
    update_cluster(KillWait="60")
    assert sandbox.document(cluster)["status"] == "UPDATING"
    sandbox.behaviour.transition_seconds = 1e-6
    assert sandbox.document(cluster)["status"] == "ACTIVE"


def test_scaling_stays_old_while_updating(sandbox, update_group):
    sandbox.behaviour.new_values_while_updating = True
    shown = update_group(amiId="ami-new", scalingConfiguration={"minInstanceCount": 0, "maxInstanceCount": 9})
    assert (shown["amiId"], shown["scalingConfiguration"]["maxInstanceCount"]) == ("ami-new", 4)


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize(("kept", "shown"), [(False, "30"), (True, "60")])
def test_a_failed_update_has_error_info_until_the_next_one(
    sandbox, cluster, update_cluster, early, kept, shown
):
    sandbox.behaviour.new_values_while_updating = early
    sandbox.behaviour.new_values_after_failure = kept
    sandbox.fail_next_update(cluster, "Broken", "It broke.")
    update_cluster(KillWait="60")
    failed = sandbox.document(cluster)
    assert (failed["status"], failed["errorInfo"]) == (
        "UPDATE_FAILED",
        [{"code": "Broken", "message": "It broke."}],
    )
    assert dict(sandbox.settings(cluster))["KillWait"] == shown
    update_cluster(KillWait="60")
    assert "errorInfo" not in sandbox.document(cluster)


@pytest.mark.parametrize("moves", [False, True])
def test_modified_at_moves_or_not(sandbox, pcs, cluster, update_cluster, moves):
    sandbox.behaviour.modified_at_moves_on_update = sandbox.behaviour.modified_at_moves_on_tagging = moves
    times = {sandbox.document(cluster)["modifiedAt"], update_cluster(KillWait="60")["modifiedAt"]}
    pcs.tag_resource(resourceArn=cluster, tags={"team": "ml"})
    assert len(times | {sandbox.document(cluster)["modifiedAt"]}) == (3 if moves else 1)


def test_an_update_can_draw_in_the_parent_or_the_children(sandbox, queue, update_cluster, update_group):
    def statuses():
        return [sandbox.document(arn)["status"] for arn in sandbox.arns()]

    sandbox.behaviour.transition_seconds = None
    sandbox.behaviour.update_spreads_to_parent = sandbox.behaviour.update_spreads_to_children = True
    update_group(amiId="ami-new")
    assert statuses() == ["UPDATING", "UPDATING", "ACTIVE"]
    sandbox.settle()
    update_cluster(KillWait="60")
    assert statuses() == ["UPDATING"] * 3
    sandbox.settle()
    assert statuses() == ["ACTIVE"] * 3


def test_a_busy_sibling_blocks_an_update_only_when_switched_on(sandbox, queue, update_group, refused):
    sandbox.edit(queue, status="UPDATING")
    assert update_group(amiId="ami-new")["status"] == "UPDATING"
    sandbox.behaviour.concurrent_child_updates = False
    with refused("ConflictException", "batch"):
        update_group(amiId="ami-newer")


def test_a_failed_child_blocks_its_cluster(sandbox, group, update_cluster, refused):
    sandbox.edit(group, status="UPDATE_FAILED")
    with refused("ConflictException", "compute"):
        update_cluster(KillWait="60")


def test_a_known_token_replays_the_first_reply_and_does_nothing(sandbox, cluster, update_cluster, refused):
    def send(seconds):
        return update_cluster(
            {"clientToken": "same-token", "slurmConfiguration": {"scaleDownIdleTimeInSeconds": seconds}}
        )

    assert send(100) == send(100) == send(200)
    assert sandbox.document(cluster)["slurmConfiguration"]["scaleDownIdleTimeInSeconds"] == 100
    assert [(call.applied, call.replayed) for call in sandbox.writes] == [
        (True, False),
        (False, True),
        (False, True),
    ]
    sandbox.behaviour.reused_token = "refuse"
    with refused("ValidationException", "different parameters"):
        send(200)


@pytest.mark.parametrize(
    ("version", "settings", "message"),
    [
        ("24.05", {"CliFilterPlugins": "cli_filter/lua"}, "24.11 or later"),
        ("25.05", {"metricstype": "metrics/openmetrics"}, "25.11 or later"),
        ("25.05", {"CommunicationParameters": "x,enable_http"}, "25.11 or later"),
        ("25.11", {"Imaginary": "1"}, "not supported"),
        ("25.11", {"KillWait": "soon"}, "not valid"),
        ("25.11", {"Licenses": "x" * 2049}, "longer than"),
    ],
)
def test_bad_settings_are_refused_at_once(
    sandbox, cluster, update_cluster, refused, version, settings, message
):
    sandbox.edit(cluster, version=version)
    with refused("ValidationException", message) as caught:
        update_cluster(**settings)
    assert caught.value.response["fieldList"][0]["name"] == "slurmConfiguration.slurmCustomSettings"


def test_an_unknown_setting_that_is_there_already_can_be_sent_back(sandbox, cluster, update_cluster):
    sandbox.edit(cluster, settings={"Imaginary": "1"})
    update_cluster(Imaginary="1", KillWait="60")
    assert sandbox.settings(cluster) == [("Imaginary", "1"), ("KillWait", "60")]


@pytest.mark.parametrize(
    ("version", "slurm"),
    [
        ("24.05", {"accounting": {"mode": "STANDARD"}}),
        ("24.11", {"slurmRest": {"mode": "STANDARD"}}),
        ("25.11", {"accounting": {"mode": "STANDARD", "defaultPurgeTimeInDays": 0}}),
        ("25.11", {"accounting": {"mode": "SOMETIMES"}}),
    ],
)
def test_features_are_gated_and_checked(sandbox, cluster, update_cluster, refused, version, slurm):
    sandbox.edit(cluster, version=version)
    with refused("ValidationException"):
        update_cluster({"slurmConfiguration": slurm})


def test_accounting_and_rest_bring_their_endpoints(sandbox, cluster, update_cluster):
    update_cluster(
        {"slurmConfiguration": {"accounting": {"mode": "STANDARD"}, "slurmRest": {"mode": "STANDARD"}}}
    )
    assert [each["type"] for each in sandbox.document(cluster)["endpoints"]] == [
        "SLURMCTLD",
        "SLURMDBD",
        "SLURMRESTD",
    ]
    update_cluster({"slurmConfiguration": {"slurmRest": {"mode": "NONE"}}})
    assert "jwtAuth" not in sandbox.document(cluster)["slurmConfiguration"]


@pytest.mark.parametrize(
    ("source", "target"), [("25.11", "25.11"), ("26.05", "25.11"), ("24.05", "26.05"), ("24.11", "25.05")]
)
def test_an_equal_older_distant_or_retired_version_is_refused(
    sandbox, cluster, update_cluster, refused, source, target
):
    sandbox.edit(cluster, version=source)
    with refused("ValidationException", "doesn't support the scheduler version"):
        update_cluster({"scheduler": {"version": target}})


def test_end_of_life_follows_the_sandbox_calendar(sandbox, cluster, update_cluster):
    sandbox.edit(cluster, version="24.11")
    sandbox.behaviour.today = date(2026, 1, 1)
    update_cluster({"scheduler": {"version": "25.05"}})
    assert sandbox.document(cluster)["scheduler"] == {"type": "SLURM", "version": "25.05"}


@pytest.mark.parametrize(("resumes", "status"), [(True, "ACTIVE"), (False, "SUSPENDED")])
def test_an_upgrade_may_resume_a_suspended_cluster(sandbox, cluster, group, update_cluster, resumes, status):
    sandbox.behaviour.upgrade_resumes = resumes
    sandbox.edit(cluster, version="24.05", status="SUSPENDED")
    sandbox.edit(group, status="SUSPENDED")
    update_cluster({"scheduler": {"version": "25.11"}})
    assert sandbox.document(cluster)["status"] == sandbox.document(group)["status"] == status


def test_a_plugin_with_a_wrong_checksum_is_accepted_and_then_fails(sandbox, cluster, update_cluster):
    sandbox.add_bucket("scripts", {"policy.star": b"pass"})
    source = {"scriptLocation": "s3://scripts/policy.star", "checksum": "0" * 64}
    update_cluster(
        {
            "slurmConfiguration": {
                "jobSubmitPlugins": [{"name": "p", "type": "STARLARK", "scriptSource": source}]
            }
        }
    )
    assert "checksum" in sandbox.document(cluster)["errorInfo"][0]["message"]


def test_tags_are_added_and_removed_within_their_rules(sandbox, pcs, cluster, refused):
    sandbox.edit(cluster, tags={"aws:cloudformation:stack-name": "stack", "old": "1"})
    pcs.tag_resource(resourceArn=cluster, tags={"empty": ""})
    pcs.untag_resource(resourceArn=cluster, tagKeys=["old", "absent"])
    assert pcs.list_tags_for_resource(resourceArn=cluster)["tags"] == {
        "aws:cloudformation:stack-name": "stack",
        "empty": "",
    }
    with refused("ValidationException", "reserved"):
        pcs.untag_resource(resourceArn=cluster, tagKeys=["aws:cloudformation:stack-name"])
    with refused("ServiceQuotaExceededException", "more than 50 user tags"):
        pcs.tag_resource(resourceArn=cluster, tags={str(number): "" for number in range(50)})
    sandbox.behaviour.system_tags_listed = False
    assert pcs.list_tags_for_resource(resourceArn=cluster)["tags"] == {"empty": ""}
