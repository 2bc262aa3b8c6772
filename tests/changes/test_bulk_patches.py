from pcsdash.changes.baselines.checking import check_moved
from pcsdash.fleet.models import Problem, Revision
from tests.support.changes import only_step, settings_patch


def departing():
    check_moved()
    return {each.resource.name for each in Problem.objects.open().filter(code="BaselineDeparture")}


def test_each_target_gets_its_own_patch_in_one_change(desk, clusters, sandbox):
    first, second = clusters(2)
    patches = {second: settings_patch(KillWait="2"), first: settings_patch(KillWait="1")}
    change = desk.carry_out(desk.api.post("changes", {"patches": patches, "reason": "r"}).json())
    assert [(step["arn"], step["state"]) for step in change["steps"]] == [
        (arn, "succeeded") for arn in patches
    ]
    assert [sandbox.settings(arn) for arn in (first, second)] == [[("KillWait", "1")], [("KillWait", "2")]]
    for body in ({"patches": patches, "targets": [first]}, {"targets": [first]}, {"patches": {}}):
        assert desk.api.post("changes", {**body, "reason": "r"}).status_code == 422


def test_a_baseline_of_entries_means_must_and_must_not_include(desk, sandbox, sync):
    for name, licenses in {"good": "x:1,matlab:50", "short": "x:1", "extra": "matlab:50,old:1"}.items():
        sandbox.add_cluster(name, settings={"Licenses": licenses})
    sync()
    patch = settings_patch(Licenses={"add": ["matlab:50"], "remove": ["old"]})
    assert desk.api.post("baselines", name="b", kind="cluster", patch=patch).status_code == 201
    assert departing() == {"short", "extra"}


def test_a_baseline_follows_the_clusters_tag(desk, cluster, sandbox, sync):
    sandbox.add_node_group(cluster, "compute")
    sync()
    patch = {"subnetIds": {"add": ["subnet-0a1b2c3d4e5f60002"]}}
    made = desk.api.post("baselines", name="b", kind="node_group", patch=patch, cluster_tag="env=dev")
    assert (made.json()["cluster_tag"], departing()) == ("env=dev", set())
    Revision.objects.all().delete()
    sandbox.edit(cluster, tags={"env": "dev"})
    sync(full=True)
    assert departing() == {"compute"}


def test_a_group_inherits_its_clusters_owner(desk, sandbox, sync):
    group = sandbox.add_node_group(
        sandbox.add_cluster("c", tags={"aws:cloudformation:stack-name": "hpc"}), "g"
    )
    sync()
    (warning,) = only_step(desk.plan(group, {"tags": {"a": "b"}}))["warnings"]
    assert "managed by CloudFormation stack hpc" in warning["message"]
