"""What happens between a step's reads, its call, a sync and AWS's own lag."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.changes import actions, steps, waves
from pcsdash.changes.models import Change, Step
from pcsdash.fleet.models import Resource
from pcsdash.fleet.reading import read
from pcsdash.fleet.record import record
from tests.support.changes import FILTER, FILTER_ON, age_calls, only_step, settings_patch

PROLOG = ("Prolog", "/opt/prolog.sh")


def poll(change):
    waves.release(change["id"])
    step = Step.objects.get(change=change["id"])
    Step.objects.filter(pk=step.pk).update(due_at=timezone.now())
    steps.advance(step.pk)
    return Step.objects.get(pk=step.pk)


def test_a_write_is_not_built_on_a_read_older_than_the_mirror(desk, cluster, sandbox, sync):
    change, old = desk.start(cluster, FILTER_ON), sandbox.document(cluster)
    sandbox.edit(cluster, settings={"Prolog": "/opt/newer.sh"})
    sync()
    with sandbox.world() as world:
        world.resources[cluster].stale_document, world.resources[cluster].stale_reads = old, 2
    assert "out of date" in poll(change).progress
    assert desk.follow(change)["state"] == "succeeded"
    assert sandbox.settings(cluster) == [("Prolog", "/opt/newer.sh"), FILTER]


def test_a_slow_sync_does_not_show_our_finished_write_as_undone_outside(desk, cluster, sandbox, sync):
    sandbox.behaviour.transition_seconds = None
    change = desk.start(cluster, FILTER_ON)
    poll(change)
    resource = Resource.objects.get()
    updating = read(resource.location.place(), resource.address, cluster)
    sandbox.settle()
    # The sync's read began after the step's last one, and was answered before it.
    overlapping = []
    sandbox.before("GetCluster", lambda _: overlapping.append(replace(updating, started=timezone.now())))
    assert poll(change).state == "succeeded"
    record(resource.location, overlapping)
    sync()
    assert not Event.objects.filter(action="resource.changed_outside").exists()


def test_the_writers_credentials_are_loaded_before_the_read(desk, sandbox, other_account, sync):
    cluster = sandbox.add_cluster("cfd", account=other_account.id)
    sync()
    change = desk.start(cluster, FILTER_ON)
    poll(change)
    last = [call.operation for call in sandbox.calls[-3:]]
    assert last == ["GetCluster", "ListTagsForResource", "UpdateCluster"]


def test_a_call_is_not_sent_long_after_its_read(desk, cluster, sandbox, monkeypatch):
    change = desk.start(cluster, FILTER_ON)
    with monkeypatch.context() as slow:
        slow.setattr(steps, "MAX_READ_AGE", timedelta(0))
        assert (poll(change).state, sandbox.writes) == ("waiting", [])
    assert desk.follow(change)["state"] == "succeeded"


def test_a_write_that_is_always_throttled_runs_out_of_time(desk, cluster, sandbox):
    sandbox.inject("throttling", "UpdateCluster")
    change = desk.start(cluster, FILTER_ON)
    for _ in range(2):
        Step.objects.update(started_at=poll(change).started_at - timedelta(hours=2))
    assert "could not be sent within three hours" in poll(change).error


def test_a_write_that_loses_a_race_to_one_that_is_soon_over_goes_again(desk, cluster, sandbox):
    change = desk.start(cluster, FILTER_ON)
    sandbox.before("UpdateCluster", lambda _: sandbox.edit(cluster, status="UPDATING"))
    sandbox.after("UpdateCluster", lambda _: sandbox.edit(cluster, status="ACTIVE", settings={}))
    assert poll(change).state == "waiting"
    assert desk.follow(change)["state"] == "succeeded"
    assert sandbox.settings(cluster) == [FILTER]


def test_a_step_that_fails_at_its_tags_says_that_its_update_shows(desk, cluster, sandbox):
    sandbox.inject("denied", "TagResource")
    step = only_step(desk.run(cluster, settings_patch(Prolog="/opt/new.sh") | {"tags": {"team": "hpc"}}))
    assert step["state"] == "failed"
    assert step["error"].endswith("These edits do show: Prolog.")
    assert [edit["after"] for edit in Event.objects.get(action="step.failed").detail["shown"]] == [
        "/opt/new.sh"
    ]


def test_an_unanswered_write_that_may_not_go_again_has_an_unknown_outcome(desk, cluster, sandbox, account):
    sandbox.inject("dropped_request", "UpdateCluster", times=1)
    change = desk.start(cluster, FILTER_ON)
    poll(change)
    age_calls(minutes=2)
    account.writable = False
    account.save()
    assert poll(change).error.startswith("Outcome unknown")
    assert sandbox.settings(cluster) == [PROLOG]


def test_an_override_lapses_with_its_admins_role(desk, cluster, sandbox, account, admin):
    account.require_approval = True
    account.save()
    change = desk.start(cluster, FILTER_ON)
    actions.override(admin, Change.objects.get(), "An emergency")
    admin.grants.all().delete()
    assert "admin, who skipped the approval, is no longer an admin" in poll(change).error
    assert sandbox.writes == []


@pytest.mark.parametrize("cause", ["was cancelled", "window has closed", "has halted"])
def test_a_lost_request_is_not_sent_again_once_its_change_has_stopped(desk, clusters, sandbox, cause):
    _, lost, other = arns = clusters(3)
    sandbox.inject("dropped_request", "UpdateCluster", arn=lost, times=1)
    if cause == "has halted":
        sandbox.fail_next_update(other)
    change = desk.run(arns, FILTER_ON, wave_size=2)
    if cause == "was cancelled":
        desk.do("cancel", change)
    elif cause == "window has closed":
        Change.objects.update(not_after=timezone.now())
    age_calls(minutes=10)
    assert cause in desk.follow(change)["steps"][1]["error"]
    assert FILTER not in sandbox.settings(lost)


def test_a_lost_request_is_sent_again_only_once_its_change_is_resumed(desk, cluster, sandbox):
    sandbox.inject("dropped_request", "UpdateCluster", times=1)
    change = desk.do("pause", desk.run(cluster, FILTER_ON))
    age_calls(minutes=10)
    assert only_step(desk.follow(change))["state"] == "running"
    assert FILTER not in sandbox.settings(cluster)
    assert desk.follow(desk.do("resume", change))["state"] == "succeeded"
