import pytest
from django.urls import reverse

from pcsdash.changes.actions import apply
from pcsdash.fleet.models import Resource
from pcsdash.pcs.fields import is_system_tag

SETTINGS = "slurmConfiguration.slurmCustomSettings"


@pytest.fixture
def new_cluster(account, open_form):
    form = open_form("cluster-create", parent=account.locations.get().pk)
    form["name"], form["size"] = "genomics", "SMALL"
    form["networking.subnetIds.0"], form["networking.securityGroupIds.0"] = "subnet-01234567", "sg-01234567"
    return form


def test_a_blank_form_names_each_missing_field(account, open_form):
    errors = open_form("cluster-create", parent=account.locations.get().pk).refused().errors
    assert list(errors) == ["name", "size", "networking.subnetIds", "networking.securityGroupIds"]


def test_a_cluster_is_made_with_ipv6_and_the_filter_on(sandbox, new_cluster, operator, work):
    new_cluster["networking.networkType"] = "IPV6"
    new_cluster.inputs.append(["cli_filter", "on"])
    change = new_cluster.plan()
    assert "cli_filter_script" in [warning["code"] for warning in change.steps.get().warnings]
    apply(operator, change, reason="New", acknowledge=True)
    work()
    (arn,) = sandbox.arns()
    assert sandbox.document(arn)["networking"]["networkType"] == "IPV6"
    assert Resource.objects.get().spec["slurmConfiguration"]["slurmCustomSettings"] == {
        "CliFilterPlugins": "cli_filter/lua"
    }


def test_a_taken_name_and_a_filter_on_old_slurm_are_refused_at_their_fields(sandbox, new_cluster, sync):
    sandbox.add_cluster("genomics")
    sync()
    new_cluster["scheduler.version"] = "24.05"
    new_cluster.inputs.append(["cli_filter", "on"])
    again = new_cluster.refused()
    assert set(again.errors) == {"name", SETTINGS}
    assert (again["name"], again["cli_filter"]) == ("genomics", "on")


def test_a_planned_create_reopens_with_its_values(new_cluster, open_form):
    new_cluster.inputs.append(["cli_filter", "on"])
    step = new_cluster.plan().steps.get()
    again = open_form("cluster-create", from_step=step.pk)
    assert (again["cli_filter"], again.pairs(SETTINGS)) == ("on", [])
    assert again.plan().steps.get().edit_rows == step.edit_rows


def test_a_copy_has_everything_but_the_name_and_awss_tags(sandbox, mirrored, open_form, operator, work):
    script = {"name": "a", "scriptSource": {"scriptLocation": "s3://bucket/a.sh"}, "arguments": ["x", ""]}
    source = mirrored(
        sandbox.add_node_group(
            sandbox.add_cluster("genomics"),
            "spot",
            purchaseOption="SPOT",
            settings={"Weight": "3"},
            nodeLifecycleActions={"stages": {"nodeReady": [script]}},
            tags={"team": "", "aws:cloudformation:stack-name": "hpc"},
        )
    )
    form = open_form("node-group-create", copy=source.pk, parent=source.cluster_id)
    assert "aws:cloudformation" not in form.html
    form["name"] = "twin"
    apply(operator, form.plan(), reason="Copy", acknowledge=True)
    work()
    tags = {key: value for key, value in source.spec["tags"].items() if not is_system_tag(key)}
    assert Resource.objects.get(name="twin").spec == {**source.spec, "name": "twin", "tags": tags}


def test_a_queue_copied_to_another_cluster_takes_its_groups_by_name(sandbox, mirrored, open_form):
    here, there = sandbox.add_cluster("here"), sandbox.add_cluster("there")
    groups = [sandbox.add_node_group(here, name) for name in ("compute", "only-here")]
    namesake = mirrored(sandbox.add_node_group(there, "compute"))
    queue = mirrored(sandbox.add_queue(here, "batch", node_groups=groups))
    form = open_form("queue-create", copy=queue.pk, parent=namesake.cluster_id)
    assert "also uses only-here. Cluster there has no node group with that name." in form.html
    form["name"] = "batch"
    assert form.diff()["computeNodeGroupConfigurations"] == [{"computeNodeGroupId": namesake.aws_id}]
    assert "Create queue batch in there" in form.client.get(reverse("change", args=[form.plan().pk])).text


def test_an_outsider_can_neither_see_use_nor_copy_another_accounts_things(
    sandbox, account, new_cluster, mirrored, client_for, outsider, other_account
):
    step = new_cluster.plan().steps.get()
    cluster = mirrored(sandbox.add_cluster("classified"))
    client, own = client_for(outsider), other_account.locations.get().pk
    assert "classified" not in client.get(reverse("queue-create")).text
    assert "research" not in client.get(reverse("cluster-create")).text
    for name, query in [
        ("queue-create", {"parent": cluster.pk}),
        ("cluster-create", {"parent": cluster.location_id}),
        ("cluster-create", {"parent": own, "copy": cluster.pk}),
        ("cluster-create", {"from_step": step.pk}),
    ]:
        assert client.get(reverse(name), query).status_code == 404
