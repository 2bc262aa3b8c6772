import csv
import io

import pytest

from pcsdash.audit.models import Event
from pcsdash.fleet import comparison
from pcsdash.fleet.models import Resource
from tests.support.pages import queries_for, words


@pytest.fixture
def client(account, client_for, operator):
    return client_for(operator)


@pytest.fixture
def trio(account, sandbox, sync):
    arns = [
        sandbox.add_cluster("a", settings={"KillWait": "60", "Prolog": "/p"}, tags={"env": "prod"}),
        sandbox.add_cluster("b", settings={"killwait": "60", "PROLOG": "/p"}, tags={"env": "=1+1"}),
        sandbox.add_cluster("c", settings={"Prolog": "/p"}, tags={"Env": "<b>"}),
    ]
    sync()
    return arns


def lines(response):
    return {line.label: line.cells for line in response.context["lines"]}


def table(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))


def test_settings_meet_in_any_letter_case_and_the_odd_one_is_marked(client, trio):
    response = client.get("/compare/")
    assert lines(response)["KillWait"] == [("60", ""), ("60", ""), ("not set", "absent odd")]
    assert lines(response)["Prolog"] == [("/p", "")] * 3
    assert lines(response)["Scale down after"] == [("10 min", "")] * 3
    # With no value in the majority, none is odd.
    assert lines(response)["env"] == [("prod", ""), ("=1+1", ""), ("not set", "absent")]
    assert "<b>" not in response.text
    assert set(lines(client.get("/compare/?show=differences"))) == {"KillWait", "env", "Env"}


def test_the_odd_ones_are_one_click_from_being_selected(client, trio):
    odd = Resource.objects.get(name="c")
    url = f"/clusters/?select=all&ids={odd.pk}"
    assert url.replace("&", "&amp;") in client.get("/compare/").text
    assert client.get(url).context["page"].items == [odd]


def test_tags_that_could_not_be_read_are_not_called_absent(client, trio):
    Resource.objects.filter(name="c").update(tags_known=False, spec={"tags": {}})
    assert lines(client.get("/compare/"))["env"][2] == ("could not be read", "absent")


def test_queues_are_compared_by_their_groups_names_and_unordered_lists_in_any_order(
    client, trio, sandbox, sync
):
    for cluster, step in zip(trio, (1, -1), strict=False):
        groups = [
            sandbox.add_node_group(cluster, name, securityGroupIds=["sg-1", "sg-2"][::step]) for name in "xy"
        ]
        sandbox.add_queue(cluster, "batch", node_groups=groups[::step])
    sync(full=True)
    assert lines(client.get("/compare/?kind=queue"))["Node groups"] == [("x\ny", "")] * 2
    assert lines(client.get("/compare/?kind=node_group&show=differences")) == {}


def test_selected_rows_become_a_url(client, trio):
    response = client.post("/compare/selected/", {"arn": trio[:2]}, follow=True)
    assert [each.name for each in response.context["resources"]] == ["a", "b"]
    assert "Nothing was selected" in words(client.post("/compare/selected/", follow=True))
    assert "Give numbers with dots" in words(client.get("/compare/?ids=1,x"))


def test_a_difference_on_a_later_page_counts_and_queries_stay_fixed(client, trio, sandbox, sync, monkeypatch):
    few = queries_for(client, "/compare/")
    for number in range(25):
        sandbox.add_cluster(f"z-{number:02}", settings={"Epilog": "/e"} if number == 24 else {})
    sync()
    response = client.get("/compare/?show=differences")
    assert lines(response)["Epilog"] == [("not set", "absent")] * 20
    assert "Select all 28 that match" in words(response)
    assert queries_for(client, "/compare/") == few + 1  # a list of several pages counts its rows
    monkeypatch.setattr(comparison, "SAMPLE", 22)
    assert "among 22 clusters (the first by name, plus those on this page)" in words(client.get("/compare/"))
    assert table(client.get("/compare/?format=csv"))[-1]["Slurm settings: Epilog"] == "/e"


def test_the_csv_has_a_row_for_each_resource_and_text_stays_text(client, trio):
    rows = table(client.get("/compare/?show=differences&format=csv"))
    assert [(row["Name"], row["Slurm settings: KillWait"], row["Tags: env"]) for row in rows] == [
        ("a", "60", "prod"),
        ("b", "60", "'=1+1"),
        ("c", "", ""),
    ]
    assert "Slurm settings: Prolog" not in rows[0]
    assert Event.objects.filter(action="export.made").count() == 1


def test_the_api_gives_the_same_matrix_page_by_page(api_for, viewer, trio):
    api = api_for(viewer)
    first = api.get("compare", differences_only=True, limit=2).json()
    path = ["slurmConfiguration", "slurmCustomSettings", "KillWait"]
    assert first["settings"][0] == {"path": path, "differs": True, "has_usual": True, "usual": "60"}
    items = first["items"] + api.client.get(first["next"]).json()["items"]
    assert [(each["values"][0], each["odd"][0]) for each in items] == [
        ("60", False),
        ("60", False),
        (None, True),
    ]
    assert [each["name"] for each in api.get("compare", lacks="killwait").json()["items"]] == ["c"]
    assert api.get("compare", kind="nope").status_code == 422


def test_what_is_usual_owes_nothing_to_other_accounts(
    client_for, outsider, other_account, trio, sandbox, sync
):
    sandbox.add_cluster("theirs", account=other_account.id)
    sync()
    everything = ".".join(str(each.pk) for each in Resource.objects.all())
    response = client_for(outsider).get(f"/compare/?ids={everything}")
    assert (response.context["matrix"].compared, "Prolog" in lines(response)) == (1, False)


def test_the_fleet_is_searched_alike_in_lists_the_matrix_and_the_api(
    client, api_for, viewer, trio, sandbox, sync
):
    sandbox.edit(trio[2], version="24.11")
    sandbox.add_node_group(trio[1], "gpu", instance_types=["p5.48xlarge"], amiId="ami-0123456789abcdef0")
    sync(full=True)
    api = api_for(viewer)
    for query, names in {
        "lacks=KillWait": "c",
        "has=killwait%3D60": "ab",
        "has=KillWait&has=Prolog": "ab",
        "lacks=Prolog&lacks=Epilog": "",
        "tag=env%3Dprod&tag=env&tag=": "a",
        "version=24.11": "c",
        "ami=ami-0123456789abcdef0": "b",
        "instance_type=p5": "b",
        "name=A*": "a",
    }.items():
        for page in ("clusters", "compare"):
            assert [each.name for each in client.get(f"/{page}/?{query}").context["page"].items] == list(
                names
            )
        found = api.client.get(f"/api/v1/resources?kind=cluster&{query}").json()["items"]
        assert sorted(each["name"] for each in found) == list(names)
