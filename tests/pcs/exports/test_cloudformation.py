import subprocess

import pytest
import yaml

from pcsdash.pcs.exports import Format

FORMAT = Format.CLOUDFORMATION


def properties(export):
    (resource,) = yaml.safe_load(export.text)["Resources"].values()
    return resource["Properties"]


def test_cfn_lint_accepts_every_resource_and_step(fleet, tmp_path, require_program):
    exports = [fleet.export(FORMAT, arn) for arn in fleet.sandbox.arns()]
    exports += [step.export(FORMAT) for step in fleet.steps()]
    paths = [tmp_path / f"{number}-{export.filename}" for number, export in enumerate(exports)]
    for path, export in zip(paths, exports, strict=True):
        path.write_text(export.text)
    result = subprocess.run(
        [require_program("cfn-lint"), *paths], capture_output=True, text=True, timeout=170
    )
    assert (result.returncode, result.stdout) == (0, "")


def test_an_update_declares_the_whole_resource_with_complete_lists(fleet):
    step = fleet.update(fleet.cluster, slurmConfiguration={"slurmCustomSettings": {"KillWait": "90"}})
    declared = properties(step.export(FORMAT))
    assert (declared["Name"], declared["Scheduler"]["Version"], declared["Tags"]) == (
        "my-hpc",
        "26.05",
        {"team": "a"},
    )
    assert declared["SlurmConfiguration"]["Accounting"] == {"Mode": "STANDARD", "DefaultPurgeTimeInDays": 30}
    assert [tuple(entry.values()) for entry in declared["SlurmConfiguration"]["SlurmCustomSettings"]] == [
        ("Prolog", "/a"),
        ("killwait", "90"),
        ("PROLOG", "/b"),
    ]


def test_what_is_cleared_is_stated_or_else_named_in_a_note(fleet):
    export = fleet.clear_group().export(FORMAT)
    declared = properties(export)
    assert declared["SlurmConfiguration"] == {"SlurmCustomSettings": [], "GresCustomSettings": []}
    assert declared["NodeLifecycleActions"]["Stages"] == {}
    assert declared["PurchaseOption"] == "ONDEMAND"
    removed = {note.partition(" is removed")[0] for note in export.notes if " is removed" in note}
    assert removed == {"AMI", "Key pair", "Scale down after"}


def test_an_ami_and_a_key_pair_are_removed_by_leaving_their_properties_out(fleet):
    export = fleet.update(fleet.group, amiId=None, sshKeyName=None).export(FORMAT)
    assert {"AmiId", "SshKeyName"} & properties(export).keys() == set()
    notes = " ".join(export.notes)
    assert "delete AmiId from" in notes
    assert "delete SshKeyName from" in notes
    assert "AWS CLI" not in notes


def test_users_text_stays_text(fleet):
    tags = {f"{text} ": text for text in fleet.awkward}
    fleet.sandbox.edit(fleet.group, tags=tags)
    declared = properties(fleet.export(FORMAT, fleet.group))
    assert declared["NodeLifecycleActions"]["Stages"]["NodeReady"][0]["Arguments"] == fleet.awkward
    assert declared["Tags"] == tags


@pytest.mark.parametrize(
    "tags",
    [{"a": "x {{resolve:secretsmanager:db}}\nResources: {}"}, {"Ref": "x"}, {"Fn::Transform": "x", "a": ""}],
)
def test_text_that_cloudformation_would_evaluate_gives_no_template(fleet, tags):
    export = fleet.update(fleet.queue, tags=tags).export(FORMAT)
    assert yaml.safe_load(export.text) is None
    assert "{{resolve:" not in export.text
    assert "would evaluate" in export.notes[0]


def test_a_delete_says_what_to_remove(fleet):
    export = fleet.delete(fleet.queue).export(FORMAT)
    assert yaml.safe_load(export.text) is None
    assert f"{fleet.queue}, remove its AWS::PCS::Queue" in export.notes[0]


def test_a_field_that_aws_has_added_is_named_as_left_out(fleet):
    fleet.sandbox.edit(fleet.queue, futureOptions={"mode": "ON"})
    export = fleet.export(FORMAT, fleet.queue)
    assert "FutureOptions" not in properties(export)
    assert any("futureOptions.mode" in note for note in export.notes)
