from pcsdash.access.models import Account
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Resource


def test_an_account_is_added_read_only_and_the_event_comes_from_the_command_line(pcsdash, sandbox):
    result = pcsdash("account", "add", "research", "--region", "us-east-1", "--region", "eu-west-1")
    assert result.stdout == "Added research (111111111111): eu-west-1, us-east-1; read-only\n"
    assert not Account.objects.get().writable
    assert set(Event.objects.values_list("source", flat=True)) == {"cli"}


def test_an_account_is_added_through_a_role(pcsdash, sandbox):
    role = ["--role-arn", sandbox.role_arn("222222222222", "shared-word"), "--external-id", "shared-word"]
    pcsdash("account", "add", "cfd", "--region", "us-east-1", *role, "--writable", "--require-approval")
    assert pcsdash("account", "list").stdout == "cfd (222222222222): us-east-1; writable with approval\n"


def test_a_refused_connection_adds_nothing_and_gives_the_cause(pcsdash, sandbox):
    role = ["--role-arn", sandbox.role_arn("222222222222", "shared-word"), "--external-id", "another"]
    result = pcsdash("account", "add", "cfd", "--region", "us-east-1", *role)
    assert result.exit_code == 1
    assert "AccessDenied" in result.stderr
    assert "trust policy and external ID" in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not Account.objects.exists()


def test_sync_reads_the_fleet(pcsdash, sandbox, account):
    sandbox.add_cluster("genomics")
    result = pcsdash("sync", "--full")
    assert (result.exit_code, result.stdout) == (0, "pcsdash has 1 resource in 1 region.\n")


def test_sync_keeps_the_rest_when_a_part_fails(pcsdash, sandbox, account, other_account):
    sandbox.add_cluster("genomics")
    sandbox.inject("denied", "ListClusters", account=other_account.id)
    result = pcsdash("sync")
    assert result.exit_code == 1
    assert "engineering" in result.stderr
    assert "AccessDenied" in result.stderr
    assert Resource.objects.get().name == "genomics"


def test_sync_without_an_account_says_how_to_add_one(pcsdash):
    assert "pcsdash account add" in pcsdash("sync").stdout


def test_an_edit_changes_only_what_it_names_and_a_removal_asks_first(pcsdash, account):
    result = pcsdash("account", "edit", "research", "--region", "eu-west-1")
    assert result.stdout == "Saved research (111111111111): eu-west-1; writable\n"
    assert "read-only" in pcsdash("account", "edit", account.pk, "--read-only").stdout
    assert pcsdash("account", "remove", "research").exit_code == 1
    assert pcsdash("account", "remove", "research", "--yes").exit_code == 0
    assert "no account 'research'" in pcsdash("account", "remove", "research", "--yes").stderr


def test_discovery_prints_each_account_and_fails_only_if_it_cannot_list_them(pcsdash, sandbox):
    assert (
        "not a member of an organization" in pcsdash("account", "discover", "--role-name", "pcsdash").stderr
    )
    sandbox.add_member("222222222222", "cfd")
    sandbox.add_member("333333333333", "locked")
    sandbox.role_arn("222222222222")
    sandbox.add_cluster("wings", account="222222222222", region="eu-north-1")
    result = pcsdash("account", "discover", "--role-name", "pcsdash")
    first, second, total = result.stdout.splitlines()
    assert (result.exit_code, first) == (0, "[1/2] cfd (222222222222): added; eu-north-1")
    assert second.startswith("[2/2] locked (333333333333): refused; Could not sign in")
    assert total == "Accounts tried: 2, added: 1, refused: 1."


def test_the_template_is_read_only_unless_asked(pcsdash):
    assert "pcs:UpdateCluster" not in pcsdash("account", "template").stdout
    assert "pcs:UpdateCluster" in pcsdash("account", "template", "--format", "terraform", "--writable").stdout
