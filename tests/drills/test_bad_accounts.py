"""Thirty accounts, of which some hang, flap or deny, on processes that may open only 256 files.

The time limits leave room for a busy machine. Each is still far below what a blocked pool of threads takes.
"""

import resource
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.programs import command_environment, wait_for
from tests.support.receiver import Receiver

pytestmark = pytest.mark.timeout(400)

ACCOUNTS = WELL, BIG, *OTHERS = [str(500_000_000_000 + number) for number in range(30)]
ADD_ACCOUNTS = """
import sys, django
django.setup()
from pcsdash.fleet.accounts import add_account
for number, role in enumerate(sys.argv[1:]):
    add_account(f"account-{number}", ["us-east-1"], actor="drill", role_arn=role, writable=True)
"""
REQUEST_PLAN = """
import sys, django
django.setup()
from pcsdash.access.models import User
from pcsdash.changes.large_plans import request_plan
from pcsdash.fleet.models import Resource
queues = list(Resource.objects.filter(kind="queue", account=sys.argv[1]))
request_plan(User.objects.get(username="operator"), queues, {"tags": {"team": "hpc"}})
"""


def limit_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


class Fleet:
    def __init__(self, stack, sandbox, receiver):
        self.stack, self.sandbox, self.receiver = stack, sandbox, receiver
        self.well = [sandbox.add_cluster(f"well-{number}", account=WELL) for number in range(4)]
        self.big = [sandbox.add_cluster(f"big-{number}", account=BIG) for number in range(24)]
        for account in OTHERS:
            sandbox.add_cluster("other", account=account)
        # Each drill asks for the syncs that it needs.
        stack.variables |= {
            "PCSDASH_SYNC_SECONDS": 600,
            "PCSDASH_LEASE_SECONDS": 60,
            "PCSDASH_WATCH_SECONDS": 1,
            "PCSDASH_NOISY_TAGS": "scan:*",
        }
        self.script(ADD_ACCOUNTS, *map(sandbox.role_arn, ACCOUNTS))
        options = {"variables": {"PCSDASH_ALERT_URLS": receiver.url}, "preexec_fn": limit_files}
        self.background, self.steps = (
            stack.process("worker", "--queue", queue, **options) for queue in ("background", "steps")
        )
        stack.redis.start()
        beat = stack.process("beat")  # The stack's own has the shorter intervals that it was made with.
        for process in (self.background, self.steps, beat, stack.web):
            process.start(wait=False)
        stack.run("user", "add", "operator", "--role", "operator")
        self.api = stack.api("operator")
        stack.web.start()
        self.sync(ACCOUNTS)

    def script(self, source, *arguments):
        environment = command_environment(**self.stack.variables, DJANGO_SETTINGS_MODULE="pcsdash.settings")
        subprocess.run([sys.executable, "-c", source, *arguments], env=environment, check=True)

    def ask_for_sync(self, accounts, full=False):
        due = "due_at = now(), full_due_at = now()" if full else "due_at = now()"
        self.stack.sql(f"UPDATE fleet_location SET {due} WHERE account_id = ANY(%s)", [list(accounts)])

    def sync(self, accounts, full=False):
        self.ask_for_sync(accounts, full)
        behind = "SELECT 1 FROM fleet_location WHERE account_id = ANY(%s) AND due_at <= now()"
        wait_for(lambda: not self.stack.sql(behind, [list(accounts)]), "the syncs")

    def plan(self, targets):
        patch = {"slurmConfiguration": {"slurmCustomSettings": {"Prolog": f"/{uuid.uuid4().hex}.sh"}}}
        planned = self.api("POST", "changes", {"targets": targets, "patch": patch, "reason": "Drill"})
        assert planned.status_code == 201, planned.text
        return planned.json()

    def do(self, verb, change, **body):
        reply = self.api("POST", f"changes/{change['id']}/{verb}", body)
        assert reply.ok, reply.text

    def count(self, rows):
        return self.stack.sql(f"SELECT count(*) FROM {rows}")[0][0]

    def alerts(self, text):
        return [each for each in self.receiver.accepted if text in f"{each['title']} {each['message']}"]


@pytest.fixture(scope="module")
def _fleet(stack, sandbox):
    with Receiver() as receiver:
        yield Fleet(stack, sandbox, receiver)


@pytest.fixture
def fleet(_fleet, sandbox):
    sandbox.calls.clear()
    yield _fleet
    sandbox.clear_faults()


def test_open_files_stay_flat_as_credentials_renew(fleet, sandbox):
    assert fleet.count("fleet_resource") == 56
    counts = []
    for _ in range(2):
        sandbox.expire_credentials()
        fleet.sync(ACCOUNTS, full=True)
        counts.append(fleet.background.family()[0].num_fds())
    assert sandbox.count("AssumeRole") >= 2 * len(ACCOUNTS)
    assert fleet.count("fleet_problem WHERE source = 'sync'") == 0
    assert max(counts) < 80, counts


def test_an_error_with_a_new_request_id_each_time_is_one_problem(fleet, sandbox):
    for _ in range(4):
        message = f"No capacity. Request ID: {uuid.uuid4()}"
        sandbox.edit(fleet.well[1], errorInfo=[{"code": "NoCapacity", "message": message}])
        fleet.sync([WELL], full=True)
    assert fleet.stack.sql("SELECT message FROM fleet_problem WHERE code = 'NoCapacity'") == [(message,)]


def test_a_region_that_fails_every_other_sync_is_said_to_flap_once(fleet, sandbox):
    for _ in range(4):
        sandbox.inject("denied", "ListClusters", account=OTHERS[-1], times=1)
        fleet.sync(OTHERS[-1:])
        fleet.sync(OTHERS[-1:])
    events = f"audit_event WHERE account_id = '{OTHERS[-1]}' AND action = 'problem.opened'"
    assert fleet.count(f"{events} AND summary LIKE 'AccessDenied%'") == 3
    assert fleet.count(f"{events} AND summary LIKE '%flapping%'") == 1


def test_a_rewritten_tag_is_said_to_flap_once_and_a_noisy_one_never(fleet, sandbox):
    noisy, flapping = fleet.well[:2]
    for number in range(5):
        for arn, key in ((noisy, "scan:at"), (flapping, "bot")):
            sandbox.client(account=WELL).tag_resource(resourceArn=arn, tags={key: str(number)})
        fleet.sync([WELL], full=True)
    edits = "audit_event WHERE action = 'resource.changed_outside'"
    assert fleet.count(f"{edits} AND arn = '{noisy}'") == 0
    assert fleet.count(f"{edits} AND arn = '{flapping}'") == 5
    assert fleet.count(f"{edits} AND summary LIKE '%flapping%'") == 1


def test_denied_tags_leave_a_sync_ordinary(fleet, sandbox):
    sandbox.inject("denied", "ListTagsForResource", account=BIG)
    fleet.sync([BIG], full=True)
    sandbox.calls.clear()
    fleet.sync([BIG])
    assert (sandbox.count("GetCluster"), sandbox.count("ListTagsForResource")) == (0, 1)


def test_steps_that_only_wait_are_not_polled(fleet, sandbox):
    change = fleet.plan(fleet.big)
    sandbox.behaviour.transition_seconds = None
    fleet.do("apply", change, acknowledge=True, wave_size=24)
    wait_for(lambda: sandbox.writes, "the canary's write")
    sandbox.settle()
    wait_for(lambda: fleet.count("changes_step WHERE state = 'running' AND waits_for IS NOT NULL") == 23)
    sandbox.calls.clear()
    wait_for(lambda: sandbox.count("ListClusters") >= 5, "five sweeps")
    assert sandbox.count("GetCluster") < 2 * 23  # against 5 each, if every sweep polled
    sandbox.behaviour.transition_seconds = 0
    sandbox.settle()
    wait_for(lambda: fleet.count("changes_change WHERE state = 'succeeded'"), "the rollout to end")


def test_ten_hung_accounts_delay_no_alert_about_another(fleet, sandbox):
    hangs = [sandbox.inject("hang", account=account) for account in OTHERS[:10]]
    fleet.ask_for_sync(OTHERS[:10])
    wait_for(lambda: sum(bool(hang.hits) for hang in hangs) >= 4, "the hang to begin")
    sandbox.edit(fleet.well[0], status="UPDATE_FAILED")
    fleet.ask_for_sync([WELL])
    wait_for(lambda: fleet.alerts("well-0"), "the alert", timeout=25)


def test_a_wave_in_a_hung_account_delays_no_other_change(fleet, sandbox):
    stuck, other = [fleet.plan([arn]) for arn in fleet.big], fleet.plan(fleet.well[2:3])
    hang = sandbox.inject("hang", account=BIG)
    fleet.steps.freeze()
    for change in stuck:
        fleet.do("apply", change, acknowledge=True)
    fleet.steps.thaw()
    # Steps that wait for one load of credentials make one call between them.
    wait_for(lambda: hang.hits and fleet.count("changes_step WHERE lease IS NOT NULL") >= 8, "the hang")
    fleet.do("apply", other, acknowledge=True)
    wait_for(lambda: sandbox.writes, "the other change's write", timeout=15)
    for change in stuck:
        fleet.do("cancel", change)


def test_pages_are_served_while_eight_previews_hang(fleet, sandbox):
    hang = sandbox.inject("hang", "GetCluster", account=BIG)
    with ThreadPoolExecutor(8) as pool:
        started = time.monotonic()
        previews = [pool.submit(fleet.plan, [arn]) for arn in fleet.big[:8]]
        wait_for(lambda: hang.hits >= 8 or any(each.done() for each in previews), "the previews to hang")
        assert fleet.api("GET", "resources").ok
        # A preview tries twice, for five seconds each.
        assert time.monotonic() - started < 10
        sandbox.clear_faults()


def test_a_full_disk_is_named_once(fleet, stack):
    tables = ("audit_event", "fleet_pulse")
    stack.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE 'could not extend file' USING ERRCODE = 'disk_full'; END $$"
    )
    logged = len(fleet.steps.output)
    for table in tables:
        stack.sql(f"CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room()")
    try:
        body = {"targets": fleet.well[3:], "patch": {"tags": {"a": "b"}}, "reason": "Drill"}
        for reply in [fleet.api("POST", "changes", body) for _ in range(3)]:
            assert reply.status_code == 507
            assert "The PostgreSQL server's disk is full." in reply.json()["detail"]
        fleet.steps.wait_for(lambda: "disk is full" in fleet.steps.output, "the worker to say so")
    finally:
        stack.sql("DROP FUNCTION no_room CASCADE")
    for output in (stack.web.output, fleet.steps.output[logged:]):
        assert (output.count("disk is full"), output.count("could not extend")) == (1, 0)


def test_a_worker_reads_every_one_of_a_thousand_slow_targets(fleet, sandbox):
    account = OTHERS[-2]
    for number in range(100):
        cluster = sandbox.add_cluster(f"many-{number}", account=account)
        for queue in range(10):
            sandbox.add_queue(cluster, f"queue-{queue}")
    fleet.sync([account])
    sandbox.calls.clear()
    sandbox.behaviour.latency = 0.3
    fleet.script(REQUEST_PLAN, account)
    wait_for(lambda: fleet.count("changes_plan WHERE done BETWEEN 1 AND 999"), "its progress")
    wait_for(lambda: fleet.count("changes_plan WHERE change_id IS NOT NULL"), "the plan", timeout=200)
    steps = f"changes_step WHERE account_id = '{account}'"
    assert (fleet.count(steps), sandbox.count("GetQueue")) == (1000, 1000)
    assert fleet.count(f"{steps} AND changes_step::text LIKE '%did not answer%'") == 0
