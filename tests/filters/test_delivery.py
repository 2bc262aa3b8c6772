import hashlib
import os
import subprocess

import pytest
from django.core.exceptions import PermissionDenied
from django.urls import reverse

from pcsdash.access.models import Account
from pcsdash.audit.models import Event
from pcsdash.changes import actions
from pcsdash.changes.models import Change
from pcsdash.filters.delivery import deliveries, plan_delivery
from pcsdash.filters.library import create_script, delete_script, save_version
from pcsdash.filters.models import Publication
from pcsdash.filters.publishing import publish
from pcsdash.filters.starters import SKELETON
from pcsdash.fleet.models import Resource
from pcsdash.refusals import Invalid, WrongState

PATH = "/etc/aws/pcs/scheduler/slurm/cli_filter.lua"


def action(name):
    return {"name": name, "scriptSource": {"scriptLocation": f"s3://elsewhere/{name}.sh"}}


@pytest.fixture
def s3(sandbox):
    client = sandbox.client("s3")
    client.create_bucket(Bucket="scripts")
    return client


@pytest.fixture
def publication(operator, version, account, s3):
    return publish(operator, version, account, "scripts")


@pytest.fixture
def make_cluster(sandbox, account, sync):
    def make(version="25.11", name="genomics", **details):
        arn = sandbox.add_cluster(name, version=version, **details)
        groups = [sandbox.add_node_group(arn, name, scaling=(0, 4)) for name in ("compute", "login")]
        sync()
        return Resource.objects.get(arn=arn), groups

    return make


@pytest.fixture
def deliver(operator, work):
    def plan_and_apply(cluster, publication, **choices):
        change = plan_delivery(operator, cluster, publication, **choices)
        actions.apply(operator, change, acknowledge=True)
        work()
        change.refresh_from_db()
        assert change.state == "succeeded"

    return plan_and_apply


def fetch(s3, location):
    bucket, _, key = location.removeprefix("s3://").partition("/")
    return s3.get_object(Bucket=bucket, Key=key)["Body"].read()


def stages(sandbox, group):
    return sandbox.document(group)["nodeLifecycleActions"]["stages"]


@pytest.mark.parametrize(
    ("controller", "slurmd"), [("26.05", "26.05"), ("26.05", "25.11"), ("25.11", "24.11")]
)
def test_a_node_that_follows_the_delivered_action_finds_the_script_whatever_its_slurm_version(
    sandbox, s3, publication, make_cluster, deliver, tmp_path, controller, slurmd
):
    cluster, groups = make_cluster(controller)

    deliver(cluster, publication)

    [delivered] = stages(sandbox, groups[1])["nodeBootstrapped"]
    installer = fetch(s3, delivered["scriptSource"]["scriptLocation"])
    assert hashlib.sha256(installer).hexdigest() == delivered["scriptSource"]["checksum"]
    (tmp_path / "action").write_bytes(installer)
    environment = {"PATH": os.environ["PATH"], "DESTDIR": str(tmp_path)}
    subprocess.run(["sh", tmp_path / "action", *delivered["arguments"]], env=environment, check=True)
    (tmp_path / PATH[1:]).parent.symlink_to(f"slurm-{slurmd}")  # as the PCS agent does
    assert (tmp_path / PATH[1:]).read_bytes() == publication.version.content
    assert fetch(s3, publication.script_location) == publication.version.content
    assert [(each.version, each.reaches_path_in_force) for each in deliveries(cluster)] == [
        (publication.version, True)
    ] * 2


def test_planning_sends_nothing_and_warns_that_nodes_are_replaced(
    sandbox, operator, publication, make_cluster
):
    cluster, _ = make_cluster()

    change = plan_delivery(operator, cluster, publication)

    assert sandbox.writes == []
    assert [[warning["code"] for warning in step.warnings] for step in change.steps.all()] == [
        ["replaces_nodes"]
    ] * 2


def test_other_scripts_stay_even_those_added_since_the_last_sync(sandbox, publication, make_cluster, deliver):
    cluster, groups = make_cluster()
    before = [action("mount"), action("pcsdash-cli-filter old v1"), action("tune")]
    sandbox.edit(
        groups[0],
        nodeLifecycleActions={"stages": {"nodeBootstrapped": before, "nodeReady": [action("tell")]}},
    )

    deliver(cluster, publication)

    assert {
        stage: [each["name"] for each in scripts] for stage, scripts in stages(sandbox, groups[0]).items()
    } == {
        "nodeBootstrapped": ["mount", "pcsdash-cli-filter require-account v1", "tune"],
        "nodeReady": ["tell"],
    }


def test_delivering_the_same_version_again_replaces_no_nodes(operator, publication, make_cluster, deliver):
    cluster, _ = make_cluster()
    deliver(cluster, publication)

    assert [step.state for step in plan_delivery(operator, cluster, publication).steps.all()] == [
        "unchanged"
    ] * 2


def test_the_version_shown_is_the_one_delivered_even_if_another_has_the_same_text(
    operator, outsider, account, other_account, s3, version, make_cluster, deliver
):
    copy = create_script(outsider, "copy", version.content).version
    publish(outsider, copy, other_account, "scripts")
    cluster, _ = make_cluster()

    deliver(cluster, publish(operator, version, account, "scripts"))

    assert [each.version for each in deliveries(cluster)] == [version] * 2


def test_an_operator_of_another_account_cannot_change_what_the_nodes_install(
    sandbox, operator, outsider, account, other_account, s3, make_cluster, deliver
):
    theirs = create_script(outsider, "theirs", SKELETON.encode()).version
    ours = publish(operator, theirs, account, "scripts")
    cluster, groups = make_cluster()
    deliver(cluster, ours)
    before = stages(sandbox, groups[0]), fetch(s3, ours.installer_location)

    newer = save_version(outsider, theirs.script, f"-- changed\n{SKELETON}".encode()).version
    publication = publish(outsider, newer, other_account, "scripts")
    with pytest.raises(PermissionDenied):
        plan_delivery(outsider, cluster, publication)
    with pytest.raises(WrongState, match="published"):
        delete_script(outsider, theirs.script)

    assert (stages(sandbox, groups[0]), fetch(s3, ours.installer_location)) == before
    assert [each.version for each in deliveries(cluster)] == [theirs] * 2


def test_the_script_goes_where_cli_filter_parameters_says(publication, make_cluster, deliver):
    cluster, _ = make_cluster(settings={"CliFilterParameters": "cli_filter_lua_path=/opt/filter.lua"})

    deliver(cluster, publication, upgrade_to="26.05")

    assert deliveries(cluster)[0].paths == ("/opt/filter.lua",)


@pytest.mark.parametrize(("upgrade_to", "still_there"), [("", False), ("26.05", True)])
def test_after_an_upgrade_only_a_delivery_that_planned_for_it_reaches_the_path(
    sandbox, sync, publication, make_cluster, deliver, upgrade_to, still_there
):
    cluster, _ = make_cluster()
    deliver(cluster, publication, upgrade_to=upgrade_to)

    sandbox.edit(cluster.arn, version="26.05")
    sync(full=True)

    cluster.refresh_from_db()
    assert deliveries(cluster)[0].reaches_path_in_force is still_there


def test_one_rollout_gives_each_cluster_its_own_paths_and_skips_one_that_is_too_old(
    operator, publication, make_cluster, api_for, client_for
):
    moved = {"CliFilterParameters": "cli_filter_lua_path=/opt/filter.lua"}
    clusters = [make_cluster("24.11", "old"), make_cluster("24.05", "older"), make_cluster(settings=moved)]
    arns = [cluster.arn for cluster, _ in clusters]
    client, page = client_for(operator), reverse("filter-deliver-many")

    assert "to 3 clusters" in client.post(page, {"arn": arns}).text
    client.post(page, {"arn": arns, "publication": publication.pk})
    api_for(operator).post("filter-deliveries", {"clusters": arns, "publication": publication.pk})

    by_page, by_rest = Change.objects.order_by("pk")
    for change in (by_page, by_rest):
        old, _, older, _, genomics, _ = change.steps.order_by("position")
        assert "['/etc/aws/pcs/scheduler/slurm-24.11/cli_filter.lua']" in str(old.edits)
        assert (older.state, "24.11 or later" in older.error) == ("skipped", True)
        assert "['/opt/filter.lua']" in str(genomics.edits)


def test_a_cluster_too_old_for_filters_is_refused(operator, publication, make_cluster):
    with pytest.raises(Invalid, match=r"24\.11"):
        plan_delivery(operator, make_cluster("24.05")[0], publication)


def test_a_bucket_in_another_partition_is_refused(operator, publication, make_cluster):
    publication.account = Account(home_region="us-gov-west-1", id="777788889999")

    with pytest.raises(Invalid, match="another AWS partition"):
        plan_delivery(operator, make_cluster()[0], publication)


def test_a_broken_version_is_never_published_and_a_failing_one_only_on_purpose(
    operator, version, account, s3
):
    broken = save_version(operator, version.script, b"if then").version
    failing = save_version(operator, version.script, SKELETON.encode()).version

    with pytest.raises(WrongState, match="broken"):
        publish(operator, broken, account, "scripts", despite_cases=True)
    with pytest.raises(WrongState, match="Without an account"):
        publish(operator, failing, account, "scripts")
    assert "Contents" not in s3.list_objects_v2(Bucket="scripts")
    assert publish(operator, failing, account, "scripts", despite_cases=True).version == failing


def test_a_version_that_fails_its_cases_is_marked_and_never_preselected(
    operator, account, publication, make_cluster, client_for
):
    newer = save_version(operator, publication.version.script, SKELETON.encode()).version
    failing = publish(operator, newer, account, "scripts", despite_cases=True)
    client, url = client_for(operator), reverse("filter-deliver", args=[make_cluster()[0].pk])

    page = client.get(url)

    assert page.context["publication"] == publication
    assert "v2 in s3://scripts (fails its cases)" in page.text
    assert "v2 does not pass all of its cases" in client.get(url, {"publication": failing.pk}).text


def test_the_first_publication_is_offered_a_bucket_that_nodes_already_read(
    sandbox, sync, operator, version, make_cluster, client_for
):
    sandbox.edit(make_cluster()[1][0], nodeLifecycleActions={"stages": {"nodeReady": [action("mount")]}})
    sync(full=True)

    page = client_for(operator).get(reverse("filter-publish", args=[version.script.name, 1]))

    assert 'value="elsewhere"' in page.text


def test_publishing_needs_the_role_and_a_writable_account(operator, outsider, version, account, s3):
    with pytest.raises(PermissionDenied):
        publish(outsider, version, account, "scripts")
    account.writable = False
    with pytest.raises(WrongState, match="read-only"):
        publish(operator, version, account, "scripts")
    assert "Contents" not in s3.list_objects_v2(Bucket="scripts")


def test_a_refusal_by_s3_is_shown_and_logged(operator, version, account):
    with pytest.raises(WrongState, match="NoSuchBucket"):
        publish(operator, version, account, "no-such-bucket")

    events = Event.objects.filter(action__startswith="filter.publish").order_by("id")
    assert [(event.action, event.outcome) for event in events] == [
        ("filter.publishing", "ok"),
        ("filter.published", "failed"),
    ]
    assert not Publication.objects.exists()


def test_a_published_script_cannot_be_deleted(operator, publication):
    with pytest.raises(WrongState, match="published"):
        delete_script(operator, publication.version.script)
