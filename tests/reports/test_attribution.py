from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.fleet.models import Problem
from pcsdash.fleet.record import ATTEMPT
from pcsdash.reports import attribution, integrity, trail
from pcsdash.reports.models import Inquiry
from tests.support.pages import words


@pytest.fixture
def cluster(sandbox, account, sync):
    arn = sandbox.add_cluster("genomics", settings={"KillWait": "30"}, tags={"old": "tag"})
    sync()
    return arn


@pytest.fixture
def findings(sync):
    def search():
        sync(full=True)
        attribution.open_inquiries()
        Inquiry.objects.exclude(due_at=None).update(due_at=timezone.now())
        for place in attribution.places_due():
            attribution.investigate(*place)
        return list(Event.objects.filter(action="resource.attributed").order_by("id"))

    return search


@pytest.fixture
def much_later(monkeypatch):
    return lambda: monkeypatch.setattr(attribution, "PATIENCE", timedelta())


def names(finding):
    return [call["actor"].rpartition("/")[2] for call in finding.detail["calls"]]


def set_settings(sandbox, arn, **settings):
    entries = [{"parameterName": name, "parameterValue": value} for name, value in settings.items()]
    configuration = {"slurmCustomSettings": entries}
    return sandbox.client().update_cluster(
        clusterIdentifier=arn.split("/")[1], slurmConfiguration=configuration
    )


def test_an_outside_change_gets_a_name_in_a_new_event(sandbox, cluster, findings):
    reply = set_settings(sandbox, cluster, KillWait="60")
    sandbox.settle()
    (finding,) = findings()
    outside = Event.objects.get(action="resource.changed_outside")
    assert (outside.actor, attribution.finding_of(outside)) == ("unknown", finding)
    assert finding.actor.endswith(":user/operator")
    assert (finding.arn, finding.request_id) == (cluster, reply["ResponseMetadata"]["RequestId"])
    assert len(findings()) == 1
    assert integrity.verify().ok


def test_a_call_that_only_repeats_a_value_is_not_blamed(sandbox, cluster, findings):
    sandbox.edit(cluster, actor="first", settings={"KillWait": "60"})
    sandbox.edit(cluster, actor="second", settings={"KillWait": "60", "Prolog": "/opt/p.sh"})
    sandbox.edit(cluster, actor="bystander", settings={"Prolog": "/opt/p.sh", "KillWait": "60"})
    sandbox.edit(cluster, actor="tagger", tags={"new": "tag"})
    (finding,) = findings()
    assert sorted(names(finding)) == ["first", "second", "tagger", "tagger"]


def test_a_namesake_in_another_cluster_is_not_blamed(sandbox, cluster, sync, findings):
    queues = [sandbox.add_queue(parent, "batch") for parent in (cluster, sandbox.add_cluster("other"))]
    sync(full=True)
    for queue, actor in zip(queues, ("first", "second"), strict=True):
        sandbox.remove(queue, actor=actor)
    named = {finding.arn: names(finding) for finding in findings()}
    assert named == {queues[0]: ["first"], queues[1]: ["second"]}


def test_a_creation_gets_a_name(sandbox, cluster, findings):
    sandbox.add_queue(cluster, "batch", actor="maker")
    assert [names(finding) for finding in findings()] == [["maker"]]


def test_a_record_that_arrives_late_is_waited_for(sandbox, cluster, findings):
    sandbox.behaviour.trail_delay_seconds = None
    set_settings(sandbox, cluster)
    sandbox.settle()
    assert findings() == []
    sandbox.behaviour.trail_delay_seconds = 0
    assert [names(finding) for finding in findings()] == [["operator"]]


def test_our_own_write_is_not_blamed(sandbox, cluster, operator, api_for, work, sync, findings, much_later):
    api, patch = api_for(operator), {"slurmConfiguration": {"slurmCustomSettings": {"KillWait": "60"}}}
    change = api.post("changes", targets=[cluster], patch=patch, reason="Slow epilogs").json()
    api.post(f"changes/{change['id']}/apply", acknowledge=True)
    work()
    for value in ("90", "60"):
        sandbox.edit(cluster, settings={"KillWait": value})
        sync(full=True)
    much_later()
    assert [finding.actor for finding in findings()] == ["unknown", "unknown"]


def test_with_no_match_the_actor_is_unknown(sandbox, cluster, findings, much_later):
    sandbox.edit(cluster, actor="bystander", settings={"KillWait": "45"})
    sandbox.edit(cluster, settings={})
    assert findings() == []
    much_later()
    (finding,) = findings()
    assert "seen between" in finding.summary
    assert "actor unknown" in finding.summary
    assert (finding.actor, finding.summary.endswith("/bystander.")) == ("unknown", True)


def test_with_no_permission_it_says_so_at_once(sandbox, cluster, findings):
    sandbox.inject("denied", "LookupEvents")
    sandbox.edit(cluster, actor="first", settings={})
    (finding,) = findings()
    assert "actor unknown. CloudTrail could not be searched. AccessDenied" in finding.summary


def test_one_search_serves_all_of_a_regions_changes(sandbox, cluster, sync, findings):
    others = [sandbox.add_cluster(f"other-{number}") for number in range(4)]
    sync(full=True)
    for arn in others:
        sandbox.edit(arn, actor="first", settings={"KillWait": "60"})
    assert sum(names(finding) == ["first"] for finding in findings()) == 4
    updates = [call for call in sandbox.calls if "UpdateCluster" in str(call.params.get("LookupAttributes"))]
    assert len(updates) == 1


def test_a_search_that_is_cut_short_says_so(sandbox, cluster, sync, findings, much_later, monkeypatch):
    other = sandbox.add_cluster("other")
    sync(full=True)
    for arn, actor in ((cluster, "first"), (other, "second")):
        sandbox.edit(arn, actor=actor, settings={"KillWait": "60"})
    monkeypatch.setattr(trail, "_MOST_RECORDS", 2)  # the second call, and ECS's of the same name
    much_later()
    found = {finding.arn: finding for finding in findings() if "was changed" in finding.summary}
    assert names(found[other]) == ["second"]
    assert "actor unknown. Only the newest 2 UpdateCluster calls" in found[cluster].summary


def test_a_problem_shows_the_outside_update_that_failed_and_then_its_caller_and_values(
    sandbox, cluster, sync, findings, api_for, client_for, viewer
):
    sandbox.fail_next_update(cluster)
    set_settings(sandbox, cluster, KillWait="60")
    sandbox.settle()
    sync()
    problem = Problem.objects.get(code="UPDATE_FAILED")

    def attempts():
        return api_for(viewer).get(f"problems/{problem.pk}/changes").json()["items"]

    (attempt,) = attempts()
    assert (attempt["action"], attempt["actor"], attempt["diff"]) == (ATTEMPT, "unknown", [])
    findings()
    (attempt,) = attempts()
    assert attempt["actor"].endswith(":user/operator")
    assert [(edit["path"][-1], edit["before"], edit["after"]) for edit in attempt["diff"]] == [
        ("KillWait", "30", "60")
    ]
    page = words(client_for(viewer).get(f"/problems/{problem.pk}/"))
    assert "user/operator" in page
    assert "KillWait: 30 → 60" in page


def test_the_password_of_an_update_that_failed_is_not_logged(sandbox, cluster, findings):
    sandbox.fail_next_update(cluster)
    set_settings(sandbox, cluster, KillWait="30", SchedulerParameters="token=hunter2")
    sandbox.settle()
    (finding,) = findings()
    assert [(edit["path"][-1], edit["after"]) for edit in finding.diff] == [
        ("SchedulerParameters", "(hidden)")
    ]
    assert "hunter2" not in str(list(Event.objects.values()))


def test_a_call_that_sets_a_password_still_gets_a_name(sandbox, cluster, findings):
    sandbox.edit(cluster, actor="first", settings={"KillWait": "30", "JobCompLoc": "https://a:b@c.example"})
    assert [names(finding) for finding in findings()] == [["first"]]
