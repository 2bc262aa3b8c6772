import pytest
from django.core.exceptions import PermissionDenied

from pcsdash.audit.models import Event
from pcsdash.changes import actions
from pcsdash.changes.models import Change
from pcsdash.changes.planning import plan_create, plan_delete
from pcsdash.changes.replanning import plan_retry, plan_revert
from pcsdash.fleet.models import Location, Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid
from tests.support.changes import age_calls, sweep

NETWORK = {"subnetIds": ["subnet-0123456789abcdef0"], "securityGroupIds": ["sg-0123456789abcdef0"]}


@pytest.fixture
def carry_out(admin, work):
    def run(change):
        actions.apply(admin, change, acknowledge=True, reason="testing")
        work()
        change.refresh_from_db()
        return change

    return run


@pytest.fixture
def new_cluster(admin, account, sync):
    sync()

    def plan(name):
        spec = {"name": name, "size": "SMALL", "scheduler": {"version": "25.11"}, "networking": NETWORK}
        return plan_create(admin, Kind.CLUSTER, Location.objects.get(), spec | {"tags": {"team": "hpc"}})

    return plan


def outside_events():
    return Event.objects.filter(action__endswith="_outside").count()


@pytest.mark.parametrize("fault", [None, "dropped_reply", "dropped_request"])
def test_a_cluster_is_created_once(new_cluster, carry_out, sandbox, admin, work, fault):
    if fault:
        sandbox.inject(fault, "CreateCluster", times=1)
    change = carry_out(new_cluster("fresh"))
    age_calls(minutes=2)
    work()
    change.refresh_from_db()
    assert (change.state, [change.steps.get().resource.arn]) == ("succeeded", sandbox.arns())
    assert (sandbox.tags(sandbox.arns()[0]), outside_events()) == ({"team": "hpc"}, 0)
    with pytest.raises(Invalid, match="create cannot be reverted"):
        plan_revert(admin, change)


def test_one_cluster_is_created_at_a_time_in_a_region(new_cluster, carry_out, sandbox, work):
    sandbox.behaviour.transition_seconds = None
    first, second = carry_out(new_cluster("first")), carry_out(new_cluster("second"))
    assert (first.steps.get().state, second.steps.get().state) == ("running", "waiting")
    sandbox.behaviour.transition_seconds = 0
    sandbox.settle()
    work()
    assert (second.steps.get().state, sandbox.count("CreateCluster")) == ("succeeded", 2)


def test_a_create_that_fails_later_says_why(new_cluster, carry_out, sandbox):
    sandbox.fail_next_create("doomed", "NoSubnet", "The subnet is full.")
    assert (
        carry_out(new_cluster("doomed")).steps.get().error
        == "It ended CREATE_FAILED. NoSubnet: The subnet is full."
    )


def test_a_refused_create_can_be_retried(new_cluster, carry_out, sandbox, admin):
    sandbox.inject("denied", "CreateCluster", times=1)
    failed = carry_out(new_cluster("fresh"))
    assert (failed.state, carry_out(plan_retry(admin, failed)).state) == ("failed", "succeeded")


def test_a_copy_of_a_node_group_has_its_spec_without_aws_tags(cluster, sandbox, sync, admin, carry_out):
    sandbox.add_node_group(cluster, "compute", settings={"Weight": "5"}, purchaseOption="SPOT")
    sync()
    source = Resource.objects.get(name="compute")
    change = carry_out(plan_create(admin, Kind.NODE_GROUP, source.cluster, source.spec | {"name": "copy"}))
    assert (change.state, change.steps.get().error) == ("succeeded", "")
    assert Resource.objects.get(name="copy").spec == source.spec | {"name": "copy"}


def test_a_cluster_is_deleted_after_its_queues_and_then_its_groups(
    cluster, sandbox, sync, admin, operator, carry_out
):
    sandbox.add_queue(cluster, "batch", node_groups=[sandbox.add_node_group(cluster, "compute")])
    sync()
    outside_before = outside_events()
    resource = Resource.objects.get(arn=cluster)
    with pytest.raises(PermissionDenied):
        plan_delete(operator, resource, "genomics", with_dependants=True)
    with pytest.raises(Invalid, match="type its name"):
        plan_delete(admin, resource, "Genomics", with_dependants=True)
    with pytest.raises(Invalid, match="batch"):
        plan_delete(admin, resource, "genomics")
    change = plan_delete(admin, resource, "genomics", with_dependants=True)
    with pytest.raises(PermissionDenied):
        actions.apply(operator, change, acknowledge=True, reason="testing")

    assert carry_out(change).state == "succeeded"
    assert [call.operation for call in sandbox.writes] == [
        "DeleteQueue",
        "DeleteComputeNodeGroup",
        "DeleteCluster",
    ]
    assert (Resource.objects.live().count(), outside_events()) == (0, outside_before)


def test_a_delete_stops_at_a_dependant_that_was_not_in_its_preview(cluster, sandbox, admin, carry_out):
    change = plan_delete(admin, Resource.objects.get(), "genomics")
    sandbox.add_node_group(cluster, "newcomer")
    step = carry_out(change).steps.get()
    assert (step.state, "newcomer" in step.error, sandbox.writes) == ("conflict", True, [])


def test_a_delete_that_fails_says_why(cluster, sandbox, admin, carry_out):
    sandbox.fail_next_delete(cluster, "Stuck", "An interface is in use.")
    change = carry_out(plan_delete(admin, Resource.objects.get(), "genomics"))
    assert change.steps.get().error == "It ended DELETE_FAILED. Stuck: An interface is in use."


def test_a_failed_create_is_retried_by_deleting_it_first(new_cluster, carry_out, sandbox, admin, operator):
    failed = new_cluster("doomed")
    for _ in range(2):
        sandbox.fail_next_create("doomed", "NoSubnet", "The subnet is full.")
        assert carry_out(failed).state == "failed"
        with pytest.raises(PermissionDenied, match="admin role"):
            plan_retry(operator, failed)
        failed = plan_retry(admin, failed)
        assert [step.operation for step in failed.steps.all()] == ["delete", "create"]
    assert carry_out(failed).state == "succeeded"
    assert list(Resource.objects.live().values_list("name", "status")) == [("doomed", "ACTIVE")]


def test_only_a_resource_that_failed_to_be_created_is_created_again(
    cluster, sandbox, sync, admin, api_for, carry_out
):
    arns = {"cpu": sandbox.add_node_group(cluster, "cpu")}
    arns["gpu"] = sandbox.add_node_group(cluster, "gpu", status="CREATE_FAILED", settings={"Weight": "5"})
    sync()
    spec = Resource.objects.get(name="gpu").spec
    refused, planned = (
        api_for(admin).post("changes/delete", arn=arn, name=name, reason="Again", create_again=True).json()
        for name, arn in arns.items()
    )
    assert "Only one that is CREATE_FAILED" in refused["detail"]
    assert carry_out(Change.objects.get(pk=planned["id"])).state == "succeeded"
    again = Resource.objects.live().get(name="gpu")
    assert (again.status, again.spec) == ("ACTIVE", spec)


@pytest.mark.parametrize("kind", [Kind.CLUSTER, Kind.QUEUE])
def test_a_create_whose_reply_is_lost_is_adopted_though_reads_lag_and_tokens_are_ignored(
    cluster, new_cluster, carry_out, sandbox, sync, admin, work, kind
):
    group = sandbox.add_node_group(cluster, "compute").rpartition("/")[2]
    sync()
    queue = {"name": "fresh", "computeNodeGroupConfigurations": [{"computeNodeGroupId": group}]}
    outside_before = outside_events()
    sandbox.behaviour.unlisted_reads, sandbox.behaviour.honours_tokens = 4, False
    sandbox.inject("dropped_reply", f"Create{kind.noun}", times=1)
    parent = Resource.objects.get(arn=cluster)
    planned = new_cluster("fresh") if kind is Kind.CLUSTER else plan_create(admin, kind, parent, queue)
    step = carry_out(planned).steps.get()
    assert (step.state, step.arn) == ("running", "")
    for _ in range(4):
        sweep()
    work()
    step.refresh_from_db()
    assert (step.state, step.resource.name, len(sandbox.writes)) == ("succeeded", "fresh", 1)
    assert outside_events() == outside_before


def test_deleting_a_group_that_was_scaled_since_the_preview_is_a_conflict(
    cluster, sandbox, sync, admin, carry_out
):
    group = sandbox.add_node_group(
        cluster, "idle", scalingConfiguration={"minInstanceCount": 0, "maxInstanceCount": 0}
    )
    sync()
    change = plan_delete(admin, Resource.objects.get(arn=group), "idle")
    sandbox.edit(group, scalingConfiguration={"minInstanceCount": 200, "maxInstanceCount": 500})
    step = carry_out(change).steps.get()
    assert (step.state, sandbox.writes) == ("conflict", [])
    assert "Minimum instances is now 200, where 0 was expected." in step.error


def test_no_dependant_is_deleted_if_a_later_target_has_changed(cluster, sandbox, sync, admin, work):
    sandbox.behaviour.modified_at_moves_on_update = False
    group = sandbox.add_node_group(cluster, "compute", scaling=(0, 0))
    sandbox.add_queue(cluster, "batch", node_groups=[group])
    sync()
    target = Resource.objects.get(arn=cluster)
    change = plan_delete(admin, target, target.name, "testing", with_dependants=True)
    sandbox.edit(group, scalingConfiguration={"minInstanceCount": 200, "maxInstanceCount": 500})
    actions.apply(admin, change, acknowledge=True)
    work()
    assert "node group compute has changed since the preview" in change.steps.get(state="conflict").error
    assert not sandbox.writes


def test_a_create_succeeds_whatever_the_order_of_its_instance_types(admin, account, sandbox, sync, carry_out):
    sandbox.behaviour.reorders_instance_types = True
    model = sandbox.add_node_group(sandbox.add_cluster("genomics"), "model")
    sync()
    group = Resource.objects.get(arn=model)
    types = [{"instanceType": "c7i.xlarge"}, {"instanceType": "m7i.xlarge"}]
    spec = group.spec | {"name": "mixed", "instanceConfigs": types}
    change = carry_out(plan_create(admin, Kind.NODE_GROUP, group.cluster, spec))
    assert change.state == "succeeded"
    assert change.steps.get().resource.spec["instanceConfigs"] == types[::-1]
