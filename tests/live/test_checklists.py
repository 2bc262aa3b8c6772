from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.access.models import Account
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Problem
from pcsdash.live.models import Checklist
from pcsdash.work import LeaseLost
from tests.support.changes import Desk
from tests.support.pages import page_of, words
from tests.support.restores import maximum

NEW_AMI = "ami-0a1b2c3d4e5f62605"


@pytest.fixture
def run(fleet, sandbox, api_for, operator, work, survey, sync):
    class Run:
        api = api_for(operator)

        def start(self, procedure="rotation", **more):
            body = {"cluster": fleet.cluster, "procedure": procedure, "reason": "Due", "acknowledge": True}
            reply = self.api.post("checklists", body | more)
            if reply.status_code == 201:
                self.path = f"checklists/{reply.json()['id']}"
            return reply

        def start_upgrade(self):
            return self.start("upgrade", version="26.05", amis={fleet.row(fleet.compute).aws_id: NEW_AMI})

        def post(self, action):
            return self.api.post(f"{self.path}/{action}")

        def apply(self, action):
            change = self.post(action)
            assert change.status_code == 201, change.json()
            applied = self.api.post(f"changes/{change.json()['id']}/apply", acknowledge=True)
            assert applied.status_code == 200, applied.json()
            work()
            return change.json()

        def stage(self, outside=False):
            """Our own writes are in the mirror already. What was done `outside` takes a sync."""
            if outside:
                sync(full=True)
            survey(again=True, topics=["instances", "secret"])
            return self.api.get(self.path).json()["stage"]

        def rotate(self):
            arn = sandbox.document(fleet.cluster)["slurmConfiguration"]["authKey"]["secretArn"]
            sandbox.client("secretsmanager").rotate_secret(SecretId=arn)

    return Run()


def size(sandbox, arn):
    scaling = sandbox.document(arn)["scalingConfiguration"]
    return scaling["minInstanceCount"], scaling["maxInstanceCount"]


def at_zero():
    return Problem.objects.open().filter(code="LeftAtZero")


def test_an_upgrade_stops_waits_upgrades_and_restores_with_the_new_ami(run, fleet, sandbox):
    sandbox.behaviour.termination_seconds = None
    old_ami = sandbox.document(fleet.login)["amiId"]
    assert sandbox.instances(fleet.compute)
    assert run.start_upgrade().json()["stage"] == "stop"
    assert sandbox.writes == []
    assert run.post("upgrade").status_code == 409

    stop = run.apply("stop")
    assert {warning["code"] for step in stop["steps"] for warning in step["warnings"]} == {"lowers_maximum"}
    assert run.stage() == "wait"
    assert "compute and login" in at_zero().get().message
    assert [run.post(action).status_code for action in ("upgrade", "confirm", "close")] == [409] * 3

    sandbox.behaviour.termination_seconds = 0
    assert run.stage() == "upgrade"
    run.apply("upgrade")
    assert run.stage() == "restore"
    assert at_zero().exists()

    assert run.apply("restore")["reverts_id"] == stop["id"]
    assert run.stage() == "finished"
    assert (size(sandbox, fleet.login), size(sandbox, fleet.compute)) == ((1, 1), (2, 8))
    assert [sandbox.document(arn)["amiId"] for arn in (fleet.login, fleet.compute)] == [old_ami, NEW_AMI]
    assert sandbox.document(fleet.cluster)["scheduler"]["version"] == "26.05"
    assert not at_zero().exists()
    actions = (
        Event.objects.filter(action__startswith="checklist.").order_by("id").values_list("action", flat=True)
    )
    assert list(actions) == ["checklist.started", *["checklist.ticked"] * 3, "checklist.finished"]


@pytest.mark.parametrize(("in_cluster", "denied"), [(True, True), (False, False)])
def test_a_rotation_completes_when_either_source_shows_a_new_version(run, fleet, sandbox, in_cluster, denied):
    sandbox.behaviour.rotation_shows_in_cluster = in_cluster
    if denied:
        sandbox.inject("denied", "DescribeSecret")
    run.start()
    run.apply("stop")
    assert [run.stage(), run.stage()] == ["rotate", "rotate"]
    run.rotate()
    assert run.stage(outside=True) == "restore"
    run.apply("restore")
    assert run.stage() == "finished"
    assert size(sandbox, fleet.compute) == (2, 8)


def test_an_earlier_rotation_that_the_cluster_does_not_show_completes_no_stage(run, sandbox):
    sandbox.behaviour.rotation_shows_in_cluster = False
    for _ in range(2):
        run.start()
        run.apply("stop")
        assert run.stage(outside=True) == "rotate"
        run.rotate()
        assert run.stage() == "restore"
        run.apply("restore")
        assert run.stage() == "finished"


def test_a_failed_rotation_shows_how_to_clear_it(run, sandbox, client_for, operator):
    run.start()
    run.rotate()  # with nodes running, so it fails
    sandbox.settle()
    run.apply("stop")
    assert run.stage() == "rotate"
    page = words(client_for(operator).get(f"/{run.path}/"))
    assert (
        "aws secretsmanager rotate-secret --region us-east-1 \\ --secret-id 'arn:aws:secretsmanager:" in page
    )
    assert "--version-stage AWSPENDING" in page


def test_the_rotate_command_is_withheld_while_the_sizes_are_being_restored(run, client_for, operator):
    run.start()
    run.apply("stop")
    run.stage()
    run.api.post(f"changes/{run.post('restore').json()['id']}/apply", acknowledge=True)
    page = words(client_for(operator).get(f"/{run.path}/"))
    assert ("Do not rotate it now" in page, "rotate-secret" in page) == (True, False)


def test_a_person_confirms_a_stage_that_pcsdash_cannot_check_and_is_logged(run, sandbox):
    sandbox.inject("denied", "DescribeInstances")
    sandbox.inject("denied", "DescribeSecret")
    run.start()
    assert run.post("confirm").status_code == 409
    run.apply("stop")
    assert run.stage() == "wait"
    assert [run.post("confirm").json()["stage"] for _ in range(2)] == ["rotate", "restore"]
    assert Event.objects.filter(action="checklist.ticked", actor="operator").count() == 2


def test_a_count_from_before_the_stop_does_not_end_the_wait(run, fleet, sandbox, survey):
    for group in (fleet.login, fleet.compute):
        sandbox.set_boot(group, "never")
    survey()
    run.start_upgrade()
    run.apply("stop")
    assert run.post("upgrade").status_code == 409


def test_a_stop_that_fails_half_way_is_a_problem_and_keeps_every_size(run, fleet, sandbox):
    run.start()
    sandbox.fail_next_update(fleet.login)
    run.apply("stop")
    assert run.stage() == "stop"
    assert "no node can run in compute until" in at_zero().get().message
    run.apply("stop")
    assert run.stage() == "rotate"
    run.apply("restore")
    assert run.stage() == "abandoned"
    assert (size(sandbox, fleet.login), size(sandbox, fleet.compute)) == ((1, 1), (2, 8))


def test_giving_up_an_upgrade_keeps_the_old_ami_and_discards_its_preview(run, fleet, sandbox):
    run.start_upgrade()
    run.apply("stop")
    assert run.stage() == "upgrade"
    preview = run.post("upgrade").json()
    run.apply("restore")
    assert run.stage() == "abandoned"
    assert sandbox.document(fleet.compute)["amiId"] != NEW_AMI
    assert run.api.post(f"changes/{preview['id']}/apply", acknowledge=True).status_code == 409
    assert run.post("stop").status_code == 409


def test_a_group_scaled_up_outside_unticks_the_stop_and_keeps_its_size(run, fleet, sandbox):
    run.start_upgrade()
    run.apply("stop")
    assert run.stage() == "upgrade"
    sandbox.edit(fleet.compute, scaling=(0, 3))
    assert run.stage(outside=True) == "stop"
    assert run.post("upgrade").status_code == 409
    run.apply("restore")
    assert (size(sandbox, fleet.login), size(sandbox, fleet.compute)) == ((1, 1), (0, 3))


def test_a_plain_revert_after_the_upgrade_still_leaves_the_ami_to_set(run, fleet, sandbox, work):
    run.start_upgrade()
    stop = run.apply("stop")
    assert run.stage() == "upgrade"
    run.apply("upgrade")
    assert run.stage() == "restore"
    revert = run.api.post(f"changes/{stop['id']}/revert", reason="By hand").json()
    run.api.post(f"changes/{revert['id']}/apply", acknowledge=True)
    work()
    assert (run.stage(), at_zero().count()) == ("restore", 0)
    [step] = run.apply("restore")["steps"]
    assert [edit["path"] for edit in step["diff"]] == [["amiId"]]


def test_its_changes_wait_for_approval_like_any_other(run, account, sandbox):
    account.require_approval = True
    account.save()
    run.start()
    run.apply("stop")
    assert sandbox.writes == []
    assert all(
        "awaiting approval" in run.post(action).json()["detail"] for action in ("stop", "restore", "close")
    )


def test_a_rejected_stage_can_be_planned_again_and_approved(run, account, api_for, second_operator, work):
    account.require_approval = True
    account.save()
    run.start()
    for verdict, stage in (("reject", "stop"), ("approve", "rotate")):
        api_for(second_operator).post(f"changes/{run.apply('stop')['id']}/{verdict}")
        work()
        assert (run.stage(), at_zero().exists()) == (stage, verdict == "approve")


def test_groups_scaled_to_zero_in_the_console_are_a_problem_and_are_restored(run, fleet, sandbox):
    run.start()
    for group in (fleet.login, fleet.compute):
        sandbox.edit(group, scaling=(0, 0))
    assert run.stage(outside=True) == "rotate"
    run.rotate()
    assert (run.stage(), at_zero().count()) == ("restore", 1)
    run.apply("restore")
    assert run.stage() == "finished"
    assert (size(sandbox, fleet.login), size(sandbox, fleet.compute)) == ((1, 1), (2, 8))


def test_a_group_added_after_the_upgrades_preview_stops_the_upgrade(run, fleet, sandbox, work):
    run.start_upgrade()
    run.apply("stop")
    assert run.stage() == "upgrade"
    change = f"changes/{run.post('upgrade').json()['id']}"
    run.api.post(f"{change}/apply", acknowledge=True)
    late = sandbox.add_node_group(fleet.cluster, "late", scaling=(1, 4))
    work()
    [step] = run.api.get(change).json()["steps"]
    assert (step["state"], "Nodes can run in late" in step["error"]) == ("conflict", True)
    assert run.stage() == "stop"
    run.apply("stop")
    run.apply("restore")
    assert (size(sandbox, late), size(sandbox, fleet.compute)) == ((1, 4), (2, 8))


def test_an_upgrade_is_not_planned_on_a_mirror_that_has_missed_a_resize(run, fleet, sandbox):
    run.start_upgrade()
    run.apply("stop")
    assert run.stage() == "upgrade"
    sandbox.edit(fleet.compute, scaling=(0, 3))
    assert run.post("upgrade").status_code == 409


def test_a_count_overrules_a_persons_word_and_withdraws_the_upgrade(run, sandbox):
    sandbox.behaviour.termination_seconds = None
    run.start_upgrade()
    run.stage()
    sandbox.inject("denied", "DescribeInstances")
    run.apply("stop")
    run.stage()
    assert run.post("confirm").json()["stage"] == "upgrade"
    change = f"changes/{run.post('upgrade').json()['id']}"
    run.api.post(f"{change}/apply", acknowledge=True)
    sandbox.clear_faults()
    assert (run.stage(), run.api.get(change).json()["state"]) == ("wait", "cancelled")


def test_a_stop_that_awaits_approval_does_not_outlive_its_checklist(run, fleet, account, sandbox):
    account.require_approval = True
    account.save()
    for group in (fleet.login, fleet.compute):
        sandbox.set_boot(group, "never")
    run.start()
    stop = run.apply("stop")
    assert run.stage() == "stop"
    run.rotate()
    assert [run.stage(), run.stage()] == ["restore", "finished"]
    assert run.api.get(f"changes/{stop['id']}").json()["state"] == "cancelled"


def test_a_failed_update_that_shows_its_new_size_completes_no_stage(run, fleet, sandbox):
    sandbox.behaviour.new_values_after_failure = True
    run.start_upgrade()
    sandbox.fail_next_update(fleet.login)
    run.apply("stop")
    assert (size(sandbox, fleet.login), run.stage()) == ((0, 0), "stop")
    run.apply("stop")
    assert run.stage() == "upgrade"
    run.apply("upgrade")
    sandbox.fail_next_update(fleet.login)
    run.apply("restore")
    assert (size(sandbox, fleet.login), run.stage()) == ((1, 1), "restore")
    run.apply("restore")
    assert (sandbox.document(fleet.login)["status"], run.stage()) == ("ACTIVE", "finished")


def test_an_ami_that_somebody_corrected_after_the_upgrade_is_kept(run, fleet, sandbox):
    corrected = "ami-0a1b2c3d4e5f60999"
    run.start_upgrade()
    run.apply("stop")
    run.stage()
    run.apply("upgrade")
    assert run.stage() == "restore"
    sandbox.edit(fleet.compute, amiId=corrected)
    run.apply("restore")
    assert (run.stage(), size(sandbox, fleet.compute)) == ("finished", (2, 8))
    assert sandbox.document(fleet.compute)["amiId"] == corrected


def test_a_mirror_that_catches_up_with_an_earlier_rotation_completes_no_stage(run, fleet, sandbox):
    for group in (fleet.login, fleet.compute):
        sandbox.set_boot(group, "never")
    run.rotate()
    sandbox.settle()
    run.start()
    assert [run.stage(), run.stage(outside=True)] == ["stop", "stop"]


def test_no_job_is_killed_for_an_upgrade_that_has_become_impossible(run, fleet, sandbox):
    run.start_upgrade()
    sandbox.edit(fleet.queue, status="UPDATE_FAILED")
    assert "queue batch is UPDATE_FAILED" in run.post("stop").json()["detail"]


def test_an_account_made_read_only_half_way_keeps_the_problem_until_it_can_restore(run, account):
    run.start()
    run.apply("stop")
    account.writable = False
    account.save()
    refused = run.api.post(f"changes/{run.post('restore').json()['id']}/apply", acknowledge=True)
    assert "read-only" in refused.json()["detail"]
    assert (run.stage(), run.post("close").status_code, at_zero().count()) == ("rotate", 409, 1)
    account.writable = True
    account.save()
    run.apply("restore")
    assert run.stage() == "abandoned"


def test_only_an_operator_of_its_account_acts_on_it(run, api_for, viewer, auditor, outsider):
    run.start()
    for user, seen, refused in ((viewer, 200, 403), (auditor, 200, 403), (outsider, 404, 404)):
        api = api_for(user)
        assert api.get(run.path).status_code == seen
        for action in ("stop", "upgrade", "restore", "confirm", "close"):
            assert api.post(f"{run.path}/{action}").status_code == refused


def test_a_cluster_left_at_zero_for_hours_becomes_an_error(run):
    run.start()
    run.apply("stop")
    run.stage()
    assert at_zero().get().severity == "warning"
    long_ago = timezone.now() - timedelta(hours=3)
    Checklist.objects.update(started_at=long_ago, stopped_at=long_ago, emptied_at=long_ago)
    run.stage()
    assert at_zero().get().severity == "error"


def test_it_ends_with_its_cluster(run, fleet, sandbox):
    run.start()
    run.apply("stop")
    run.stage()
    for arn in (fleet.queue, fleet.login, fleet.compute, fleet.cluster):
        sandbox.remove(arn)
    assert (run.stage(outside=True), at_zero().count()) == ("abandoned", 0)


def test_nothing_is_stopped_for_a_procedure_that_cannot_be_finished(run, fleet, sandbox, sync, account):
    def refusal(*args, **more):
        return run.start(*args, **more).json()["detail"]

    group_id = fleet.row(fleet.compute).aws_id
    assert "running jobs die" in refusal(acknowledge=False)
    assert "reason is required" in refusal(reason=" ")
    assert "takes no version" in refusal(version="26.05")
    assert "is for a cluster" in refusal(cluster=fleet.queue)
    assert "cannot be upgraded to '25.05'" in refusal("upgrade", version="25.05")
    assert "no node group with the ID 'x'" in refusal("upgrade", version="26.05", amis={"x": NEW_AMI})
    assert "Node group compute" in refusal("upgrade", version="26.05", amis={group_id: "ubuntu"})
    sandbox.edit(fleet.queue, status="UPDATE_FAILED")
    sync()
    assert "queue batch is UPDATE_FAILED" in refusal("upgrade", version="26.05")
    assert run.start().status_code == 201
    assert "already has a checklist" in refusal()
    assert run.post("close").json()["stage"] == "abandoned"
    account.writable = False
    account.save()
    assert "read-only" in refusal()


def test_the_pages_say_first_that_jobs_die_and_lead_to_a_preview(fleet, client_for, operator, viewer):
    client, cluster = client_for(operator), fleet.row(fleet.cluster)
    url, field = f"/clusters/{cluster.pk}/checklists/upgrade/", f"ami-{fleet.row(fleet.compute).aws_id}"
    assert url in client.get(page_of(fleet.cluster, "maintenance")).text
    form = words(client.get(url))
    assert form.index("Running jobs die") < form.index("New Slurm version")
    typed = {"version": "26.05", "reason": "<b>Due</b>", "acknowledge": "on"}
    refused = client.post(url, typed | {field: "ubuntu"})
    assert (refused.status_code, 'value="ubuntu"' in refused.text) == (422, True)

    here = client.post(url, typed | {field: NEW_AMI}).url
    page = words(client.get(here))
    assert page.index("Running jobs die") < page.index("Scale every node group to zero")
    assert "<b>Due</b>" in page
    assert "Preview" not in words(client_for(viewer).get(here))
    assert "is planned once" in words(client.post(f"{here}upgrade/", follow=True))
    assert "This is a preview" in words(client.post(f"{here}stop/", follow=True))


def test_the_retry_of_a_conflicted_stop_is_adopted_with_the_size_that_it_found(run, fleet, sandbox, work):
    run.start()
    stop = f"changes/{run.post('stop').json()['id']}"
    sandbox.edit(fleet.compute, scaling=(2, 40))
    run.api.post(f"{stop}/apply", acknowledge=True)
    work()
    assert run.api.get(stop).json()["steps"][0]["state"] == "conflict"
    retry = run.api.post(f"{stop}/retry").json()["id"]
    run.api.post(f"changes/{retry}/apply", acknowledge=True)
    work()
    assert (run.stage(), run.api.get(run.path).json()["stop_change"]) == ("rotate", retry)
    run.apply("restore")
    assert (size(sandbox, fleet.login), size(sandbox, fleet.compute)) == ((1, 1), (2, 40))


def test_an_upgrades_warnings_show_before_any_node_is_stopped(
    run, fleet, sandbox, sync, client_for, operator
):
    sandbox.edit(fleet.cluster, settings={"CliFilterPlugins": "cli_filter/lua"})
    sync(full=True)
    client, moving = client_for(operator), "script moves from /etc/aws/pcs/scheduler/slurm-25.11"
    assert moving in words(client.get(f"/clusters/{fleet.row(fleet.cluster).pk}/checklists/upgrade/"))
    at_the_start = run.start_upgrade().json()["warnings"]
    assert moving in words(client.get(f"/{run.path}/"))
    run.apply("stop")
    assert run.stage() == "upgrade"
    assert run.post("upgrade").json()["steps"][0]["warnings"] == at_the_start


def test_a_person_need_not_wait_for_a_worker_that_holds_the_checklist(run):
    workers_copy = Checklist.claim(run.start().json()["id"])
    assert not Checklist.due().exists()
    assert run.post("close").json()["stage"] == "abandoned"
    with pytest.raises(LeaseLost):
        workers_copy.renew()
    assert not Checklist.due().exists()


def test_job_counts_name_the_accounts_that_they_could_not_see(run, client_for, operator):
    run.start()
    change = f"changes/{run.post('stop').json()['id']}"
    assert run.api.get(f"{change}/jobs").json()["unseen_accounts"] == ["research"]
    assert "could not be counted in account research" in words(client_for(operator).get(f"/{change}/"))


def test_a_change_leads_back_to_its_checklist_which_offers_no_write_if_read_only(run, client_for, operator):
    run.start()
    client, change = client_for(operator), run.post("stop").json()
    assert f'href="/{run.path}/"' in client.get(f"/changes/{change['id']}/").text
    assert "Preview scaling to zero" in words(client.get(f"/{run.path}/"))
    Account.objects.update(writable=False)
    page = words(client.get(f"/{run.path}/"))
    assert ("Preview scaling to zero" in page, "The account is read-only" in page) == (False, True)


@pytest.mark.parametrize("hours", [1, 10])
def test_a_temporary_size_stays_temporary_through_a_checklist(run, fleet, sandbox, clock, work, hours):
    desk = Desk(run.api, work)
    desk.run(fleet.compute, maximum(200), restore_at=clock(hours=hours))
    run.start()
    sandbox.inject("denied", "UpdateComputeNodeGroup", times=1, arn=fleet.login)
    desk.carry_out(desk.do("retry", run.apply("stop"), 201))
    assert [run.stage(), run.stage()][-1] == "rotate"
    clock.skip(hours=2)
    work()
    run.rotate()
    assert run.stage(outside=True) == "restore"
    run.apply("restore")
    assert run.stage() == "finished"
    clock.skip(hours=10)
    work()
    assert size(sandbox, fleet.compute) == (2, 8)


def test_the_retry_of_a_stop_lowers_a_minimum_that_was_raised(run, fleet, sandbox, work):
    desk = Desk(run.api, work)
    sandbox.edit(fleet.compute, scaling=(0, 8))
    run.start()
    stop = run.post("stop").json()
    sandbox.edit(fleet.compute, scaling=(3, 40))
    assert desk.carry_out(stop)["state"] == "failed"
    desk.carry_out(desk.do("retry", stop, 201))
    assert size(sandbox, fleet.compute) == (0, 0)
