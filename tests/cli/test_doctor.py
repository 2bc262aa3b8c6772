import pytest

from pcsdash.aws import credentials
from pcsdash.aws.permissions import WRITE
from pcsdash.celery import QUEUES, app
from pcsdash.fleet import health
from pcsdash.fleet.accounts import change_account
from pcsdash.fleet.models import Pulse
from pcsdash.work import from_now
from tests.support.programs import NOBODY_LISTENS, free_port, run_pcsdash
from tests.support.servers import Redis


@pytest.fixture
def genomics(sandbox, account):
    cluster = sandbox.add_cluster("genomics")
    sandbox.add_queue(cluster, "batch", node_groups=[sandbox.add_node_group(cluster, "compute")])


def test_a_sound_set_up_passes_and_nothing_is_written_to_aws(pcsdash, sandbox, genomics):
    for queue in QUEUES:
        health.beat(queue)
    result = pcsdash("doctor")
    assert result.exit_code == 0, result.output
    parts = {line.split()[1] for line in result.stdout.splitlines()}
    assert parts == {"disk:", "database:", "key:", "broker:", "worker:", "beat:", "accounts:"}
    assert sandbox.writes == []


@pytest.mark.parametrize(
    "operation", ["ListClusters", "ListTagsForResource", "GetComputeNodeGroup", "GetQueue"]
)
def test_a_missing_permission_is_named(pcsdash, sandbox, genomics, operation):
    sandbox.inject("denied", operation)
    result = pcsdash("doctor", "accounts")
    assert result.exit_code == 1
    assert operation in result.stdout
    assert "read policy" in result.stdout
    assert result.stderr == "Error: Something is wrong with: accounts.\n"


@pytest.mark.parametrize(
    ("denied", "exit_code", "words"),
    [
        ([], 0, "IAM allows every PCS write\n"),
        (["DeleteCluster"], 0, "every PCS write but pcs:DeleteCluster"),
        ([action.removeprefix("pcs:") for action in WRITE.actions], 1, "Attach the write policy"),
        (["SimulatePrincipalPolicy"], 0, "writes are not checked"),
    ],
)
def test_write_permissions_are_checked_without_a_write(pcsdash, sandbox, account, denied, exit_code, words):
    for operation in denied:
        sandbox.inject("denied", operation)
    result = pcsdash("doctor", "accounts")
    assert (result.exit_code, words in result.stdout) == (exit_code, True), result.stdout
    assert sandbox.writes == []


def test_a_session_of_a_role_is_checked_as_that_role(pcsdash, sandbox, account, monkeypatch):
    role = sandbox.role_arn(account.id)
    keys = sandbox.client("sts").assume_role(RoleArn=role, RoleSessionName="instance")["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
    credentials.forget()
    assert "IAM allows every PCS write" in pcsdash("doctor", "accounts").stdout
    assert sandbox.calls[-1].params["PolicySourceArn"] == role


def test_another_audit_key_is_noticed(pcsdash, account, settings):
    settings.AUDIT_KEY = "not the one that the account's event was signed with"
    result = pcsdash("doctor", "key")
    assert result.exit_code == 1
    assert "Restore" in result.stdout


@pytest.mark.parametrize("stopped_minutes_ago", [None, 10])
def test_silence_is_laid_on_both_worker_and_beat(pcsdash, settings, stopped_minutes_ago):
    settings.WATCH_SECONDS, settings.SYNC_SECONDS = 0.01, 3600
    if stopped_minutes_ago:
        for queue in QUEUES:
            health.beat(queue)
        Pulse.objects.update(at=from_now(-60 * stopped_minutes_ago))
    with app.connection_for_write() as connection:
        for queue in QUEUES:
            connection.default_channel.queue_purge(queue)
    result = pcsdash("doctor", "worker", "beat")
    assert "Start `pcsdash beat`" in result.stdout
    assert result.stderr == "Error: Something is wrong with: worker, beat.\n"


def test_servers_that_are_down_are_named_and_what_needs_them_is_skipped():
    nowhere = f"127.0.0.1:{NOBODY_LISTENS}"
    result = run_pcsdash("doctor", DATABASE_URL=f"postgres://{nowhere}/x", REDIS_URL=f"redis://{nowhere}")
    assert result.stderr == "Error: Something is wrong with: database, broker.\n"
    assert "Check that Redis runs" in result.stdout
    assert "skip  worker" in result.stdout


def test_a_service_control_policy_is_blamed_only_in_the_regions_that_it_denies(pcsdash, sandbox, account):
    sandbox.limit_regions("us-east-1")
    assert "us-east-1: IAM allows every PCS write\n" in pcsdash("doctor", "accounts").stdout
    change_account(account, actor="admin", regions=["us-east-1", "eu-west-1"])
    result = pcsdash("doctor", "accounts")
    assert "eu-west-1: it is writable, but a service control policy denies every PCS write" in result.stdout
    assert "policy from the account's page" not in result.stdout


@pytest.mark.parametrize(("command", "database"), [("doctor broker", 0), ("worker", 1)])
def test_redis_in_cluster_mode_is_named_with_what_to_use(tmp_path, require_program, command, database):
    redis = Redis(tmp_path, "--cluster-enabled", "yes", "--cluster-port", free_port()).start()
    try:
        result = run_pcsdash(*command.split(), REDIS_URL=f"redis://127.0.0.1:{redis.port}/{database}")
    finally:
        redis.stop()
    assert result.returncode == 1
    assert "with cluster mode disabled" in result.stdout + result.stderr
    assert "Traceback" not in result.stderr


def test_the_event_queue_is_checked_without_taking_a_message(pcsdash, sandbox, settings):
    assert pcsdash("doctor", "events").stdout == "skip  events: it is not set up\n"
    queue = sandbox.add_event_queue()
    sandbox.client("sqs").send_message(QueueUrl=queue.url, MessageBody="{}")
    settings.EVENT_QUEUE_URL = queue.url
    assert pcsdash("doctor", "events").stdout == "ok    events: the event queue can be read\n"
    assert len(queue.visible()) == 1
    settings.EVENT_QUEUE_URL += "-misspelt"
    result = pcsdash("doctor", "events")
    assert (result.exit_code, "Check PCSDASH_EVENT_QUEUE_URL" in result.stdout) == (1, True)


def test_a_full_disk_is_named(pcsdash, db, monkeypatch):
    monkeypatch.setattr("pcsdash.disk.LEAST_FREE_BYTES", 2**70)
    result = pcsdash("doctor", "database")
    assert (result.exit_code, result.stdout.count("is full")) == (1, 1)
