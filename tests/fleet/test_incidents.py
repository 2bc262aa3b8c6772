from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.models import Location, Problem, Resource
from pcsdash.fleet.problems import Finding, reconcile
from tests.support.calendar import end_of_life
from tests.support.pages import page_of, words

ERROR = {"code": "IamInstanceProfileNotFound", "message": "Instance Profile <b>x</b> cannot be found."}


@pytest.fixture
def incidents(account, sync, api_for, viewer):
    def read(**filters):
        sync(full=True)
        evaluate_all()
        return api_for(viewer).get("incidents", **filters).json()["items"]

    return read


def report(source, *findings):
    rows = [Finding(code, text, Resource.objects.get(arn=arn), **more) for code, text, arn, more in findings]
    reconcile(source, Location.objects.get(), rows)


def test_problems_are_grouped_by_cause_and_ranked_by_harm(incidents, sandbox, settings, client_for, viewer):
    settings.END_OF_LIFE = end_of_life({"25.05": -10})
    prod = sandbox.add_cluster("prod")
    gpu = sandbox.add_node_group(prod, "gpu", status="CREATE_FAILED", errorInfo=[ERROR])
    sandbox.add_queue(prod, "train", [gpu])
    sandbox.add_node_group(prod, "cpu", status="UPDATE_FAILED")
    for number in range(5):
        sandbox.add_cluster(f"old-{number}", version="25.05")
    found = incidents()
    assert [(each["title"], each["severity"], each["harm"]) for each in found] == [
        (
            "Node group prod / gpu could not be created, so queue train can run no job",
            "error",
            "jobs_stopped",
        ),
        ("Node group prod / cpu failed to update", "error", "error"),
        ("5 clusters run Slurm 25.05, which is past its end of life", "warning", "warning"),
    ]
    assert found[0]["detail"] == ERROR["message"]
    listed = sorted(pk for each in found for pk in each["problems"])
    assert listed == sorted(Problem.objects.values_list("pk", flat=True))
    assert [len(each["problems"]) for each in incidents(q="old-3")] == [5]
    assert len(incidents(severity="error")) == 2
    for url in ("/", "/incidents/", f"/incidents/{found[0]['problems'][-1]}/", page_of(prod)):
        page = client_for(viewer).get(url)
        assert (found[0]["title"] in words(page), "<b>x" in page.text) == (True, False)


def test_a_suspended_cluster_explains_its_children(incidents, sandbox):
    cluster = sandbox.add_cluster("teaching", status="SUSPENDED", errorInfo=[ERROR | {"code": "SUSPENDED"}])
    group = sandbox.add_node_group(cluster, "compute", status="SUSPENDED", errorInfo=[ERROR])
    sandbox.add_queue(cluster, "class", [group], status="SUSPENDED")
    (incident,) = incidents()
    assert (incident["title"], len(incident["problems"])) == ("Cluster teaching is suspended", 5)


def test_the_reason_that_a_group_lacks_nodes_leads_its_incident(incidents, sandbox):
    group = sandbox.add_node_group(sandbox.add_cluster("ml"), "gpu")
    incidents()
    report("a", ("BelowMinimum", "0 of 2.", group, {}))
    report("b", ("LaunchesFailing", "No capacity for p5.48xlarge.", group, {}))
    (incident,) = incidents()
    assert incident["title"] == "Node group ml / gpu cannot launch nodes"
    assert (incident["detail"], incident["harm"]) == ("No capacity for p5.48xlarge.", "jobs_at_risk")


def test_a_code_without_a_rule_is_still_grouped_and_worded(incidents, sandbox):
    clusters = [sandbox.add_cluster(name) for name in "ab"]
    incidents()
    report("x", *(("DiskNearlyFull", "90% used.", arn, {"severity": "warning"}) for arn in clusters))
    report("y", ("FanStopped", "Its fan has stopped. Call somebody.", clusters[0], {}))
    reconcile("own", None, [Finding("AuditChainBroken", "Event 3 was altered.")])
    assert [each["title"] for each in incidents()] == [
        "Event 3 was altered",
        "Cluster a: Its fan has stopped",
        "2 clusters: disk nearly full",
    ]


def test_problems_with_no_resource_lead_with_a_sentence(incidents):
    incidents()
    reconcile("own", None, [Finding("Failed", f"Report {name} failed.", about=name) for name in "ab"])
    assert [each["title"] for each in incidents()] == ["Report a failed (and 1 more like it)"]


def test_nodes_that_fail_now_rank_above_a_newer_warning(incidents, sandbox):
    group = sandbox.add_node_group(sandbox.add_cluster("ml"), "gpu")
    incidents()
    report("a", ("LaunchesFailing", "No capacity.", group, {}))
    report("b", ("CapacityBlockEnding", "In two days.", group, {"severity": "warning"}))
    assert [each["severity"] for each in incidents()] == ["error", "warning"]


def test_an_incident_is_acknowledged_and_muted_whole(incidents, sandbox, operator, api_for, client_for):
    sandbox.add_cluster("genomics", status="UPDATE_FAILED", errorInfo=[ERROR])
    (incident,) = incidents()
    api, client, pk = api_for(operator), client_for(operator), incident["problems"][1]
    assert api.post(f"incidents/{pk}/acknowledge", note="Mine").json()["acknowledged_by"] == "operator"
    assert client.post(f"/incidents/{pk}/mute/", {"hours": 24, "note": ""}).status_code == 422
    client.post(f"/incidents/{pk}/mute/", {"hours": 24, "note": "Known"})
    assert (incidents(), len(incidents(muted="true"))) == ([], 1)
    assert Event.objects.filter(action__in=["problem.acknowledged", "problem.muted"]).count() == 4
    assert "Every open problem is muted" in words(client.get("/incidents/"))
    assert api.post(f"incidents/{pk}/unmute").status_code == 200
    assert api.post(f"incidents/{pk}/unmute").status_code == 409


def test_an_incident_across_accounts_is_cut_to_the_users_scope(
    incidents, sandbox, account, other_account, settings, outsider, api_for
):
    settings.END_OF_LIFE = end_of_life({"25.05": -10})
    sandbox.add_cluster("ours", version="25.05")
    sandbox.add_cluster("theirs", version="25.05", account=other_account.id)
    assert len(incidents()[0]["problems"]) == 2
    (seen,) = api_for(outsider).get("incidents").json()["items"]
    assert seen["title"].startswith("Cluster theirs runs")
    outsider.grants.create(role="viewer", account=account)
    body = {"until": (timezone.now() + timedelta(days=1)).isoformat(), "note": "x"}
    assert api_for(outsider).post(f"incidents/{seen['id']}/mute", body).status_code == 403
    assert not Problem.objects.muted().exists()


def test_a_user_of_one_account_sees_and_mutes_only_their_part(
    incidents, sandbox, other_account, settings, outsider, api_for, client_for
):
    settings.END_OF_LIFE = end_of_life({"25.05": -10})
    sandbox.add_cluster("classified", version="25.05")
    for name in "ab":
        sandbox.add_cluster(name, version="25.05", account=other_account.id)
    incidents()
    hidden, api = Problem.objects.get(resource__name="classified"), api_for(outsider)
    (seen,) = api.get("incidents").json()["items"]
    for url in ("/", "/incidents/", f"/incidents/{seen['id']}/", "/events/"):
        text = words(client_for(outsider).get(url))
        assert ("2 clusters run" in text, "classified" in text, "2 accounts" in text) == (True, False, False)
    assert api.get(f"incidents/{hidden.pk}").status_code == 404
    assert api.get("incidents", q="classified").json()["items"] == []
    until = (timezone.now() + timedelta(days=1)).isoformat()
    assert api.post(f"incidents/{seen['id']}/mute", until=until, note="Ours").status_code == 200
    assert [each["problems"] for each in incidents()] == [[hidden.pk]]


def test_the_list_is_paged(incidents, sandbox, api_for, viewer):
    for name in "abc":
        sandbox.add_cluster(name, status="UPDATE_FAILED")
    everything, api = incidents(), api_for(viewer)
    assert api.get("incidents", limit=2).json()["next"].endswith("cursor=2")
    assert api.get("incidents", limit=2, cursor=2).json() == {"items": everything[2:], "next": None}
    assert api.get("incidents", cursor="x").status_code == 422
