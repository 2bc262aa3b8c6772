"""Faults that strike real processes during a sync and a rollout. docs/faults.md says what to expect."""

from contextlib import contextmanager

import psycopg
import pytest

from pcsdash.celery import QUEUES
from tests.drills.drill import ROLLOUT_REGION, SYNC_REGION
from tests.drills.tap import tapped
from tests.support.programs import wait_for

# The first drill also waits for the stack to be built.
pytestmark = pytest.mark.timeout(400)


def kill_workers(site):
    site.steps.kill()
    site.background.kill()


def start_workers(site):
    site.steps.start()
    site.background.start()


def canary_step(drill):
    query = "SELECT state, accepted FROM changes_step WHERE arn = %s ORDER BY id DESC LIMIT 1"
    return drill.stack.sql(query, [drill.canary])[0]


@contextmanager
def chain_locked(stack):
    """Each transaction locks the chain's head last, so it stops with its rows written and not committed."""
    with psycopg.connect(stack.postgres.url(stack.database)) as blocker:
        blocker.execute("SELECT 1 FROM audit_head FOR UPDATE")
        yield


def await_blocked(stack, queue, table):
    """Until a worker of the queue waits for a lock, in a transaction that has used the table."""
    blocked = """
        SELECT 1 FROM pg_stat_activity JOIN pg_locks USING (pid)
        WHERE application_name = %s AND wait_event_type = 'Lock' AND relation = %s::regclass
    """
    wait_for(lambda: stack.sql(blocked, [queue, table]), f"the {queue} worker to reach its record")


def test_workers_killed_before_the_call(drill, site, sandbox):
    sync = drill.hold_sync(sandbox.before)
    lost = sandbox.inject("dropped_request", "UpdateCluster", times=1)
    write = drill.roll_out_until(sandbox.before)
    kill_workers(site)
    write.release()
    sync.release()
    wait_for(lambda: lost.hits, "the held call to be dropped")
    assert canary_step(drill) == ("running", False)
    assert not any(call.applied for call in sandbox.writes)

    start_workers(site)
    drill.check()
    first, *_, last = drill.updates()
    assert first.params == last.params  # and so the same client token


def test_workers_killed_after_aws_accepted_the_call(drill, site, sandbox):
    sandbox.behaviour.transition_seconds = None
    sync = drill.hold_sync(sandbox.after)
    write = drill.roll_out_until(sandbox.after)
    kill_workers(site)
    write.release()
    sync.release()
    assert canary_step(drill) == ("running", False)
    assert sandbox.document(drill.canary)["status"] == "UPDATING"

    start_workers(site)
    watching = "SELECT 1 FROM changes_step WHERE progress = 'It is UPDATING.' AND lease IS NULL"
    wait_for(lambda: drill.stack.sql(watching), "a new worker to take the step over")
    sandbox.behaviour.transition_seconds = 0
    drill.check()
    assert len(drill.updates()) == 1


def test_workers_killed_before_the_record(drill, site, stack, sandbox):
    sync = drill.hold_sync(sandbox.after)
    write = drill.roll_out_until(sandbox.after)
    with chain_locked(stack):
        write.release()
        site.steps.thaw()
        await_blocked(stack, "steps", "audit_head")
        sync.release()
        await_blocked(stack, "background", "fleet_revision")
        kill_workers(site)
    assert canary_step(drill) == ("running", False)
    assert drill.events("resource.changed%") == []

    start_workers(site)
    drill.check()
    assert len(drill.updates()) == 1


def test_workers_that_freeze_holding_leases_and_locks_and_wake_after_the_takeover(
    drill, site, stack, sandbox
):
    sync = drill.hold_sync(sandbox.after)
    write = drill.roll_out_until(sandbox.after)
    with chain_locked(stack):
        sync.release()
        await_blocked(stack, "background", "fleet_revision")
        site.background.freeze()
    sleepers = {site.steps: "taken over", site.background: "Task pcsdash.fleet.tasks.sync["}
    try:
        write.release()
        site.steps, site.background = site.worker("steps"), site.worker("background")
        start_workers(site)
        drill.await_rollout()
        for process, complaint in sleepers.items():
            process.thaw()
            drill.await_output(process, complaint)
        drill.check()
    finally:
        for process in sleepers:
            process.kill()


def test_redis_flushed(drill, site, stack, sandbox):
    sync = drill.hold_sync(sandbox.after)
    write = drill.roll_out_until(sandbox.after)
    site.background.freeze()
    wait_for(lambda: all(stack.redis.send("LLEN", queue) for queue in QUEUES), "tasks to lose")
    stack.redis.send("FLUSHALL")
    write.release()
    sync.release()
    site.steps.thaw()
    site.background.thaw()
    drill.check()


def test_redis_restarted(drill, site, stack, sandbox):
    sync = drill.hold_sync(sandbox.after)
    write = drill.hold(sandbox.after, "UpdateCluster")
    stack.redis.kill()
    drill.roll_out()
    drill.await_output(stack.web, "waits for the next sweep")
    stack.redis.start()
    write.reached()

    stack.redis.kill()
    write.release()
    sync.release()
    stack.redis.start()
    drill.check()
    for worker in (site.steps, site.background):
        drill.await_output(worker, "Connection to broker lost")


def test_postgresql_restarted(drill, site, stack, sandbox):
    sync = drill.hold_sync(sandbox.after)
    write = drill.roll_out_until(sandbox.after)
    stack.postgres.kill()
    write.release()
    sync.release()
    site.steps.thaw()
    drill.await_output(site.steps, "Task pcsdash.changes.tasks.advance[")
    drill.await_output(site.background, "Task pcsdash.fleet.tasks.sync[")
    stack.postgres.start()
    drill.check()
    assert len(drill.updates()) == 1


def test_every_process_killed_half_way_through_a_checklist(drill, site, stack, sandbox):
    api = site.api
    [group] = api("GET", "resources?kind=node_group").json()["items"]
    body = {"cluster": drill.canary, "procedure": "rotation", "reason": "Due", "acknowledge": True}
    path = f"checklists/{api('POST', 'checklists', body).json()['id']}"

    def apply(action):
        change = api("POST", f"{path}/{action}").json()["id"]
        assert api("POST", f"changes/{change}/apply", {"acknowledge": True}).ok
        done = "SELECT 1 FROM changes_change WHERE id = %s AND state = 'succeeded'"
        wait_for(lambda: stack.sql(done, [change]), f"the {action} to succeed")

    def reach(stage):
        def is_there():
            stack.sql("UPDATE live_survey SET due_at = now() WHERE topic = 'instances' AND due_at > now()")
            return api("GET", path).json()["stage"] == stage

        wait_for(is_there, f"the stage {stage}")
        return "LeftAtZero" in api("GET", "problems?state=open").text

    apply("stop")
    assert reach("rotate")

    for process in (stack.web, site.steps, site.background, stack.beat, stack.redis):
        process.kill()
    secret = sandbox.document(drill.canary)["slurmConfiguration"]["authKey"]["secretArn"]
    sandbox.client("secretsmanager").rotate_secret(SecretId=secret)
    site.start()

    assert reach("restore")
    apply("restore")
    assert not reach("finished")
    assert sandbox.document(group["arn"])["scalingConfiguration"] == group["spec"]["scalingConfiguration"]
    drill.check_the_chain()


def test_each_task_delivered_twice(drill, stack):
    with tapped(stack.redis, twice=True) as doubled:
        drill.edit_outside()
        drill.roll_out()
        drill.check()
    names = {task["task"].rpartition(".")[2] for task in doubled}
    assert names >= {"release", "advance", "sweep", "sync", "queue_due_syncs"}


def test_two_beats(drill, stack):
    second = stack.process("beat").start()
    try:
        with tapped(stack.redis) as tasks:

            def beats():
                return {task["origin"] for task in tasks if task["task"].endswith(".sweep")}

            second.wait_for(lambda: len(beats()) == 2, "heartbeats from both")
        drill.edit_outside()
        drill.roll_out()
        drill.check()
        assert second.running
        assert stack.beat.running
    finally:
        second.kill()


def test_three_calls_in_ten_throttled(drill, sandbox):
    write = drill.hold(sandbox.before, "UpdateCluster")
    drill.roll_out()
    certain = [sandbox.inject("throttling", name, times=1) for name in ("UpdateCluster", "GetQueue")]
    by_chance = sandbox.inject("throttling", rate=0.3)
    write.release()
    drill.edit_outside()
    drill.await_rollout()
    drill.site.await_sync()
    sandbox.clear_faults()
    drill.check()
    assert all(rule.hits for rule in [*certain, by_chance])
    assert any("ThrottlingException" in summary for _, summary in drill.events("step.deferred"))


def test_replies_dropped(drill, sandbox):
    writes = sandbox.inject("dropped_reply", ["UpdateCluster", "TagResource"])
    reads = [sandbox.inject("dropped_reply", name, times=1) for name in ("GetQueue", "ListClusters")]
    drill.edit_outside()
    drill.roll_out()
    drill.check()
    assert [rule.hits for rule in [writes, *reads]] == [6, 1, 1]
    assert drill.events("step.accepted") == []


def test_role_credentials_expire(drill, sandbox):
    sync = drill.hold_sync(sandbox.before)
    sandbox.after("UpdateCluster", lambda _: (sandbox.expire_credentials(), sync.release()))
    drill.roll_out()
    drill.check()
    assert any("ExpiredToken" in summary for _, summary in drill.events("step.deferred"))
    syncs = [call for call in sandbox.calls if call.region == SYNC_REGION and call.service == "pcs"]
    assert syncs[-1].access_key != sync.calls[0].access_key


@pytest.fixture
def two_workers(drill, site):
    """Of one thread each, and with leases that outlast any stall of a busy machine."""
    site.background.kill()
    workers = [site.worker("background", "--threads", 1, PCSDASH_LEASE_SECONDS=100).start() for _ in range(2)]
    site.await_sync()
    yield
    drill.close()
    for worker in workers:
        worker.kill()
    site.stack.sql("UPDATE fleet_location SET leased_until = now()")


@pytest.mark.usefixtures("two_workers")
def test_two_workers_share_the_regions_and_a_rollout_does_not_wait_for_them(drill, site, stack, sandbox):
    # Each process has a role session of its own, so a call's access key tells who made it.
    def callers(region, operation, since=0):
        calls = sandbox.calls[since:]
        return [call.access_key for call in calls if (call.region, call.operation) == (region, operation)]

    with tapped(stack.redis, twice=True):
        first = drill.hold_sync(sandbox.before)
        since = len(sandbox.calls)

        def other_carries_on():
            site.ask_for_sync()
            keys = callers(ROLLOUT_REGION, "ListClusters", since)
            return sum(key != first.calls[0].access_key for key in keys) > 2

        wait_for(other_carries_on)
    assert callers(SYNC_REGION, "ListClusters", since) == []

    # Only a full sync reads the unmoved node group. With this one held, neither region's sync can end.
    second = drill.hold(sandbox.before, "GetComputeNodeGroup")
    stack.sql("UPDATE fleet_location SET due_at = now(), full_due_at = now()")
    second.reached()
    last_syncs = "SELECT synced_at FROM fleet_location ORDER BY id"
    before = stack.sql(last_syncs)
    drill.roll_out()
    drill.await_rollout()
    assert stack.sql(last_syncs) == before
    first.release()
    second.release()
    drill.check()
