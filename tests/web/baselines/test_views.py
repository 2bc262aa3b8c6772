import pytest

from pcsdash.changes.baselines.checking import check_moved
from pcsdash.changes.models import Baseline, Change
from pcsdash.fleet.models import Problem
from tests.support.pages import words

FORM = {"baseline-name": "=Filter <on>", "baseline-tag": "env=prod", "cli_filter": "on"}


@pytest.fixture
def client(account, client_for, operator):
    return client_for(operator)


@pytest.fixture
def url(client, sandbox, sync):
    for name, version in (("one", "25.05"), ("two", "25.05"), ("old", "24.05")):
        sandbox.add_cluster(name, version=version, tags={"env": "prod"})
    sync()
    url = client.post("/baselines/new/clusters/", FORM).url
    assert "A worker is comparing" in words(client.get(url))
    check_moved()
    return url


def test_the_page_shows_what_departs_and_why_one_cannot_be_fixed(client, url):
    text = words(client.get(url))
    assert "=Filter <on> 3 departing Clusters in all accounts, tagged env=prod" in text
    assert text.count("This cannot be fixed now.") == 1
    assert "Selects 3 clusters" in text
    assert "CliFilterPlugins: cli_filter/lua" in words(client.get("/baselines/"))


def test_one_click_plans_the_fix_and_an_empty_selection_plans_nothing(client, url):
    assert "not 0" in words(client.post(f"{url}mend-selected/", follow=True))
    assert not Change.objects.exists()
    assert "Apply to 2 targets" in words(client.post(f"{url}mend/", follow=True))


def test_the_problems_page_links_to_its_baseline(client, url):
    problem = Problem.objects.get(source__startswith="baseline", resource__name="one")
    response = client.get(f"/problems/{problem.pk}/")
    assert f'href="{url}"' in response.text
    assert "Fix this one" in words(response)
    client.post(f"{url}remove/")
    assert f'href="{url}"' not in client.get(f"/problems/{problem.pk}/").text


def test_the_form_starts_from_the_baseline_and_a_refusal_keeps_what_was_typed(client, url):
    response = client.get(f"{url}edit/")
    assert (response.context["about"]["tag"].value(), response.context["form"]["cli_filter"].value()) == (
        "env=prod",
        "on",
    )
    response = client.post(f"{url}edit/", FORM | {"baseline-region": "mars", "baseline-description": "Mine"})
    assert response.status_code == 422
    assert "is not a region" in words(response)
    assert "Mine" in words(response)
    client.post(f"{url}edit/", FORM | {"cli_filter": "off"})
    assert Baseline.objects.get().patch["slurmConfiguration"]["slurmCustomSettings"] == {
        "CliFilterPlugins": None
    }


def test_a_viewer_is_offered_no_button(client_for, viewer, url):
    text = words(client_for(viewer).get(url))
    assert ("Fix all" in text, "Remove" in text) == (False, False)


def test_the_list_and_the_departures_export_as_csv(client, url):
    assert b'"\'=Filter <on>","cluster",3,' in client.get("/baselines/?format=csv").getvalue()
    assert client.get(f"{url}?format=csv").getvalue().count(b"departs from") == 3


def test_baselines_that_disagree_say_so(client, url):
    client.post(
        "/baselines/new/clusters/",
        {"baseline-name": "Off", "baseline-name_pattern": "one", "cli_filter": "off"},
    )
    problem = Problem.objects.get(source__startswith="baseline", resource__name="one")
    for page in (url, f"/problems/{problem.pk}/"):
        assert words(client.get(page)).count("would conflict with the baseline “Off”") == 1


def test_a_clusters_tags_do_not_select_its_queues_and_the_pages_say_so(
    client, api_for, operator, sandbox, sync
):
    sandbox.add_queue(sandbox.add_cluster("one", tags={"env": "prod"}), "batch")
    sync()
    definition = {"name": "Owned", "kind": "queue", "tag": "env=prod", "patch": {"tags": {"owner": "hpc"}}}
    url = f"/baselines/{api_for(operator).post('baselines', definition).json()['id']}/"
    check_moved()
    assert "a cluster's tags do not count for its queues" in words(client.get(url))
    assert "on the queue and not on its cluster" in words(client.get(f"{url}edit/"))


def test_a_baseline_that_selects_nothing_says_so(client, url, api_for, viewer):
    empty = client.post(
        "/baselines/new/clusters/", FORM | {"baseline-name": "Typo", "baseline-tag": "env=prd"}
    ).url
    check_moved()
    for page in (empty, "/baselines/"):
        text = words(client.get(page))
        assert (text.count("Selects nothing"), "None depart" in text) == (1, False)
    assert [each["selects_nothing"] for each in api_for(viewer).get("baselines").json()["items"]] == [
        False,
        True,
    ]


def test_an_older_form_does_not_silently_replace_the_required_values(client, url):
    opened = {"baseline-opened": client.get(f"{url}edit/").context["about"]["opened"].value()}
    client.post(f"{url}edit/", FORM | {"cli_filter": "off"})
    refused = client.post(f"{url}edit/", FORM | opened)
    assert "Changed elsewhere since you opened this form" in words(refused)
    assert "cli_filter/lua" not in str(Baseline.objects.get().patch)


def test_the_csv_gives_0_only_for_what_was_checked(client, url):
    client.post(f"{url}edit/", FORM | {"baseline-tag": "env=Prod"})
    check_moved()
    client.post("/baselines/new/clusters/", FORM | {"baseline-name": "off", "cli_filter": "off"})
    text = client.get("/baselines/?format=csv").getvalue()
    assert (b'"cluster","selects nothing",' in text, b'"off","cluster","not known",' in text) == (True, True)
    check_moved()
    assert b'"off","cluster",0,' in client.get("/baselines/?format=csv").getvalue()
