import json
import time

import pytest
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.fleet.models import Problem, Resource
from pcsdash.reports import forwarded, listener
from pcsdash.reports.models import ForwardedCall
from tests.support.programs import wait_for

OPERATOR = "arn:aws:iam::111111111111:user/operator"


@pytest.fixture
def cluster(sandbox, account, sync):
    arn = sandbox.add_cluster("genomics")
    sandbox.add_queue(arn, "batch", node_groups=[sandbox.add_node_group(arn, "compute")])
    assert not sync()
    return arn


@pytest.fixture
def queue(sandbox):
    return sandbox.add_event_queue()


@pytest.fixture
def poll(queue, db):
    """Plays the listener, and then the sweep."""

    def run():
        ForwardedCall.objects.exclude(due_at=None).update(due_at=timezone.now())
        for key in list(ForwardedCall.due().values_list("pk", flat=True)):
            forwarded.follow(key)
        while listener.poll(queue.url, forwarded.follow, 0) and queue.visible():
            pass

    return run


def callers():
    return list(Event.objects.filter(action="resource.attributed").values_list("actor", flat=True))


def test_a_tag_shows_with_its_caller_after_one_read(sandbox, cluster, poll):
    sandbox.client().tag_resource(resourceArn=cluster, tags={"team": "hpc"})
    sandbox.calls.clear()
    poll()
    assert Resource.objects.get(arn=cluster).spec["tags"] == {"team": "hpc"}
    assert callers() == [OPERATOR]
    assert [it.operation for it in sandbox.calls if it.service != "sqs" and it.service != "sts"] == [
        "GetCluster",
        "ListTagsForResource",
    ]
    assert not ForwardedCall.objects.exclude(due_at=None)


@pytest.mark.parametrize("lag", ["transition", "stale read"])
def test_an_update_by_name_is_followed_until_it_shows(sandbox, cluster, poll, lag):
    if lag == "transition":
        sandbox.behaviour.transition_seconds = None
    else:
        sandbox.behaviour.stale_reads = 1
    sandbox.client().update_cluster(
        clusterIdentifier="genomics", slurmConfiguration={"scaleDownIdleTimeInSeconds": 77}
    )
    poll()
    assert callers() == []
    sandbox.settle()
    poll()
    assert Resource.objects.get(arn=cluster).spec["slurmConfiguration"]["scaleDownIdleTimeInSeconds"] == 77
    assert callers() == [OPERATOR]


def test_a_password_in_a_call_is_not_stored(sandbox, cluster, queue):
    sandbox.edit(cluster, settings={"KillWait": "60"}, actor="dana")
    message = json.loads(*queue.bodies.values())
    slurm = {
        "slurmdbdCustomSettings": [{"parameterName": "StoragePass", "parameterValue": "hunter2"}],
        "gresCustomSettings": [{"Name": "gpu", "Password": "hunter2"}],
    }
    message["detail"]["requestParameters"]["slurmConfiguration"] = slurm
    message["detail"]["responseElements"] = {"cluster": {"slurmConfiguration": slurm}}
    forwarded.accept(json.dumps(message))
    stored = json.dumps(ForwardedCall.objects.get().call)
    assert ("StoragePass" in stored, "hunter2" in stored) == (True, False)


def test_a_create_and_a_delete_show_with_their_caller(sandbox, cluster, poll):
    groups = [{"computeNodeGroupId": Resource.objects.get(name="compute").aws_id}]
    sandbox.client().create_queue(
        clusterIdentifier="genomics", queueName="fresh", computeNodeGroupConfigurations=groups
    )
    sandbox.client().delete_queue(clusterIdentifier="genomics", queueIdentifier="batch")
    poll()
    assert {it.name for it in Resource.objects.live()} == {"genomics", "compute", "fresh"}
    assert callers() == [OPERATOR, OPERATOR]


def test_repeated_late_foreign_and_unreadable_messages_change_nothing(sandbox, cluster, queue, poll):
    sandbox.edit(cluster, tags={"team": "old"}, actor="dana")
    [body] = queue.bodies.values()
    sandbox.edit(cluster, tags={"team": "new"}, actor="lee")
    poll()
    events, detail = Event.objects.count(), json.loads(body)["detail"]
    assert [name.rpartition("/")[2] for name in callers()] == ["lee"]
    odd = [
        {"eventID": "late"},
        {"recipientAccountId": "999999999999"},
        {"awsRegion": "\0"},
        {"eventSource": "ecs.amazonaws.com"},
        {"errorCode": "AccessDenied"},
        {"eventTime": "0001-01-01T00:00:00Z"},
        {"eventTime": 7},
        {"eventTime": "9999-12-31T23:59:59Z"},
        {"userIdentity": {"arn": "\ud800\0"}},
        {"userIdentity": "root"},
        {"eventName": "CreateQueue", "requestParameters": {"clusterIdentifier": "gone", "queueName": "x"}},
        {"eventName": "DeleteCluster", "requestParameters": {"clusterIdentifier": "genomics"}},
        {"requestParameters": {"deep": json.loads("[" * 300 + "]" * 300)}},
        {"eventName": ["TagResource"]},
        {"requestParameters": {"resourceArn": 5, "tags": "***", "clientToken": []}},
        {"requestParameters": {"resourceArn": "%00", "size": float("nan")}},
        {"eventName": "UpdateQueue", "requestParameters": None, "responseElements": {"queue": 1}},
    ]
    bodies = [body, "not JSON", "[]", '{"detail": 1}', "[" * 100_000]
    for each in bodies + [json.dumps({"detail": detail | change}) for change in odd]:
        sandbox.client("sqs").send_message(QueueUrl=queue.url, MessageBody=each)
    poll()
    assert (Event.objects.count(), queue.bodies) == (events, {})
    assert Resource.objects.get(arn=cluster).spec["tags"] == {"team": "new"}


def test_a_queue_that_cannot_be_read_is_a_problem_until_it_can(sandbox, poll):
    sandbox.inject("denied", "ReceiveMessage", times=1)
    poll()
    assert "sqs:ReceiveMessage" in Problem.objects.open().get(code="EventQueueUnreadable").message
    poll()
    assert not Problem.objects.open().exists()


@pytest.fixture
def configured(queue, monkeypatch):
    """It must come before `stack`, whose processes inherit the variable."""
    monkeypatch.setenv("PCSDASH_EVENT_QUEUE_URL", queue.url)


def test_a_real_worker_shows_a_tag_that_no_ordinary_sync_would(configured, stack, sandbox):
    arn = sandbox.add_cluster("genomics")
    stack.run("account", "add", "research", "--region", "us-east-1")
    wait_for(lambda: stack.sql("SELECT 1 FROM fleet_location WHERE synced_at IS NOT NULL"), "the first sync")
    wait_for(lambda: sandbox.count("ReceiveMessage"), "the listener")
    started = time.monotonic()
    sandbox.edit(arn, tags={"team": "hpc"}, actor=OPERATOR)
    named = "SELECT actor FROM audit_event WHERE action = 'resource.attributed'"
    assert wait_for(lambda: stack.sql(named), "the caller") == [(OPERATOR,)]
    print(f"From message to caller: {time.monotonic() - started:.2f} s")
