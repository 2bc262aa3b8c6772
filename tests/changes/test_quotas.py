from pcsdash.changes.planning import find_targets, plan_update


def test_a_preview_adds_up_all_its_steps_against_the_vcpu_quota(account, sandbox, sync, operator):
    cluster = sandbox.add_cluster("training")
    arns = [
        sandbox.add_node_group(cluster, name, scaling=(0, 2), instance_types=["p5.48xlarge"])
        for name in ("one", "two")
    ]
    sandbox.set_quota("L-417A185B", 5 * 192)
    sync()

    def notices(targets, maximum):
        patch = {"scalingConfiguration": {"maxInstanceCount": maximum}}
        step = plan_update(operator, dict.fromkeys(find_targets(operator, targets), patch)).steps.first()
        return {
            each["code"]: each["message"] for each in step.warnings + step.impacts if "vcpu" in each["code"]
        }

    assert notices(arns[:1], 3) == {}
    assert "need 1,152 vCPUs of On-Demand P instances, and the quota is 960" in notices(arns, 3)["vcpu_quota"]
    sandbox.inject("denied", "GetServiceQuota")
    assert (list(notices(arns, 3)), notices(arns, 1)) == (["vcpu_quota_unchecked"], {})
