import pytest
from django.core.exceptions import PermissionDenied

from pcsdash.access.models import Account, Role
from pcsdash.audit.models import Event
from pcsdash.fleet.accounts import add_account, change_account, remove_account
from pcsdash.fleet.models import Resource
from pcsdash.refusals import Invalid, WrongState
from tests.support.changes import FILTER_ON, Desk


def test_a_new_account_is_read_only_and_its_external_id_stays_out_of_the_log(db, sandbox):
    role = sandbox.role_arn("222222222222", "open-sesame")
    account = add_account("lab", ["us-east-1"], actor="admin", role_arn=role, external_id="open-sesame")
    assert (account.id, account.writable) == ("222222222222", False)
    assert "open-sesame" not in str(Event.objects.get().diff)


@pytest.mark.parametrize(
    ("name", "regions", "options", "cause"),
    [
        ("again", ["us-east-1"], {}, "already added as research"),
        ("Research", ["us-east-1"], {}, "already an account named"),
        (" ", ["us-east-1"], {}, "name is required"),
        ("lab", [], {}, "at least one region"),
        ("lab", ["Virginia"], {}, "not a region"),
        ("lab", ["us-east-1", "us-gov-west-1"], {}, "different partitions"),
        ("lab", ["us-east-1"], {"profile": "absent"}, "absent.*could not be found"),
        ("lab", ["us-east-1"], {"role_arn": "pcsdash"}, "not a role's ARN"),
        ("lab", ["us-east-1"], {"role_arn": "arn:aws:iam::222222222222:role/absent"}, "AccessDenied"),
        ("lab", ["us-east-1"], {"external_id": "x"}, "needs a role"),
    ],
)
def test_a_bad_account_is_refused_with_its_cause(account, name, regions, options, cause):
    with pytest.raises(Invalid, match=cause):
        add_account(name, regions, actor="admin", **options)
    assert Account.objects.count() == 1


def test_an_account_cannot_be_pointed_at_another_aws_account(account, sandbox):
    with pytest.raises(Invalid, match="belong to account 222222222222"):
        change_account(account, actor="admin", role_arn=sandbox.role_arn("222222222222"))


def test_an_account_is_removed_only_with_no_write_in_flight_and_its_history_stays(
    account, sandbox, sync, api_for, admin, work
):
    cluster = sandbox.add_cluster("genomics")
    sync()
    sandbox.behaviour.transition_seconds = None
    desk = Desk(api_for(admin), work)
    change = desk.run(cluster, FILTER_ON)
    with pytest.raises(WrongState, match="is writing"):
        remove_account(account, actor="admin")
    sandbox.settle()
    work()
    remove_account(account, actor="admin")
    assert not Resource.objects.exists()
    assert desk.follow(change)["steps"][0]["arn"] == cluster
    assert Event.objects.filter(arn=cluster, action="resource.changed").exists()


def test_a_user_must_be_an_admin_of_the_account_and_of_all_to_add_one(account, operator, outsider, make_user):
    local = make_user("local", Role.ADMIN, account)
    for user in (operator, outsider):
        with pytest.raises(PermissionDenied, match="admin role"):
            change_account(account, actor=user, writable=False)
        with pytest.raises(PermissionDenied, match="admin role"):
            remove_account(account, actor=user)
    with pytest.raises(PermissionDenied, match="all accounts"):
        add_account("lab", ["us-east-1"], actor=local)
    assert Account.objects.get(pk=account.pk).writable

    assert not change_account(account, actor=local, writable=False).writable
    assert Event.objects.get(action="account.changed").actor == "local"
