"""Problems in pages and the API: acknowledging, muting, what came before, exports and the version view."""

import csv
import io
from datetime import timedelta

import pytest
from django.db.models import Q
from django.template import Context, Template
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.changes import actions, planning
from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.incidents import incidents_in
from pcsdash.fleet.models import Problem, Resource
from pcsdash.fleet.problems import Finding, reconcile, resolve_all
from tests.support.calendar import end_of_life
from tests.support.pages import words

NOTE = '=HYPERLINK("x") <b>it\'s</b> {{ 7 }}'


@pytest.fixture
def cluster(sandbox, account, sync):
    arn = sandbox.add_cluster("genomics", status="UPDATE_FAILED")
    sync()
    return arn


@pytest.fixture
def problem(cluster):
    return Problem.objects.get()


@pytest.fixture
def recur(sandbox, cluster, sync):
    def clear_and_return():
        for status in ("ACTIVE", "UPDATE_FAILED"):
            sandbox.edit(cluster, status=status)
            sync()
        return Problem.objects.open().get()

    return clear_and_return


def in_days(days):
    return (timezone.now() + timedelta(days=days)).isoformat()


def test_an_acknowledged_problem_stays_in_sight_and_starts_afresh(problem, operator, client_for, recur):
    client = client_for(operator)
    page = client.post(f"/problems/{problem.pk}/acknowledge/", {"note": NOTE}, follow=True)
    assert "Acknowledged by operator" in words(page)
    assert NOTE in words(page)
    assert "acknowledged by operator" in words(client.get("/"))
    event = Event.objects.get(action="problem.acknowledged")
    assert (event.actor, event.name, event.detail["note"]) == ("operator", "genomics", NOTE)

    assert recur().acknowledged_by == ""
    late = client.post(f"/problems/{problem.pk}/acknowledge/", {"note": "too late"})
    assert late.status_code == 422
    assert "already cleared" in words(late)
    assert 'value="too late"' in late.text


def test_a_mute_hides_later_occurrences_until_it_is_lifted(problem, operator, client_for, recur):
    client = client_for(operator)
    assert client.post(f"/problems/{problem.pk}/mute/", {"hours": 24, "note": " "}).status_code == 422
    client.post(f"/problems/{problem.pk}/mute/", {"hours": 24, "note": NOTE})
    again = recur()
    assert f"/problems/{again.pk}/" not in client.get("/").text
    assert "muted by operator" in words(client.get("/problems/?state=muted"))
    assert NOTE in words(client.get(f"/problems/{again.pk}/"))

    client.post(f"/problems/{again.pk}/unmute/")
    assert f"/problems/{again.pk}/" in client.get("/").text
    assert not recur().is_muted
    assert (
        Event.objects.filter(action__in=["problem.muted", "problem.unmuted"], actor="operator").count() == 2
    )


def test_a_shorter_mute_replaces_a_longer_one(problem, operator, api_for, recur, monkeypatch):
    api = api_for(operator)
    api.post(f"problems/{problem.pk}/mute", until=in_days(30), note="long")
    muted = api.post(f"problems/{recur().pk}/mute", until=in_days(1), note="short").json()
    assert (muted["muted"], muted["muted_by"], muted["mute_note"]) == (True, "operator", "short")
    assert api.get("problems", state="open", muted=False).json()["items"] == []

    later = timezone.now() + timedelta(days=2)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert not Problem.objects.muted().exists()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"until": "2020-01-01T00:00:00Z", "note": "x"}, "in the future"),
        ({"until": "9999-12-31T23:59:59-12:00", "note": "x"}, "within 365 days"),
        ({"until": "2030-01-01T00:00:00", "note": "x"}, "timezone"),
        ({"note": ""}, "note is required"),
        ({"note": "x" * 1001}, "at most 1000"),
    ],
)
def test_a_bad_mute_is_refused_with_its_cause(problem, operator, api_for, body, cause):
    reply = api_for(operator).post(f"problems/{problem.pk}/mute", {"until": in_days(1)} | body)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]
    assert not Problem.objects.muted().exists()


def test_triage_needs_an_operator_of_that_account(
    problem, account, other_account, make_user, api_for, client_for
):
    user = make_user("mixed", "viewer", account)
    user.grants.create(role="operator", account=other_account)
    assert "Mute" not in words(client_for(user).get(f"/problems/{problem.pk}/"))
    for verb, body in {"acknowledge": {}, "mute": {"until": in_days(1), "note": "x"}, "unmute": {}}.items():
        assert api_for(user).post(f"problems/{problem.pk}/{verb}", body).status_code == 403


def test_only_an_admin_mutes_a_problem_of_pcsdash_itself(operator, admin, api_for):
    reconcile("audit", None, [Finding("AuditChainBroken", "Event 3 was altered.")])
    path, body = f"problems/{Problem.objects.get().pk}/mute", {"until": in_days(1), "note": "x"}
    assert api_for(operator).post(path, body).status_code == 403
    assert api_for(admin).post(path, body).status_code == 200


def test_a_problem_shows_the_changes_just_before_it(
    sandbox, account, sync, work, operator, client_for, api_for
):
    cluster, other = sandbox.add_cluster("genomics"), sandbox.add_cluster("other")
    group = sandbox.add_node_group(cluster, "compute")
    sync()
    sandbox.edit(group, scaling=(0, 9))
    sandbox.edit(other, settings={"Prolog": "/elsewhere.sh"})
    sync(full=True)
    message = "The Slurm custom settings of the cluster might be incompatible."
    sandbox.fail_next_update(cluster, message=message)
    patch = {"slurmConfiguration": {"slurmCustomSettings": {"Prolog": "/culprit.sh"}}}
    change = planning.plan_update(operator, {Resource.objects.get(arn=cluster): patch}, "Try it")
    actions.apply(operator, change, acknowledge=True)
    work()
    sandbox.edit(group, settings={"Weight": "7"})
    sync(full=True)

    problem, api = Problem.objects.get(message=message), api_for(operator)
    before = api.get(f"problems/{problem.pk}/changes").json()["items"]
    assert [(each["action"], each["arn"]) for each in before] == [
        ("step.failed", cluster),
        ("resource.changed_outside", group),
    ]
    assert "scheduler logs" in api.get(f"problems/{problem.pk}").json()["known_error"]["fix"]
    page = client_for(operator).get(f"/problems/{problem.pk}/")
    assert "/culprit.sh" in words(page)
    assert f'href="/changes/{change.pk}/"' in page.text
    assert "slurm-custom-settings-troubleshooting.html" in page.text


def test_a_change_read_together_with_the_failure_counts_as_before_it(
    sandbox, account, sync, viewer, client_for
):
    cluster = sandbox.add_cluster("genomics")
    sync()
    sandbox.edit(cluster, settings={"Prolog": "/culprit.sh"}, status="UPDATE_FAILED")
    sync()
    assert "/culprit.sh" in words(client_for(viewer).get(f"/problems/{Problem.objects.get().pk}/"))


def test_any_page_can_explain_a_known_error():
    template = Template("{% load problems %}{% cause_and_fix error %}")
    assert "higher quota" in template.render(Context({"error": "ServiceQuotaExceededException: No room."}))
    assert template.render(Context({"error": "Something new"})).strip() == ""


def test_the_list_exports_what_its_filters_pass(
    sandbox, problem, sync, operator, outsider, client_for, api_for
):
    sandbox.add_cluster("stopped", status="SUSPENDED")
    sync()
    api_for(operator).post(f"problems/{problem.pk}/acknowledge", note=NOTE)

    def rows(user, query):
        text = client_for(user).get(f"/problems/?format=csv&{query}").getvalue().decode("utf-8-sig")
        return list(csv.DictReader(io.StringIO(text)))

    [row] = rows(operator, "code=UPDATE_FAILED")
    assert (row["Name"], row["Account"], row["Note"]) == ("genomics", "research", f"'{NOTE}")
    assert len(rows(operator, "")) == 2
    assert rows(outsider, "") == []
    assert Event.objects.filter(action="export.made").count() == 3


def test_the_fleet_by_version(sandbox, account, outsider, viewer, sync, settings, client_for, api_for):
    settings.END_OF_LIFE = end_of_life({"23.11": -900, "24.05": -500, "24.11": -10})
    sandbox.add_cluster("old", version="24.11")
    sandbox.add_cluster("odd", version="31.05")
    sandbox.add_cluster("theirs", version="24.11", account=outsider.grants.get().account_id)
    sync()
    evaluate_all()

    rows = {row["version"]: row for row in api_for(viewer).get("versions").json()["items"]}
    assert "23.11" not in rows
    assert (rows["24.11"]["support"], rows["24.11"]["accounts"]) == (
        "grace",
        {"engineering": 1, "research": 1},
    )
    assert rows["24.11"]["upgrades_to"] == ["25.05", "25.11", "26.05"]
    assert (rows["31.05"]["support"], rows["25.11"]["clusters"]) == ("unknown", 0)

    page = words(client_for(outsider).get("/versions/"))
    assert (
        f"24.11 Past end of life 1 cluster 1 in engineering {settings.END_OF_LIFE['24.11']} (overridden)"
        in page
    )
    assert "31.05" not in page
    assert b'"24.11","Past end of life",2,' in client_for(viewer).get("/versions/?format=csv").getvalue()


def test_a_second_acknowledgement_keeps_the_first(sandbox, account, sync, api_for, operator, second_operator):
    sandbox.add_cluster("astro", status="UPDATE_FAILED")
    sync()
    path = f"problems/{Problem.objects.get(code='UPDATE_FAILED').pk}/acknowledge"
    api_for(operator).post(path, note="Case 12 is open")
    api_for(second_operator).post(path)
    both = api_for(second_operator).post(path, note="Also asked networking").json()
    assert both["acknowledged_by"] == "operator"
    assert both["note"] == "Case 12 is open\nsecond_operator: Also asked networking"


def test_a_problem_that_was_closed_is_not_shown_as_resolved(problem, client_for, api_for, viewer):
    resolve_all(Q(pk=problem.pk))
    text = words(client_for(viewer).get(f"/problems/{problem.pk}/"))
    assert "as pcsdash no longer checks it. It may not have cleared." in text
    assert "Resolved" not in text
    listed = words(client_for(viewer).get("/problems/?state=resolved"))
    assert "closed just now, as pcsdash no longer checks it" in listed
    assert "resolved just now" not in listed
    assert api_for(viewer).get("problems?state=resolved").json()["items"][0]["closed_because"] == (
        "pcsdash no longer checks it"
    )


def test_a_problem_in_a_list_leads_with_a_sentence(sandbox, account, sync, client_for, viewer):
    sandbox.add_cluster("astro", status="UPDATE_FAILED")
    sync()
    assert "Cluster astro failed to update UPDATE_FAILED" in words(client_for(viewer).get("/problems/"))


def test_an_incident_was_first_seen_with_its_earliest_problem(sandbox, cluster, sync):
    sandbox.edit(cluster, errorInfo=[{"code": "Oops", "message": "It broke."}])
    sync(full=True)
    whole_second = timezone.now().replace(microsecond=0)
    Problem.objects.update(first_seen=whole_second + timedelta(milliseconds=500))
    Problem.objects.filter(code="Oops").update(first_seen=whole_second)
    assert [each.first_seen for each in incidents_in(Problem.objects.all())] == [whole_second]
