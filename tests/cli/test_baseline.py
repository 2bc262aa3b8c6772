from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.changes import tasks
from pcsdash.changes.models import Baseline
from pcsdash.fleet.models import Problem
from tests.support.changes import settings_patch
from tests.support.code import run

FILE = """# Agreed with the users.
name: Short jobs
kind: cluster
cluster_tag: env=prod
account: research
patch:
  scheduler: {version: 25.11}
  slurmConfiguration:
    scaleDownIdleTimeInSeconds: 600
    slurmCustomSettings:
      KillWait: 60
      SchedulerParameters: {add: [bf_continue], remove: [defer]}
      Prolog: null
      Epilog: [/a, /b]
      PrologFlags: [Alloc, Contain]
"""


@pytest.fixture
def baseline(live_server, api_for, operator, account, tmp_path):
    server = {"PCSDASH_URL": live_server.url, "PCSDASH_TOKEN": api_for(operator).token}
    (tmp_path / "short.yml").write_text(FILE)
    return lambda verb, *options, folder=tmp_path: run("baseline", verb, folder, *options, **server)


def test_applying_twice_changes_nothing_and_removal_needs_prune(baseline, tmp_path):
    assert (baseline("apply", "--dry-run").output, Baseline.objects.count()) == ("Would add: Short jobs\n", 0)
    assert baseline("apply").output == "Added: Short jobs\n"
    saved = Baseline.objects.get()
    assert (saved.cluster_tag, saved.patch["scheduler"]) == ("env=prod", {"version": "25.11"})
    assert saved.patch["slurmConfiguration"] == {
        "scaleDownIdleTimeInSeconds": 600,
        "slurmCustomSettings": {
            "KillWait": "60",
            "SchedulerParameters": {"add": ["bf_continue"], "remove": ["defer"]},
            "Prolog": None,
            "Epilog": ["/a", "/b"],
            "PrologFlags": "Alloc,Contain",
        },
    }
    assert baseline("apply").output == "Unchanged: Short jobs\n"
    assert Event.objects.filter(summary__contains="Short jobs").count() == 1
    assert "Unchanged" in baseline("export").output
    assert (tmp_path / "short.yml").read_text() == FILE

    (tmp_path / "short.yml").write_text(FILE.replace("account: research\n", ""))
    assert (baseline("apply").output, Baseline.objects.get().pk) == ("Changed: Short jobs\n", saved.pk)
    (tmp_path / "short.yml").write_text(FILE.replace("Short jobs", "Short\xa0jobs"))
    assert ("Changed" in baseline("apply", "--prune").output, Baseline.objects.get().pk) == (True, saved.pk)
    (tmp_path / "short.yml").write_text(FILE)
    baseline("apply")
    (tmp_path / "short.yml").unlink()
    assert ("--prune" in baseline("apply").output, Baseline.objects.count()) == (True, 1)
    assert (baseline("apply", "--prune").output, Baseline.objects.count()) == ("Removed: Short jobs\n", 0)


def test_an_export_applies_as_it_is(baseline, api_for, operator, account, tmp_path):
    patch = settings_patch(MaxTime="48:00:00", Default="NO", AllowQos=["a", "b"], DenyAccounts="a,b") | {
        "tags": {"null": "null", "1": "a\x85b é"}
    }
    for more in ({"name": "../A b"}, {"name": "a-b"}, {"name": "a-b", "account": account.pk}):
        assert (
            api_for(operator).post("baselines", {"kind": "queue", "patch": patch} | more).status_code == 201
        )
    baseline("export", folder=tmp_path / "new")
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == [
        "a-b-2.yaml",
        "a-b-3.yaml",
        "a-b.yaml",
    ]
    assert baseline("apply", "--prune", folder=tmp_path / "new").output.count("Unchanged") == 3


def test_check_lists_what_departs_and_passes_once_that_is_muted(baseline, sandbox, sync, api_for, operator):
    assert baseline("check").exit_code == 0
    arn = sandbox.add_cluster("prod", version="25.11", tags={"env": "prod"})
    sandbox.add_cluster("dev")
    sync()
    result = baseline("check")
    assert (result.exit_code, arn in result.output) == (1, True)
    assert "1 of 1 depart. The server does not have this version" in result.output
    assert 'KillWait is not set, and should be "60"' in result.output
    baseline("apply")
    tasks.check_baseline(Baseline.objects.get().pk)
    problem = Problem.objects.get(code="BaselineDeparture")
    reply = api_for(operator).post(
        f"problems/{problem.pk}/mute", until=timezone.now() + timedelta(days=1), note="On purpose"
    )
    assert reply.status_code == 200, reply.text
    result = baseline("check")
    assert (result.exit_code, "(muted)" in result.output) == (0, True)


def test_one_bad_file_stops_them_all(baseline, tmp_path):
    other = FILE.replace("Short", "Other")
    for text, cause in (
        (FILE, "both define"),
        (other.replace("cluster_tag", "cluster_tags"), "Did you mean cluster_tag?"),
        (other.replace("KillWait: 60", "KillWait: soon"), "KillWait"),
        (other.replace("KillWait: 60", "KillWait: !!set {a}"), "line 11"),
        (other.replace("KillWait: 60", "StoragePass: !hunter2"), "line 11: a value that starts with a sign"),
    ):
        (tmp_path / "z.yaml").write_text(text)
        result = baseline("apply")
        assert result.exit_code
        assert cause in result.stderr
        assert "z.yaml" in result.stderr
        assert "hunter2" not in result.output
    assert not Baseline.objects.exists()


def test_what_the_server_tidies_is_no_change(baseline, tmp_path):
    (tmp_path / "short.yml").write_text(f"{FILE}region: US-EAST-1\n")
    assert [baseline("apply").output for _ in range(2)] == ["Added: Short jobs\n", "Unchanged: Short jobs\n"]
    result = baseline("export", folder=tmp_path / "short.yml" / "below")
    assert (result.exit_code, "Not a directory" in result.stderr) == (2, True)
