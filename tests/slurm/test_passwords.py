import pytest
from django.core import serializers
from django.urls import reverse

from pcsdash.audit.models import Event
from pcsdash.changes.models import Baseline, Change
from pcsdash.fleet.models import Resource
from pcsdash.slurm.passwords import password_in

WORD = "made-up-word"
LISTS = [
    {"slurmdbdCustomSettings": {"StoragePass": WORD}},
    {"slurmdbdCustomSettings": {" storagepass": [WORD, WORD]}},
    {"slurmdbdCustomSettings": {f"StoragePass={WORD}": "x"}},
    {"slurmdbdCustomSettings": {f"StoragePass={WORD}": None}},
    {"slurmdbdCustomSettings": {"PurgeJobAfter": f"6month\nStoragePass={WORD}"}},
    {"slurmCustomSettings": {"AccountingStoragePass": WORD}},
    {"slurmCustomSettings": {"JobCompLoc": f"https://elastic:{WORD}@search.example/jobs"}},
    {"slurmCustomSettings": {"JobCompParams": f"timeout=5,token={WORD}"}},
    {"slurmCustomSettings": {"SchedulerParameters": {"add": [f"JobCompPass={WORD}"]}}},
]


@pytest.fixture
def cluster(sandbox, account, sync):
    arn = sandbox.add_cluster("genomics")
    sync()
    return Resource.objects.get(arn=arn)


def assert_nothing_is_stored():
    assert not Change.objects.exists()
    assert not Baseline.objects.exists()
    assert WORD not in serializers.serialize("json", Event.objects.all())


def test_no_route_stores_or_repeats_a_password(cluster, admin, api_for):
    for settings in LISTS:
        patch = {"slurmConfiguration": settings}
        for route, body in (
            ("changes", {"targets": [cluster.arn], "patch": patch, "reason": "Paste"}),
            ("baselines", {"name": "b", "kind": "cluster", "patch": patch}),
        ):
            reply = api_for(admin).post(route, body)
            assert (reply.status_code, "holds a password" in reply.text) == (422, True), reply.text
            assert WORD not in reply.text
    assert_nothing_is_stored()


def test_a_refused_form_does_not_show_the_password_again(cluster, operator, client_for):
    key = "slurmConfiguration.slurmdbdCustomSettings"
    row = {key: "0", f"{key}.0.name": "StoragePass", f"{key}.0.value": WORD}

    page = client_for(operator).post(reverse("bulk-edit"), {"arn": cluster.arn, "filled": 1, **row})

    assert "StoragePass holds a password" in page.text
    assert WORD not in page.text
    assert_nothing_is_stored()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TRESBillingWeights", "License/compass=2,License/token=1"),
        ("AuthAltParameters", "max_token_lifespan=60"),
    ],
)
def test_a_name_that_only_looks_like_a_password_is_not_one(name, value):
    assert password_in(name, value) is None


@pytest.mark.parametrize("text", [f"StoragePass={WORD}", f'[{{"parameterName": "StoragePass" "{WORD}"'])
def test_a_pasted_password_is_not_shown_again_even_if_the_paste_cannot_be_read(operator, client_for, text):
    data = {"field": "list", "list": "", "list:paste": text}

    page = client_for(operator).post(reverse("setting-paste", args=["slurmdbd"]), data)

    assert "a password" in page.text
    assert WORD not in page.text
