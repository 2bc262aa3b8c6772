from datetime import datetime, timedelta
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.urls import reverse
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.changes.planning import plan_create, plan_delete, plan_update
from pcsdash.pcs.exports import Format
from pcsdash.pcs.kinds import Kind

PATCH = {"slurmConfiguration": {"slurmCustomSettings": {"KillWait": "60"}}}


@pytest.fixture
def cluster(sandbox, account, mirrored):
    account.writable = False
    account.save()
    settings = {"Prolog": "/opt/p.sh", "KillWait": "30"}
    return mirrored(sandbox.add_cluster("genomics", settings=settings, tags={"note": "<script>"}))


@pytest.fixture
def exported(client_for, viewer):
    client = client_for(viewer)
    return lambda change, **query: client.get(reverse("step-export", args=[change.pk, 0]), query)


@pytest.mark.parametrize("format", Format)
def test_a_viewer_exports_a_read_only_accounts_step_with_complete_lists(
    sandbox, cluster, operator, exported, format
):
    change = plan_update(operator, {cluster: PATCH})
    download = exported(change, format=format, download="")
    assert download["Content-Disposition"] == f'attachment; filename="cluster-genomics.{format.extension}"'
    assert "/opt/p.sh" in download.text
    assert "60" in download.text
    assert sandbox.writes == []


def test_a_resources_text_stays_text_on_the_page(cluster, client_for, viewer):
    page = client_for(viewer).get(reverse("resource-export", args=[cluster.pk])).text
    assert "aws pcs create-cluster" in page
    assert "&lt;script&gt;" in page


def test_creates_and_deletes_export_too(sandbox, cluster, mirrored, admin, exported):
    group = mirrored(sandbox.add_node_group(cluster.arn, "compute"))
    spec = {"name": "batch", "computeNodeGroupConfigurations": [{"computeNodeGroupId": group.aws_id}]}
    create = plan_create(admin, Kind.QUEUE, cluster, spec)
    assert f"--cluster-identifier {cluster.aws_id}" in exported(create, download="").text
    assert "aws pcs delete-compute-node-group" in exported(plan_delete(admin, group, "compute")).text


def test_an_export_says_when_its_target_has_moved_since_the_plan(sandbox, cluster, operator, exported):
    change = plan_update(operator, {cluster: PATCH})
    sandbox.edit(cluster.arn, settings={"KillWait": "99", "Epilog": "/theirs"})
    page = exported(change).text
    assert "It has changed since this was planned" in page
    assert "/theirs" in page


def test_outsiders_and_unknown_formats_find_nothing(cluster, operator, exported, client_for, outsider):
    change = plan_update(operator, {cluster: PATCH})
    assert exported(change, format="xml").status_code == 404
    routes = {"step-export": [change.pk, 0], "change-export": [change.pk], "resource-export": [cluster.pk]}
    for name, args in routes.items():
        assert client_for(outsider).get(reverse(name, args=args)).status_code == 404


def test_an_export_repeats_the_previews_warnings_and_names_the_account(cluster, operator, exported):
    page = exported(plan_update(operator, {cluster: PATCH})).text
    assert "Job submission and scheduling pause" in page
    assert f"planned for account {cluster.account_id}" in page


def test_a_whole_change_downloads_in_order_with_its_notes(sandbox, cluster, mirrored, admin, client_for):
    mirrored(sandbox.add_queue(cluster.arn, "batch", [sandbox.add_node_group(cluster.arn, "compute")]))
    change = plan_delete(admin, cluster, "genomics", with_dependants=True)
    client, url = client_for(admin), reverse("change-export", args=[change.pk])
    assert f"{url}?format=cli" in client.get(reverse("step-export", args=[change.pk, 0])).text
    with ZipFile(BytesIO(client.get(url).content)) as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert list(files) == [
        "1-queue-batch.sh",
        "2-node-group-compute.sh",
        "3-cluster-genomics.sh",
        "NOTES.txt",
    ]
    assert files["1-queue-batch.sh"].startswith("aws pcs delete-queue")
    assert "kills its running jobs" in files["NOTES.txt"]


def test_downloads_and_rest_exports_are_events(cluster, operator, viewer, exported, client_for, api_for):
    change, events = plan_update(operator, {cluster: PATCH}), Event.objects.filter(action="export.made")
    exported(change)
    assert not events.exists()
    exported(change, download="")
    client_for(viewer).get(reverse("change-export", args=[change.pk]))
    api_for(viewer).get(f"changes/{change.pk}/export")
    api_for(viewer).get(f"resources/{cluster.pk}/export")
    assert list(events.values_list("actor", "arn")) == [("viewer", cluster.arn)] * 4


def test_the_second_of_two_exports_for_one_queue_keeps_what_the_first_did(
    sandbox, cluster, mirrored, operator, api_for
):
    groups = [sandbox.add_node_group(cluster.arn, name) for name in ("old", "first", "second")]
    old, first, second = ({"computeNodeGroupId": arn.rpartition("/")[2]} for arn in groups)
    queue = mirrored(sandbox.add_queue(cluster.arn, "batch", groups[:1]))
    patch = {
        "computeNodeGroupConfigurations": [old, second],
        "slurmConfiguration": {"slurmCustomSettings": {"MaxTime": "60"}},
    }
    change = plan_update(operator, {queue: patch})
    sandbox.edit(queue.arn, computeNodeGroupConfigurations=[old, first], settings={"DefaultTime": "10"})
    asked = timezone.now()

    (step,) = api_for(operator).get(f"changes/{change.pk}/export").json()["steps"]
    for kept in ("DefaultTime", "MaxTime", *old.values(), *first.values(), *second.values()):
        assert kept in step["export"]["text"]
    assert datetime.fromisoformat(step["export"]["read_at"]) > asked - timedelta(milliseconds=1)
    assert any(note.startswith("Read from AWS at") for note in step["export"]["notes"])


def test_an_export_says_when_aws_could_not_be_read(sandbox, cluster, client_for, viewer):
    sandbox.inject("denied", "GetCluster")
    page = client_for(viewer).get(reverse("resource-export", args=[cluster.pk])).text
    assert ("could not be read just now" in page, "Read from AWS at" in page) == (True, False)
