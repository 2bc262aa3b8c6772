"""Data that the release (commit 69f7640) stored opens whole, verifies, and its unfinished work finishes.

The test uses only commands and REST, so it holds however the code behind them changes.
`make_released_data.py` shows what the archives hold. Never edit them.
"""

import hashlib
import json
import tarfile
from datetime import datetime
from pathlib import Path

import pytest
import requests

from tests.support.programs import PCSDASH, ROOT, Process, command_environment, free_port, run_pcsdash
from tests.support.servers import running_postgres
from tests.support.stack import serves

RELEASED = Path(__file__).parent / "released_data"
# Worded when they are asked for, not stored, so they may improve.
WORDING = {"advice", "known_error", "obstacle"}


class Installation:
    """Today's code on an archive's data."""

    def __init__(self, folder):
        self.folder, self.port, self.processes = folder, free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"
        self.facts = json.loads((folder / "facts.json").read_text())
        self.variables = {
            "PCSDASH_DATA_DIR": folder / "data",
            "PCSDASH_END_OF_LIFE": "25.11=2999-01-01",
            "PCSDASH_WATCH_SECONDS": 0.5,
            "PCSDASH_SYNC_SECONDS": 3,
        }

    def run(self, *arguments):
        result = run_pcsdash(*arguments, **self.variables)
        assert result.returncode == 0, result.stdout + result.stderr

    def start(self, *arguments, **options):
        log = self.folder / f"{len(self.processes)}.log"
        environment = command_environment(**self.variables)
        self.processes.append(Process([*PCSDASH, *arguments], log, env=environment, **options))
        return self.processes[-1].start()

    def request(self, method, path, token="admin", **body):
        headers = {"Authorization": f"Bearer {self.facts['tokens'][token]}"}
        url = f"{self.url}/api/v1/{path}"
        return requests.request(method, url, json=body or None, headers=headers, timeout=60)

    def get(self, path, token="admin"):
        return _answer(self.request("GET", path, token))

    def post(self, path, **body):
        return _answer(self.request("POST", path, **body))

    def close(self):
        for process in self.processes:
            process.kill()
            print(f"--- {process.command[3:]}\n{process.output[-6000:]}")


def _answer(response):
    assert response.ok, f"{response.url}: {response.text}"
    return response.json()


@pytest.fixture
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def installation(request, sandbox, tmp_path):
    with tarfile.open(RELEASED / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    installation = Installation(tmp_path)
    if request.param == "postgres":
        server = request.getfixturevalue("postgres")
        server.sql((tmp_path / "dump.sql").read_text())
        installation.variables["DATABASE_URL"] = server.url()
        installation.run("migrate")  # SQLite needs no such step.
    seed(sandbox, installation.facts["aws"])
    yield installation
    installation.close()


def seed(sandbox, documents):
    sandbox.role_arn("444455556666")
    for document in documents:
        fields = document | {
            key: datetime.fromisoformat(document[key]) for key in ("createdAt", "modifiedAt")
        }
        arn = fields.pop("arn")
        cluster = arn.rsplit("/", 2)[0]
        if "clusterId" not in fields:
            sandbox.add_cluster(account=arn.split(":")[4], **fields)
        elif "/queue/" in arn:
            groups = [each["computeNodeGroupId"] for each in fields.pop("computeNodeGroupConfigurations")]
            sandbox.add_queue(cluster, node_groups=groups, **fields)
        else:
            sandbox.add_node_group(cluster, **fields)


def narrowed(answer, released):
    """The answer without the members that are newer than the release."""
    if isinstance(answer, dict) and isinstance(released, dict):
        return {
            key: released[key] if key in WORDING else narrowed(value, released[key])
            for key, value in answer.items()
            if key in released
        }
    if isinstance(answer, list) and isinstance(released, list) and len(answer) == len(released):
        return [narrowed(*pair) for pair in zip(answer, released, strict=True)]
    return answer


def test_released_data_opens_whole_verifies_and_its_work_finishes(installation, sandbox):
    facts, get, post = installation.facts, installation.get, installation.post
    web = ["web", "--port", installation.port, "--workers", 1]
    installation.start(*web, ready=lambda: serves(installation.url))
    for path, released in facts["rest"].items():
        assert narrowed(get(path), released) == released, path
    assert [account["name"] for account in get("accounts", token="operator")["items"]] == ["engineering"]
    assert installation.request("GET", "accounts", token="revoked").status_code == 401
    rollout = get(f"changes/{facts['rollout']}")["steps"]
    assert [step["state"] for step in rollout] == ["succeeded", "running", "running", "pending", "pending"]
    outside_changes = get("events?action=resource.changed_outside")

    installation.start("beat")
    worker = installation.start("worker")

    def finish(change):
        worker.wait_for(lambda: get(f"changes/{change}")["ended_at"], f"change {change} to end")
        ended = get(f"changes/{change}")
        assert ended["state"] == "succeeded", ended
        assert {step["state"] for step in ended["steps"]} == {"succeeded"}
        return ended["steps"][0]["arn"]

    # The rollout: only its pending steps are sent, and every cluster keeps its other setting.
    finish(facts["rollout"])
    written = sorted(call.params["clusterIdentifier"] for call in sandbox.writes)
    assert written == sorted(step["arn"].rpartition("/")[2] for step in rollout[3:])
    for step in rollout:
        expected = {"Prolog": f"/opt/{step['name']}.sh", "CliFilterPlugins": "cli_filter/lua"}
        assert dict(sandbox.settings(step["arn"])) == expected

    # The change that awaited approval, the checklist's saved sizes, and the schedule that was due.
    post(f"changes/{facts['awaiting_approval']}/approve")
    restore = post("checklists/1/restore")["id"]
    post(f"changes/{restore}/apply", acknowledge=True)
    assert sandbox.document(finish(restore))["scalingConfiguration"]["maxInstanceCount"] == 6
    approved = sandbox.document(finish(facts["awaiting_approval"]))
    assert approved["slurmConfiguration"]["scaleDownIdleTimeInSeconds"] == 300
    worker.wait_for(
        lambda: any(each["schedule_id"] and each["state"] == "ready" for each in get("reports")["items"]),
        "the scheduled report",
    )

    def last_syncs():
        return {place["synced_at"] for each in get("accounts")["items"] for place in each["locations"]}

    earlier = last_syncs()
    post("sync")
    worker.wait_for(lambda: last_syncs().isdisjoint(earlier), "a sync of each account")
    assert get("events?action=resource.changed_outside") == outside_changes
    installation.run("audit", "verify")


def test_the_released_migrations_are_unchanged():
    lines = (RELEASED / "migrations.sha256").read_text().splitlines()
    released = {path: digest for digest, path in map(str.split, lines)}
    assert {path: hashlib.sha256((ROOT / path).read_bytes()).hexdigest() for path in released} == released
