from itertools import combinations

import pytest

from pcsdash.aws.credentials import Login
from pcsdash.cli.contract import assumptions
from pcsdash.cli.contract.questions import ask_all
from pcsdash.cli.contract.subject import Subject
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.spec import spec_of
from pcsdash.sandbox import DEFAULT_ACCOUNT, DEFAULT_REGION, AwsError

# A switch, its other value, and the answers that it changes, by words of their question.
SWITCHES = [
    ("unlisted_reads", 1, {"at once": "No"}),
    ("reorders_instance_types", True, {"their order": "No"}),
    ("honours_tokens", False, {"repeated clientToken": "No", "another request": "Not answered"}),
    ("reused_token", "refuse", {"another request": "Yes"}),
    ("modified_at_moves_on_tagging", True, {"with a tag": "Yes"}),
    ("modified_at_moves_on_update", False, {"with an update": "No"}),
    (
        "stale_reads",
        1,
        {
            "as it was": "Yes",
            "new values": "Not",
            "its queue is": "Not",
            "be updated": "Not",
            "its cluster is": "Not",
        },
    ),
    ("new_values_while_updating", True, {"new values": "Yes"}),
    ("update_spreads_to_parent", True, {"its queue is": "Yes", "be updated": "No"}),
    ("update_spreads_to_children", True, {"its cluster is": "Yes"}),
    ("concurrent_child_updates", False, {"be updated": "No"}),
    ("keeps_empty_lists", True, {"cleared list": "Yes"}),
    ("case_sensitive_settings", True, {"lower case": "No"}),
    ("refuses_unknown_settings", False, {"unknown setting": "No", "lower case": "Not answered"}),
    ("omitted_siblings_kept", False, {"members of": "No"}),
    ("fills_defaults", True, {"fill in": "Yes"}),
    ("empty_stages", "ignore", {"remove every": "No"}),
    ("empty_stages", "refuse", {"stages accepted": "No", "remove every": "No"}),
    ("list_deleted_groups", True, {"stay in listings": "Yes"}),
    ("instances_name_custom_template", False, {"own launch template": "No"}),
    ("trail_delay_seconds", None, {"in time": "No", "hold the tags": "Not answered"}),
]


def seed(sandbox):
    arn = sandbox.add_cluster("genomics", version="25.11", settings={"KillWait": "60"})
    sandbox.add_node_group(arn, "compute", scaling=(1, 2))
    return arn


def state(sandbox, arn):
    live = [each for each in sandbox.arns() if sandbox.document(each)["status"] != "DELETED"]
    return live, spec_of(Kind.CLUSTER, sandbox.document(arn), sandbox.tags(arn))


def answers(sandbox, **switches):
    sandbox.reset()
    for name, value in {"transition_seconds": None, **switches}.items():
        setattr(sandbox.behaviour, name, value)
    arn = seed(sandbox)
    before = state(sandbox, arn)
    with Subject(Login(DEFAULT_REGION), arn.rpartition("/")[2], pause=sandbox.settle) as subject:
        found = dict(ask_all(subject, trail_seconds=0))
    assert state(sandbox, arn) == before
    return found


def runs(count=8):
    """Each switch is flipped in its own pair of runs, so it is also seen without each of the others."""
    planned, pairs = [({}, {}) for _ in range(count)], list(combinations(range(count), 2))
    for switch, value, expected in sorted(SWITCHES, key=lambda row: -len(row[2])):
        free = [it for it in pairs if not any(planned[run][1].keys() & expected for run in it)]
        pairs.remove(free[0])
        for run in free[0]:
            planned[run][0][switch] = value
            planned[run][1].update(expected)
    return planned


def test_each_switch_changes_its_own_answers_and_the_cluster_is_restored(sandbox):
    usual = answers(sandbox)
    assert set(usual.values()) == {"Yes", "No"}
    for switches, expected in runs():
        changed = dict(answers(sandbox, **switches).items() - usual.items())
        assert len(changed) == len(expected), (switches, changed)
        for words, answer in expected.items():
            [given] = [changed[question] for question in changed if words in question]
            assert given.startswith(answer), (switches, changed)


def test_it_says_what_it_would_write_and_calls_nothing_without_the_flag(pcsdash, sandbox):
    result = pcsdash("contract", seed(sandbox))
    assert (result.exit_code, sandbox.calls) == (2, [])
    assert "create a node group" in result.stderr
    assert pcsdash("contract", "genomics", "--allow-writes").exit_code == 2


def test_the_report_has_every_assumption_and_no_account_details(pcsdash, sandbox, settings):
    settings.WATCH_SECONDS, arn = 0.001, seed(sandbox)
    sandbox.add_queue(arn, "genomics-trial")
    details = [arn, DEFAULT_ACCOUNT, "genomics-trial", "genomics", "pcs_abc", "sg-0a1b2c3d", "o-a1b2c3d4e5"]
    details += ["s3://lab/x.sh", "dana@example.org", "10.0.0.1"]
    sandbox.inject(AwsError("AccessDeniedException", f"No {' '.join(details)}", 403), "UpdateCluster")
    result = pcsdash("contract", arn, "--allow-writes")
    assert result.exit_code == 0, result.output
    assert f"Not answered: AccessDeniedException: No{' ...' * len(details)}\n" in result.stdout
    assert not [it for it in details if it in result.stdout]
    listed = assumptions.listed()
    tested = [it for words in assumptions.TESTED for it in listed if it.startswith(words)]
    assert len(tested) == len(assumptions.TESTED)
    assert [it for it in listed if f"Not asked: {it}\n" not in result.stdout] == tested
    assert "Not asked: Nobody edits the same list" in result.stdout
    assert "Not asked: Assumption" not in result.stdout


@pytest.mark.parametrize("operation", ["CreateComputeNodeGroup", "CreateQueue"])
def test_a_create_that_loses_its_reply_is_cleaned_up(pcsdash, sandbox, operation):
    before = state(sandbox, arn := seed(sandbox))
    sandbox.inject("dropped_reply", operation)
    assert pcsdash("contract", arn, "--allow-writes").exit_code == 1
    assert state(sandbox, arn) == before


def test_what_cannot_be_restored_is_named(pcsdash, sandbox, settings):
    settings.WATCH_SECONDS = 0.001
    sandbox.inject("denied", "UpdateCluster", skip=1)
    result = pcsdash("contract", seed(sandbox), "--allow-writes")
    assert result.exit_code == 1
    assert "Could not set the cluster's scale-down idle time to 600" in result.stderr
