"""What REST offers for a change is what it then accepts."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from pcsdash.access.models import Account
from pcsdash.changes import planning
from pcsdash.changes.models import Change
from pcsdash.changes.permissions import Action
from pcsdash.fleet.models import Resource
from tests.support.changes import FILTER_ON, Desk, settings_patch, states


def tomorrow(hours=0):
    return (timezone.now() + timedelta(days=1, hours=hours)).isoformat()


def close_window():
    Change.objects.update(not_before=timezone.now() - timedelta(hours=1), not_after=timezone.now())


@pytest.fixture
def approver(api_for, second_operator, work, account):
    Account.objects.update(require_approval=True)
    return Desk(api_for(second_operator), work)


def test_exactly_the_offered_actions_are_accepted(desk, approver, cluster, api_for, admin, viewer):
    apis = [desk.api, approver.api, api_for(admin), api_for(viewer)]
    bodies = {"apply": {"acknowledge": True}, "override": {"reason": "x"}, "revert": {"reason": "x"}}
    change = desk.plan(cluster, FILTER_ON)
    path, seen = f"changes/{change['id']}", set()

    def compare():
        for api in apis:
            offered, accepted = api.get(path).json()["allowed_actions"], []
            for action in Action:
                with transaction.atomic():
                    if api.post(f"{path}/{action}", bodies.get(action, {})).status_code < 300:
                        accepted.append(action)
                    transaction.set_rollback(True)
            assert offered == accepted
            assert ("approve" in offered) == bool(api.get("changes", awaiting_me=True).json()["items"])
            seen.update(offered)

    compare()
    desk.do("apply", change, acknowledge=True)
    compare()
    desk.follow(approver.do("approve", change))
    compare()
    assert seen == {"apply", "cancel", "approve", "reject", "override", "revert"}


def test_an_approval_expires_with_its_window(desk, approver, cluster, sandbox):
    change = desk.start(cluster, FILTER_ON, not_before=tomorrow(), not_after=tomorrow(2))
    desk.do("pause", approver.do("approve", change))
    assert desk.do("resume", change)["state"] == "queued"
    desk.do("pause", change)
    close_window()

    change = desk.follow(desk.do("resume", change))
    assert (change["state"], sandbox.writes) == ("awaiting_approval", [])
    assert "decided_by" not in change["people"]
    desk.do("approve", change, 403)
    assert desk.follow(approver.do("approve", change))["state"] == "succeeded"


def test_an_override_expires_with_its_window_too(desk, approver, cluster, api_for, admin, work):
    boss = Desk(api_for(admin), work)
    change = desk.start(cluster, FILTER_ON, not_before=tomorrow(), not_after=tomorrow(2))
    approver.do("review", boss.do("override", change, reason="Urgent"))
    close_window()
    assert desk.follow(change)["state"] == "paused"
    assert desk.do("resume", change)["state"] == "awaiting_approval"
    assert boss.do("override", change, reason="Still urgent")["is_flagged"]


def test_a_rollout_that_outlasts_its_window_can_be_rejected_half_way(desk, approver, clusters, sandbox):
    sandbox.behaviour.transition_seconds = None
    change = desk.follow(approver.do("approve", desk.start(clusters(2), FILTER_ON, not_after=tomorrow())))
    close_window()
    assert desk.follow(change)["state"] == "paused"
    assert "running steps" in desk.do("resume", change, 409)["detail"]
    sandbox.settle()
    desk.do("resume", desk.follow(change))
    change = desk.follow(approver.do("reject", change))
    assert (change["state"], states(change)) == ("rejected", ["succeeded", "skipped"])


def test_a_change_with_no_diff_today_cannot_be_scheduled_for_tomorrow(desk, cluster):
    change = desk.plan(cluster, settings_patch(Prolog="/opt/prolog.sh"))
    assert "nothing to change now" in desk.do("apply", change, 409, not_before=tomorrow())["detail"]
    assert desk.carry_out(change)["state"] == "succeeded"


def test_a_discarded_delete_is_not_retried_without_its_name(api_for, admin, cluster, work):
    boss = Desk(api_for(admin), work)
    change = planning.plan_delete(admin, Resource.objects.get(arn=cluster), "genomics", "Unused")
    discarded = boss.do("cancel", {"id": change.pk})
    assert "asks for the name" in boss.do("retry", discarded, 409)["detail"]
