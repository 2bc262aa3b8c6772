import pytest

from pcsdash.changes import planning, waves
from pcsdash.fleet.models import Resource
from pcsdash.pcs.kinds import Kind
from tests.support.changes import Desk, only_step, states

TAG = {"tags": {"seen": "yes"}}


@pytest.fixture
def groups(sandbox, account, sync):
    clusters = [sandbox.add_cluster(env, tags={"env": env}) for env in ("prod", "dev")]
    arns = [sandbox.add_node_group(cluster, "compute") for cluster in clusters]
    sync()
    return arns


def test_frozen_targets_wait_and_the_others_go_on(desk, groups, freeze, clock, sandbox):
    freeze(cluster_tag="env=prod")
    change = desk.plan(groups, TAG)
    assert [[each["code"] for each in step["warnings"]] for step in change["steps"]] == [["frozen"], []]
    assert "canary is frozen" in desk.do("apply", change, 409, acknowledge=True, canary=groups[0])["detail"]
    change = desk.carry_out(change)
    assert (states(change), sandbox.tags(groups[0])) == (["pending", "succeeded"], {})
    assert "Year end" in change["steps"][0]["progress"]
    clock.skip(hours=25)
    assert desk.follow(change)["state"] == "succeeded"


def test_a_freeze_stops_a_step_that_was_already_released(desk, groups, freeze, sandbox, api_for, admin):
    change = desk.start(groups[0], {"scalingConfiguration": {"minInstanceCount": 1}}, soak_seconds=60)
    waves.release(change["id"])
    made = freeze(account="research")
    change = desk.follow(change)
    assert (states(change), change["freezes"], sandbox.writes) == (["pending"], [made], [])
    assert desk.api.delete(f"freezes/{made['id']}").status_code == 403
    assert api_for(admin).delete(f"freezes/{made['id']}").status_code == 204
    assert states(desk.follow(change)) == ["succeeded"]


def test_a_tag_that_no_sync_has_seen_and_tags_that_are_unknown_both_freeze(desk, groups, freeze, sandbox):
    freeze(cluster_tag="hold")
    change = desk.start(groups[0], TAG)
    sandbox.edit(only_step(change)["cluster_arn"], tags={"hold": ""})
    assert (states(desk.follow(change)), sandbox.writes) == (["pending"], [])
    Resource.objects.filter(name="dev").update(tags_known=False)
    assert desk.plan(groups[1], TAG)["freezes"]


def test_an_override_passes_only_the_freezes_that_it_was_shown(desk, groups, freeze, api_for, admin, work):
    boss, change = Desk(api_for(admin), work), desk.start(groups[0], TAG)
    boss.do("override", change, 409, reason="Nothing holds it")
    freeze()
    desk.do("override", change, 403, reason="Outage")
    assert boss.do("override", change, reason="Outage")["is_flagged"]
    freeze()
    assert states(desk.follow(change)) == ["pending"]
    boss.do("override", change, reason="Still an outage")
    assert states(desk.follow(change)) == ["succeeded"]


def test_a_freeze_is_checked_and_scoped(desk, groups, freeze, clock, api_for, admin, outsider):
    freeze(account="engineering")
    mine = freeze(1, 2, account="research")
    assert [each["code"] for each in only_step(desk.run(groups[0], TAG))["impacts"]] == ["freeze_ahead"]
    assert mine not in api_for(outsider).get("freezes").json()["items"]
    body = {"name": "Backwards", "not_before": clock(hours=2), "not_after": clock(hours=1)}
    assert "after it starts" in api_for(admin).post("freezes", body).json()["detail"]


def test_creates_and_reverts_wait_too(desk, groups, freeze, sandbox, operator):
    done = desk.run(groups[0], TAG)
    freeze(cluster_tag="env=prod")
    spec = {"name": "batch", "computeNodeGroupConfigurations": {"add": [groups[0].split("/")[-1]]}}
    create = planning.plan_create(operator, Kind.QUEUE, Resource.objects.get(name="prod"), spec)
    held = [
        desk.do("apply", each, acknowledge=True, reason="Why")
        for each in (desk.revert(done), {"id": create.pk})
    ]
    assert ([states(desk.follow(each)) for each in held], len(sandbox.writes)) == ([["pending"]] * 2, 1)
