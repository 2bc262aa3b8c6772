"""What goes to AWS, and what stops it from going."""

import pytest

from pcsdash.access.models import Account
from pcsdash.audit.models import Event
from pcsdash.changes.models import Step
from pcsdash.sandbox import AwsError
from tests.support.changes import FILTER, FILTER_OFF, FILTER_ON, only_step, settings_patch

PROLOG = ("Prolog", "/opt/prolog.sh")


def test_turning_the_filter_on_warns_and_then_adds_one_entry(desk, cluster, sandbox):
    planned = desk.plan(cluster, FILTER_ON)
    path = ["slurmConfiguration", "slurmCustomSettings", "CliFilterPlugins"]
    assert only_step(planned)["diff"] == [{"path": path, "before": None, "after": "cli_filter/lua"}]
    assert "slurm-25.11/cli_filter.lua" in str(only_step(planned)["warnings"])
    assert "acknowledged" in desk.do("apply", planned, 409)["detail"]
    assert sandbox.writes == []

    assert desk.do("apply", planned, acknowledge=True)["state"] == "queued"
    assert desk.follow(planned)["state"] == "succeeded"
    assert sandbox.settings(cluster) == [PROLOG, FILTER]
    event = Event.objects.get(action__startswith="resource.changed")
    assert (event.action, event.actor, event.diff) == (
        "resource.changed",
        "operator",
        only_step(planned)["diff"],
    )
    assert event.request_id


def test_turning_the_filter_off_keeps_other_settings_with_their_order_spelling_and_repeats(
    desk, sandbox, sync
):
    others = [("prolog", "/a"), ("NotYetKnown", " x "), ("Prolog", "/b"), ("KillWait", "soon")]
    cluster = sandbox.add_cluster(
        "old", settings=[*others[:2], ("clifilterplugins", "cli_filter/lua"), *others[2:]]
    )
    sync()
    assert desk.run(cluster, FILTER_OFF)["state"] == "succeeded"
    assert sandbox.settings(cluster) == others
    assert list(sandbox.writes[0].params["slurmConfiguration"]) == ["slurmCustomSettings"]


def test_below_24_11_the_filter_can_be_turned_off_but_not_on(desk, sandbox, sync):
    off = sandbox.add_cluster("off", version="24.05")
    on = sandbox.add_cluster("was-on", version="24.05", settings=[FILTER])
    sync()
    refusal = desk.ask(off, FILTER_ON)
    assert (refusal.status_code, "24.11" in refusal.json()["detail"]) == (422, True)
    assert desk.run(on, FILTER_OFF)["state"] == "succeeded"
    assert sandbox.settings(on) == []


def test_a_patch_that_changes_nothing_makes_no_call(desk, cluster, sandbox):
    change = desk.run(cluster, settings_patch(PROLOG="/opt/prolog.sh"))
    assert (change["state"], only_step(change)["state"], sandbox.writes) == ("succeeded", "unchanged", [])


def test_a_preview_rests_on_what_aws_has_now(desk, cluster, sandbox):
    sandbox.edit(cluster, settings={"Prolog": "/new.sh"})
    assert (
        only_step(desk.plan(cluster, settings_patch(Prolog="/opt/prolog.sh")))["diff"][0]["before"]
        == "/new.sh"
    )


def test_a_preview_from_the_mirror_says_so(desk, cluster, sandbox):
    sandbox.inject("denied", "GetCluster")
    assert "stale" in [warning["code"] for warning in only_step(desk.plan(cluster, FILTER_ON))["warnings"]]


def test_an_outside_edit_to_another_setting_is_kept(desk, cluster, sandbox):
    change = desk.start(cluster, FILTER_ON)
    sandbox.edit(cluster, settings=[PROLOG, ("KillWait", "90")])
    assert desk.follow(change)["state"] == "succeeded"
    assert sandbox.settings(cluster) == [PROLOG, ("KillWait", "90"), FILTER]
    assert [e["path"][-1] for e in Event.objects.get(action="resource.changed_outside").diff] == ["KillWait"]


def test_an_outside_edit_to_the_same_setting_is_a_conflict(desk, cluster, sandbox):
    change = desk.start(cluster, settings_patch(Prolog="/ours.sh"))
    sandbox.edit(cluster, settings={"Prolog": "/theirs.sh"})
    change = desk.follow(change)
    assert (change["state"], only_step(change)["state"], sandbox.writes) == ("failed", "conflict", [])
    assert "/theirs.sh" in only_step(change)["error"]


def test_a_new_warning_is_a_conflict(desk, cluster, sandbox):
    change = desk.start(cluster, FILTER_ON)
    sandbox.edit(cluster, tags={"aws:cloudformation:stack-name": "hpc"})
    step = only_step(desk.follow(change))
    assert (step["state"], "CloudFormation stack hpc" in step["error"], sandbox.writes) == (
        "conflict",
        True,
        [],
    )


def test_a_step_waits_without_a_lock_while_a_child_is_in_transition(desk, cluster, sandbox):
    queue = sandbox.add_queue(cluster, "gpu", status="UPDATING")
    change = desk.run(cluster, FILTER_ON)
    assert (only_step(change)["state"], only_step(change)["progress"]) == (
        "waiting",
        "Waiting while queue gpu is UPDATING.",
    )
    assert Step.objects.get().lock is None
    sandbox.edit(queue, status="ACTIVE")
    assert desk.follow(change)["state"] == "succeeded"


def test_a_failed_child_fails_a_clusters_step_and_is_named(desk, cluster, sandbox):
    sandbox.add_queue(cluster, "gpu", status="UPDATE_FAILED")
    step = only_step(desk.run(cluster, FILTER_ON))
    assert (step["state"], "queue gpu is UPDATE_FAILED" in step["error"], sandbox.writes) == (
        "failed",
        True,
        [],
    )
    assert desk.run(cluster, {"tags": {"team": "hpc"}})["state"] == "succeeded"


def test_one_write_is_in_flight_per_cluster_children_included(desk, cluster, sandbox, sync):
    queue = sandbox.add_queue(cluster, "batch", node_groups=[sandbox.add_node_group(cluster, "compute")])
    sync()
    sandbox.behaviour.transition_seconds = None
    first, second = desk.start(queue, settings_patch(MaxTime="60")), desk.start(cluster, FILTER_ON)
    assert [only_step(desk.follow(change))["state"] for change in (first, second)] == ["running", "waiting"]
    assert len(sandbox.writes) == 1
    sandbox.behaviour.transition_seconds = 0
    sandbox.settle()
    assert [desk.follow(change)["state"] for change in (first, second)] == ["succeeded", "succeeded"]


def test_a_refusal_is_shown_in_aws_words_with_its_request_id(desk, cluster, sandbox):
    sandbox.inject(AwsError("ValidationException", "No <b>such</b> thing."), "UpdateCluster")
    step = only_step(desk.run(cluster, FILTER_ON))
    assert step["state"] == "failed"
    assert step["request_id"]
    assert step["error"] == f"ValidationException: No <b>such</b> thing. (request ID {step['request_id']})"
    assert Step.objects.get().lock is None


def test_a_throttled_write_is_sent_later(desk, cluster, sandbox):
    sandbox.inject("throttling", "UpdateCluster", times=1)
    assert desk.run(cluster, FILTER_ON)["state"] == "succeeded"
    assert sandbox.count("UpdateCluster") == 2


def test_a_write_that_loses_a_race_waits_and_keeps_the_winners_edit(desk, cluster, sandbox):
    def somebody_else(call):
        sandbox.edit(cluster, status="UPDATING", settings=[PROLOG, ("KillWait", "90")])

    sandbox.before("UpdateCluster", somebody_else)
    change = desk.run(cluster, FILTER_ON)
    assert only_step(change)["state"] == "waiting"
    sandbox.edit(cluster, status="ACTIVE")
    assert desk.follow(change)["state"] == "succeeded"
    assert sandbox.settings(cluster) == [PROLOG, ("KillWait", "90"), FILTER]
    assert len({call.params["clientToken"] for call in sandbox.writes}) == 2


def test_a_read_only_account_can_plan_but_not_apply(desk, cluster, sandbox):
    Account.objects.update(writable=False)
    planned = desk.plan(cluster, FILTER_ON)
    assert only_step(planned)["diff"]
    assert "read-only" in desk.do("apply", planned, 409, acknowledge=True)["detail"]


@pytest.mark.parametrize(
    ("revoke", "cause"),
    [
        (lambda user: Account.objects.update(writable=False), "read-only"),
        (lambda user: Account.objects.update(require_approval=True), "requires approval"),
        (lambda user: user.grants.all().delete(), "no longer has the operator role"),
    ],
)
def test_rights_are_checked_again_when_a_step_runs(desk, cluster, sandbox, operator, work, revoke, cause):
    desk.start(cluster, FILTER_ON)
    revoke(operator)
    work()
    step = Step.objects.get()
    assert (step.state, cause in step.error, sandbox.writes) == ("failed", True, [])


def test_a_write_through_a_role_carries_the_users_name(desk, sandbox, other_account, sync):
    cluster = sandbox.add_cluster("theirs", account=other_account.id)
    sync()
    desk.run(cluster, FILTER_ON)
    assert [call.session_name for call in sandbox.writes] == ["pcsdash-operator"]


def test_expired_role_credentials_are_loaded_again(desk, sandbox, other_account, sync):
    cluster = sandbox.add_cluster("theirs", account=other_account.id)
    sync()
    desk.run(cluster, FILTER_ON)
    sandbox.expire_credentials()
    assert desk.run(cluster, FILTER_OFF)["state"] == "succeeded"


def test_an_update_and_its_tags_are_one_step_and_one_event(desk, cluster, sandbox):
    sandbox.edit(cluster, tags={"old": "1", "Team": "a"})
    assert desk.run(cluster, {**FILTER_ON, "tags": {"old": None, "team": ""}})["state"] == "succeeded"
    assert [call.operation for call in sandbox.writes] == ["UpdateCluster", "UntagResource", "TagResource"]
    assert sandbox.tags(cluster) == {"Team": "a", "team": ""}
    assert Event.objects.filter(action="resource.changed").count() == 1


@pytest.mark.parametrize("fills_defaults", [False, True])
def test_each_field_of_a_node_group_is_set_and_then_cleared_in_its_own_way(
    desk, sandbox, sync, fills_defaults
):
    sandbox.behaviour.fills_defaults = sandbox.behaviour.keeps_empty_lists = fills_defaults
    cluster = sandbox.add_cluster("new", version="26.05")
    group = sandbox.add_node_group(cluster, "gpu", instance_types=["p5.48xlarge"], amiId=None)
    sync()
    script = {"name": "mount", "scriptSource": {"scriptLocation": "s3://bucket/mount.sh"}}
    patch = {
        "amiId": "ami-0a1b2c3d4e5f62605",
        "sshKeyName": "ops",
        "securityGroupIds": ["sg-0123456789abcdef0"],
        "purchaseOption": "SPOT",
        "spotOptions": {"allocationStrategy": "lowest-price"},
        "scalingConfiguration": {"maxInstanceCount": 9},
        "slurmConfiguration": {
            "scaleDownIdleTimeInSeconds": 60,
            "slurmCustomSettings": {"Weight": "5"},
            "gresCustomSettings": [{"AutoDetect": "nvml"}],
        },
        "nodeLifecycleActions": {"stages": {"nodeReady": [script]}},
        "instanceHealthChecks": {"healthMonitoring": {"mode": "STANDARD", "repairAction": "ISOLATE"}},
    }
    (before,) = desk.api.get("resources", kind="node_group").json()["items"]
    change = desk.run(group, patch)
    assert (change["state"], only_step(change)["error"]) == ("succeeded", None)
    undone = desk.carry_out(desk.revert(change))
    assert (undone["state"], only_step(undone)["error"]) == ("succeeded", None)
    cleared = sandbox.writes[-1].params
    assert (cleared["amiId"], cleared["sshKeyName"], cleared["securityGroupIds"]) == ("", "", [])
    assert cleared["slurmConfiguration"]["scaleDownIdleTimeInSeconds"] == -1
    assert cleared["nodeLifecycleActions"]["stages"] == {}
    assert desk.api.get("resources", kind="node_group").json()["items"][0]["spec"] == before["spec"]
    assert not Event.objects.filter(action="resource.changed_outside").exists()


def test_a_value_that_is_already_as_asked_when_the_step_runs_is_unchanged(desk, cluster, sandbox):
    change = desk.start(cluster, FILTER_ON)
    sandbox.edit(cluster, settings=[PROLOG, FILTER])
    change = desk.follow(change)
    assert (change["state"], only_step(change)["state"], sandbox.writes) == ("succeeded", "unchanged", [])


def test_a_step_that_found_its_setting_as_asked_and_only_tagged_is_not_the_canary(desk, clusters, sandbox):
    arns = clusters(3)
    change = desk.start(arns, FILTER_ON | {"tags": {"team": "hpc"}}, wave_size=2)
    sandbox.edit(arns[0], settings=[FILTER])
    sandbox.behaviour.transition_seconds = None
    assert [step["state"] for step in desk.follow(change)["steps"]] == ["succeeded", "running", "pending"]
