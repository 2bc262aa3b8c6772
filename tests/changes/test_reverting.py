"""A step records what landed, and a revert undoes only that."""

from importlib import import_module

import pytest
from django.apps import apps

from pcsdash.changes.models import Step
from pcsdash.fleet.accounts import add_account, remove_account
from pcsdash.sandbox import DEFAULT_REGION
from tests.support.changes import FILTER, FILTER_ON, only_step, settings_patch

PROLOG = ("Prolog", "/opt/prolog.sh")


def test_reverting_a_denied_change_does_not_undo_another_that_made_the_same_edit(desk, cluster, sandbox):
    sandbox.inject("denied", "UpdateCluster", times=1)
    denied = desk.run(cluster, FILTER_ON)
    assert desk.run(cluster, FILTER_ON)["state"] == "succeeded"
    assert "wrote nothing" in desk.do("revert", denied, 409, reason="undo")["detail"]


def test_a_value_that_somebody_else_had_set_by_then_is_not_reverted(desk, cluster, sandbox):
    change = desk.start(cluster, settings_patch(CliFilterPlugins=FILTER[1], KillWait="90"))
    sandbox.edit(cluster, settings=[PROLOG, FILTER])
    assert desk.follow(change)["state"] == "succeeded"
    assert desk.carry_out(desk.revert(change))["state"] == "succeeded"
    assert sandbox.settings(cluster) == [PROLOG, FILTER]


def test_what_landed_is_reverted_after_its_account_is_removed_and_added_again(
    desk, cluster, sandbox, account, admin, sync
):
    sandbox.inject("denied", "TagResource")
    change = desk.run(cluster, FILTER_ON | {"tags": {"team": "hpc"}})
    remove_account(account, actor=admin)
    assert "no longer in pcsdash" in desk.do("revert", change, 409, reason="undo")["detail"]
    add_account("research", [DEFAULT_REGION], actor=admin, writable=True)
    sync()
    assert desk.carry_out(desk.revert(change))["state"] == "succeeded"
    assert sandbox.settings(cluster) == [PROLOG]


def test_the_migration_works_out_what_earlier_steps_landed(desk, clusters, sandbox):
    denied, half_done, failed, done = arns = clusters(4)
    sandbox.behaviour.new_values_after_failure = True
    sandbox.inject("denied", "UpdateCluster", arn=denied)
    sandbox.inject("denied", "TagResource", arn=half_done)
    sandbox.fail_next_update(failed)
    for arn in arns:
        desk.run(arn, FILTER_ON | {"tags": {"team": "hpc"}})
    Step.objects.update(landed_rows=[])
    import_module("pcsdash.changes.migrations.0003_step_landed").fill(apps, None)
    assert {step.arn: [edit.path[-1] for edit in step.landed_edits] for step in Step.objects.all()} == {
        denied: [],
        half_done: [FILTER[0]],
        failed: [FILTER[0]],
        done: [FILTER[0], "team"],
    }


def test_a_removed_account_does_not_stop_the_revert_in_the_others(
    desk, cluster, sandbox, other_account, admin, sync, client_for
):
    theirs = sandbox.add_cluster("theirs", account=other_account.id)
    sync()
    change = desk.run([theirs, cluster], FILTER_ON)
    remove_account(other_account, actor=admin)
    revert = desk.revert(change)
    assert b"no longer in pcsdash" in client_for(admin).get(f"/changes/{revert['id']}/").content
    assert [step["state"] for step in desk.carry_out(revert)["steps"]] == ["succeeded", "skipped"]
    assert (sandbox.settings(cluster), sandbox.settings(theirs)) == ([PROLOG], [FILTER])


@pytest.mark.parametrize("in_console", [False, True])
def test_a_second_revert_does_not_undo_the_same_edit_made_since(desk, cluster, sandbox, in_console):
    first = desk.run(cluster, FILTER_ON)
    desk.carry_out(desk.revert(first))
    if in_console:
        sandbox.edit(cluster, settings=[PROLOG, FILTER])
    cause = "then set again" if in_console else f"set by change {desk.run(cluster, FILTER_ON)['id']}"
    step = only_step(desk.revert(first))
    assert step["state"] == "skipped"
    assert cause in step["error"]


def test_changes_to_one_setting_are_reverted_last_first(desk, cluster, sandbox):
    changes = [desk.run(cluster, settings_patch(KillWait=value)) for value in ("60", "90", "60")]
    assert only_step(desk.revert(changes[0]))["state"] == "skipped"
    for change in reversed(changes):
        retried = desk.do("retry", desk.do("cancel", desk.revert(change)), 201)
        assert only_step(desk.carry_out(retried))["state"] == "succeeded"
    assert sandbox.settings(cluster) == [PROLOG]
