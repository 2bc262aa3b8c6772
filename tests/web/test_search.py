import pytest

from pcsdash.fleet.models import Resource
from tests.support.pages import page_of, words


@pytest.fixture
def cluster(account, sandbox, sync):
    arns = [sandbox.add_cluster(name) for name in ("genomics", "genomics-dev")]
    for arn in arns:
        sandbox.add_node_group(arn, "login")
    sync()
    return Resource.objects.get(arn=arns[0])


def test_a_name_id_or_arn_goes_straight_to_its_resource(cluster, client_for, viewer):
    for text in ("Genomics", f" {cluster.aws_id} ", cluster.arn):
        assert client_for(viewer).get("/search/", {"q": text}).url == page_of(cluster.arn)


def test_a_shared_name_lists_each_with_its_cluster(cluster, client_for, viewer):
    text = words(client_for(viewer).get("/search/?q=login"))
    assert "Node group of genomics in" in text
    assert "Node group of genomics-dev in" in text


def test_nothing_is_found_out_of_scope_or_for_odd_text(cluster, client_for, outsider, viewer, sync):
    sync()  # Until the outsider's account has been read, the answer is "not known".
    assert "Nothing found" in words(client_for(outsider).get("/search/", {"q": cluster.arn}))
    for text in ("", "%", "x" * 3000):
        assert "Nothing found" in words(client_for(viewer).get("/search/", {"q": text}))
