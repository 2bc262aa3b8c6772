import pytest
from django.http import QueryDict
from django.urls import reverse

from pcsdash.changes.models import Change
from pcsdash.pcs.kinds import Kind
from pcsdash.web.editing.patch_form import PatchForm

SETTINGS = "slurmConfiguration.slurmCustomSettings"
IDLE = "slurmConfiguration.scaleDownIdleTimeInSeconds"


@pytest.fixture
def clusters(sandbox, account, sync):
    arns = [sandbox.add_cluster(name, settings={"Prolog": "/p", "Epilog": name}) for name in ("two", "one")]
    sync()
    return arns


def test_one_patch_is_planned_over_all_targets_in_order(clusters, open_form):
    form = open_form("bulk-edit", arn=clusters)
    form.add(SETTINGS, name="KillWait", value="60")
    form.add(f"{SETTINGS}:remove", "prolog")
    form.add("tags", name="team", value="")
    form["cli_filter"], form[f"{IDLE}:mode"], form[IDLE] = "on", "set", "120"
    form["slurmConfiguration.accounting.defaultPurgeTimeInDays"] = "left alone, so never read"
    steps = form.plan().steps.all()
    assert [step.arn for step in steps] == clusters
    for step in steps:
        assert {edit.path[-1]: edit.after for edit in step.edits} == {
            "CliFilterPlugins": "cli_filter/lua",
            "KillWait": "60",
            "Prolog": None,
            "scaleDownIdleTimeInSeconds": 120,
            "team": "",
        }


def test_a_lists_post_opens_the_form_and_an_empty_patch_is_refused(clusters, open_form):
    form = open_form("bulk-edit", arn=clusters)
    assert form.client.post(reverse("bulk-edit"), {"arn": clusters}).status_code == 200
    assert form.refused().errors == {"__all__": "Choose at least one thing to change."}


def test_contradictions_and_bad_values_are_refused_at_their_fields(clusters, open_form):
    form = open_form("bulk-edit", arn=clusters)
    form.add(SETTINGS, name="KillWait", value="soon")
    form.add(f"{SETTINGS}:remove", "killwait")
    form.add(f"{SETTINGS}:remove", "CliFilterPlugins")
    form["cli_filter"], form[f"{IDLE}:mode"] = "on", "set"
    assert set(form.refused().errors) == {SETTINGS, f"{SETTINGS}:remove", "cli_filter", IDLE}


def test_targets_must_be_some_of_one_kind_and_in_scope(
    sandbox, clusters, mirrored, client_for, operator, outsider
):
    queue = mirrored(sandbox.add_queue(clusters[0], "batch"))
    url, client = reverse("bulk-edit"), client_for(operator)
    assert "these are clusters and queues" in client.post(url, {"arn": [*clusters, queue.arn]}).text
    assert "Nothing was selected" in client.post(url).text
    assert (
        client_for(outsider).post(url, {"arn": clusters, "filled": "1", "cli_filter": "on"}).status_code
        == 404
    )
    assert not Change.objects.exists()


@pytest.mark.parametrize(
    ("kind", "patch"),
    [
        (
            Kind.CLUSTER,
            {
                "slurmConfiguration": {
                    "slurmCustomSettings": {"CliFilterPlugins": None, "Prolog": ["/a", "/b"], "Epilog": None},
                    "accounting": {"mode": "NONE", "defaultPurgeTimeInDays": -1},
                    "cgroupCustomSettings": None,
                },
                "tags": {"keep": "", "drop": None},
            },
        ),
        (
            Kind.NODE_GROUP,
            {"amiId": None, "subnetIds": ["b", "a"], "scalingConfiguration": {"minInstanceCount": 0}},
        ),
        (Kind.QUEUE, {"computeNodeGroupConfigurations": []}),
    ],
)
def test_a_stored_patch_comes_back_from_an_untouched_form_as_it_was(read_form, kind, patch):
    data = QueryDict(mutable=True)
    for name, value in read_form(PatchForm(None, kind, patch)).inputs:
        data.appendlist(name, value)
    form = PatchForm(data, kind, patch)
    assert form.is_valid(), form.errors
    assert form.patch == patch


def test_entries_are_asked_for_and_survive_reopening(read_form):
    patch = {
        "subnetIds": {"add": ["subnet-00000001"], "remove": ["subnet-00000002"]},
        "slurmConfiguration": {"slurmCustomSettings": {"Features": {"add": ["a", "b"], "remove": ["c"]}}},
        "nodeLifecycleActions": {"stages": {"nodeReady": {"remove": ["mount"]}}},
    }
    data = QueryDict(mutable=True)
    for name, values in read_form(PatchForm(None, Kind.NODE_GROUP, patch)).data.items():
        data.setlist(name, values)
    form = PatchForm(data, Kind.NODE_GROUP, patch)
    assert (form.errors, form.patch) == ({}, patch)
