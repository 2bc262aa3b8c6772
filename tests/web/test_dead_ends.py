"""A page offers only what can work, and starts from values that are safe to submit."""

from django.urls import reverse

from pcsdash.audit.models import Event
from pcsdash.changes.models import Change
from pcsdash.filters.library import create_script
from pcsdash.filters.models import Case
from pcsdash.filters.publishing import publish
from pcsdash.filters.starters import SKELETON
from pcsdash.fleet.discovery import start_discovery
from pcsdash.fleet.models import Discovery, Resource
from pcsdash.sandbox import Fault
from tests.support.changes import Desk, settings_patch
from tests.support.pages import page_of, words


def test_a_discarded_delete_is_not_retried(sandbox, account, sync, client_for, admin):
    cluster, client = sandbox.add_cluster("genomics"), client_for(admin)
    sync()
    url = client.post(page_of(cluster) + "delete/", {"name": "genomics"}).url
    assert "Retry…" not in words(client.post(f"{url}cancel/", follow=True))
    assert "asks for the name" in client.post(f"{url}retry/", follow=True).text
    assert Change.objects.count() == 1


def test_revert_is_offered_only_for_what_can_be_put_back(
    sandbox, account, sync, client_for, api_for, admin, work
):
    cluster, client = sandbox.add_cluster("genomics", version="25.05"), client_for(admin)
    sync()
    sandbox.inject(Fault.DENIED, "UpdateCluster")
    change = Desk(api_for(admin), work).run(cluster, settings_patch(DefMemPerCPU="2048"))
    text = words(client.get(f"/changes/{change['id']}/"))
    assert ("Retry…" in text, "Revert…" in text) == (True, False)

    def is_offered():
        sync(full=True)
        event = Event.objects.filter(action="resource.changed_outside").latest("id")
        return "Revert…" in words(client.get(f"/events/{event.pk}/"))

    sandbox.client().tag_resource(resourceArn=cluster, tags={"team": "astro"})
    assert is_offered()
    sandbox.edit(cluster, scheduler={"type": "SLURM", "version": "25.11"})
    assert not is_offered()


def test_publishing_suggests_a_bucket_and_delivery_no_failing_version(
    sandbox, account, sync, client_for, operator
):
    cluster, client = sandbox.add_cluster("genomics"), client_for(operator)
    sandbox.add_bucket("site-scripts", {"mount.sh": b"#!/bin/sh\n"})
    mount = {"name": "mount", "scriptSource": {"scriptLocation": "s3://site-scripts/mount.sh"}}
    sandbox.add_node_group(cluster, "compute", nodeLifecycleActions={"stages": {"nodeBootstrapped": [mount]}})
    sync()
    version = create_script(operator, "policy", SKELETON.encode()).version
    form = client.get(reverse("filter-publish", args=["policy", 1])).context["form"]
    assert form["bucket"].value() == "site-scripts"

    case = {"script": version.script, "command_line": "sbatch job.sh", "slurm_version": "25.11"}
    Case.objects.create(name="accepts", expected="accepted", **case)
    publication = publish(operator, version, account, "site-scripts")
    url = reverse("filter-deliver", args=[Resource.objects.get(arn=cluster).pk])
    assert client.get(url).context["publication"] == publication
    Case.objects.create(name="rejects", expected="rejected", **case)
    page = client.get(url)
    assert (page.context["publication"], "(fails its cases)" in page.text) == (None, True)
    assert "does not pass all of its cases" in words(client.get(url, {"publication": publication.pk}))


def test_discovering_again_keeps_the_external_id_and_the_schedule(client_for, admin):
    start_discovery("pcsdash", actor=admin, external_id="site-1234", daily=True)
    client = client_for(admin)
    form = client.get("/aws-accounts/discover/").context["form"]
    client.post("/aws-accounts/discover/", {field.name: field.value() or "" for field in form})
    assert Discovery.objects.values_list("external_id", "daily").get() == ("site-1234", True)


def test_a_button_of_a_row_that_has_gone_says_so(client_for, admin):
    page = client_for(admin).post("/changes/freezes/1/remove/")
    assert (page.status_code, "may have been removed" in page.text) == (404, True)
