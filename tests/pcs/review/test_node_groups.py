import pytest

from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.patches import restated

MANAGED = {"launchTemplateMode": "MANAGED", "amiId": "ami-1", "securityGroupIds": ["sg-00000001"]}
MONITORING = {"instanceHealthChecks": {"healthMonitoring": {"mode": "STANDARD"}}}
GPU_CHECK = {"instanceHealthChecks": {"deepHealthChecks": {"onStart": {"profile": "QUICK"}}}}
SCRIPT = {"name": "mount", "scriptSource": {"scriptLocation": "https://example.com/a.sh"}}
PINNED = {**SCRIPT, "scriptSource": {**SCRIPT["scriptSource"], "s3VersionId": "1"}}


def scaling(minimum, maximum):
    return {"scalingConfiguration": {"minInstanceCount": minimum, "maxInstanceCount": maximum}}


def scripts(*records):
    return {"nodeLifecycleActions": {"stages": {"nodeReady": list(records)}}}


@pytest.fixture(autouse=True)
def _group(site):
    site.cluster(version="26.05")
    site.group()


def test_lowering_the_maximum_fails_jobs_and_raising_it_is_harmless(site):
    assert "from 4 to 2" in site.update("compute", **scaling(0, 2)).warnings["lowers_maximum"]
    raised = site.update("compute", **scaling(1, 8))
    assert not raised.warnings
    assert "billed" in raised.impacts["raises_minimum"]


def test_the_sum_of_maximums_warns_only_as_it_grows_past_the_size(site):
    site.group("big", **scaling(0, 28))
    outcome = site.update("compute", **scaling(0, 5))
    assert not outcome.refusals
    assert "add up to 33" in outcome.warnings["instance_limit"]
    site.group("big", **scaling(0, 100))
    assert "instance_limit" not in site.update("compute", **scaling(0, 3)).warnings


@pytest.mark.parametrize(
    "patch",
    [{"amiId": "ami-2"}, {"customLaunchTemplate": {"version": "2"}}, scripts(SCRIPT), MANAGED, MONITORING],
)
def test_replacing_nodes_must_be_acknowledged(site, patch):
    outcome = site.update("compute", **patch)
    assert not outcome.refusals
    assert "login sessions are killed" in outcome.warnings["replaces_nodes"]


def test_a_retry_replaces_nodes_too(site):
    site.group(status="UPDATE_FAILED", amiId="ami-2")
    group = site.resources["compute"]
    edits = restated(group.kind, group.spec, {"amiId": "ami-2"})
    assert list(site.judge(Operation.UPDATE, group, edits).warnings) == ["replaces_nodes", "resend"]


def test_a_group_with_no_nodes_has_none_to_lose(site):
    site.group(**scaling(0, 0))
    assert not site.update("compute", amiId="ami-2").warnings
    assert not site.create(Kind.NODE_GROUP, amiId="ami-2").warnings


def test_new_subnets_affect_only_later_launches(site):
    outcome = site.update("compute", subnetIds=["subnet-00000002"])
    assert (list(outcome.warnings), list(outcome.impacts)) == (["drops_entries"], ["later_launches"])


@pytest.mark.parametrize(
    ("patch", "code"),
    [
        (scaling(5, 4), "minimum_above_maximum"),
        ({"launchTemplateMode": "MANAGED", "amiId": "ami-1"}, "managed_template_needs"),
        ({**MANAGED, "purchaseOption": "CAPACITY_BLOCK"}, "reservation_needs_template"),
        ({"slurm": {"scaleDownIdleTimeInSeconds": 0}}, "invalid_idle_time"),
        ({"iamInstanceProfileArn": "arn:aws-us-gov:iam::111111111111:instance-profile/a"}, "wrong_partition"),
        (scripts(SCRIPT, SCRIPT), "repeated_script"),
        (scripts(PINNED), "version_needs_s3"),
    ],
)
def test_what_aws_would_refuse_is_refused(site, patch, code):
    assert list(site.update("compute", **patch).refusals) == [code]


def test_a_managed_template_keeps_its_ami(site):
    site.group(customLaunchTemplate=None, **MANAGED)
    assert "an AMI" in site.update("compute", amiId=None).refusals["managed_template_needs"]


@pytest.mark.parametrize(
    ("patch", "too_old", "first"),
    [
        (scaling(1, 4), "23.11", "24.05"),
        ({"purchaseOption": "CAPACITY_BLOCK"}, "23.11", "24.05"),
        ({"slurm": {"scaleDownIdleTimeInSeconds": 60}}, "25.05", "25.11"),
        (MONITORING, "25.11", "26.05"),
        (GPU_CHECK, "25.11", "26.05"),
    ],
)
def test_a_feature_is_refused_below_its_clusters_version(site, patch, too_old, first):
    site.cluster(version=too_old)
    assert first in site.update("compute", **patch).refusals["slurm_too_old"]
    site.cluster(version=first)
    assert not site.update("compute", **patch).refusals


def test_a_reservation_says_what_its_template_needs(site):
    outcome = site.update(
        "compute", {"region": "us-gov-west-1"}, purchaseOption="INTERRUPTIBLE_CAPACITY_RESERVATION"
    )
    assert "interruptible-capacity-reservation" in outcome.warnings["reservation"]
    assert "not_in_govcloud" in outcome.warnings


def test_instance_types_that_look_unfit_warn(site):
    def create(*names, **fields):
        return site.create(Kind.NODE_GROUP, instanceConfigs=[{"instanceType": n} for n in names], **fields)

    assert not create("c7i.xlarge", "m7i.xlarge").warnings
    assert list(create("c7i.xlarge", "c7i.8xlarge").warnings) == ["mixed_instance_types"]
    assert not create("p5.48xlarge", **GPU_CHECK).warnings
    assert list(create("c7i.xlarge", **GPU_CHECK).warnings) == ["needs_gpus"]


def test_a_name_is_taken_only_by_a_live_group(site):
    site.queue("desktop")
    site.group("old", status="DELETED")
    refused = [name for name in ("compute", "desktop", "old") if site.create(Kind.NODE_GROUP, name).refusals]
    assert refused == ["compute"]


def test_mixing_graviton_with_x86_warns(site):
    def warnings(*names):
        return site.create(Kind.NODE_GROUP, instanceConfigs=[{"instanceType": n} for n in names]).warnings

    assert list(warnings("c7g.xlarge", "c7i.xlarge")) == ["mixed_instance_types"]
    assert not warnings("c7g.xlarge", "m6gd.xlarge")
