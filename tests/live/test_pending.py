from datetime import timedelta

from django.apps import apps
from django.urls import reverse
from django.utils import timezone

from pcsdash.fleet.models import Problem
from tests.support.pages import words


def test_a_pending_reason_is_joined_to_what_is_known_of_the_groups(fleet, slurm_view, sandbox, sync, live):
    now = timezone.now()
    block, short = (
        sandbox.add_node_group(fleet.cluster, name, scaling=(0, 2)) for name in ("block", "short")
    )
    sandbox.add_capacity_block(block, 2, now + timedelta(days=5), now + timedelta(days=9))
    sandbox.add_log_delivery(fleet.cluster, "PCS_SCALING_LOGS")
    sandbox.log_scaling(short, "LAUNCH_FAILED", "LIMIT_EXCEEDED", now, now, now)
    sandbox.edit(fleet.queue, node_groups=[fleet.compute, block, short])
    sandbox.add_jobs(fleet.queue, 9)
    for reason in ("Dependency", "Novel"):
        sandbox.add_jobs(fleet.queue, reason=reason)
    sync(full=True)
    live()
    reasons = {each["reason"]: each for each in live()["slurm"]["queues"][0]["reasons"]}
    at_maximum, not_started, failing = reasons["Resources"]["causes"]
    assert at_maximum == "Node group compute is at its maximum of 8."
    assert not_started.startswith("The Capacity Block of node group block has not started.")
    assert failing.startswith("Launches of node group short are failing. An EC2 quota is too low")
    assert (reasons["Dependency"]["causes"], "Another job" in reasons["Dependency"]["explanation"]) == (
        [],
        True,
    )
    assert "does not know" in reasons["Novel"]["explanation"]


def test_a_job_is_looked_up_on_demand_and_nothing_is_stored(
    fleet, account, sandbox, api_for, client_for, viewer
):
    sandbox.add_jobs(fleet.queue, reason="JobHeldUser", name="secret-project")
    with sandbox.world() as world:
        job = world.resources[fleet.compute].nodes.jobs[0].id
    api, client, pk = api_for(viewer), client_for(viewer), fleet.row(fleet.cluster).pk
    assert api.get(f"clusters/{pk}/jobs/{job}").status_code == 409
    account.slurm_view = True
    account.save()

    def stored():
        models = (each for each in apps.get_models() if each._meta.app_label in ("live", "fleet", "audit"))
        return [list(model._base_manager.values()) for model in models]

    before, answer = stored(), api.get(f"clusters/{pk}/jobs/{job}")
    assert (answer.json()["states"], answer.json()["reason"]) == (["PENDING"], "JobHeldUser")
    page = words(client.get(reverse("job", args=[pk]), {"id": f" {job} "}))
    assert ("Held by the user" in page, "secret-project" in page + answer.text) == (True, False)
    assert [api.get(f"clusters/{pk}/jobs/{each}").status_code for each in (999999, "1x")] == [404, 422]
    assert stored() == before


def test_only_a_node_that_is_drained_for_a_fault_is_a_problem(
    fleet, slurm_view, account, sandbox, sync, survey
):
    sandbox.drain_node(fleet.compute, "Bad DIMM", 1)
    sandbox.power_down_node(fleet.compute, 2)
    sandbox.drain_node(fleet.login, "Outdated")
    sandbox.edit(fleet.login, amiId="ami-0a1b2c3d4e5f62605")
    sync(full=True)
    survey(topics=["instances"])
    survey(again=True, topics=["slurm"])  # with no page open
    (problem,) = Problem.objects.open()
    assert (problem.code, problem.resource.arn) == ("NodeDrained", fleet.compute)
    assert problem.message == "Slurm has drained or downed compute-1 (Bad DIMM)."
    account.slurm_view = False
    account.save()
    survey(topics=[])
    assert not Problem.objects.open().exists()
