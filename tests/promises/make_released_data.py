"""How `released_data/` was made. It runs on the released code only, so it uses that code's names.

    git worktree add /tmp/release 69f7640
    PYTHONPATH=/tmp/release python tests/promises/make_released_data.py sqlite     # and then: postgres

Each archive holds the data folder, a dump if the database is PostgreSQL, and `facts.json`: a token, what
AWS held, and what REST answered.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django

from pcsdash.sandbox import DEFAULT_REGION, Sandbox
from tests.support.isolation import isolate
from tests.support.programs import require_program
from tests.support.servers import running_postgres

FILTER_ON = {"slurmConfiguration": {"slurmCustomSettings": {"CliFilterPlugins": "cli_filter/lua"}}}
PAGES = ["accounts", "resources", "events?limit=1000", "changes", "changes/1"]


def use_the_product(sandbox):
    from django.utils import timezone

    from pcsdash.access.models import Role
    from pcsdash.access.people import add_user
    from pcsdash.access.tokens import create_token
    from pcsdash.changes import steps, waves
    from pcsdash.changes.models import Step
    from pcsdash.fleet.accounts import add_account
    from pcsdash.fleet.sync import sync_all
    from tests.support.api import Api

    def call(method, path, body=None):
        response = getattr(api, method)(path, body)
        assert response.status_code < 300, (path, response.content)
        return response.json()

    def poll_steps(change):
        waves.release(change)
        released = Step.objects.filter(change=change, due_at__isnull=False)
        released.update(due_at=timezone.now())
        for pk in list(released.values_list("pk", flat=True)):
            steps.advance(pk)

    clusters = [sandbox.add_cluster(f"c{n}", settings={"Prolog": f"/opt/c{n}.sh"}) for n in range(5)]
    sandbox.add_queue(clusters[0], "batch", [sandbox.add_node_group(clusters[0], "compute")])
    add_account("research", [DEFAULT_REGION], actor="admin", writable=True)
    api = Api(create_token(add_user("admin", Role.ADMIN, [None], by=None), actor="admin"))
    assert not sync_all(full=True)

    # The canary succeeds. Of the next wave, AWS answers one call and the other's reply is lost.
    sandbox.behaviour.transition_seconds = None
    plan = {"targets": clusters, "patch": FILTER_ON, "reason": "Require an account on every job"}
    rollout = call("post", "changes", plan)["id"]
    call("post", f"changes/{rollout}/apply", {"acknowledge": True, "wave_size": 2})
    poll_steps(rollout)
    sandbox.settle()
    poll_steps(rollout)
    sandbox.inject("dropped_reply", "UpdateCluster", arn=clusters[2], times=1)
    poll_steps(rollout)
    states = [step["state"] for step in call("get", f"changes/{rollout}")["steps"]]
    assert states == ["succeeded", "running", "running", "pending", "pending"], states

    sandbox.settle()  # AWS finishes while pcsdash is down for its upgrade.
    return {
        "token": api.token,
        "rollout": rollout,
        "rest": {path: api.client.get(f"/api/v1/{path}").json() for path in PAGES},
        "aws": [sandbox.document(arn) | {"tags": sandbox.tags(arn)} for arn in sandbox.arns()],
    }


def main(database):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sandbox = stack.enter_context(Sandbox())
        isolate(folder / "data")
        os.environ.update(sandbox.environment(), DJANGO_SETTINGS_MODULE="pcsdash.settings")
        os.environ.update(PCSDASH_ALLOWED_HOSTS="testserver", PCSDASH_END_OF_LIFE="25.11=2999-01-01")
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
