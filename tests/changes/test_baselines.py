from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.changes import tasks
from pcsdash.changes.baselines import checking
from pcsdash.changes.models import Baseline, Change, Step
from pcsdash.fleet.accounts import change_account, remove_account
from pcsdash.fleet.models import Problem, Revision
from tests.support.changes import FILTER_ON, settings_patch

PROD = {"env": "prod"}
DEFINITION = {"name": "Filter on", "kind": "cluster", "patch": FILTER_ON, "tag": "env=prod"}


@pytest.fixture
def fleet(account, sandbox, sync):
    arns = {
        "bare": sandbox.add_cluster("bare", tags=PROD, settings={"Prolog": "/p"}),
        "good": sandbox.add_cluster("good", tags=PROD, settings={"clifilterplugins": "cli_filter/lua"}),
        "old": sandbox.add_cluster("old", tags=PROD, version="24.05"),
        "dev": sandbox.add_cluster("dev_1", tags={"env": "dev"}),
    }
    sync()
    return arns


@pytest.fixture
def api(api_for, operator):
    return api_for(operator)


@pytest.fixture
def add(api, fleet):
    def add_and_check(**more):
        reply = api.post("baselines", DEFINITION | more)
        assert reply.status_code == 201, reply.text
        tasks.check_baseline(reply.json()["id"])
        return f"baselines/{reply.json()['id']}"

    return add_and_check


@pytest.fixture
def eager(monkeypatch):
    """What one task queues runs at once."""
    monkeypatch.setattr(tasks, "enqueue", lambda task, *args: task(*args))


def departing():
    return sorted(Problem.objects.open().filter(code=checking.CODE).values_list("resource__name", flat=True))


def test_a_departure_is_a_problem_and_nothing_is_fixed_automatically(add, api, sandbox, work):
    url = add()
    work()
    assert departing() == ["bare", "old"]
    assert Problem.objects.get(resource__name="bare", code=checking.CODE).message == (
        "Cluster bare departs from the baseline “Filter on”. "
        'CliFilterPlugins is not set, and should be "cli_filter/lua".'
    )
    assert [(each["departing"], each["is_checked"]) for each in api.get("baselines").json()["items"]] == [
        (2, True)
    ]
    obstacles = {each["name"]: each["obstacle"] for each in api.get(f"{url}/departures").json()["items"]}
    assert obstacles["bare"] == ""
    assert "24.11" in obstacles["old"]
    assert (sandbox.writes, Change.objects.count()) == ([], 0)


def test_a_fix_is_a_preview_whose_end_clears_the_problem(add, api, fleet, sandbox, work, eager):
    change = api.post(f"{add()}/mend").json()
    assert [(step["name"], step["state"]) for step in change["steps"]] == [
        ("bare", "pending"),
        ("old", "skipped"),
    ]
    assert (change["state"], change["reason"], sandbox.writes) == (
        "planned",
        "Fix departures from the baseline “Filter on”",
        [],
    )
    api.post(f"changes/{change['id']}/apply", acknowledge=True)
    work()
    tasks.advance(Step.objects.get(name="bare").pk)
    assert dict(sandbox.settings(fleet["bare"])) == {"Prolog": "/p", "CliFilterPlugins": "cli_filter/lua"}
    assert departing() == ["old"]


def test_problems_follow_the_fleet(add, fleet, sandbox, sync):
    add()
    sandbox.edit(fleet["good"], settings={})
    sandbox.edit(fleet["bare"], tags={"env": "retired"})
    sandbox.remove(fleet["old"])
    sandbox.add_cluster("new", tags=PROD)
    sync(full=True)
    tasks.check_moved_resources()
    assert departing() == ["good", "new"]


def test_what_moved_long_ago_waits_for_the_full_check_unless_the_first_was_lost(
    api, fleet, sandbox, sync, eager
):
    def age():
        Revision.objects.update(at=timezone.now() - timedelta(days=1))

    age()
    api.post("baselines", DEFINITION)
    tasks.check_moved_resources()
    assert departing() == ["bare", "old"]
    sandbox.edit(fleet["good"], settings={})
    sync(full=True)
    age()
    tasks.check_moved_resources()
    assert departing() == ["bare", "old"]
    tasks.check_all_baselines()
    assert departing() == ["bare", "good", "old"]


def test_a_check_with_no_news_writes_nothing(add):
    add()
    with CaptureQueriesContext(connection) as queries:
        tasks.check_moved_resources()
        checking.check(Baseline.objects.get())
    assert {query["sql"].split()[0] for query in queries} <= {"SELECT", "DECLARE"}


def test_a_lasting_departure_was_last_seen_when_its_region_was_last_read(add, sync, eager):
    add(name_pattern="bare")
    sync()
    tasks.check_all_baselines()
    problem = Problem.objects.get(code=checking.CODE)
    assert problem.first_seen < problem.last_seen == problem.location.synced_at


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ({"tag": ""}, ["bare", "dev_1", "old"]),
        ({"tag": "", "name_pattern": "*E*"}, ["bare", "dev_1"]),
        ({"tag": "", "name_pattern": "b_re"}, []),
        ({"region": "eu-west-1"}, []),
        ({"account": "research", "region": "us-east-1"}, ["bare", "old"]),
        ({"patch": settings_patch(PROLOG=None)}, ["bare"]),
        ({"patch": {"slurmConfiguration": {"slurmCustomSettings": None}}}, ["bare", "good"]),
        ({"patch": {"slurmConfiguration": {"scaleDownIdleTimeInSeconds": None}}}, []),
        ({"patch": {"tags": PROD}, "tag": "env"}, ["dev_1"]),
    ],
)
def test_the_selector_and_the_patch_decide_who_departs(add, definition, expected):
    add(**definition)
    assert departing() == expected


def test_a_resource_that_the_patch_does_not_fit_says_why(add, api):
    url = add(patch={"slurmConfiguration": {"accounting": {"defaultPurgeTimeInDays": 30}}})
    assert "needs Accounting to be STANDARD" in api.get(f"{url}/departures").json()["items"][0]["obstacle"]


def test_a_failed_child_is_an_obstacle(add, api, fleet, sandbox, sync):
    sandbox.add_node_group(fleet["bare"], "gpu", status="CREATE_FAILED")
    sync(full=True)
    (departure,) = api.get(f"{add(name_pattern='bare')}/departures").json()["items"]
    assert "node group gpu is CREATE_FAILED" in departure["obstacle"]


def test_a_blocked_cluster_does_not_halt_the_fixing_of_the_rest(add, api, fleet, sandbox, sync, work):
    sandbox.add_node_group(fleet["bare"], "gpu", status="CREATE_FAILED")
    sync(full=True)
    change = api.post(f"{add(tag='')}/mend").json()
    assert change["steps"][0]["error"] == "AWS refuses to update it while node group gpu is CREATE_FAILED."
    api.post(f"changes/{change['id']}/apply", acknowledge=True)
    work()
    assert Change.objects.get().state == "succeeded"
    assert [call.arn for call in sandbox.writes] == [fleet["dev"]]


def test_baselines_that_want_different_entries_of_one_list_agree(add, api, fleet):
    add(name="Ansys", patch=settings_patch(Licenses={"add": ["ansys:5"]}))
    url = add(patch=settings_patch(Licenses={"add": ["matlab:5"]}))
    assert {step["state"] for step in api.post(f"{url}/mend").json()["steps"]} == {"pending"}


@pytest.mark.parametrize(
    ("other", "is_opposed"),
    [
        (settings_patch(killwait="120"), True),
        (settings_patch(KillWait=None), True),
        ({"slurmConfiguration": {"slurmCustomSettings": None}}, True),
        (settings_patch(KILLWAIT="60", MinJobAge="60"), False),
    ],
)
def test_a_resource_that_baselines_disagree_on_is_fixed_only_when_named(add, api, fleet, other, is_opposed):
    add(name="Special", name_pattern="bare", patch=other)
    url = add(patch=settings_patch(KillWait="60"))
    why = "Fixing it would conflict with the baseline “Special”, which selects it too."
    said = {each["name"]: each["contradiction"] for each in api.get(f"{url}/departures").json()["items"]}
    assert said == {"bare": why if is_opposed else "", "good": "", "old": ""}
    steps = api.post(f"{url}/mend").json()["steps"]
    assert [step["error"] for step in steps] == [why if is_opposed else None, None, None]
    assert api.post(f"{url}/mend", targets=[fleet["bare"]]).json()["steps"][0]["state"] == "pending"


def test_a_read_only_account_is_an_obstacle(add, api, account):
    url = add(name_pattern="bare")
    change_account(account, actor="admin", writable=False)
    assert api.get(f"{url}/departures").json()["items"][0]["obstacle"] == "Account research is read-only."


def test_a_muted_departure_is_fixed_only_when_named(add, api, fleet):
    url = add(name_pattern="bare")
    Problem.objects.filter(code=checking.CODE).update(muted_until=timezone.now() + timedelta(days=1))
    assert api.post(f"{url}/mend").status_code == 409
    assert api.post(f"{url}/mend", targets=[fleet["bare"]]).status_code == 201
    assert api.post(f"{url}/mend", targets=[]).status_code == 422
    assert "does not select cluster dev_1" in api.post(f"{url}/mend", targets=[fleet["dev"]]).json()["detail"]


def test_changing_and_removing_are_logged_and_move_the_problems(add, api):
    url = add()
    outdated = Baseline.objects.get()
    assert api.put(url, DEFINITION).json()["is_checked"] is True
    assert api.put(url, DEFINITION | {"tag": "env=dev"}).json()["is_checked"] is False
    tasks.check_baseline(outdated.pk)
    checking.check(outdated)
    assert departing() == ["dev_1"]
    assert api.delete(url).status_code == 204
    checking.check(outdated)
    assert departing() == []
    events = Event.objects.filter(action__startswith="baseline.").order_by("pk")
    assert [(each.action, each.actor) for each in events] == [
        (f"baseline.{verb}", "operator") for verb in ("added", "changed", "removed")
    ]
    assert events[1].diff == [{"path": ["tag"], "before": "env=prod", "after": "env=dev"}]


def test_a_baseline_goes_with_its_account_and_never_widens(add, account):
    add(account=account.pk)
    remove_account(account, actor="admin")
    assert not Baseline.objects.exists()


def test_an_outsider_reads_a_fleet_baseline_but_sees_and_fixes_only_their_own(
    add, api_for, outsider, other_account, sandbox, sync
):
    theirs = sandbox.add_cluster("theirs", account=other_account.id, tags=PROD)
    sync()
    url, api = add(), api_for(outsider)
    assert api.get(url).json()["departing"] == 1
    assert [each["arn"] for each in api.get(f"{url}/departures").json()["items"]] == [theirs]
    assert [step["arn"] for step in api.post(f"{url}/mend").json()["steps"]] == [theirs]
    own = DEFINITION | {"account": "engineering"}
    assert [api.put(url, own).status_code, api.delete(url).status_code] == [403, 403]
    assert api.post("baselines", DEFINITION | {"name": "Wide"}).status_code == 403
    assert "no account" in api.post("baselines", DEFINITION | {"account": "research"}).json()["detail"]
    assert api.post("baselines", own).status_code == 201


def test_a_bad_definition_is_refused_with_its_cause(add, api):
    add()
    for definition, cause in [
        ({}, "already a baseline named"),
        ({"name": " "}, "A name is required"),
        ({"patch": {"tags": {}}}, "at least one value"),
        ({"patch": {"colour": "red"}}, "no field 'colour'"),
        ({"patch": {"size": "LARGE"}}, "cannot be changed"),
        ({"patch": settings_patch(KillWait=60)}, "must be text"),
        ({"patch": settings_patch(KillWait="soon")}, "KillWait"),
        ({"region": "mars"}, "not a region"),
        ({"tag": "=prod"}, "needs a key"),
    ]:
        reply = api.post("baselines", DEFINITION | definition)
        assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text
    assert Baseline.objects.count() == 1


def test_half_of_a_unit_is_a_sound_patch(add, fleet, sandbox, sync):
    sandbox.add_node_group(fleet["dev"], "warm", scaling=(2, 4))
    sandbox.add_node_group(fleet["dev"], "cold", scaling=(0, 4))
    sync(full=True)
    add(kind="node_group", tag="", patch={"scalingConfiguration": {"minInstanceCount": 0}})
    assert departing() == ["warm"]
