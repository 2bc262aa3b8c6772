import json
from textwrap import indent

import pytest

from pcsdash.slurm.catalogue import Scope
from pcsdash.slurm.paste import PasteError, parse_gres, parse_settings, read_paste

EXPECTED = {"Prolog": "/opt/Prolog.sh", "SchedulerParameters": "bf_window=1440,defer", "KillWait": "60"}
CLEAN = "Prolog=/opt/Prolog.sh\nSchedulerParameters=bf_window=1440,defer\nKillWait=60\n"
ENTRIES = [{"parameterName": name, "parameterValue": value} for name, value in EXPECTED.items()]
CONFIGURATION = {"slurmCustomSettings": ENTRIES, "scaleDownIdleTimeInSeconds": 600}
REPLY = json.dumps({"cluster": {"name": "a{", "slurmConfiguration": CONFIGURATION}}, indent=4)
SHORTHAND = "slurmCustomSettings=[{}]".format(
    ",".join(f'{{parameterName={name},parameterValue="{value}"}}' for name, value in EXPECTED.items())
)
YAML = "".join(f"- ParameterName: {name}\n  ParameterValue: {value}\n" for name, value in EXPECTED.items())
TEMPLATE = f"""\
Resources:
  Batch:
    Type: AWS::PCS::Queue
    Properties:
      ClusterId: !GetAtt [Hpc, Id]
      SlurmConfiguration:
        SlurmCustomSettings:
          - {{ParameterName: MaxTime, ParameterValue: 48:00:00}}
          - {{ParameterName: Default, ParameterValue: NO}}
  Hpc:
    Type: AWS::PCS::Cluster
    Properties:
      Name: !Sub "${{AWS::StackName}}-hpc"
      SlurmConfiguration:
        SlurmCustomSettings:
{indent(YAML, " " * 10)}"""
HCL = "".join(
    f'{{ parameter_name = "{name}", parameter_value = "{value}" }},\n' for name, value in EXPECTED.items()
)
WHOLE_FILE = f"""\
ClusterName=lab
Include /etc/slurm/more.conf
InteractiveStepOptions=--interactive --pty $SHELL
{CLEAN}MaxMemPerCPU=2000
AccountingStoragePass=made up#word
NodeName=DEFAULT Weight=5 CPUs=2
NodeName=gpu-[1-4] RealMemory=7000 Feature=nvme State=CLOUD
NodeName=cpu-[1-9]
PartitionName=DEFAULT MaxTime=2-0 GraceTime=10
PartitionName=quick Nodes=cpu-[1-9] MaxTime=30 State=UP
PartitionName=DEFAULT PriorityTier=9
PartitionName=long Nodes=ALL
"""

FORMS = {
    "shorthand": SHORTHAND,
    "shorthand with bare values": SHORTHAND.replace('"', ""),
    "shorthand in shell quotes": f"'{SHORTHAND}'",
    "shorthand with a quoted list": "accounting='{mode=STANDARD}'," + SHORTHAND.replace("=[", "='[") + "'",
    "command": f"$ aws pcs update-cluster \\\n  --slurm-configuration \\\n '{SHORTHAND}' --region us-east-1",
    "command with JSON": f"aws pcs create-cluster --slurm-configuration '{json.dumps(CONFIGURATION)}'",
    "YAML list": indent(YAML, "    "),
    "CloudFormation": TEMPLATE,
    "Terraform entries": HCL,
    "Terraform attribute": f"slurm_custom_settings = [\n{HCL}]".replace('"60"', "60"),
    "Terraform resource": 'resource "awscc_pcs_cluster" "hpc" {\n name = var.name\n'
    f"slurm_configuration = {{\n slurm_custom_settings = [{HCL}]\n}}\n}}",
    "scontrol": "Prolog[0]   = /opt/Prolog.sh\nSchedulerParameters = bf_window=1440,defer\n"
    "KillWait    = 60 sec\nLicenses    = (null)\nTaskPluginParam = (null type)",
    "whole file": WHOLE_FILE,
    "whole file with an empty value": f"{WHOLE_FILE}Epilog=\nPrologFlags= # none",
    "scontrol with an empty value": f"PriorityFlags           = \n{CLEAN}",
    "prompts": f"[ec2-user@ip-10-0-0-1 ~]$ grep = slurm.conf\n{CLEAN}root@head:/etc# ",
    "prompt and command": f"[a@head ~]$ aws pcs update-cluster --slurm-configuration '{SHORTHAND}' # it's $X",
    "prompt and reply": f"ana@head:~$ aws pcs get-cluster --cluster-identifier a\n{REPLY}",
    "other variables": f"aws pcs update-cluster --region $R --slurm-configuration \"a=${{A}},\"'{SHORTHAND}'",
    "comments that name a syntax": CLEAN.replace("\n", " # --slurm-configuration, see $ scontrol show\n"),
    "YAML with such comments": YAML.replace("\n", " # parameter_name = x\n"),
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "comments": "# KillWait=1 \\\n\n" + CLEAN.replace("\n", "  # it's 'x=y \\\n\n"),
    "quotes": CLEAN.replace("/opt/Prolog.sh", '"/opt/Prolog.sh"').replace(
        "bf_window=1440,defer", "'bf_window=1440,defer'"
    ),
    "curly quotes": CLEAN.replace("60", "\u201c60\u201d"),
    "spaces": "  Prolog = /opt/Prolog.sh\nSchedulerParameters\t=\tbf_window=1440,defer\nKillWait\xa0=\xa060 ",
    "letter case": CLEAN.replace("Prolog=", "PROLOG=").replace("KillWait", "killwait"),
    "one line": CLEAN.replace("\n", " "),
    "continued": CLEAN.replace(",", ",\\\n"),
    "continued and indented": CLEAN.replace(",", ", \\\n    ").replace("sh\n", "sh \\\n  "),
    "fenced": f"```ini\n{CLEAN}```\n",
    "bare list": json.dumps(ENTRIES),
    "slurmConfiguration": json.dumps(CONFIGURATION),
    "request": json.dumps({"clusterIdentifier": "a", "slurmConfiguration": CONFIGURATION}),
    "reply": "\ufeff" + REPLY.replace("\n", "\r\n"),
    "YAML from a web page": YAML.replace(" ", "\xa0"),
    "reply from a web page": REPLY.replace("    ", "\xa0 \xa0 "),
    "fenced reply": f"```json\n{REPLY}\n```",
    "shell quotes": f"'{json.dumps(CONFIGURATION)}'",
    "capitals and a number": REPLY.replace('"param', '"Param')
    .replace('"slurm', '"Slurm')
    .replace('"60"', "60"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_settings(form):
    assert parse_settings(FORMS[form], Scope.CLUSTER) == EXPECTED


def test_repeats_unknown_names_and_odd_characters_are_kept():
    text = 'Prolog=/a\\#1\nprolog="/b #2"\nBrandNew=a\u200db\nBRANDNEW=c'
    assert parse_settings(text, Scope.CLUSTER) == {"Prolog": ["/a#1", "/b #2"], "BrandNew": ["a\u200db", "c"]}


def test_a_partition_line_gives_the_queues_settings():
    text = "PartitionName=DEFAULT MaxTime=60\nPartitionName=gpu Nodes=gpu-[1-4] Default=YES"
    assert parse_settings(text, Scope.QUEUE) == {"MaxTime": "60", "Default": "YES"}


def test_a_reply_gives_the_list_of_the_scope_asked_for():
    entry = {"parameterName": "CommitDelay", "parameterValue": "1"}
    reply = {"cluster": {"slurmConfiguration": {**CONFIGURATION, "slurmdbdCustomSettings": [entry]}}}
    assert parse_settings(json.dumps(reply), Scope.SLURMDBD) == {"CommitDelay": "1"}


def test_gres_lines_and_json_give_the_same_records():
    records = [{"Name": "gpu", "File": "/dev/nvidia[0-3]"}, {"Name": "mps", "Count": "400"}]
    assert parse_gres("NodeName=n[1-4] name=gpu File=/dev/nvidia[0-3]\n\nName=mps Count=400") == records
    reply = {"computeNodeGroup": {"slurmConfiguration": {"gresCustomSettings": records}}}
    assert parse_gres(json.dumps(reply)) == records


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("# nothing\n", 1, "no settings"),
        ("KillWait=1\n\nInclude /etc/more.conf", 3, "expected Name=Value"),
        ("KillWait=1\r\nProlog=/my scripts/a.sh", 2, "in quotes"),
        ('KillWait=1\nProlog="/a', 2, "never closed"),
        ("Prolog='/a'b", 1, "after the quoted value"),
        ("KillWait=1\nProlog= # later", 2, "no value"),
        ("Prolog= Epilog=/e", 1, "no value before Epilog"),
        ("SchedulerParameters= SlurmUser=slurm", 1, "no value before SlurmUser"),
        ("Prolog= BrandNew=1", 1, "no value before BrandNew"),
        *(
            (f'aws pcs update-cluster --slurm-configuration "{text}"', 1, "only the shell can work out")
            for variable in ("$WAIT", "${WAIT}", "1$(cat wait)", "`cat wait`")
            for text in (
                variable,
                SHORTHAND.replace('"60"', variable).replace('"', ""),
                json.dumps(CONFIGURATION).replace('"60"', f'"{variable}"').replace('"', '\\"'),
            )
            if text != "1$(cat wait)"
        ),
        ("SchedulerParameters=bf_window=1, bf_interval=2", 1, "no spaces"),
        ("\nPartitionName=gpu MaxTime=1", 2, "queue settings"),
        ("KillWait    = 2 min", 1, "expected Name=Value"),
        (SHORTHAND[:-2], 1, "shorthand"),
        (f"aws pcs update-queue --slurm-configuration '{SHORTHAND}'", 1, "describes a queue"),
        (YAML.replace("60", "!Ref Wait"), 5, "only CloudFormation can work out the value of KillWait"),
        (HCL.replace('"60"', "var.wait"), 1, "only Terraform can work out the value of KillWait"),
        ("\nslurm_custom_settings = [\n{ = }]", 3, "not valid Terraform"),
        (YAML + " Stray: [", 7, "not valid YAML"),
        ("".join(f"Name{number}=1\n" for number in range(5000)), 501, "at most 500 settings"),
        ("a" * 200_001, 1, "at most 200,000"),
        (CLEAN.encode("utf-16").decode(errors="replace"), 1, "UTF-8"),
        ('# note\n[\n{"parameterName": "a"\n"parameterValue": "b"}]', 4, "not valid JSON"),
        (REPLY.replace('"60"', "null"), 14, "parameterValue"),
        ('[\n{"parameterName": "a", "parameterName": "b"}]', 2, "twice"),
        ('\n["Prolog=/a"]', 2, "entry 1"),
        ('{"queue": {"slurmConfiguration": {"slurmCustomSettings": []}}}', 1, "describes a queue"),
        ('{"cluster": {"name": "a"}}', 1, "no slurmCustomSettings"),
        ("[" * 100_000, 1, "too deeply"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_anything_else_names_its_line(text, line, cause):
    with pytest.raises(PasteError, match=f"^Line {line}: .*{cause}"):
        parse_settings(text, Scope.CLUSTER)


def queues_in_code(*names):
    """Terraform and CloudFormation for these queues. Only the last has settings."""
    hcl = "".join(
        f'resource "awscc_pcs_queue" "{n}" {{\nname = "{n}"\ncluster_id = var.id\n}}\n' for n in names
    )
    entry = '{ parameter_name = "MaxTime", parameter_value = "5" }'
    yaml = "".join(
        f"  {n}:\n    Type: AWS::PCS::Queue\n    Properties:\n      Name: {n}\n      ClusterId: !Ref Id\n"
        for n in names
    )
    return [
        f'{hcl[:-2]}tags = {{ Name = "batch" }}\n'
        f"slurm_configuration = {{ slurm_custom_settings = [{entry}] }}\n}}",
        f"Resources:\n{yaml}      SlurmConfiguration:\n"
        "        SlurmCustomSettings: [{ParameterName: MaxTime, ParameterValue: 5}]",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "the queue batch has no slurmCustomSettings") for text in queues_in_code("batch", "debug")),
        *((text, "second queue, among long and debug") for text in queues_in_code("long", "debug")),
        ("PartitionName=batch AllowAccounts= State=UP MaxTime=3", "AllowAccounts has no value before State"),
    ],
)
def test_a_queue_never_gets_a_value_that_is_not_its_own(text, cause):
    with pytest.raises(PasteError, match=cause):
        read_paste(text, Scope.QUEUE, "batch")


@pytest.mark.parametrize(
    "text",
    [
        *queues_in_code("debug"),
        *queues_in_code("debug", "batch"),
        "PartitionName=batch Nodes=a MaxTime=5 # TotalNodes=4, was MaxTime=30",
        "PartitionName=batch Nodes=a\nMaxTime=5",
        "[ec2-user@ip-10-0-0-1 ~]$ scontrol show partition batch\n"
        "PartitionName=batch\n   MaxTime=5 # was MaxTime=30\n   State=UP TotalCPUs=8",
    ],
)
def test_a_queue_gets_its_own_settings(text):
    assert read_paste(text, Scope.QUEUE, "batch").settings == {"MaxTime": "5"}


def test_the_clusters_lines_beside_a_partition_are_left_out():
    text = (
        "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nPartitionName=batch Nodes=a PreemptMode=OFF"
    )
    paste = read_paste(text, Scope.QUEUE, "batch")
    assert (paste.settings, set(paste.left_out)) == ({"PreemptMode": "OFF"}, {"the cluster's settings"})


def test_job_defaults_are_read_as_the_settings_that_they_hold():
    assert parse_settings("JobDefaults             = DefCpuPerGPU=4", Scope.CLUSTER) == {"DefCpuPerGPU": "4"}
    text = "PartitionName=batch\n   TotalCPUs=8\n   JobDefaults=DefCpuPerGPU=4,DefMemPerGPU=9"
    assert read_paste(text, Scope.QUEUE).left_out == ["TotalCPUs", "DefCpuPerGPU", "DefMemPerGPU"]


def test_several_nodes_of_a_group_are_read_only_if_they_agree():
    text = "".join(f"NodeName=compute-{n}\n   CPUAlloc={n} RealMemory=7000\n\n" for n in (1, 2))
    assert read_paste(text, Scope.NODE_GROUP, "compute").settings == {"RealMemory": "7000"}
    for other in (
        text.replace("7000", "8000", 1),
        "NodeName=compute-1\nNodeName=DEFAULT Weight=2\nNodeName=compute-2",
    ):
        with pytest.raises(PasteError, match="second NodeName"):
            read_paste(other, Scope.NODE_GROUP, "compute")


@pytest.mark.parametrize("quoted", ["'{}'", '"{}"'])
def test_a_dollar_that_the_shell_leaves_is_text(quoted):
    dollar = "$" if quoted[0] == "'" else "\\$"
    value = quoted.format(f"slurmCustomSettings=[{{parameterName=QOS,parameterValue={dollar}QOS}}]")
    assert parse_settings(f"aws pcs update-queue --slurm-configuration {value}", Scope.QUEUE) == {
        "QOS": "$QOS"
    }


def test_two_partitions_are_never_merged():
    with pytest.raises(PasteError, match="Line 2: this is a second PartitionName"):
        parse_settings("PartitionName=a MaxTime=1\nPartitionName=b Default=YES", Scope.QUEUE)


def test_two_gres_records_on_a_line_are_never_merged():
    with pytest.raises(PasteError, match="Line 1: Name appears twice"):
        parse_gres("Name=gpu Name=mps")


def test_a_whole_file_gives_each_resource_its_own_part_and_lists_the_rest_once():
    assert read_paste(WHOLE_FILE, Scope.CLUSTER).notes == [
        "Left out, because pcsdash never stores a password: AccountingStoragePass.",
        "Left out, because AWS does not list them for this part of PCS: ClusterName, Include, "
        "InteractiveStepOptions, MaxMemPerCPU, the NodeName lines and the PartitionName lines.",
    ]
    assert read_paste(WHOLE_FILE, Scope.QUEUE, "quick").settings == {"MaxTime": "30", "GraceTime": "10"}
    long = {"MaxTime": "2-0", "GraceTime": "10", "PriorityTier": "9"}
    assert read_paste(WHOLE_FILE, Scope.QUEUE, "long").settings == long
    gpu = {"Weight": "5", "RealMemory": "7000", "Features": "nvme"}
    assert read_paste(WHOLE_FILE, Scope.NODE_GROUP, "gpu").settings == gpu


def test_yaml_values_stay_as_they_are_written():
    assert parse_settings(TEMPLATE, Scope.QUEUE) == {"MaxTime": "48:00:00", "Default": "NO"}


def test_shorthand_gives_gres_records():
    text = "gresCustomSettings=[{Name=gpu,File=/dev/nvidia[0,2]},{Name=mps,Count=400}]"
    assert parse_gres(text) == [{"Name": "gpu", "File": "/dev/nvidia[0,2]"}, {"Name": "mps", "Count": "400"}]


@pytest.mark.parametrize(
    "text",
    [
        "StoragePass=made-up-word\nPurgeJobAfter=6month",
        "StoragePass=\nmadeup\nPurgeJobAfter=6month",
        "StoragePass=\nPurgeJobAfter=6month",
        "JobCompPass = \n\n  madeup==\nPurgeJobAfter=6month",
        "StoragePass=wrapped-\nmadeup\nPurgeJobAfter=6month",
        "PurgeJobAfter=6month storagepass = 'made up=word",
        "- {ParameterValue: made-up, ParameterName: StoragePass}\n"
        "- {ParameterName: PurgeJobAfter, ParameterValue: 6month}",
    ],
)
def test_a_password_is_left_out(text):
    paste = read_paste(text, Scope.SLURMDBD)
    assert (paste.settings, len(paste.passwords)) == ({"PurgeJobAfter": "6month"}, 1)
    assert "made" not in repr(paste)
