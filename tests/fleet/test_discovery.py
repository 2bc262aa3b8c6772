import pytest
from click.testing import CliRunner
from django.utils import timezone

from pcsdash.access.models import Account
from pcsdash.aws import pcs
from pcsdash.cli import main
from pcsdash.fleet import discovery
from pcsdash.fleet.accounts import change_account, remove_account
from pcsdash.fleet.discovery import start_discovery
from pcsdash.fleet.models import Discovery, Location, Problem
from pcsdash.sandbox import DEFAULT_ACCOUNT
from tests.support.pages import words

PHYSICS, BIOLOGY, LOCKED, IDLE, CLOSED = (str(digit) * 12 for digit in range(2, 7))
SCIENCE, LIFE = "ou-sand-science1", "ou-sand-life0001"


@pytest.fixture(autouse=True)
def organization(db, sandbox, monkeypatch):
    monkeypatch.setattr(pcs, "REGIONS", ("us-east-1", "eu-west-1", "af-south-1"))  # for speed
    monkeypatch.setattr(discovery, "ACCOUNTS_AT_ONCE", 3)
    sandbox.behaviour.page_size = 2
    sandbox.add_member(PHYSICS, "physics", SCIENCE)
    sandbox.add_member(BIOLOGY, "biology", SCIENCE, LIFE)
    sandbox.add_member(LOCKED, "locked")
    sandbox.add_member(IDLE, "idle")
    sandbox.add_member(CLOSED, "closed", state="SUSPENDED")
    for account in (PHYSICS, BIOLOGY, IDLE, CLOSED):
        sandbox.role_arn(account)
    sandbox.add_cluster("lattice", account=PHYSICS, region="eu-west-1")
    sandbox.add_cluster("genomics", account=BIOLOGY, region="af-south-1")
    sandbox.disable_region("af-south-1", PHYSICS)


def finish():
    for pk in Discovery.objects.values_list("pk", flat=True):
        while discovery.take_turn(pk):
            pass


def run(**options):
    started = start_discovery("pcsdash", actor="admin", **options)
    finish()
    return {member.name: member for member in started.members.all()}


def connected():
    return set(Location.objects.values_list("account__name", "region"))


def test_accounts_with_clusters_are_added_read_only_and_a_refusal_stops_nothing():
    members = run()
    outcomes = {name: member.outcome for name, member in members.items()}
    assert outcomes == {"physics": "added", "biology": "added", "locked": "refused", "idle": "empty"}
    assert "sts:AssumeRole" in members["locked"].detail
    assert members["physics"].detail == ""
    assert connected() == {("physics", "eu-west-1"), ("biology", "af-south-1")}
    assert set(Account.objects.values_list("writable", "home_region")) == {(False, "us-east-1")}


def test_a_unit_includes_those_below_it_and_a_second_run_changes_nothing():
    assert set(run(unit=SCIENCE)) == {"physics", "biology"}
    Account.objects.filter(pk=PHYSICS).update(name="renamed", writable=True)
    before = list(Account.objects.values())
    assert {member.outcome for member in run(unit=SCIENCE).values()} == {"unchanged"}
    assert list(Account.objects.values()) == before


def test_a_role_that_may_not_read_is_refused_but_a_denied_region_is_only_noted(sandbox):
    sandbox.inject("denied", "ListClusters", account=BIOLOGY)
    sandbox.limit_regions("eu-west-1", account=PHYSICS)
    members = run(unit=SCIENCE)
    assert (members["biology"].outcome, members["physics"].outcome) == ("refused", "added")
    assert "pcs:ListClusters" in members["biology"].detail
    assert "service control policy" in members["physics"].detail


def test_a_daily_run_adds_what_is_new_but_not_what_an_admin_removed(sandbox):
    run(daily=True)
    remove_account(Account.objects.get(pk=BIOLOGY), actor="admin")
    sandbox.add_cluster("second", account=PHYSICS)
    sandbox.add_member(IDLE, "Physics")
    sandbox.add_cluster("first", account=IDLE)
    assert Discovery.objects.exclude(due_at=None).update(due_at=timezone.now())
    finish()
    assert connected() == {
        ("physics", "eu-west-1"),
        ("physics", "us-east-1"),
        (f"Physics {IDLE}", "us-east-1"),
    }


def test_no_run_adds_back_what_an_admin_removed():
    run(unit=SCIENCE)
    remove_account(Account.objects.get(pk=BIOLOGY), actor="admin")
    change_account(Account.objects.get(pk=PHYSICS), actor="admin", regions=["us-east-1"])
    discovery.remove_discovery(Discovery.objects.get(), actor="admin")
    members = run(unit=SCIENCE)
    assert connected() == {("physics", "us-east-1")}
    assert {member.outcome for member in members.values()} == {"removed"}
    assert "An admin removed eu-west-1" in members["physics"].detail


@pytest.mark.parametrize("switch", ["writable", "slurm_view"])
def test_a_new_region_waits_for_an_admin_if_a_switch_would_apply_to_it(sandbox, switch):
    run(unit=LIFE, daily=True)
    account = change_account(Account.objects.get(), actor="admin", **{switch: True})
    sandbox.add_cluster("second", account=BIOLOGY)
    assert run(unit=LIFE)["biology"].outcome == "held"
    assert connected() == {("biology", "af-south-1")}
    assert "us-east-1" in Problem.objects.open().get(code="RegionNotAdded").message
    change_account(account, actor="admin", regions=["af-south-1", "us-east-1"])
    discovery.report_problems()
    assert not Problem.objects.open().exists()


def test_a_server_in_a_member_account_lists_through_the_management_accounts_role(sandbox, monkeypatch):
    for name, value in sandbox.environment(IDLE).items():
        monkeypatch.setenv(name, value)
    sandbox.role_arn(DEFAULT_ACCOUNT)

    def discover(*more):
        return CliRunner().invoke(
            main, ["account", "discover", "--role-name", "pcsdash", "--ou", LIFE, *more]
        )

    refused = discover()
    assert (refused.exit_code, "name the management account" in refused.stderr) == (1, True)
    assert (
        f"[1/1] biology ({BIOLOGY}): added; af-south-1"
        in discover("--management-account", DEFAULT_ACCOUNT).stdout
    )
    assert discover().exit_code == 0


def test_a_run_keeps_the_options_that_it_does_not_name():
    run(external_id="shared-secret", region="eu-west-1", daily=True)
    run()
    options = Discovery.objects.values_list("external_id", "region", "daily")
    assert options.get() == ("shared-secret", "eu-west-1", True)
    run(external_id="")
    assert options.get() == ("", "eu-west-1", True)


def test_a_daily_run_that_cannot_list_is_a_problem_until_it_can(sandbox):
    sandbox.inject("denied", "ListAccounts", times=1)
    run(daily=True)
    assert "management account" in Problem.objects.open().get(code="DiscoveryFailed").message
    run()
    assert not Problem.objects.open().exists()


def test_the_page_shows_progress_and_then_each_account(client_for, admin):
    client, url = client_for(admin), "/aws-accounts/discover/"
    form = {"role_name": "pcsdash", "region": "us-east-1"}
    assert "is not a unit" in words(client.post(url, form | {"unit": "Science"}))
    client.post(url, form)
    for _ in range(2):
        discovery.take_turn(Discovery.objects.get().pk)
    assert "Tried 3 of 4 accounts" in words(client.get(url))
    finish()
    assert "Added physics eu-west-1" in words(client.get(url))
    client.post(f"{url}{Discovery.objects.get().pk}/", {"remove": "1"})
    assert (Discovery.objects.count(), Account.objects.count()) == (0, 2)


def test_it_runs_over_rest_for_admins_of_all_accounts(api_for, admin, make_user):
    api = api_for(admin)
    path = f"discoveries/{api.post('discoveries', role_name='pcsdash', unit=LIFE).json()['id']}"
    finish()
    assert [(it["aws_id"], it["outcome"]) for it in api.get(path).json()["members"]] == [(BIOLOGY, "added")]
    local = api_for(make_user("local", "admin", Account.objects.get()))
    replies = [local.get(path), local.get("discoveries"), local.post("discoveries", role_name="pcsdash")]
    assert {reply.status_code for reply in replies} == {403}
    assert api.delete(path).status_code == 204
