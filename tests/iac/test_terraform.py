import json
from pathlib import Path

import pytest

from tests.support.code import (
    CLUSTER,
    GROUP,
    QUEUE,
    UNKNOWN,
    check,
    checked,
    codes,
    entry,
    groups,
    plan,
    scaling,
    settings,
)
from tests.support.programs import run_pcsdash

NODES = "compute_node_group"
SHRINK = plan(entry(NODES, GROUP, GROUP | scaling(0, 2)))


def test_it_needs_no_database_or_data_folder(tmp_path):
    (file := tmp_path / "plan.json").write_text(json.dumps(SHRINK))
    result = run_pcsdash("check", str(file), PCSDASH_DATA_DIR=tmp_path / "data")
    assert (result.returncode, list(tmp_path.iterdir())) == (0, [file])
    assert "Lowering the maximum from 8 to 2" in result.stdout


def test_a_warning_fails_only_under_strict_and_a_refusal_always():
    assert [check(SHRINK, *options).exit_code for options in ([], ["--strict"])] == [0, 1]
    assert check(plan(entry(NODES, GROUP, GROUP | scaling(9, 8)))).exit_code == 1


def test_every_bad_value_is_reported_and_an_untouched_one_is_not():
    odd = GROUP | {"ami_id": "odd"} | settings(Weight="heavy")
    assert codes(checked(plan(entry(NODES, odd, odd | scaling(0, 9)))), "refusals") == []
    assert codes(checked(plan(entry(NODES, GROUP, odd))), "refusals") == ["invalid_value"] * 2


def test_a_replace_is_a_delete_and_a_create():
    after = QUEUE | {"name": "other"} | settings(MaxTime="soon")
    (queue,) = resources = checked(plan(entry("queue", QUEUE, after, ["delete", "create"])))
    assert (queue["action"], codes(resources, "refusals")) == ("replace", ["invalid_value"])
    assert codes(resources, "warnings") == ["replace", "deletes_queue"]
    namesake = plan(entry("queue", QUEUE, QUEUE, ["create", "delete"]))
    assert codes(checked(namesake), "refusals") == ["duplicate_name"]


def test_a_delete_is_judged_among_what_the_plan_leaves():
    gone = entry(NODES, GROUP, None)
    assert codes(checked(plan(gone, entry("queue", QUEUE, QUEUE, ["no-op"]))), "refusals") == [
        "has_dependants"
    ]
    everything = plan(entry("cluster", CLUSTER, None), gone, entry("queue", QUEUE, None))
    assert codes(checked(everything), "refusals") == []
    moved = checked(plan(gone, entry("queue", QUEUE, QUEUE | groups("pcs_other"))))
    assert (codes(moved, "refusals"), codes(moved[:1], "warnings")) == (
        [],
        ["deletes_node_group", "still_in_use"],
    )


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize(
    ("kind", "base", "values"),
    [
        (NODES, GROUP, scaling(20, UNKNOWN)),
        (NODES, GROUP | scaling(6, 8), scaling(UNKNOWN, 2)),
        (NODES, GROUP, dict.fromkeys(GROUP.keys() - {"arn"}, UNKNOWN)),
        (NODES, GROUP, {"launch_template_mode": "MANAGED", "security_group_ids": [UNKNOWN]}),
        (NODES, GROUP, {"launch_template_mode": UNKNOWN, "custom_launch_template": None}),
        (NODES, GROUP, settings(Parameters="l3cache_as_socket", Sockets=UNKNOWN)),
        ("queue", QUEUE, groups(UNKNOWN, UNKNOWN)),
        ("queue", QUEUE | settings(MaxTime="10"), settings(DefaultTime="60", MaxTime=UNKNOWN)),
        ("cluster", CLUSTER, settings(PriorityDecayHalfLife="0", PriorityUsageResetPeriod=UNKNOWN)),
        ("cluster", CLUSTER, {"scheduler": {"type": "SLURM", "version": UNKNOWN}, "tags": {"a": UNKNOWN}}),
    ],
)
def test_an_unknown_value_is_named_and_never_refused(kind, base, values, is_new):
    resources = checked(plan(entry(kind, None if is_new else base, base | values)))
    assert codes(resources, "refusals") == []
    assert "unknown_value" in codes(resources, "unchecked")


def test_a_launch_template_version_that_is_not_known_may_replace_nodes():
    after = GROUP | {"custom_launch_template": GROUP["custom_launch_template"] | {"version": UNKNOWN}}
    assert codes(checked(plan(entry(NODES, GROUP, after))), "warnings") == ["may_replace_nodes"]


def test_an_attribute_that_the_code_leaves_out_is_not_unknown():
    block = {"address": f"awscc_pcs_{NODES}.this", "expressions": {"name": {"constant_value": "compute"}}}
    change = entry(NODES, GROUP, GROUP | {"ami_id": UNKNOWN})
    resources = checked(plan(change, configuration={"root_module": {"resources": [block]}}))
    assert (codes(resources, "warnings"), codes(resources, "unchecked")) == ([], ["unknown_cluster"])


def test_a_new_cluster_is_followed_through_modules():
    """OpenTofu 1.11 planned this with terraform_data, which was then reshaped into awscc's resources."""
    _, queue = checked((Path(__file__).parent / "modules.plan.json").read_text())
    assert queue["address"] == 'module.queue["a.b"].awscc_pcs_queue.queue'
    assert codes([queue], "refusals") == ["slurm_too_old", "invalid_value"]
    assert "hunter2" not in str(queue)


@pytest.mark.parametrize("options", [[], ["--json"], ["--markdown"]])
@pytest.mark.parametrize("marks", [True, {"slurm_configuration": True}])
def test_a_sensitive_value_is_checked_and_never_printed(options, marks):
    result = check(
        plan(entry("queue", QUEUE, QUEUE | settings(MaxTime="hunter2"), after_sensitive=marks)), *options
    )
    assert (result.exit_code, "hunter2" in result.output) == (1, False)
    assert "depends on a sensitive value" in result.output


@pytest.mark.parametrize("value", ["hunter2", UNKNOWN])
def test_a_password_is_refused_and_not_printed_even_if_it_is_not_marked(value):
    gres = {"slurm_configuration": {"gres_custom_settings": [{"Name": "gpu", "Password": value}]}}
    changes = (
        entry("cluster", CLUSTER, CLUSTER | settings(StoragePass=value)),
        entry(NODES, GROUP, GROUP | gres),
    )
    result = check(plan(*changes))
    assert (result.exit_code, "hunter2" in result.output) == (1, False)
    assert [result.output.count(f"{name} holds a password") for name in ("StoragePass", "Password")] == [1, 1]


@pytest.mark.parametrize(
    ("old", "value", "warnings"),
    [({}, UNKNOWN, ["unknown_setting"]), ({}, "5", ["unknown_setting"]), (settings(MaxTme="5"), UNKNOWN, [])],
)
def test_a_new_name_is_judged_whatever_its_value(old, value, warnings):
    resources = checked(plan(entry("queue", QUEUE | old, QUEUE | settings(MaxTme=value))))
    assert (codes(resources, "refusals"), codes(resources, "warnings")) == ([], warnings)


@pytest.mark.parametrize(
    ("mode", "tracked", "is_warned"),
    [("STANDARD", UNKNOWN, False), (UNKNOWN, "license/a", False), ("STANDARD", "license/b", True)],
)
def test_what_a_cluster_tracks_is_never_guessed(mode, tracked, is_warned):
    slurm = settings(AccountingStorageTRES=tracked)["slurm_configuration"] | {"accounting": {"mode": mode}}
    cluster = entry("cluster", CLUSTER, CLUSTER | {"slurm_configuration": slurm})
    queue = entry("queue", QUEUE, QUEUE | settings(TRESBillingWeights="License/a=1"))
    assert ("untracked_tres" in codes(checked(plan(cluster, queue)), "warnings")) is is_warned


@pytest.mark.parametrize(
    ("old", "new", "sensitive", "warnings"),
    [
        (settings(KillWait="30"), settings(KillWait=UNKNOWN), False, ["pauses_submissions"]),
        ({}, settings(KillWait=UNKNOWN), False, ["pauses_submissions"]),
        ({}, settings(KillWait=UNKNOWN, MinJobAge="600"), False, ["pauses_submissions"]),
        ({}, {"scheduler": {"type": "SLURM", "version": UNKNOWN}}, False, ["pauses_submissions"]),
        ({}, {"slurm_configuration": UNKNOWN}, False, []),
        (settings(KillWait="30"), settings(KillWait="30"), True, []),
    ],
)
def test_a_value_that_becomes_unknown_may_pause_submissions(old, new, sensitive, warnings):
    change = entry(
        "cluster", CLUSTER | old, CLUSTER | new, after_sensitive={"slurm_configuration": sensitive}
    )
    assert codes(checked(plan(change)), "warnings") == warnings


def test_text_from_the_file_stays_text():
    content = plan(entry("queue", QUEUE, QUEUE | settings(MaxTime="<img>[a](b)"), name="x\x1b[2J"))
    assert "\x1b" not in check(content).output
    assert r"\<img\>\[a\](b)" in check(content, "--markdown").output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_that_powershell_saved_gives_the_same_result(encoding):
    assert checked(json.dumps(SHRINK).encode(encoding)) == checked(SHRINK)


def test_a_plan_with_no_pcs_resource_says_so():
    result = check(plan({"address": "aws_vpc.a", "type": "aws_vpc"}))
    assert (result.exit_code, result.output) == (0, "The file has no PCS resources.\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04\x14", "terraform show -json"),
        ('{"@level":"info"}\n{"@level":"info"}', "the log of `plan -json`"),
        ({"format_version": "1.0", "values": {}}, "state, not a plan"),
        (plan(errored=True), "Planning failed"),
        (plan(entry("queue", QUEUE, QUEUE, ["melt"])), "melt"),
        ('{"resource_changes": [', "line 1 column 23"),
        ('resource "awscc_pcs_queue" "a" {}', "terraform plan -out"),
        ("", "empty"),
        (b"\x80\x81", "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_exits_2_with_the_cause(content, cause):
    result = check(content)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_resource_that_is_deferred_or_of_a_new_type_is_named_as_not_checked():
    deferred = [{"reason": "provider_config_unknown", "resource_change": entry("queue", None, QUEUE)}]
    output = check(plan(entry("novelty", None, {}), deferred_changes=deferred)).output
    assert "awscc_pcs_novelty.this was not checked" in output
    assert "awscc_pcs_queue.this was not checked" in output
    assert "no PCS resources that could be checked" in output
