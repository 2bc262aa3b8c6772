"""The REST reference shows every route of the schema, and every route is described."""

import re

from pcsdash.api.urls import api


def operations():
    return {
        f"{method.upper()} {url.removeprefix('/api/v1/')}": operation
        for url, methods in api.get_openapi_schema()["paths"].items()
        for method, operation in methods.items()
    }


def words_of(html):
    return " ".join(re.sub(r"<[^>]+>", "", html).split())


def test_every_route_has_a_description():
    """Write it as the handler's docstring. The first paragraph is its line in the reference."""
    assert [route for route, operation in operations().items() if not operation.get("description")] == []


def test_the_tokens_page_leads_to_a_reference_with_every_route(client_for, viewer):
    client = client_for(viewer)
    assert 'href="/api-reference/"' in client.get("/tokens/").text
    html = client.get("/api-reference/").text

    shown = [
        words_of(each) for each in re.findall(r'<details class="target api-route".*?</details>', html, re.S)
    ]
    by_route = {" ".join(text.split()[:2]): text for text in shown}
    assert by_route.keys() == operations().keys()
    assert set(re.findall(r'href="#(\w+)"', html)) <= set(re.findall(r' id="(\w+)"', html))

    apply = by_route["POST changes/{change_id}/apply"]
    assert "Needs the operator role. Returns 200: ChangeOut." in apply
    assert "wave_size integer, default 1 How many targets go together after the canary" in apply
    assert "targets list of string" in by_route["POST changes"]
    assert "name required string" in by_route["POST freezes"]
    assert "kind cluster, node_group, queue" in by_route["GET resources"]
    assert "Returns 200: page of ResourceOut." in by_route["GET resources"]
    assert "arn string or null Null for an account or a region" in words_of(html)
    assert "waiting: its cluster is busy." in words_of(html)
