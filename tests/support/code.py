"""Terraform plans in the awscc provider's shapes, and running `pcsdash check` on a file."""

import json

from click.testing import CliRunner

from pcsdash.cli import main

ARN = "arn:aws:pcs:us-east-1:111122223333:cluster/pcs_c"
UNKNOWN = object()


def settings(**values):
    pairs = [{"parameter_name": name, "parameter_value": value} for name, value in values.items()]
    return {"slurm_configuration": {"slurm_custom_settings": pairs}}


def scaling(minimum, maximum):
    return {"scaling_configuration": {"min_instance_count": minimum, "max_instance_count": maximum}}


def groups(*ids):
    return {"compute_node_group_configurations": [{"compute_node_group_id": each} for each in ids]}


CLUSTER = {
    "arn": ARN,
    "cluster_id": "pcs_c",
    "name": "hpc",
    "size": "SMALL",
    "scheduler": {"type": "SLURM", "version": "25.11"},
    "networking": {
        "subnet_ids": ["subnet-0123456789abcdef0"],
        "security_group_ids": ["sg-0123456789abcdef0"],
    },
}
GROUP = {
    "arn": f"{ARN}/computenodegroup/pcs_g",
    "cluster_id": "pcs_c",
    "name": "compute",
    "ami_id": "ami-0123456789abcdef0",
    "custom_launch_template": {"template_id": "lt-0123456789abcdef0", "version": "1"},
    "iam_instance_profile_arn": "arn:aws:iam::111122223333:instance-profile/AWSPCS-nodes",
    "instance_configs": [{"instance_type": "c7i.xlarge"}],
    "subnet_ids": ["subnet-0123456789abcdef0"],
    **scaling(0, 8),
}
QUEUE = {"arn": f"{ARN}/queue/pcs_q", "cluster_id": "pcs_c", "name": "batch", **groups("pcs_g")}


def entry(kind, before, after, actions=None, name="this", **more):
    """One of `resource_changes`. As in a real plan, UNKNOWN is absent from `after` and true in its twin."""
    actions = actions or ["create" if before is None else "delete" if after is None else "update"]
    change = {"actions": actions, "before": before, "after": _known(after), "after_unknown": _marks(after)}
    type_name = f"awscc_pcs_{kind}"
    return {"address": f"{type_name}.{name}", "mode": "managed", "type": type_name, "change": change | more}


def _known(value):
    if isinstance(value, dict):
        return {key: _known(item) for key, item in value.items() if item is not UNKNOWN}
    return (
        [_known(item) for item in value] if isinstance(value, list) else None if value is UNKNOWN else value
    )


def _marks(value):
    if isinstance(value, dict):
        return {key: marks for key, item in value.items() if (marks := _marks(item)) is not False}
    return [_marks(item) for item in value] if isinstance(value, list) else value is UNKNOWN


def plan(*entries, **more):
    return {"format_version": "1.2", "planned_values": {}, "resource_changes": entries, **more}


def run(*arguments, input=None, **env):
    env = {"PCSDASH_URL": None, "PCSDASH_TOKEN": None} | env
    return CliRunner().invoke(main, list(map(str, arguments)), input=input, env=env, catch_exceptions=False)


def check(content, *options, **env):
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    return run("check", "-", *options, input=content, **env)


def checked(content, *options, **env):
    result = check(content, "--json", *options, **env)
    assert result.exit_code in (0, 1), result.output
    return json.loads(result.stdout)["resources"]


def codes(resources, level):
    return [notice["code"] for resource in resources for notice in resource[level]]
