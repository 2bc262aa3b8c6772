"""What repeats at every sync must not repeat in problems, alerts or calls."""

import uuid
from datetime import timedelta

import pytest
from django.db.models import F

from pcsdash.audit.models import Event
from pcsdash.fleet.models import Problem, Resource, Revision


@pytest.fixture
def cluster(sandbox, account, sync):
    cluster = sandbox.add_cluster("genomics")
    sandbox.add_queue(cluster, "batch")
    sync()
    return cluster


def summaries(action):
    return list(Event.objects.filter(action=action).order_by("id").values_list("summary", flat=True))


def test_a_new_request_id_updates_the_problem(sandbox, cluster, sync):
    for _ in range(3):
        message = f"No capacity (Service: Ec2, Request ID: {uuid.uuid4()})"
        sandbox.edit(cluster, errorInfo=[{"code": "NoCapacity", "message": message}])
        sync(full=True)
    assert [(each.message, each.resolved_at) for each in Problem.objects.all()] == [(message, None)]


def test_a_flapping_region_is_said_once_and_clears_when_it_stops(sandbox, cluster, sync):
    for _ in range(6):
        sandbox.inject("denied", "ListClusters", times=1)
        sync()
        sync()
    assert ["flapping" in each for each in summaries("problem.opened")] == [False, False, True]
    assert len(summaries("problem.resolved")) == 2
    Problem.objects.update(last_seen=F("last_seen") - timedelta(minutes=16))
    sync()
    assert not Problem.objects.open().exists()


def rewrite_tag(sandbox, cluster, sync):
    for number in range(5):
        sandbox.client().tag_resource(resourceArn=cluster, tags={"scan:at": str(number)})
        sync(full=True)


def test_a_flapping_tag_is_said_once_and_still_logged(sandbox, cluster, sync):
    rewrite_tag(sandbox, cluster, sync)
    events = Event.objects.filter(action="resource.changed_outside").order_by("id")
    assert ["flapping" in each.summary for each in events] == [False, False, True, False, False]
    assert ["repeated" in each.detail for each in events] == [False, False, False, True, True]


def test_a_noisy_tag_is_mirrored_and_leaves_no_trace(sandbox, cluster, sync, settings):
    settings.NOISY_TAGS = ["scan:*"]
    before = Event.objects.count(), Revision.objects.count()
    rewrite_tag(sandbox, cluster, sync)
    assert (Event.objects.count(), Revision.objects.count()) == before
    assert Resource.objects.get(arn=cluster).spec["tags"] == {"scan:at": "4"}


def test_denied_tags_cost_an_ordinary_sync_one_call_and_are_read_once_allowed(sandbox, cluster, sync):
    sandbox.inject("denied", "ListTagsForResource")
    sync(full=True)
    sandbox.calls.clear()
    sync()
    assert (sandbox.count(["GetCluster", "GetQueue"]), sandbox.count("ListTagsForResource")) == (0, 1)
    assert [each.resolved_at for each in Problem.objects.all()] == [None]
    sandbox.clear_faults()
    assert not sync()
    assert not Resource.objects.filter(tags_denied=True).exists()


def test_what_a_full_sync_could_not_list_is_marked_and_read_by_the_next(sandbox, cluster, sync):
    sandbox.inject("denied", "ListQueues", times=1)
    sync(full=True)
    assert Resource.objects.get(arn=cluster).unlisted == ["queue"]
    sandbox.calls.clear()
    sync()
    assert (Resource.objects.get(arn=cluster).unlisted, sandbox.count("GetQueue")) == ([], 1)
