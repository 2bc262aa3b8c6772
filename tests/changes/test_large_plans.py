import pytest

from pcsdash.changes import drafts, large_plans, planning
from pcsdash.changes.models import Change, Plan
from pcsdash.fleet.models import Resource
from tests.support.pages import words

TAG = {"tags": {"team": "hpc"}}


@pytest.fixture
def targets(sandbox, account, sync):
    for name in "abcde":
        sandbox.add_cluster(name)
    sync()
    return list(Resource.objects.order_by("name"))


def test_a_worker_plans_while_the_page_shows_progress(targets, operator, admin, client_for, monkeypatch):
    monkeypatch.setattr(planning, "_BATCH", 2)
    plan, client = large_plans.request_plan(operator, targets, TAG), client_for(operator)
    url = f"/resources/edit/?plan={plan.pk}"
    assert "Read 0 of 5 targets" in words(client.get(url))
    assert client_for(admin).get(url).status_code == 404
    large_plans.carry_out(plan.pk)
    change = Change.objects.get()
    assert ([step.name for step in change.steps.all()], Plan.objects.get().done) == (list("abcde"), 4)
    assert client.get(url, headers={"HX-Request": "true"})["HX-Redirect"] == f"/changes/{change.pk}/"


def test_a_refusal_is_shown(targets, operator, client_for):
    plan = large_plans.request_plan(operator, targets, {"colour": "red"})
    large_plans.carry_out(plan.pk)
    assert "colour" in words(client_for(operator).get(f"/resources/edit/?plan={plan.pk}"))
    assert not Plan.due().exists()


def test_every_target_is_read_while_aws_keeps_answering(targets, sandbox, monkeypatch):
    monkeypatch.setattr(drafts, "_READ_THREADS", 1)
    monkeypatch.setattr(drafts, "_READ_SECONDS", 2)
    sandbox.behaviour.latency = 0.22
    assert drafts.refresh(targets) == {}
