"""A retry asks again for the same thing, on the targets as they are now."""

import pytest

from tests.support.changes import only_step, settings_patch


@pytest.mark.parametrize("retries", [1, 2])
def test_a_retried_revert_still_puts_back_a_value_that_would_be_refused(desk, sandbox, sync, retries):
    cluster = sandbox.add_cluster("genomics", settings={"Prolog": "relative.sh"})
    sync()
    change = desk.revert(desk.run(cluster, settings_patch(Prolog="/opt/prolog.sh")))
    assert desk.ask(cluster, settings_patch(Prolog="relative.sh")).status_code == 422

    for _ in range(retries):
        change = desk.do("retry", desk.do("cancel", change), 201)

    assert "invalid_value" in [warning["code"] for warning in only_step(change)["warnings"]]
    assert desk.carry_out(change)["state"] == "succeeded"
    assert sandbox.settings(cluster) == [("Prolog", "relative.sh")]


def test_a_retry_keeps_the_entry_that_somebody_else_added_to_an_array(desk, cluster, sandbox, sync):
    kept, removed, ours, theirs = (f"subnet-0000000{n}" for n in range(4))
    group = sandbox.add_node_group(cluster, "compute", subnetIds=[kept, removed])
    sync()
    change = desk.plan(group, {"subnetIds": [kept, ours]})
    sandbox.edit(group, subnetIds=[kept, removed, theirs])
    assert only_step(desk.carry_out(change))["state"] == "conflict"
    assert desk.carry_out(desk.do("retry", change, 201))["state"] == "succeeded"
    assert sandbox.document(group)["subnetIds"] == [kept, theirs, ours]


def test_a_retry_keeps_what_somebody_else_did_to_a_comma_separated_list(desk, sandbox, sync):
    cluster = sandbox.add_cluster("genomics", settings={"SchedulerParameters": "bf_window=60,defer"})
    sync()
    change = desk.plan(cluster, settings_patch(SchedulerParameters="bf_window=60,defer,bf_continue"))
    sandbox.edit(cluster, settings={"SchedulerParameters": "bf_window=90,bf_interval=5"})
    desk.carry_out(desk.do("retry", desk.carry_out(change), 201))
    assert sandbox.settings(cluster) == [("SchedulerParameters", "bf_window=90,bf_interval=5,bf_continue")]


def test_a_retry_warns_that_aws_dropped_values_the_last_time(desk, sandbox, sync):
    arns = [sandbox.add_cluster(name, slurmRest="STANDARD") for name in ("first", "second")]
    sync()
    sandbox.behaviour.omitted_siblings_kept = False
    retry = desk.do("retry", desk.run(arns, settings_patch(KillWait="90")), 201)
    again = desk.do("retry", desk.do("cancel", retry), 201)
    assert "AWS dropped other values: Slurm REST API" in str(only_step(again)["warnings"])
