"""How `released_data/` was made. It runs on the released code only, so it uses that code's names.

    git worktree add /tmp/release 69f7640
    PYTHONPATH=/tmp/release python tests/promises/make_released_data.py sqlite     # and then: postgres

Each archive holds the data folder, a dump if the database is PostgreSQL, and `facts.json`: tokens, what
AWS held, and what REST answered.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import django

from pcsdash.sandbox import DEFAULT_REGION, Sandbox
from tests.support.isolation import isolate
from tests.support.programs import require_program
from tests.support.receiver import Receiver
from tests.support.servers import running_postgres

FILTER_ON = {"slurmConfiguration": {"slurmCustomSettings": {"CliFilterPlugins": "cli_filter/lua"}}}
IDLE = {"slurmConfiguration": {"scaleDownIdleTimeInSeconds": 300}}
OTHER_ACCOUNT = "444455556666"
PATHS = [
    "accounts",
    "resources",
    "events?limit=1000",
    "problems",
    "changes",
    "baselines",
    "baselines/1/departures",
    "checklists",
    "filters",
    "filters/require-account/versions",
    "filters/require-account/versions/2",
    "filter-publications",
    "reports",
    "report-schedules",
    "alerts/destinations",
    "alerts/deliveries",
]


def use_the_product(sandbox):
    from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
    from django.test import Client
    from django.utils import timezone

    from pcsdash.access import links, people
    from pcsdash.access.models import Role, Token
    from pcsdash.access.tokens import create_token, revoke_token
    from pcsdash.alerts import delivery, destinations
    from pcsdash.changes import steps, waves
    from pcsdash.changes.baselines.checking import check
    from pcsdash.changes.models import Baseline, Step
    from pcsdash.filters import demo as filters_demo
    from pcsdash.fleet import tasks as fleet_tasks
    from pcsdash.fleet.accounts import add_account
    from pcsdash.fleet.models import Problem
    from pcsdash.fleet.sync import sync_all
    from pcsdash.live import progress, surveys
    from pcsdash.live.models import Survey
    from pcsdash.reports import attribution, building, integrity
    from pcsdash.reports.models import Schedule
    from tests.support.api import Api

    def post(path, api=None, **body):
        response = (api or admin_api).post(path, body)
        assert response.status_code < 300, (path, response.content)
        return response.json()

    def get(path):
        response = admin_api.client.get(f"/api/v1/{path}")
        assert response.status_code == 200, (path, response.content)
        return response.json()

    def plan(targets, patch, api=None):
        return post("changes", api, targets=targets, patch=patch, reason="Für alle", ticket="HPC-1")["id"]

    def apply(change, polls, api=None, **pace):
        post(f"changes/{change}/apply", api, acknowledge=True, **pace)
        for _ in range(polls):
            poll(change)
        return get(f"changes/{change}")["state"]

    def poll(change):
        waves.release(change)
        released = Step.objects.filter(change=change, due_at__isnull=False)
        released.update(due_at=timezone.now())
        for pk in list(released.values_list("pk", flat=True)):
            steps.advance(pk)

    # The fleet and its users
    clusters = [sandbox.add_cluster(f"c{n}", settings={"Prolog": f"/opt/c{n}.sh"}) for n in range(5)]
    rotating = sandbox.add_cluster("rotating", tags={"env": "prod"})
    group = sandbox.add_node_group(rotating, "compute", scaling=(0, 6))
    queue = sandbox.add_queue(rotating, "batch", [group])
    failing, deleted = sandbox.add_cluster("failing"), sandbox.add_cluster("deleted")
    guarded = sandbox.add_cluster("guarded", account=OTHER_ACCOUNT)
    add_account("research", [DEFAULT_REGION], actor="admin", writable=True)
    trust = {"role_arn": sandbox.role_arn(OTHER_ACCOUNT), "writable": True, "require_approval": True}
    engineering = add_account("engineering", [DEFAULT_REGION], actor="admin", **trust)
    admin = people.add_user("admin", Role.ADMIN, [None], by=None)
    operator = people.add_user("operator", Role.OPERATOR, [engineering], by=None)
    admin_api, operator_api, revoked = (
        Api(create_token(each, actor="cli")) for each in (admin, operator, admin)
    )
    revoke_token(Token.objects.latest("pk"), actor="cli")
    links.set_password_link(operator)
    TOTP.activate(admin, generate_totp_secret())
    Client().force_login(admin)
    destinations.register()
    assert not sync_all(full=True)

    # Changes in each lasting state
    post(f"changes/{plan(clusters, IDLE)}/cancel")
    plan(clusters[:1], {"tags": {"planned": "only"}})
    sandbox.fail_next_update(failing)
    assert apply(plan([failing], IDLE), 3) == "failed"
    spec = {"name": "debug", "computeNodeGroupConfigurations": [{"computeNodeGroupId": group.split("/")[-1]}]}
    created = post("changes/create", kind="queue", cluster=rotating, spec=spec, reason="For debugging")
    assert apply(created["id"], 3) == "succeeded"
    waiting = plan([guarded], IDLE, operator_api)
    assert apply(waiting, 0, operator_api) == "awaiting_approval"

    # A checklist that has scaled its node group to zero
    checklist = post("checklists", cluster=rotating, procedure="rotation", reason="Yearly", acknowledge=True)
    assert apply(post(f"checklists/{checklist['id']}/stop")["id"], 3) == "succeeded"
    surveys.tidy()
    progress.tick_all()
    for key in list(Survey.objects.values_list("pk", flat=True)):
        surveys.take(key)
    progress.tick_all()

    # Outside changes, a baseline, problems and alerts
    sandbox.edit(queue, actor="hpc-admin", settings={"Default": "YES"})
    sandbox.remove(deleted, actor="hpc-admin")
    assert not sync_all(full=True)
    attribution.open_inquiries()
    for place in attribution.places_due():
        attribution.investigate(*place)
    post("baselines", name="Production runs the filter", kind="cluster", patch=FILTER_ON, tag="env=prod")
    check(Baseline.objects.get())
    fleet_tasks.evaluate_findings()
    fleet_tasks.queue_due_syncs()
    fleet_tasks.count_calls()
    first, second, *_ = get("problems?state=open")["items"]
    post(f"problems/{first['id']}/acknowledge", note="Seen")
    post(f"problems/{second['id']}/mute", until=timezone.now() + timedelta(days=1), note="Known")
    Problem.objects.filter(pk=second["id"]).update(muted_until="2999-01-01T00:00:00Z")  # for any later test
    post("alerts/test")
    delivery.deliver_due()

    # CLI filters
    filters_demo.seed(admin)
    sandbox.add_bucket("scripts")
    post("filters/require-account/versions/3/publish", account="research", bucket="scripts")

    # A built report, a schedule that is due, and a checkpoint
    building.build(post("reports", format="csv")["id"])
    post("report-schedules", name="daily", format="jsonl", cadence="daily")
    Schedule.objects.update(next_at=Schedule.objects.get().next_at - timedelta(days=1))
    integrity.check(whole=True)

    # The canary succeeds. Of the next wave, AWS answers one call and the other's reply is lost.
    sandbox.behaviour.transition_seconds = None
    rollout = plan(clusters, FILTER_ON)
    apply(rollout, 1, wave_size=2)
    sandbox.settle()
    poll(rollout)
    sandbox.inject("dropped_reply", "UpdateCluster", arn=clusters[2], times=1)
    poll(rollout)
    states = [step["state"] for step in get(f"changes/{rollout}")["steps"]]
    assert states == ["succeeded", "running", "running", "pending", "pending"], states

    sandbox.settle()  # AWS finishes while pcsdash is down for its upgrade.
    return {
        "tokens": {"admin": admin_api.token, "operator": operator_api.token, "revoked": revoked.token},
        "rollout": rollout,
        "awaiting_approval": waiting,
        "rest": {path: get(path) for path in [*PATHS, *(f"changes/{n + 1}" for n in range(rollout))]},
        "aws": [sandbox.document(arn) | {"tags": sandbox.tags(arn)} for arn in sandbox.arns()],
    }


def main(database):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sandbox = stack.enter_context(Sandbox())
        isolate(folder / "data")
        os.environ.update(sandbox.environment(), DJANGO_SETTINGS_MODULE="pcsdash.settings")
        os.environ.update(PCSDASH_ALLOWED_HOSTS="testserver", PCSDASH_END_OF_LIFE="25.11=2999-01-01")
        os.environ["PCSDASH_ALERT_URLS"] = stack.enter_context(Receiver()).url
        if database == "postgres":
            postgres = stack.enter_context(running_postgres())
            os.environ["DATABASE_URL"] = postgres.url()
        django.setup()
        from django.db import connections

        from pcsdash.cli import startup

        startup.migrate()
        startup.open_database()
        (folder / "facts.json").write_text(json.dumps(use_the_product(sandbox), default=str, indent=1))
        connections.close_all()
        if database == "postgres":
            command = [require_program("pg_dump"), "--inserts", "--no-owner", postgres.url()]
            lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
            # Without psql's own commands, so that a driver can run it.
            sql = (line for line in lines if not line.startswith(("\\restrict", "\\unrestrict")))
            (folder / "dump.sql").write_text("".join(sql))
        with tarfile.open(Path(__file__).parent / f"released_data/{database}.tar.xz", "w:xz") as archive:
            for path in sorted(folder.iterdir()):
                archive.add(path, path.name)


if __name__ == "__main__":
    main(sys.argv[1])
