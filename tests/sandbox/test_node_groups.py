import pytest

from pcsdash.sandbox import catalogue

SCRIPT = {"name": "mount", "scriptSource": {"scriptLocation": "s3://scripts/mount.sh"}}
ACTIONS = {"stages": {"nodeReady": [SCRIPT]}}
TEMPLATE = {"id": catalogue.LAUNCH_TEMPLATE, "version": "2"}
GROUPS = list(catalogue.SECURITY_GROUPS[:1])


def test_clearing_values_remove_their_fields(sandbox, group, update_group):
    sandbox.edit(
        group,
        sshKeyName="key",
        securityGroupIds=GROUPS,
        scaleDownIdleTimeInSeconds=60,
        nodeLifecycleActions=ACTIONS,
    )
    before = sandbox.document(group)
    update_group(
        amiId="",
        sshKeyName="",
        securityGroupIds=[],
        slurmConfiguration={"scaleDownIdleTimeInSeconds": -1},
        nodeLifecycleActions={"stages": {}},
    )
    gone = before.keys() - sandbox.document(group).keys()
    assert gone == {"amiId", "sshKeyName", "securityGroupIds", "slurmConfiguration", "nodeLifecycleActions"}


def test_empty_stages_can_be_ignored_or_refused(sandbox, group, update_group, refused):
    sandbox.edit(group, nodeLifecycleActions=ACTIONS)
    sandbox.behaviour.empty_stages = "ignore"
    update_group(nodeLifecycleActions={"stages": {}})
    assert sandbox.document(group)["nodeLifecycleActions"] == ACTIONS
    sandbox.behaviour.empty_stages = "refuse"
    with refused("ValidationException", "stage"):
        update_group(nodeLifecycleActions={"stages": {}})


def test_the_server_can_fill_in_defaults(sandbox, group, update_group):
    sandbox.behaviour.fills_defaults = True
    update_group(purchaseOption="SPOT", nodeLifecycleActions=ACTIONS)
    document = sandbox.document(group)
    assert document["spotOptions"] == {"allocationStrategy": "price-capacity-optimized"}
    assert document["nodeLifecycleActions"]["stages"]["nodeReady"][0]["onError"] == "TERMINATE"


def test_the_launch_template_mode_switches_both_ways(sandbox, group, update_group, refused):
    update_group(launchTemplateMode="MANAGED", securityGroupIds=GROUPS)
    assert "customLaunchTemplate" not in sandbox.document(group)
    for members in ({"customLaunchTemplate": TEMPLATE}, {"launchTemplateMode": "CUSTOM"}, {"amiId": ""}):
        with refused("ValidationException", "launchTemplateMode"):
            update_group(**members)
    update_group(launchTemplateMode="CUSTOM", customLaunchTemplate=TEMPLATE)
    assert sandbox.document(group)["customLaunchTemplate"] == TEMPLATE


def test_health_checks_need_a_new_slurm_and_are_replaced_whole(
    sandbox, cluster, group, update_group, refused
):
    checks = {"healthMonitoring": {"mode": "STANDARD"}}
    with refused("ValidationException", "26.05 or later"):
        update_group(instanceHealthChecks=checks)
    sandbox.edit(cluster, version="26.05")
    sandbox.edit(group, instanceHealthChecks={"deepHealthChecks": {"onStart": {"profile": "QUICK"}}})
    update_group(instanceHealthChecks=checks)
    assert sandbox.document(group)["instanceHealthChecks"] == checks


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"instanceHealthChecks": {}}, "empty"),
        ({"instanceHealthChecks": {"deepHealthChecks": {}}}, "profile is required"),
        (
            {"instanceHealthChecks": {"healthMonitoring": {"mode": "NONE", "repairAction": "AUTO"}}},
            "repairAction",
        ),
        ({"instanceHealthChecks": {"deepHealthChecks": {"onStart": {"profile": "QUICK"}}}}, "NVIDIA"),
        ({"scalingConfiguration": {"minInstanceCount": 3, "maxInstanceCount": 2}}, "greater"),
        ({"launchTemplateMode": "MANAGED"}, "securityGroupIds is required"),
        ({"subnetIds": []}, "1 subnet"),
        ({"subnetIds": [catalogue.OTHER_SUBNET]}, "same VPC"),
        (
            {"iamInstanceProfileArn": "arn:aws:iam::111111111111:instance-profile/web-server"},
            "role ARN is invalid",
        ),
        (
            {
                "customLaunchTemplate": {"id": "lt-0a1b2c3d4e5f60002", "version": "1"},
                "securityGroupIds": GROUPS,
            },
            "interface",
        ),
        ({"nodeLifecycleActions": {"stages": {"nodeReady": [SCRIPT, SCRIPT]}}}, "unique"),
        ({"slurmConfiguration": {"gresCustomSettings": [{"NodeName": "x"}]}}, "NodeName"),
        (
            {
                "slurmConfiguration": {
                    "slurmCustomSettings": [{"parameterName": "Gres", "parameterValue": "gpu:1"}]
                }
            },
            "record",
        ),
        ({"amiId": "image-1"}, "regular expression"),
    ],
)
def test_a_refused_update_changes_nothing(sandbox, cluster, group, update_group, refused, members, message):
    sandbox.edit(cluster, version="26.05")
    before = sandbox.document(group)
    with refused("ValidationException", message):
        update_group(**members)
    assert sandbox.document(group) == before


def test_instance_types_must_be_alike(cluster, create_group, refused):
    with refused("ValidationException", "same architecture"):
        create_group(
            "mixed", instanceConfigs=[{"instanceType": "c7i.xlarge"}, {"instanceType": "c7g.xlarge"}]
        )


def test_the_sum_of_maximums_is_capped_only_when_switched_on(sandbox, update_group, refused):
    scaling = {"minInstanceCount": 0, "maxInstanceCount": 100}
    assert update_group(scalingConfiguration=scaling)["status"] == "UPDATING"
    sandbox.behaviour.caps_instances = True
    with refused("ServiceQuotaExceededException", "32"):
        update_group(scalingConfiguration=scaling)


def test_unknown_references_can_be_refused(sandbox, update_group, refused):
    sandbox.behaviour.checks_references = True
    with refused("ValidationException", "Instance Profile absent cannot be found"):
        update_group(iamInstanceProfileArn="arn:aws:iam::111111111111:instance-profile/absent")
    with refused("ValidationException", "launch template"):
        update_group(customLaunchTemplate=TEMPLATE | {"version": "99"})
