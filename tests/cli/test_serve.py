import json
import re
import socket
import sqlite3
from contextlib import closing

import pytest
import requests

from pcsdash.cli.web_server import WebServer
from tests.support.programs import free_port, is_alive, run_pcsdash, wait_for


def rows(file, query):
    with closing(sqlite3.connect(file, timeout=30)) as database:
        return database.execute(query).fetchall()


def test_up_syncs_on_the_embedded_default_and_ends_whole_when_a_process_dies(launch, sandbox, data_dir):
    sandbox.add_cluster("genomics")
    port = free_port()
    up = launch("up", "--port", port, until="Ctrl-C", PCSDASH_DATA_DIR=data_dir, PCSDASH_WATCH_SECONDS=0.5)
    [first_admin_link] = re.findall(rf"http://127.0.0.1:{port}/\S+", up.output)
    assert 'type="password"' in requests.get(first_admin_link).text
    assert requests.get(f"http://127.0.0.1:{port}/?q={'x' * 9000}").status_code == 414

    # Another terminal knows neither the port nor that anything runs.
    added = run_pcsdash("user", "add", "viewer", "--role", "viewer", PCSDASH_DATA_DIR=data_dir)
    assert f"http://127.0.0.1:{port}/" in added.stdout
    run_pcsdash("account", "add", "research", "--region", "us-east-1", PCSDASH_DATA_DIR=data_dir)
    database, broker = data_dir / "pcsdash.sqlite3", data_dir / "broker.sqlite3"
    up.wait_for(lambda: rows(database, "SELECT name FROM fleet_resource") == [("genomics",)], "a sync")
    up.wait_for(lambda: len(rows(database, "SELECT * FROM fleet_pulse")) == 2, "a heartbeat on each queue")
    assert rows(broker, "SELECT id FROM kombu_message WHERE NOT visible") == []
    assert list(data_dir.glob("beat-schedule*"))

    family = up.family()
    next(process for process in family if "beat" in process.cmdline()).kill()
    assert up.popen.wait(120) == 1
    assert up.output.endswith("`pcsdash beat` was killed by signal 9, so the rest was stopped.\n")
    assert not any(map(is_alive, family))


def test_an_idle_connection_outlasts_a_load_balancers_minute():
    with socket.socket() as listener:
        descriptor = listener.fileno()
        server = WebServer(listener, 1)
    socket.close(descriptor)
    assert server.cfg.keepalive > 60


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_no_process_outlives_the_worker(launch, data_dir, ending):
    worker = launch("worker", PCSDASH_DATA_DIR=data_dir)
    worker.wait_for(lambda: len(worker.family()) == 3, "a process for each queue")
    family = worker.family()
    getattr(worker.popen, ending)()
    wait_for(lambda: not any(map(is_alive, family)), "its processes to end")


def test_a_step_does_not_wait_behind_syncs_that_hold_every_thread(stack, sandbox):
    cluster = sandbox.add_cluster("genomics")
    stack.run("account", "add", "research", "--region", "us-east-1", "--writable")
    stack.run("user", "add", "admin", "--role", "admin")
    api = stack.api("admin")
    wait_for(lambda: api("GET", "resources").json()["items"], "a sync")

    regions = ["us-east-2", "us-west-2", "eu-west-1", "eu-west-2", "eu-north-1", "eu-central-1"]
    role = ["--role-arn", sandbox.role_arn("222222222222")]
    sandbox.inject("hang", "ListClusters", account="222222222222")
    stack.run("account", "add", "slow", *role, *(f"--region={region}" for region in regions))
    stuck = "SELECT 1 FROM fleet_location WHERE account_id = '222222222222' AND lease IS NOT NULL"
    wait_for(lambda: len(stack.sql(stuck)) == len(regions), "every background thread to hang")

    body = {"targets": [cluster], "patch": {"tags": {"team": "genomics"}}, "reason": "Billing"}
    change = api("POST", "changes", body).json()["id"]
    assert api("POST", f"changes/{change}/apply", {"acknowledge": True}).ok
    wait_for(lambda: api("GET", f"changes/{change}").json()["state"] == "succeeded", "the change")
    assert (
        stack.sql("SELECT 1 FROM fleet_location WHERE account_id = '222222222222' AND tried_at > '2000-1-1'")
        == []
    )

    logged = [json.loads(line) for line in stack.worker.output.splitlines()]
    assert "resource.changed" in [line["event"]["action"] for line in logged if "event" in line]


def test_a_broker_that_is_frozen_or_down_holds_up_no_request_and_loses_no_work(stack, sandbox):
    clusters = [sandbox.add_cluster(name) for name in ("genomics", "cryo-em")]
    stack.run("account", "add", "research", "--region", "us-east-1", "--writable")
    stack.run("user", "add", "admin", "--role", "admin")
    api = stack.api("admin")
    wait_for(lambda: len(api("GET", "resources").json()["items"]) == 2, "a sync")

    [redis] = stack.redis.family()
    for cluster, break_broker in zip(clusters, (redis.suspend, stack.redis.kill), strict=True):
        break_broker()
        body = {"targets": [cluster], "patch": {"tags": {"env": "prod"}}, "reason": "Billing"}
        change = api("POST", "changes", body).json()["id"]
        assert api("POST", f"changes/{change}/apply", {"acknowledge": True}).ok

    stack.redis.start()
    wait_for(lambda: all(sandbox.tags(cluster) == {"env": "prod"} for cluster in clusters), "both changes")

    stack.worker.kill()
    stack.sql("DELETE FROM fleet_pulse")
    assert stack.run("doctor", "worker", "beat", check=False).stderr.endswith("wrong with: worker.\n")
