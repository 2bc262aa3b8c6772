import pytest

from pcsdash.changes.exporting import cluster_as_code, resource_as_code
from pcsdash.fleet.models import Resource
from pcsdash.pcs.exports import Format
from tests.support.changes import Desk, settings_patch
from tests.support.code import QUEUE, check, checked, codes, entry, groups, plan, settings
from tests.support.programs import NOBODY_LISTENS


@pytest.fixture
def server(live_server, api_for, viewer):
    return {"PCSDASH_URL": live_server.url, "PCSDASH_TOKEN": api_for(viewer).token}


@pytest.fixture
def queue(fleet, sandbox):
    document = sandbox.document(fleet.queue)
    ids = [each["computeNodeGroupId"] for each in document["computeNodeGroupConfigurations"]]
    return QUEUE | {"arn": fleet.queue, "cluster_id": document["clusterId"]} | groups(*ids)


def test_the_server_knows_the_clusters_relatives_but_only_within_scope(server, queue, api_for, outsider):
    content = plan(entry("queue", None, queue | groups("pcs_missing")))
    assert codes(checked(content), "refusals") == []
    assert set(codes(checked(content, **server), "refusals")) == {"unknown_node_group", "duplicate_name"}
    resources = checked(content, **server | {"PCSDASH_TOKEN": api_for(outsider).token})
    assert (codes(resources, "refusals"), codes(resources, "unchecked")) == ([], ["unknown_cluster"])


def test_it_counts_the_jobs_that_a_delete_would_kill(server, queue, fleet, slurm_view, sandbox, survey):
    sandbox.add_jobs(fleet.queue, 3)
    content = plan(entry("queue", queue, None))
    assert codes(checked(content, **server), "unchecked") == ["jobs_not_known"]
    survey()
    assert "Jobs on batch now: 3 running." in check(content, **server).output


def test_it_names_the_change_and_the_baseline_that_a_plan_undoes(
    server, queue, fleet, api_for, operator, work
):
    api, patch = api_for(operator), settings_patch(MaxTime="60")
    template = resource_as_code(Resource.objects.get(arn=fleet.queue), Format.CLOUDFORMATION).text
    assert checked(template, **server)[0]["action"] == "no-op"
    change = Desk(api, work).run(fleet.queue, patch)
    assert (
        api.post("baselines", name="Short", kind="queue", patch=patch, name_pattern="B*").status_code == 201
    )
    now = queue | settings(MaxTime="60")
    for content in (plan(entry("queue", now, queue)), template):
        output = check(content, **server).output
        assert f"This undoes change {change['id']} to MaxTime" in output
        assert 'baseline “Short”: MaxTime should be "60"' in output
    stale = plan(entry("queue", queue, queue | settings(GraceTime="5")))
    assert codes(checked(stale, **server), "warnings") == ["undoes_change"]
    keeping = plan(entry("queue", now, queue | settings(MaxTime="60", GraceTime="5")))
    assert codes(checked(keeping, **server), "warnings") == []


def test_a_whole_export_changes_nothing_and_with_another_size_is_a_new_cluster(server, fleet):
    cluster = Resource.objects.get(arn=fleet.cluster)
    template = cluster_as_code(cluster, Format.CLOUDFORMATION).text
    assert {each["action"] for each in checked(template, "--strict", **server)} == {"no-op"}
    assert cluster.spec["size"] != "LARGE"
    copy = checked(template.replace(cluster.spec["size"], "LARGE"), **server)
    assert ({each["action"] for each in copy}, codes(copy, "refusals")) == ({"create"}, [])


def test_a_server_that_cannot_be_asked_is_no_pass(server):
    content = plan(entry("queue", None, QUEUE))
    for more, cause in (
        ({"PCSDASH_TOKEN": "wrong"}, "401"),
        ({"PCSDASH_URL": f"http://127.0.0.1:{NOBODY_LISTENS}"}, "Cannot reach"),
    ):
        result = check(content, **server | more)
        assert (result.exit_code, cause in result.stderr) == (2, True)
