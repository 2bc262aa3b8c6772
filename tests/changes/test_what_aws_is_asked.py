"""The parts of a preview that read S3 and EC2: the job submit script, and RealMemory."""

import hashlib

import pytest
from django.urls import reverse

from pcsdash.changes.models import PluginScript
from pcsdash.changes.planning import plan_update
from pcsdash.fleet.models import Resource
from pcsdash.refusals import Invalid

OLD = b"""\
def slurm_job_submit(job_desc, part_list, submit_uid):
    return slurm.ACCEPT_JOB
def slurm_job_modify(job_desc, job_rec, part_list, modify_uid):
    return slurm.ACCEPT_JOB
"""
NEW = OLD + b"# <b>new</b>\n"
CHECKSUM = hashlib.sha256(NEW).hexdigest()


def plugins(key, **pins):
    return [{"name": "p", "type": "STARLARK", "scriptSource": {"scriptLocation": f"s3://site/{key}", **pins}}]


@pytest.fixture
def plan(sandbox, account, sync, operator):
    sandbox.add_bucket("site", {"old": OLD, "new": NEW, "typo": OLD.replace(b":", b"", 1), "big": NEW * 9000})
    arn = sandbox.add_cluster("genomics", version="25.11", jobSubmitPlugins=plugins("old"))
    sync()
    cluster = Resource.objects.get(arn=arn)
    return lambda new: plan_update(operator, {cluster: {"slurmConfiguration": {"jobSubmitPlugins": new}}})


def test_a_preview_shows_the_script_and_its_diff(plan, viewer, client_for, api_for):
    change = plan(plugins("new", checksum=CHECKSUM))

    assert not [each for each in change.steps.get().warnings if each["code"].startswith("plugin_")]
    page = client_for(viewer).get(reverse("change", args=[change.pk])).text
    assert "+# &lt;b&gt;new&lt;/b&gt;" in page
    [script] = api_for(viewer).get(f"changes/{change.pk}/plugin-scripts").json()["items"]
    assert (script["checksum"], script["source"], script["diff"][-1]) == (
        CHECKSUM,
        NEW.decode(),
        "+# <b>new</b>",
    )
    assert f"Give its checksum, {CHECKSUM}" in str(plan(plugins("new")).steps.get().warnings)


def test_a_script_that_would_fail_the_update_or_every_job_is_refused_and_not_kept(plan):
    for new, cause in (
        (plugins("typo"), "syntax error on line 1"),
        (plugins("big"), "over 1 MB"),
        (plugins("none"), "no job submit script at s3://site/none"),
        (plugins("new", checksum="0" * 64), f"checksum is {CHECKSUM}"),
    ):
        with pytest.raises(Invalid, match=cause):
            plan(new)
    assert not PluginScript.objects.exists()


def test_real_memory_is_compared_with_the_instance_type(sandbox, account, sync, operator):
    arn = sandbox.add_node_group(sandbox.add_cluster("genomics"), "compute")
    sync()
    group = Resource.objects.get(arn=arn)
    types = [each["instanceType"] for each in group.spec["instanceConfigs"]]
    [described] = sandbox.client("ec2").describe_instance_types(InstanceTypes=types)["InstanceTypes"]
    whole = described["MemoryInfo"]["SizeInMiB"]

    def said(megabytes):
        patch = {"slurmConfiguration": {"slurmCustomSettings": {"RealMemory": str(megabytes)}}}
        return str(plan_update(operator, {group: patch}).steps.get().warnings)

    assert "drains every node" in said(whole)
    assert "is in megabytes" in said(whole // 1024)
    assert "real_memory" not in said(whole * 9 // 10)
