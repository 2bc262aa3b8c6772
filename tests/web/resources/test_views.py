import re

import pytest

from pcsdash.fleet.models import Problem, Resource
from pcsdash.sandbox.demo import load_samples
from tests.support.pages import page_of, words

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def client(account, client_for, operator):
    return client_for(operator)


def test_a_cluster_is_shown_in_words_with_its_diagram(client, sandbox, sync):
    cluster = sandbox.add_cluster("genomics", settings={"Prolog": MARKUP}, tags={"ManagedBy": "terraform"})
    groups = [sandbox.add_node_group(cluster, name) for name in ("a-login", "cpu", "gpu")]
    queue = sandbox.add_queue(cluster, "batch", node_groups=groups[1:])
    sync()
    response = client.get(page_of(cluster))
    for expected in ("Nodes Not known", "Jobs Not known", "Owner terraform", "Feeds cpu, gpu", "Turn on"):
        assert expected in words(response)
    configuration = client.get(page_of(cluster, "configuration"))
    for expected in ("Scale down after 10 min", f"Prolog {MARKUP}"):
        assert (expected in words(configuration), expected in words(response)) == (True, False)
    assert MARKUP not in configuration.text
    diagram = response.context["diagram"]
    assert [box.resource.name for box in diagram.groups] == ["cpu", "gpu", "a-login"]
    assert len(diagram.queues[0].lines) == 2
    assert "Runs jobs on cpuActive gpuActive" in words(client.get(page_of(queue)))
    assert "Takes jobs from batch" in words(client.get(page_of(groups[1])))


def test_an_ipv6_endpoint_is_shown(client, sandbox, sync):
    endpoint = {
        "type": "SLURMCTLD",
        "privateIpAddress": "10.0.0.1",
        "ipv6Address": "2001:db8::1",
        "port": "6817",
    }
    cluster = sandbox.add_cluster("six", endpoints=[endpoint])
    sync()
    assert "Controller 10.0.0.1 2001:db8::1 port 6817" in words(client.get(page_of(cluster, "connections")))


def test_a_gone_resource_keeps_its_page_and_offers_no_change(client, sandbox, sync):
    cluster = sandbox.add_cluster("old")
    sync()
    sandbox.remove(cluster)
    sync()
    text = words(client.get(page_of(cluster)))
    assert "It no longer exists" in text
    assert "Turn on" not in text
    assert client.get(page_of(cluster, "jobs")).url == page_of(cluster)


def test_each_tab_has_a_url_and_is_marked_as_current(client, sandbox, sync):
    cluster = sandbox.add_cluster("genomics")
    sync()
    tabs = client.get(page_of(cluster)).context["tabs"]
    assert len(tabs) == 8
    for label, url in tabs:
        assert f'<a href="{url}" aria-current="page">{label}</a>' in client.get(url).text


def test_a_childs_problem_shows_on_its_cluster_until_it_is_resolved(client, sandbox, sync):
    cluster = sandbox.add_cluster("genomics")
    group = sandbox.add_node_group(cluster, "gpu", errorInfo=[{"code": "NoCapacity", "message": MARKUP}])
    sync()
    problem = f"/problems/{Problem.objects.get(code='NoCapacity').pk}/"
    for url in ("/", page_of(cluster), "/problems/", "/problems/?q=genomics&severity=error", problem):
        response = client.get(url)
        assert (MARKUP in words(response), MARKUP in response.text) == (True, False)
    ((row, _),) = client.get("/clusters/?problems=open").context["rows"]
    assert row.problems >= 1
    sandbox.edit(group, errorInfo=None)
    sync(full=True)
    assert "No open problems" in words(client.get("/problems/"))
    assert "NoCapacity" in words(client.get("/problems/?state=resolved"))


def test_every_published_configuration_has_a_page(client, sandbox, sync):
    load_samples(sandbox)
    sync()
    assert Resource.objects.count() > 10
    for resource in Resource.objects.all():
        assert resource.name in words(client.get(page_of(resource.arn)))


def test_the_picture_marks_the_default_queue_however_the_setting_is_written(
    account, sandbox, sync, client_for, viewer
):
    cluster = sandbox.add_cluster("genomics")
    sandbox.add_queue(cluster, "batch", settings={"Default": "true"})
    sandbox.add_queue(cluster, "debug", settings={"Default": "NO"})
    sync()
    queues = client_for(viewer).get(page_of(cluster)).context["diagram"].queues
    assert [box.resource.name for box in queues if "default" in box.detail] == ["batch"]


@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("/", "Overview"),
        ("/node-groups/", "Node groups"),
        ("/node-groups/images/", "Versions"),
        ("/node-groups/images/replace/", "Versions"),
        ("/problems/", "Incidents"),
        ("/compare/?kind=queue", "Compare"),
    ],
)
def test_the_sidebar_marks_the_entry_nearest_to_the_page(client, path, label):
    current = re.findall(
        r'class="side-link"[^>]*aria-current="page">.*?</svg>(.*?)</a>', client.get(path).text
    )
    assert current == [label]


def test_more_filters_show_each_requests_own_values(client):
    for path, name in [("/clusters/", "ami"), ("/compare/", "name"), ("/events/", "actor")]:
        for value in ("first", "second"):
            assert f'name="{name}" value="{value}"' in client.get(path, {name: value}).text
