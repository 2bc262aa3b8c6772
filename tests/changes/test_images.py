import pytest

from pcsdash.fleet.models import Resource
from pcsdash.live import surveys
from pcsdash.live.models import Survey
from pcsdash.pcs.images import slurm_versions_in
from pcsdash.sandbox import catalogue
from tests.support.changes import only_step, states

ARM, OTHER = "ami-0a1b2c3d4e5fa2511", "ami-0123456789abcdef0"
LATEST = "/aws/service/pcs/ami/dlami-base-ubuntu2404/{arch}/latest/ami-id"


@pytest.fixture
def groups(cluster, sandbox, sync):
    arm = sandbox.add_node_group(cluster, "arm", instance_types=["c7g.large"], amiId=ARM)
    x86 = sandbox.add_node_group(cluster, "x86")
    sync()
    return arm, x86


def replace(desk, **body):
    return desk.api.post("images/replace", {"reason": "patching", **body})


def warned(step):
    return {each["code"] for each in step["warnings"]} - {"replaces_nodes"}


@pytest.mark.parametrize(
    ("text", "versions"),
    [
        ("aws-pcs-sample_ami-amzn2-x86_64-slurm-24.11-2025-06-03", ("24.11",)),
        ("PCS Agent: 1.4.0-1. Slurm: 24.11.7-1, 25.05.7-1, 25.11.2-1.", ("24.11", "25.05", "25.11")),
        ("ubuntu-24.04", ()),
    ],
)
def test_slurm_versions_are_read_where_the_image_says(text, versions):
    assert slurm_versions_in(text) == versions


def test_a_preview_refuses_an_ami_that_cannot_launch(desk, groups, sandbox):
    sandbox.add_image("ami-0d15ab1ed", "off", State="disabled")
    for ami, cause in {OTHER: "EC2 has no AMI", ARM: "need x86_64", "ami-0d15ab1ed": "is disabled"}.items():
        refused = desk.ask(groups[1], {"amiId": ami})
        assert (refused.status_code, cause in refused.json()["detail"]) == (422, True)


def test_a_preview_names_both_amis_and_warns_of_an_old_one(desk, groups):
    step = only_step(desk.plan(groups[1], {"amiId": "ami-0a1b2c3d4e5f62405"}))
    assert set(step["names"].values()) == {f"hpc-al2023-x86_64-slurm-{each}" for each in ("24.05", "25.11")}
    assert warned(step) == {"ami_deprecated", "ami_slurm_version"}


def test_the_ami_that_a_launch_template_brings_is_checked_too(desk, groups, sandbox):
    arm, x86 = groups
    refused = desk.ask(arm, {"amiId": None})
    assert (refused.status_code, "instances need arm64" in refused.json()["detail"]) == (422, True)

    newer = {"customLaunchTemplate": {"version": "3"}}
    assert warned(only_step(desk.plan(x86, newer))) == set()  # The group's own AMI wins.
    assert warned(only_step(desk.plan(x86, newer | {"amiId": None}))) == {"ami_slurm_version"}
    sandbox.inject("denied", "DescribeLaunchTemplateVersions")
    assert warned(only_step(desk.plan(x86, newer | {"amiId": None}))) == {"ami_unchecked"}


@pytest.mark.parametrize("operation", ["DescribeImages", "DescribeInstanceTypes"])
def test_a_preview_says_when_it_may_not_ask(desk, groups, sandbox, operation):
    sandbox.inject("denied", operation)
    assert warned(only_step(desk.plan(groups[1], {"amiId": ARM}))) == {"ami_unchecked"}


def test_a_parameter_is_resolved_for_each_architecture_and_the_gate_stays_on(desk, groups):
    change = replace(desk, parameter=LATEST).json()
    assert [step["diff"][0]["after"] for step in change["steps"]] == sorted(catalogue.DLAMIS.values())[::-1]
    assert desk.do("apply", change, acknowledge=True)["soak_seconds"] == 2400


def test_a_map_skips_the_group_that_its_ami_does_not_fit(desk, groups):
    new = catalogue.DLAMIS["x86_64"]
    assert states(replace(desk, amis={ARM: new, catalogue.AMI: new}).json()) == ["skipped", "pending"]


def test_a_replacement_that_cannot_work_names_its_cause(desk, groups, sandbox):
    sandbox.set_parameter("/ami/secret", "hunter2")
    for body, cause in [
        ({}, "Give either"),
        ({"amis": {OTHER: ARM}}, f"uses {OTHER}"),
        ({"amis": {ARM: ""}}, "needs a new one"),
        ({"parameter": "/ami/none"}, "ParameterNotFound"),
        ({"parameter": "/ami/secret"}, "does not hold an AMI's ID"),
    ]:
        detail = replace(desk, **body).json()["detail"]
        assert (cause in detail, "hunter2" in detail) == (True, False)


def test_the_list_shows_what_ec2_said_and_what_it_lacks(desk, groups, sandbox):
    sandbox.deregister_image(ARM)
    assert [use["is_expected"] for use in desk.api.get("images").json()["items"]] == [True, True]
    surveys.take(Survey.objects.get(topic="images").key)
    x86, arm = desk.api.get("images").json()["items"]
    assert (x86["image"]["slurm_versions"], x86["groups"], x86["old_nodes"]) == (["25.11"], 1, None)
    assert (arm["ami"], arm["is_missing"]) == (ARM, True)


def test_an_upgrade_checks_its_amis_before_anything_stops(desk, cluster, groups):
    arm, x86 = (Resource.objects.get(arn=arn).aws_id for arn in groups)
    body = {
        "cluster": cluster,
        "procedure": "upgrade",
        "version": "26.05",
        "reason": "r",
        "acknowledge": True,
    }
    assert "need x86_64" in desk.api.post("checklists", body | {"amis": {x86: ARM}}).json()["detail"]
    started = desk.api.post("checklists", body | {"amis": {arm: ARM}, "parameter": LATEST}).json()
    assert started["amis"] == {arm: ARM, x86: catalogue.DLAMIS["x86_64"]}
    assert [each["code"] for each in started["ami_warnings"]] == ["ami_slurm_version"]


def test_each_new_ami_goes_to_one_group_alone_first(desk, cluster, groups, sandbox, sync):
    for name in ("b", "c"):
        sandbox.add_node_group(cluster, name)
    sync()
    change = desk.do(
        "apply", replace(desk, parameter=LATEST).json(), acknowledge=True, wave_size=5, soak_seconds=0
    )
    assert {step["name"]: step["wave"] for step in desk.follow(change)["steps"]} == {
        "arm": 0,
        "b": 1,
        "c": 2,
        "x86": 2,
    }


def test_a_parameter_is_not_resolved_for_a_guessed_architecture(desk, groups, sandbox):
    sandbox.inject("denied", "DescribeInstanceTypes")
    assert "could not be resolved" in replace(desk, parameter=LATEST).json()["detail"]
