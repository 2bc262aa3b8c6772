import json
import re
import subprocess

import hcl2
import pytest
import yaml

from pcsdash.aws import permissions
from pcsdash.aws.role_template import FEATURES, Options, TemplateFormat, write
from pcsdash.refusals import Invalid

BUS = "arn:aws:events:us-east-1:111111111111:event-bus/pcsdash"
EVERYTHING = {"writable": True, "features": ["all"], "events": True, "external_id": "0123"}
VARIANTS = [
    {},
    EVERYTHING,
    EVERYTHING | {"organization_id": "o-a1b2c3d4e5", "trust": "arn:aws:iam::111111111111:role/server"},
    {"event_bus": BUS},
    {"event_bus": BUS, "no_role": True},
]


def granted(format, **options):
    """The role's actions. In a StackSet, those of the member accounts' role."""
    text = write(Options(format, **options))
    if format is TemplateFormat.TERRAFORM:
        policy = json.loads(re.search(r" policy = <<-JSON(.*?)JSON", text, re.DOTALL)[1])
    else:
        resources = yaml.safe_load(text)["Resources"]
        if format is TemplateFormat.STACKSET:
            resources = yaml.safe_load(resources["Roles"]["Properties"]["TemplateBody"])["Resources"]
        policy = resources["Role"]["Properties"]["Policies"][0]["PolicyDocument"]
    assert len(json.dumps(policy, separators=(",", ":"))) < 10_240  # IAM's limit for a role's inline policies
    return {action for statement in policy["Statement"] for action in statement["Action"]}


@pytest.mark.parametrize("format", TemplateFormat)
def test_the_role_only_reads_and_each_switch_adds_its_row_of_the_table(format):
    read = set(permissions.READ.actions)
    assert granted(format) == read
    for name, need in FEATURES.items():
        assert granted(format, features=[name]) == {*read, *need.actions, *need.implied}
    assert granted(format, writable=True) > {*read, *permissions.WRITE.actions}
    assert granted(format, **EVERYTHING) >= permissions.CALLABLE - set(permissions.EVENT_QUEUE.actions)


def test_the_management_account_can_list_accounts_and_never_write():
    text = write(Options(TemplateFormat.STACKSET, **EVERYTHING))
    assert len(text) < 51_200  # CloudFormation's limit for a template that is not in S3
    role = json.dumps(yaml.safe_load(text)["Resources"]["Role"])
    assert "organizations:ListAccounts" in role
    assert not [it for it in (*permissions.WRITE.actions, "ec2:RunInstances", "iam:PassRole") if it in role]


def test_cfn_lint_accepts_each_stack_and_the_stacks_inside_it(tmp_path, require_program):
    texts = [
        write(Options(it, **options))
        for it in (TemplateFormat.CLOUDFORMATION, TemplateFormat.STACKSET)
        for options in VARIANTS
    ]
    resources = [each["Properties"] for text in texts for each in yaml.safe_load(text)["Resources"].values()]
    texts += [each["TemplateBody"] for each in resources if "TemplateBody" in each]
    for number, text in enumerate(set(texts)):
        (tmp_path / f"{number}.yaml").write_text(text)
    command = [require_program("cfn-lint"), *tmp_path.iterdir()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=170)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize("options", VARIANTS)
def test_the_terraform_parses_and_declares_all_that_it_refers_to(options):
    text = write(Options(TemplateFormat.TERRAFORM, **options))
    assert hcl2.loads(text)["resource"]
    assert not re.search(r"\$\{[A-Z]", text)
    for kind, label in re.findall(r"\b(aws_\w+)\.(\w+)\.", text):
        assert f'"{kind}" "{label}"' in text
    for name in re.findall(r"\bvar\.(\w+)", text):
        assert f'variable "{name}"' in text


@pytest.mark.parametrize(
    "options",
    [
        {"external_id": "${AWS::Region}"},
        {"role_name": ""},
        {"trust": "*"},
        {"features": ["x"]},
        {"no_role": True},
    ],
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(Invalid):
        write(Options(**options))
