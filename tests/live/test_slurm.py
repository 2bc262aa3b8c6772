import base64
import json
import logging
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import jsonschema
import jwt
import pytest
import requests
from django.apps import apps
from django.urls import reverse
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.aws.errors import AwsError
from pcsdash.aws.slurmrest import SlurmRest
from pcsdash.live.jobs import jobs_on
from pcsdash.live.models import Survey
from pcsdash.settings.logs import configuration
from tests.live.slurm_schema import LISTINGS
from tests.support.pages import page_of, words
from tests.support.programs import NOBODY_LISTENS

KEY = b"k" * 64


@pytest.fixture
def busy(fleet, sandbox):
    sandbox.add_jobs(fleet.queue, 3)
    sandbox.add_jobs(fleet.queue, 2, reason="Dependency")
    sandbox.drain_node(fleet.compute, "Bad <DIMM>")


@pytest.fixture
def server():
    """Answers each GET with `server.answer(path, token)`: a status and a body. It keeps the tokens."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.tokens.append(self.headers["X-SLURM-USER-TOKEN"])
            status, body = httpd.answer(self.path, httpd.tokens[-1])
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.tokens, httpd.rest = [], SlurmRest("127.0.0.1", str(httpd.server_port), KEY)
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield httpd
        httpd.shutdown()


def point_at(fleet, port):
    cluster = fleet.row(fleet.cluster)
    cluster.document["endpoints"][-1]["port"] = str(port)
    cluster.save()


def test_it_is_off_until_an_admin_turns_it_on_and_that_is_an_event(
    fleet, busy, live, sandbox, account, client_for, admin, survey
):
    client = client_for(admin)
    form = {"name": account.name, "method": "default", "regions": ["us-east-1"], "writable": "on"}
    assert live()["readings"]["slurm"]["state"] == "off"
    assert sandbox.count("GetSecretValue") == 0

    assert (
        client.post(reverse("account-edit", args=[account.pk]), form | {"slurm_view": "on"}).status_code
        == 302
    )
    event = Event.objects.get(action="account.changed")
    assert (event.actor, [(row["path"], row["after"]) for row in event.diff]) == (
        "admin",
        [(["slurm_view"], True)],
    )
    live()
    page = words(client.get(page_of(fleet.cluster, "jobs")))
    assert "batch 3 2 Dependency 2" in page
    assert "compute-1 Drain Bad <DIMM>" in page
    summary = words(client.get(page_of(fleet.cluster)))
    assert "1 out of service: compute-1" in summary
    assert "3 running, 2 pending" in summary
    assert "3 running 2 pending" in words(client.get(page_of(fleet.queue)))

    client.post(reverse("account-edit", args=[account.pk]), form)
    assert "Bad <DIMM>" not in words(client.get(page_of(fleet.cluster, "jobs")))
    survey(again=True)
    assert (sandbox.count("GetSecretValue"), Survey.objects.filter(topic="slurm").count()) == (1, 0)


def test_the_api_version_is_asked_for_once_and_again_when_it_goes(slurm_view, live, sandbox):
    sandbox.behaviour.slurm_api_versions = ("v0.0.9", "v0.0.44", "v0.0.43")
    assert [live()["slurm"]["api_version"] for _ in range(2)] == ["v0.0.44"] * 2
    assert sandbox.count("SlurmOpenApi") == 1
    sandbox.behaviour.slurm_api_versions = ("v0.0.45",)
    assert live()["readings"]["slurm"]["state"] == "failed"
    assert live()["slurm"]["api_version"] == "v0.0.45"


def test_jobs_that_slurm_would_hide_are_not_shown_as_none(fleet, slurm_view, live, sandbox, sync):
    sandbox.edit(fleet.cluster, settings={"PrivateData": "usage,Jobs"})
    sync(full=True)
    assert "PrivateData hides jobs" in live()["readings"]["slurm"]["error"]


def test_the_key_and_its_tokens_are_never_stored_or_logged(
    fleet, slurm_view, busy, live, sandbox, server, caplog
):
    for name, options in configuration("json", "debug")["loggers"].items():
        caplog.set_level(options.get("level", "DEBUG"), name)
    caplog.set_level(logging.DEBUG)
    server.answer = lambda path, token: (401, {"errors": [{"error": f"Rejected {token}"}]})
    seen = []
    for port in (None, server.server_port, NOBODY_LISTENS):
        if port:
            point_at(fleet, port)
        seen += [live(), *(list(model._base_manager.values()) for model in apps.get_models())]
    kept, key = str(seen) + caplog.text, sandbox.cluster_key(fleet.cluster)
    assert all(said in kept for said in ("Bad <DIMM>", "Rejected (token)", "security group must let them in"))
    [token] = server.tokens
    # Every token starts with the same header.
    for secret in (base64.b64encode(key).decode(), key.hex(), str(key), token.partition(".")[0]):
        assert secret not in kept
    claims = jwt.decode(token, key, ["HS256"], options={"verify_exp": False})
    assert (claims["exp"] - claims["iat"], claims["uid"]) == (60, 65534)


@pytest.mark.parametrize(
    "answer",
    [
        (200, b"<html>"),
        (200, []),
        (200, {"nodes": []}),
        (200, {"jobs": [1]}),
        (200, {"jobs": [], "errors": [{"error": "Unable to contact slurm controller"}]}),
        (200, b"[" * 100_000),
        (302, {"jobs": []}),
    ],
    ids=range(7),
)
def test_a_strange_reply_is_an_error_and_never_an_empty_cluster(server, answer):
    server.answer = lambda path, token: answer
    with pytest.raises(AwsError):
        server.rest.jobs("v0.0.43")
    assert len(server.tokens) == 1


def test_the_sandbox_answers_in_the_published_shapes(fleet, busy, sandbox):
    port = sandbox.document(fleet.cluster)["endpoints"][-1]["port"]
    token = SlurmRest("127.0.0.1", port, sandbox.cluster_key(fleet.cluster))._token()
    for name, schema in LISTINGS.items():
        url = f"http://127.0.0.1:{port}/slurm/v0.0.43/{name}"
        rows = requests.get(url, headers={"X-SLURM-USER-TOKEN": token}, timeout=60).json()[name]
        assert rows
        jsonschema.validate(rows, schema)


def test_replies_in_the_published_shapes_are_counted(fleet, slurm_view, live, server):
    replies = {
        "jobs": [
            {"job_state": ["RUNNING", "CONFIGURING"], "partition": "a", "nodes": "gpu-h100-[1-3,7],gpu-2"},
            {"job_state": ["RUNNING"], "partition": "a", "nodes": "gpu-1,gpu-3"},
            {"job_state": ["PENDING", "REQUEUED"], "partition": "a,b", "state_reason": "BeginTime"},
            {"job_state": ["COMPLETED"], "partition": "a", "nodes": "gpu-1"},
        ],
        "nodes": [
            {"name": "gpu-1", "state": ["MIXED", "CLOUD"]},
            {"name": "gpu-2", "state": ["ALLOCATED", "CLOUD", "POWERING_UP"]},
            {"name": "gpu-4", "state": ["IDLE", "CLOUD", "POWERED_DOWN"]},
            {"name": "gpu-5", "state": ["DOWN", "INVALID_REG"], "reason": "Low\0 sockets"},
        ],
    }
    for name, schema in LISTINGS.items():
        jsonschema.validate(replies[name], schema)
    server.answer = lambda path, token: (200, {"paths": {"/slurm/v0.0.44/jobs/": {}}, **replies})
    point_at(fleet, server.server_port)
    seen = live()["slurm"]
    assert (seen["running"], seen["pending"], seen["groups"]) == (2, 1, {"gpu-h100": 1, "gpu": 2})
    assert [(queue["name"], queue["running"], queue["pending"]) for queue in seen["queues"]] == [
        ("a", 2, 1),
        ("b", 0, 1),
    ]
    assert seen["node_states"] == {"busy": 1, "starting": 1, "powered down": 1, "out of service": 1}


def test_a_preview_that_can_harm_jobs_says_how_many_run_there(
    fleet, slurm_view, busy, api_for, client_for, operator, survey
):
    api = api_for(operator)

    def plan(patch):
        return api.post("changes", targets=[fleet.compute, fleet.login], patch=patch, reason="Why").json()[
            "id"
        ]

    def running(change):
        return {row["name"]: row["running"] for row in api.get(f"changes/{change}/jobs").json()["items"]}

    harmful = plan({"scalingConfiguration": {"minInstanceCount": 0, "maxInstanceCount": 0}})
    assert running(harmful) == {"compute": None, "login": None}
    survey()
    assert running(harmful) == {"compute": 3, "login": 0}
    assert "genomics / compute: 3 jobs running" in words(client_for(operator).get(f"/changes/{harmful}/"))
    assert running(plan({"tags": {"a": "b"}})) == {}
    Survey.objects.update(read_at=timezone.now() - timedelta(hours=1))
    assert running(harmful) == {"compute": None, "login": None}


@pytest.mark.parametrize(
    ("nodes", "partition", "expected"),
    [
        ("compute-[1-2,4],login-1", "batch", [1, 1]),
        ("login-1", "batch", [0, 1]),
        ("compute1", "batch", [None, 1]),
        ("login-1,batch-dy-compute-[1-2]", "batch", [None, 1]),
        ("", "batch", [None, 1]),
        ("compute-1", "other", [1, None]),
    ],
)
def test_jobs_that_cannot_be_placed_make_a_count_unknown_and_not_zero(
    fleet, slurm_view, server, survey, nodes, partition, expected
):
    job = {"job_state": ["RUNNING"], "partition": partition, "nodes": nodes}
    server.answer = lambda *_: (200, {"paths": {"/slurm/v0.0.44/jobs/": {}}, "jobs": [job], "nodes": []})
    point_at(fleet, server.server_port)
    targets = [fleet.row(arn) for arn in (fleet.compute, fleet.queue, fleet.cluster)]
    jobs_on(targets, ask=True)
    survey(topics=["slurm"])
    rows = jobs_on(targets)
    assert [row.running for row in rows] == [*expected, 1]
    assert all(("cluster has 1 running" in row.reading.error) == (row.running is None) for row in rows)
