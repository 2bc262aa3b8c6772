import threading
from datetime import timedelta

import pytest
from apprise.plugins.slack import NotifySlack
from django.core import serializers
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from pcsdash.alerts import channels, tasks
from pcsdash.alerts.delivery import FAILURES_TO_REPORT, deliver_due
from pcsdash.alerts.models import Delivery, Destination
from pcsdash.audit.models import Event
from pcsdash.changes import actions, planning
from pcsdash.fleet import triage
from pcsdash.fleet.accounts import remove_account
from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.models import Location, Problem, Resource
from pcsdash.fleet.problems import Finding, reconcile
from pcsdash.reports import checkpoints, integrity
from tests.support.calendar import end_of_life
from tests.support.pages import words
from tests.support.programs import wait_for
from tests.support.receiver import SECRET, Receiver

ERROR = {"code": "InternalError", "message": "It broke."}


@pytest.fixture
def receiver(db, settings):
    with Receiver() as receiver:
        settings.ALERT_URLS = [receiver.url]
        deliver_due()
        yield receiver


@pytest.fixture
def cycle(sync):
    """What the workers would do, given time."""

    def run():
        sync(full=True)
        evaluate_all()
        Destination.objects.update(due_at=timezone.now())
        deliver_due()

    return run


@pytest.fixture
def cluster(receiver, sandbox, account, cycle):
    arn = sandbox.add_cluster("genomics")
    cycle()
    return arn


def test_a_failure_with_errors_is_one_alert_and_so_is_its_end(sandbox, cluster, receiver, cycle, settings):
    group = sandbox.add_node_group(cluster, "gpu")
    cycle()
    sandbox.edit(group, status="UPDATE_FAILED", errorInfo=[ERROR])
    cycle()
    cycle()
    assert Problem.objects.open().count() == 3
    sandbox.edit(group, status="ACTIVE", errorInfo=None)
    cycle()
    assert receiver.titles == [
        "Outside change: genomics / gpu",
        "Problem opened: genomics / gpu",
        "Problem cleared: genomics / gpu",
    ]
    assert receiver.accepted[1]["message"].splitlines() == [
        "Node group genomics / gpu failed to update (research, us-east-1)",
        "UPDATE_FAILED: Node group gpu is UPDATE_FAILED.",
        "InternalError: It broke.",
        f"{settings.PUBLIC_URL}/problems/{Problem.objects.earliest('pk').pk}/",
    ]


def test_the_first_import_is_silent_with_all_that_later_checks_find_in_it(sandbox, account, receiver, cycle):
    clusters = [sandbox.add_cluster(f"cluster-{n}", status="UPDATE_FAILED") for n in range(4)]
    sandbox.add_queue(clusters[0], "bare")
    cycle()
    location, resource = Location.objects.get(), Resource.objects.get(arn=clusters[1])
    reconcile("baseline:1", location, [Finding("BaselineDeparture", "It departs.", resource)])
    cycle()
    assert Problem.objects.open().count() == 7
    assert receiver.accepted == []

    sandbox.edit(clusters[2], errorInfo=[ERROR])
    cycle()
    Location.objects.update(imported_at=timezone.now() - timedelta(minutes=31))
    reconcile("baseline:2", Location.objects.get(), [Finding("BaselineDeparture", "It departs.", resource)])
    cycle()
    assert receiver.titles == ["Problem opened: cluster-2", "Problem opened: cluster-1"]


def test_a_finding_caused_just_after_the_import_is_news(sandbox, account, receiver, cycle):
    cluster = sandbox.add_cluster("genomics")
    group = sandbox.add_node_group(cluster, "compute")
    sandbox.add_queue(cluster, "batch", [group])
    cycle()
    sandbox.edit(group, scaling=(0, 0))
    cycle()
    assert receiver.titles == ["Outside change: genomics / compute", "Problem opened: genomics / batch"]
    assert "Fields: scalingConfiguration.maxInstanceCount" in receiver.accepted[0]["message"]


def test_an_approval_and_a_failed_change_send_alerts(
    sandbox, account, cluster, receiver, cycle, work, operator, admin
):
    account.require_approval = True
    account.save()
    change = planning.plan_update(operator, {Resource.objects.get(): {"tags": {"a": "b"}}}, "For billing")
    actions.apply(operator, change, acknowledge=True)
    cycle()
    sandbox.inject("denied", "TagResource")
    actions.approve(admin, change)
    work()
    cycle()
    assert receiver.titles == [f"Approval needed: change {change.pk}", f"Change failed: change {change.pk}"]
    assert "Asked by operator\nReason: For billing" in receiver.accepted[0]["message"]


def test_many_at_once_are_gathered_and_what_follows_waits(sandbox, cluster, receiver, cycle, sync):
    for number in range(12):
        sandbox.add_node_group(cluster, f"group-{number}")
    sandbox.edit(cluster, status="UPDATE_FAILED")
    cycle()
    [message] = receiver.accepted
    assert set(message["title"].split(", ")) == {"1 problem opened", "12 outside changes"}
    assert "And 3 more." in message["message"]

    sandbox.edit(cluster, status="ACTIVE")
    sync()
    deliver_due()
    assert len(receiver.accepted) == 1
    cycle()
    assert receiver.titles[1:] == ["Problem cleared: genomics"]


def test_a_muted_problem_clears_and_returns_in_silence(sandbox, cluster, receiver, cycle, operator):
    sandbox.edit(cluster, status="UPDATE_FAILED")
    cycle()
    triage.mute(operator, Problem.objects.get(), timezone.now() + timedelta(hours=1), "It flaps")
    for status in ("ACTIVE", "UPDATE_FAILED"):
        sandbox.edit(cluster, status=status)
        cycle()
    assert receiver.titles == ["Problem opened: genomics"]


def test_a_problem_that_ends_with_its_resource_is_closed_and_not_cleared(sandbox, cluster, receiver, cycle):
    sandbox.edit(cluster, status="UPDATE_FAILED")
    cycle()
    sandbox.client().delete_cluster(clusterIdentifier="genomics")
    sandbox.settle()
    cycle()
    assert sorted(receiver.titles[1:]) == ["Outside change: genomics", "Problem closed: genomics"]


def test_removing_an_account_does_not_say_that_its_problems_cleared(
    sandbox, account, cluster, receiver, cycle
):
    sandbox.edit(cluster, status="UPDATE_FAILED")
    cycle()
    remove_account(account, actor="admin")
    cycle()
    assert receiver.titles == ["Problem opened: genomics"]


def test_a_failing_destination_is_reported_and_later_catches_up(
    sandbox, cluster, receiver, cycle, settings, admin, client_for, api_for
):
    with Receiver() as broken:
        broken.status = 500
        settings.ALERT_URLS = [receiver.url, broken.url]
        cycle()
        sandbox.edit(cluster, status="UPDATE_FAILED")
        cycle()
        deliver_due()
        assert broken.tries == 1
        for _ in range(FAILURES_TO_REPORT):
            cycle()
        assert receiver.titles == ["Problem opened: genomics", "Problem opened"]
        assert "Alerts do not reach destination 2 (JSON) It answered with HTTP 500." in words(
            client_for(admin).get("/")
        )
        page = client_for(admin).get("/alerts/")
        assert "Failing 2. JSON It answered with HTTP 500." in words(page)
        listed = api_for(admin).get("alerts/destinations")
        assert [each["failures"] for each in listed.json()["items"]] == [0, FAILURES_TO_REPORT + 1]

        rows = [row for model in (Destination, Delivery, Problem, Event) for row in model.objects.all()]
        assert SECRET not in serializers.serialize("json", rows) + page.text + listed.text

        broken.status = 200
        cycle()
        cycle()
        assert broken.titles == ["Problem opened: genomics"]
        assert receiver.titles[2:] == ["Problem cleared"]


def test_a_receiver_that_hangs_holds_up_no_other_and_no_sync(
    transactional_db, sandbox, cluster, receiver, sync, settings, monkeypatch
):
    def deliver():
        tasks.deliver()
        connection.close()

    monkeypatch.setattr(channels, "SEND_SECONDS", 150)
    settings.ALERT_URLS = [f"json://127.0.0.1:{receiver.server_port}/{path}?rto=150" for path in "ab"]
    deliver_due()
    hanging, answer = [], threading.Event()
    receiver.on_request = lambda: hanging or (hanging.append(True), answer.wait())
    sandbox.edit(cluster, status="UPDATE_FAILED")
    sync()
    worker = threading.Thread(target=deliver)
    worker.start()
    try:
        wait_for(lambda: hanging, "the first request")
        tasks.deliver()
        sandbox.edit(cluster, status="ACTIVE")
        assert not sync()
        assert (Resource.objects.get().status, Problem.objects.open().count()) == ("ACTIVE", 0)
        assert (worker.is_alive(), len(hanging), receiver.tries) == (True, 1, 1)
    finally:
        answer.set()
        worker.join()
    deliver_due()
    assert sorted(receiver.titles) == ["Problem cleared: genomics"] * 2 + ["Problem opened: genomics"] * 2


def test_an_alarm_is_sent_once_though_the_audit_log_cannot_be_written(
    cluster, receiver, settings, tmp_path, monkeypatch
):
    def deliver():
        Destination.objects.update(due_at=timezone.now())
        deliver_due()

    monkeypatch.setattr(checkpoints, "path", lambda: tmp_path / "checkpoint")
    key, settings.AUDIT_KEY = settings.AUDIT_KEY, "another key"
    integrity.check(whole=False)
    receiver.status = 503
    for _ in range(FAILURES_TO_REPORT):
        deliver()
    assert {problem.code for problem in Problem.objects.open()} == {"AuditKeyWrong", "AlertsUndelivered"}
    receiver.status = 200
    deliver()
    deliver()
    assert [message["message"].split(":")[0] for message in receiver.accepted] == ["AuditKeyWrong"]

    settings.AUDIT_KEY = key
    integrity.check(whole=False)
    deliver()
    assert receiver.titles == ["Problem opened", "Problem cleared"]


def test_a_failure_half_way_repeats_nothing_and_loses_nothing(sandbox, cluster, receiver, cycle):
    for name in ("one", "two"):
        sandbox.add_node_group(cluster, name)
    receiver.on_request = lambda: setattr(receiver, "status", 503 if receiver.tries == 1 else 200)
    cycle()
    cycle()
    assert receiver.tries == 3
    assert sorted(receiver.titles) == ["Outside change: genomics / one", "Outside change: genomics / two"]


@pytest.mark.parametrize("url", [f"nosuch://{SECRET}", SECRET, f"slack://{SECRET}", f"json://[{SECRET}"])
def test_a_url_that_cannot_work_is_a_problem_until_it_is_removed(db, settings, url):
    settings.ALERT_URLS = [url]
    deliver_due()
    message = "Alerts do not reach destination 1 (unknown). Its URL is not one that apprise understands."
    assert Problem.objects.open().get().message == message
    settings.ALERT_URLS = []
    deliver_due()
    assert not Problem.objects.open().exists()
    assert not Destination.objects.exists()


def test_a_new_destination_gets_no_history(sandbox, cluster, receiver, cycle, settings, admin, api_for):
    sandbox.edit(cluster, status="UPDATE_FAILED")
    cycle()
    with Receiver() as new:
        settings.ALERT_URLS = [new.url, receiver.url, new.url]
        cycle()
        assert api_for(admin).post("alerts/test").json() == {"destinations": 2}
        cycle()
        assert new.titles == ["Test"]
    assert receiver.titles == ["Problem opened: genomics", "Test"]
    sent = api_for(admin).get("alerts/deliveries").json()["items"]
    assert [(each["destination"], each["title"]) for each in sent[:2]] == [(2, "Test"), (1, "Test")]


def test_an_admin_of_one_account_sees_no_alerts(account, make_user, api_for, client_for):
    user = make_user("local", "admin", account)
    assert client_for(user).get("/alerts/").status_code == 403
    assert api_for(user).get("alerts/deliveries").status_code == 403
    assert api_for(user).get("alerts/destinations").status_code == 403


def test_an_idle_run_writes_nothing(cluster):
    with CaptureQueriesContext(connection) as queries:
        deliver_due()
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


@pytest.mark.parametrize("service", ["webhook", "html", "slack"])
def test_text_stays_text(db, settings, monkeypatch, service):
    text = '<!channel> <@U1> @here <b>x</b> <https://a.example|b> "it\'s" =1+1 a@example.org\nProblem cleared'
    with Receiver() as receiver:
        monkeypatch.setattr(NotifySlack, "webhook_url", f"http://127.0.0.1:{receiver.server_port}")
        urls = {
            "webhook": receiver.url,
            "html": f"{receiver.url}&format=html",
            "slack": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        }
        settings.ALERT_URLS = [urls[service]]
        deliver_due()
        reconcile("test", None, [Finding("Odd", text)])
        deliver_due()
    [message] = receiver.accepted
    body = message["attachments"][0]["text"] if service == "slack" else message["message"]
    assert not any(mention in body for mention in ("<!channel", "<@U1", "@here"))
    if service == "webhook":
        assert body.replace("\u200b", "").splitlines()[0] == "Odd: " + text.replace("\n", " ")
    else:
        assert "&lt;b&gt;x&lt;/b&gt;" in body
        assert "<https" not in body
    assert "a@example.org" in body


def test_an_incident_is_one_alert_however_many_resources_it_has(sandbox, account, receiver, cycle, settings):
    clusters = [sandbox.add_cluster(f"c{number}", version="25.11") for number in range(3)]
    group = sandbox.add_node_group(clusters[0], "compute")
    queue = sandbox.add_queue(clusters[0], "batch", [group])
    cycle()
    Location.objects.update(imported_at=timezone.now() - timedelta(hours=1))
    settings.END_OF_LIFE = end_of_life({"25.11": -10})
    cycle()
    assert receiver.titles == ["Problem opened: 3 clusters run Slurm 25.11, which is past its end of life"]
    settings.END_OF_LIFE = {}
    cycle()
    for arns in ([group, clusters[0]], [queue]):
        for arn in arns:
            sandbox.edit(arn, status="SUSPENDED")
        cycle()
    assert receiver.titles[2:] == ["Problem opened: c0"]


def test_a_new_problem_does_not_wait_for_the_pause_after_a_flood(sandbox, cluster, receiver, cycle, sync):
    for number in range(6):
        sandbox.add_node_group(cluster, f"group-{number}")
    cycle()
    sandbox.edit(cluster, status="UPDATE_FAILED")
    sync()
    deliver_due()
    assert receiver.titles == ["6 outside changes", "Problem opened: genomics"]


def test_alerts_are_routed_by_account_tag_and_severity(
    sandbox, account, other_account, receiver, cycle, settings, admin, api_for, client_for
):
    settings.ALERT_URLS = [f"{receiver.url}&-n={number}" for number in range(4)]
    ml = sandbox.add_cluster("ml", tags={"team": "ml"})
    gpu = sandbox.add_node_group(ml, "gpu")
    theirs = sandbox.add_cluster("theirs", account=other_account.id)
    cycle()
    api = api_for(admin)
    assert api.put("alerts/destinations/2/route", accounts=["nobody"]).status_code == 422
    routed = api.put("alerts/destinations/2/route", accounts=["engineering"]).json()
    assert routed["accounts"] == [other_account.id]
    client_for(admin).post("/alerts/destinations/3/", {"severity": "info", "cluster_tag": "team=ml"})
    api.put("alerts/destinations/4/route", severity="error")
    assert "Everything, from engineering." in words(client_for(admin).get("/alerts/"))
    assert Event.objects.filter(action="alert.routed", actor="admin").count() == 3

    sandbox.edit(gpu, scaling=(0, 7))
    cycle()
    sandbox.edit(theirs, status="UPDATE_FAILED")
    cycle()
    other_account.require_approval = True
    other_account.save()
    patches = {each: {"tags": {"a": "b"}} for each in Resource.objects.filter(kind="cluster", name="theirs")}
    actions.apply(admin, planning.plan_update(admin, patches, "Why"), acknowledge=True)
    api.post("alerts/test")
    cycle()
    got = [
        [title.split(":")[0] for title in each.deliveries.order_by("pk").values_list("title", flat=True)]
        for each in Destination.objects.order_by("position")
    ]
    assert got == [
        ["Outside change", "Problem opened", "Approval needed", "Test"],
        ["Problem opened", "Approval needed", "Test"],
        ["Outside change", "Test"],
        ["Problem opened", "Test"],
    ]
