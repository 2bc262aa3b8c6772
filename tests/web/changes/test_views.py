import pytest

from pcsdash.changes.models import Change
from pcsdash.changes.planning import find_targets, plan_create, plan_update
from pcsdash.fleet.accounts import change_account
from pcsdash.pcs.kinds import Kind
from pcsdash.sandbox import AwsError
from tests.support.pages import page_of, queries_for, words

PROLOG = {"Prolog": "/opt/prolog.sh"}
KILL_WAIT = {"slurmConfiguration": {"slurmCustomSettings": {"KillWait": "60"}}}
ACCEPT = {"reason": "Policy", "acknowledge": "on"}


@pytest.fixture
def client(account, client_for, operator):
    return client_for(operator)


@pytest.fixture
def cluster(account, sandbox, sync):
    arn = sandbox.add_cluster("genomics", version="25.05", settings=PROLOG)
    sync()
    return arn


@pytest.fixture
def switch(client, cluster):
    return lambda to: client.post(f"{page_of(cluster)}cli-filter-switch/", {"to": to}).url


@pytest.fixture
def rollout(account, sandbox, sync, operator):
    def plan(count, patch=KILL_WAIT, prefix="c"):
        arns = [sandbox.add_cluster(f"{prefix}-{n:03}") for n in range(count)]
        sync()
        return (
            f"/changes/{plan_update(operator, dict.fromkeys(find_targets(operator, arns), patch)).pk}/",
            arns,
        )

    return plan


def test_the_switch_previews_then_applies_and_keeps_other_settings(client, switch, cluster, sandbox, work):
    url = switch("on")
    text = words(client.get(url))
    assert "CliFilterPlugins Slurm settings not set cli_filter/lua" in text
    assert "Every job submission fails unless" in text
    assert sandbox.writes == []

    client.post(f"{url}apply/", ACCEPT)
    work()
    assert "Update cluster genomics Succeeded" in words(client.get(url))
    assert dict(sandbox.settings(cluster)) == PROLOG | {"CliFilterPlugins": "cli_filter/lua"}

    client.post(f"{switch('off')}apply/", ACCEPT)
    work()
    assert dict(sandbox.settings(cluster)) == PROLOG


def test_the_switch_says_why_an_old_cluster_cannot_have_it(client, sandbox, sync):
    old = sandbox.add_cluster("old", version="24.05")
    sync()
    assert "24.11" in words(client.post(f"{page_of(old)}cli-filter-switch/", {"to": "on"}, follow=True))
    assert not Change.objects.exists()


def test_a_refused_apply_keeps_what_was_typed(client, switch):
    response = client.post(f"{switch('on')}apply/", {"reason": "My <reason>", "ticket": "HPC-1"})
    assert response.status_code == 422
    assert "must be acknowledged" in words(response)
    assert "My <reason>" in words(response)
    assert 'value="HPC-1"' in response.text
    assert Change.objects.get().state == "planned"


def test_awss_refusal_is_shown_as_given(client, switch, sandbox, work):
    sandbox.inject(AwsError("ValidationException", "No <such> thing"), "UpdateCluster")
    url = switch("on")
    client.post(f"{url}apply/", ACCEPT)
    work()
    step = Change.objects.get().steps.get()
    assert "ValidationException: No <such> thing (request ID " in words(client.get(url))
    assert step.error in words(client.get(url))
    assert f"/edit/?from_step={step.pk}" in client.get(url).text


def test_a_read_only_account_gives_a_preview_but_no_apply(client, switch, account):
    change_account(account, actor="admin", writable=False)
    text = words(client.get(switch("on")))
    assert "cli_filter/lua" in text
    assert "Nothing can be sent. Account research is read-only." in text


def test_approval_is_offered_to_a_second_person_only(
    client, switch, account, client_for, second_operator, viewer, work
):
    change_account(account, actor="admin", require_approval=True)
    url, second = switch("on"), client_for(second_operator)
    client.post(f"{url}apply/", ACCEPT)
    assert [f"{url}approve/" in each.get(url).text for each in (client, client_for(viewer), second)] == [
        False,
        False,
        True,
    ]
    assert "Waiting for your approval" in words(second.get("/"))
    assert "Waiting for your approval" not in words(client.get("/"))
    assert client.post(f"{url}approve/").status_code == 403
    second.post(f"{url}approve/")
    work()
    assert "Approved" in words(client.get(url))
    assert Change.objects.get().state == "succeeded"


def test_a_rejection_shows_its_note(client, switch, account, client_for, second_operator):
    change_account(account, actor="admin", require_approval=True)
    url = switch("on")
    client.post(f"{url}apply/", ACCEPT)
    response = client_for(second_operator).post(f"{url}reject/", {"note": "Not today"}, follow=True)
    assert "second_operator rejected it: “Not today”" in words(response)


def test_an_override_stays_on_the_overview_until_reviewed(
    client, switch, account, client_for, admin, second_operator
):
    change_account(account, actor="admin", require_approval=True)
    url = switch("on")
    client.post(f"{url}apply/", ACCEPT)
    assert client_for(admin).post(f"{url}override/", {"reason": ""}).status_code == 422
    assert "Started without approval" in words(
        client_for(admin).post(f"{url}override/", {"reason": "Outage"}, follow=True)
    )
    assert "Overrides to review" in words(client.get("/"))
    client_for(second_operator).post(f"{url}review/")
    assert "Overrides to review" not in words(client.get("/"))


def test_a_rollout_takes_its_pace_and_can_be_paused_resumed_and_cancelled(client, rollout):
    url, _ = rollout(4)
    client.post(f"{url}apply/", ACCEPT | {"wave_size": 2, "wave_wait": 5, "not_before": "2099-01-01T22:00"})
    text = words(client.get(url))
    assert "A canary (c-000), then waves of 2, 5 min apart Not before 2099-01-01 22:00 UTC" in text
    for action, state in (("pause", "paused"), ("resume", "queued"), ("cancel", "cancelled")):
        assert f"{url}{action}/" in client.get(url).text
        client.post(f"{url}{action}/")
        assert Change.objects.get().state == state
    assert "Cannot pause" in words(client.post(f"{url}pause/", follow=True))


def test_a_failed_rollout_names_the_target_and_offers_retry_and_revert(client, rollout, sandbox, work):
    url, arns = rollout(4)
    sandbox.fail_next_update(arns[1], message="Bad luck")
    client.post(f"{url}apply/", ACCEPT)
    work()
    text = words(client.get(url))
    for expected in (
        "Cluster c-001 failed",
        "Bad luck",
        "so this one was not sent. c-002, c-003",
        "Retry…",
        "Revert…",
    ):
        assert expected in text
    assert "Update 3 clusters Planned" in words(client.post(f"{url}retry/", follow=True))
    client.post(f"{client.post(f'{url}revert/').url}apply/", ACCEPT)
    work()
    assert dict(sandbox.settings(arns[0])) == {}


def test_many_targets_are_summed_up_and_paged(client, rollout):
    few, many = rollout(26)[0], rollout(60, prefix="d")[0]
    response = client.get(many)
    assert "What changes All 60 targets" in words(response)
    assert len(response.context["page"].items) == 25
    assert [step.name for step in client.get(f"{many}?q=d-059").context["page"].items] == ["d-059"]
    assert queries_for(client, many) == queries_for(client, few)


def test_the_list_and_a_changes_targets_export_as_csv(client, rollout, work):
    url, _ = rollout(4)
    client.post(f"{url}apply/", ACCEPT | {"ticket": "=HPC-1"})
    work()
    listed = client.get("/changes/?format=csv").getvalue().decode()
    assert '"Update 4 clusters","succeeded","Policy","\'=HPC-1","operator"' in listed
    assert "Policy" not in client.get("/changes/?format=csv&q=other").getvalue().decode()
    targets = client.get(f"{url}?format=csv").getvalue().decode()
    assert targets.count("Slurm settings KillWait: not set → 60") == 4


def test_the_chosen_canary_goes_first_and_alone(client, rollout, sandbox, work):
    url, arns = rollout(4)
    assert "must be one of the targets" in words(client.post(f"{url}apply/", ACCEPT | {"canary": "other"}))
    refused = client.post(f"{url}apply/", {"canary": arns[2]})
    assert f'<option value="{arns[2]}" selected>' in refused.text
    client.post(f"{url}apply/", ACCEPT | {"canary": arns[2], "wave_wait": 60})
    work()
    assert [bool(sandbox.settings(arn)) for arn in arns] == [False, False, True, False]


def test_skipped_node_groups_are_named_with_their_clusters(client, operator, sandbox, sync):
    groups = [
        sandbox.add_node_group(sandbox.add_cluster(f"c-{most}"), "compute", scaling=(0, most))
        for most in (1, 2, 8, 9)
    ]
    sync()
    patch = {"scalingConfiguration": {"minInstanceCount": 4}}
    patches = dict.fromkeys(find_targets(operator, groups), patch)
    response = client.get(f"/changes/{plan_update(operator, patches).pk}/")
    assert "2 targets cannot take it, and will be skipped" in words(response)
    skipped = response.text.partition('id="skipped"')[2].partition("</section>")[0]
    assert [f"c-{most} / compute" in skipped for most in (1, 2, 8)] == [True, True, False]


def test_the_preview_warns_of_a_failed_child_that_would_halt_the_rollout(
    client, switch, cluster, sandbox, sync
):
    sandbox.add_node_group(cluster, "gpu", status="CREATE_FAILED")
    sync(full=True)
    assert words(client.get(switch("on"))).count("while node group gpu is CREATE_FAILED") == 1


def test_a_large_preview_counts_what_would_change_and_gives_each_warning_once(
    client, sandbox, sync, operator
):
    arns = [sandbox.add_cluster(f"c-{n}", settings={"KillWait": "60" if n < 2 else "30"}) for n in range(6)]
    sync()
    change = plan_update(operator, dict.fromkeys(find_targets(operator, arns), KILL_WAIT))
    for action in ("", "cancel/"):
        if action:
            client.post(f"/changes/{change.pk}/{action}")
        text = words(client.get(f"/changes/{change.pk}/"))
        assert ("Update 4 clusters" in text, text.count("Job submission and scheduling pause")) == (True, 1)


def test_a_failed_create_offers_to_delete_and_create_again(cluster, sandbox, client_for, admin, sync, work):
    client, (parent,) = client_for(admin), find_targets(admin, [cluster])
    group = sandbox.add_node_group(cluster, "compute").rpartition("/")[2]
    sync()
    spec = {"name": "batch", "computeNodeGroupConfigurations": [{"computeNodeGroupId": group}]}
    url = f"/changes/{plan_create(admin, Kind.QUEUE, parent, spec).pk}/"
    sandbox.fail_next_create("batch", "Invalid", "The settings of the cluster might be incompatible.")
    client.post(f"{url}apply/", ACCEPT)
    work()
    text = words(client.get(url))
    assert ("Delete and create again…" in text, "corrected update" in text) == (True, False)
    assert "Delete queue batch in genomics and create it again" in words(
        client.post(f"{url}retry/", follow=True)
    )
