import json

import pytest

from pcsdash.iac.files import read_yaml
from tests.support.code import check, checked, codes

TEMPLATE = """
Parameters:
  Version: {Type: String, Default: 25.11, AllowedValues: [24.05, 25.11]}
  Limit: {Type: String, Default: 48:00:00}
  Nodes: {Type: Number, Default: 4}
  Subnets: {Type: CommaDelimitedList}
  Image: {Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>, Default: /images/pcs}
  Hidden: {Type: String, NoEcho: true, Default: 60}
Mappings:
  Types: {x86: {Compute: c7i.xlarge}}
Conditions:
  IsOld: !Equals [!Ref Version, 24.05]
  InGov: !Equals [!Ref AWS::Partition, aws-us-gov]
  Accounts: !Not [!Condition IsOld]
Resources:
  Cluster:
    Type: AWS::PCS::Cluster
    Properties:
      Name: !Sub ${AWS::StackName}-hpc
      Size: SMALL
      Scheduler: {Type: SLURM, Version: !Ref Version}
      Networking:
        SubnetIds: [!Select [0, !Ref Subnets]]
        SecurityGroupIds: [!ImportValue group]
      SlurmConfiguration:
        !If [Accounts, {Accounting: {Mode: STANDARD, DefaultPurgeTimeInDays: 7}}, !Ref AWS::NoValue]
  Compute:
    Type: AWS::PCS::ComputeNodeGroup
    Properties:
      ClusterId: !GetAtt Cluster.Id
      AmiId: !Ref Image
      CustomLaunchTemplate: {TemplateId: "{{resolve:ssm:template}}", Version: 1}
      IamInstanceProfileArn: arn:aws-us-gov:iam::111122223333:instance-profile/AWSPCS-nodes
      InstanceConfigs: [{InstanceType: !FindInMap [Types, x86, Compute]}]
      ScalingConfiguration: {MinInstanceCount: 1, MaxInstanceCount: !Ref Nodes}
      SubnetIds: !Ref Subnets
      SlurmConfiguration: {ScaleDownIdleTimeInSeconds: 60}
  Batch:
    Type: AWS::PCS::Queue
    Properties:
      ClusterId: !GetAtt [Cluster, Id]
      ComputeNodeGroupConfigurations: [{ComputeNodeGroupId: !GetAtt Compute.Id}]
      SlurmConfiguration:
        SlurmCustomSettings:
          - {ParameterName: Default, ParameterValue: YES}
          - {ParameterName: MaxTime, ParameterValue: !Join ["", [!Ref Limit]]}
          - {ParameterName: DefaultTime, ParameterValue: !Ref Hidden}
          - !If [InGov, {ParameterName: GraceTime, ParameterValue: wrong}, !Ref AWS::NoValue]
"""


def test_a_template_passes_with_its_defaults_and_says_what_is_not_known():
    result = check(TEMPLATE)
    assert result.exit_code == 0, result.output
    assert "Not known until apply, or sensitive: AMI, Launch template and Subnets." in result.output
    assert "purges_records" not in result.output
    assert "depends on AWS::Region, AWS::StackName and Subnets" in result.output


def test_json_gives_the_same_result():
    as_json = json.dumps(read_yaml(TEMPLATE.encode(), functions=True), indent="\t")
    assert checked(as_json) == checked(TEMPLATE)


@pytest.mark.parametrize(
    ("parameter", "refusals"),
    [
        ("Limit=soon", {"invalid_value"}),
        ("Nodes=0", {"minimum_above_maximum"}),
        ("Nodes=many", {"invalid_value"}),
        ("Version=24.05", {"slurm_too_old"}),
        ("Subnets=subnet-0123456789abcdef0, subnet-0123456789abcdef0", {"repeated_reference"}),
        ("AWS::StackName=no_good", {"invalid_value"}),
        ("AWS::Region=us-gov-west-1", {"invalid_value"}),
        ("AWS::Region=eu-west-1", {"wrong_partition"}),
        ("Image=/images/other", set()),
    ],
)
def test_a_parameter_reaches_the_review(parameter, refusals):
    assert set(codes(checked(TEMPLATE, "--parameter", parameter), "refusals")) == refusals


@pytest.mark.parametrize(("value", "is_warned"), [("[]", True), ("!Ref AWS::NoValue", False)])
def test_an_empty_list_of_settings_gets_a_warning(value, is_warned):
    template = TEMPLATE.replace("{ScaleDownIdleTimeInSeconds: 60}", f"{{SlurmCustomSettings: {value}}}")
    assert ("empty_settings" in codes(checked(template), "warnings")) is is_warned


def test_a_noecho_parameter_is_checked_and_never_printed():
    result = check(TEMPLATE, "--parameter", "Hidden=hunter2")
    assert (result.exit_code, "hunter2" in result.output) == (1, False)
    assert "sensitive value (DefaultTime)" in result.output


def test_alternatives_under_unknown_conditions_do_not_collide():
    queue = """
    Type: AWS::PCS::Queue
    Condition: InGov
    Properties:
      Name: twin
      ClusterId: !GetAtt Cluster.Id
      ComputeNodeGroupConfigurations: [{ComputeNodeGroupId: !GetAtt Compute.Id}]
"""
    both = f"{TEMPLATE}  One:{queue}  Other:{queue}"
    assert codes(checked(both), "refusals") == []
    assert "duplicate_name" in codes(checked(both, "--parameter", "AWS::Region=us-gov-west-1"), "refusals")
    assert len(checked(both, "--parameter", "AWS::Region=us-east-1")) == 3


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (TEMPLATE, ["--parameter", "Nods=1"], "no parameter Nods"),
        (TEMPLATE, ["--parameter", "Version=1"], "AllowedValues"),
        (TEMPLATE + "  Batch: {}", [], "line 49: the key 'Batch' is repeated"),
        (TEMPLATE.replace("NoEcho: true, Default: 60}", "Default: 'hunter2"), [], "not valid YAML"),
        *(
            (TEMPLATE.replace("Default: 60}", f"Default: {value} }}"), [], "not valid YAML at line 8")
            for value in ("*hunter2", "!!hunter2", "!hunter2!x", "@hunter2")
        ),
        ("Resources: [a]", [], "Resources must be a mapping"),
        (BOMB, [], "aliases expand"),
        ("a: " + "[" * 600, [], "nested too deeply"),
    ],
    ids=range(11),
)
def test_a_template_that_cannot_be_read_exits_2_with_the_cause(content, options, cause):
    result = check(content, *options)
    assert (result.exit_code, "hunter2" in result.output) == (2, False)
    assert cause in result.stderr


@pytest.mark.parametrize("options", [[], ["--parameter", "On=true"]])
def test_a_bare_true_is_read_in_lower_case(options):
    template = (
        TEMPLATE.replace(
            "Mappings:", "  On: {Type: String, Default: True, AllowedValues: [True, FALSE]}\nMappings:"
        )
        .replace("Resources:", "  IsOn: !Equals [!Ref On, 'true']\nResources:")
        .replace("  Batch:", "  Batch:\n    Condition: IsOn")
    )
    assert len(checked(template, *options)) == 3
    assert read_yaml(b"[YES, No, 'True']", functions=True) == ["YES", "No", "True"]


def test_a_password_is_refused_even_as_a_dynamic_reference():
    template = TEMPLATE.replace(
        "Default, ParameterValue: YES", "StoragePass, ParameterValue: '{{resolve:ssm:a}}'"
    )
    assert codes(checked(template), "refusals") == ["secret_setting"]


@pytest.mark.parametrize(
    ("line", "refusals"),
    [
        ("", ["missing_value"]),
        ("ClusterId: !Ref AWS::NoValue", ["missing_value"]),
        ("ClusterId: !ImportValue cluster", []),
        ("Fn::Transform: {Name: AWS::Include}", []),
    ],
)
def test_a_queue_needs_a_cluster(line, refusals):
    assert codes(checked(TEMPLATE.replace("ClusterId: !GetAtt [Cluster, Id]", line)), "refusals") == refusals


def queues(*properties):
    entries = {
        f"Q{at}": {"Type": "AWS::PCS::Queue", "Properties": each} for at, each in enumerate(properties)
    }
    return {"Resources": {"Stack": {"Type": "AWS::CloudFormation::Stack"}, **entries}}


@pytest.mark.parametrize(("other", "refusals"), [("B", []), ("A", ["duplicate_name"] * 2)])
def test_two_outputs_of_a_nested_stack_are_two_clusters(other, refusals):
    queue = {"Name": "batch", "ComputeNodeGroupConfigurations": [{"ComputeNodeGroupId": "pcs_g"}]}
    clusters = {"Fn::GetAtt": ["Stack", "Outputs.A"]}, {"Fn::Sub": f"${{Stack.Outputs.{other}}}"}
    assert codes(checked(queues(*(queue | {"ClusterId": each} for each in clusters))), "refusals") == refusals


@pytest.mark.parametrize(
    ("more", "level"), [({}, "refusals"), ({"ComputeNodeGroupConfigurations": []}, "warnings")]
)
def test_a_queue_with_an_empty_list_of_groups_may_exist_already(more, level):
    assert codes(checked(queues({"Name": "idle", "ClusterId": "pcs_c"} | more)), level) == ["no_node_groups"]
