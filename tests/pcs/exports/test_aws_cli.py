"""The real AWS CLI runs each exported command against the sandbox."""

import os
import shutil
import subprocess
from pathlib import Path

import botocore
import pytest

from pcsdash.pcs.exports import Format


@pytest.fixture
def run(fleet, tmp_path, require_program):
    # The CLI's own model of PCS lags behind botocore's, so it gets ours, as by `configure add-model`.
    shutil.copytree(Path(botocore.__file__).parent / "data" / "pcs", tmp_path / ".aws" / "models" / "pcs")
    environment = {
        "PATH": os.pathsep.join([str(Path(require_program("aws")).parent), os.defpath]),
        "HOME": str(tmp_path),
        **fleet.sandbox.environment(),
    }

    def run_in_a_shell(export):
        result = subprocess.run(
            ["sh", "-c", export.text],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert result.returncode == 0, result.stderr
        assert not (tmp_path / "ran").exists()

    return run_in_a_shell


def test_an_update_gives_the_previewed_result_and_keeps_the_other_settings(fleet, run):
    step = fleet.update(
        fleet.cluster,
        slurmConfiguration={"slurmCustomSettings": {"KillWait": None, "CliFilterPlugins": "cli_filter/lua"}},
        tags={"team": None, "file://notes": "--help"},
    )
    run(step.export(Format.CLI))
    assert fleet.resource(fleet.cluster).spec == step.situation.after
    assert fleet.sandbox.settings(fleet.cluster) == [
        ("Prolog", "/a"),
        ("PROLOG", "/b"),
        ("CliFilterPlugins", "cli_filter/lua"),
    ]


def test_each_field_is_cleared_in_its_own_way(fleet, run):
    step = fleet.clear_group()
    run(step.export(Format.CLI))
    assert fleet.resource(fleet.group).spec == step.situation.after


@pytest.mark.parametrize("original", ["cluster", "group", "queue"])
def test_a_create_gives_the_previewed_result_and_users_text_stays_text(fleet, run, tmp_path, original):
    (tmp_path / "key").write_text("from the file")
    step = fleet.copy(
        getattr(fleet, original), **({"sshKeyName": "file://key"} if original == "group" else {})
    )
    before = set(fleet.sandbox.arns())
    run(step.export(Format.CLI))
    (made,) = set(fleet.sandbox.arns()) - before
    assert fleet.resource(made).spec == step.situation.after


def test_an_exported_resource_comes_back_after_its_delete(fleet, run):
    fleet.sandbox.edit(fleet.queue, tags={"team": "a", "aws:cloudformation:stack-name": "hpc"})
    spec, recreate = fleet.resource(fleet.queue).spec, fleet.export(Format.CLI, fleet.queue)
    run(fleet.delete(fleet.queue).export(Format.CLI))
    assert set(fleet.sandbox.arns()) == {fleet.cluster, fleet.group}
    run(recreate)
    (made,) = set(fleet.sandbox.arns()) - {fleet.cluster, fleet.group}
    assert fleet.resource(made).spec == {**spec, "tags": {"team": "a"}}


def test_a_step_that_changes_nothing_has_no_command(fleet):
    export = fleet.update(fleet.queue).export(Format.CLI)
    assert (export.text, export.notes) == ("", ["Nothing changes, so there is no command to run."])
