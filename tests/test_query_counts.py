"""Work that must not grow with the fleet, or with the log."""

from pcsdash.access.models import Role
from tests.support.pages import page_of, queries_for

PAGES = (
    "/",
    "/clusters/",
    "/node-groups/",
    "/queues/",
    "/compare/",
    "/compare/?kind=node_group",
    "/compare/?kind=queue",
    "/versions/",
    "/incidents/",
    "/problems/",
    "/changes/",
    "/changes/upcoming/",
    "/aws-accounts/",
    "/search/?q=c",
    "/events/",
    "/events/?action=problem&resource=cluster-a",
)


def test_pages_run_as_many_queries_for_a_larger_fleet(
    account, other_account, sandbox, sync, client_for, operator, make_user, api_for
):
    api = api_for(operator)

    def grow(cluster, name):
        group = sandbox.add_node_group(cluster, f"compute-{name}", status="UPDATE_FAILED")
        queue = sandbox.add_queue(cluster, f"batch-{name}", node_groups=[group])
        sync()
        change = api.post("changes", {"targets": [cluster], "patch": {"tags": {name: "b"}}, "reason": "why"})
        assert api.post(f"changes/{change.json()['id']}/apply", {"acknowledge": True}).status_code == 200
        return group, queue

    first = sandbox.add_cluster("cluster-a")
    urls = (*PAGES, *map(page_of, (first, *grow(first, "a"))))
    clients = [client_for(operator), client_for(make_user("local", Role.OPERATOR, account))]

    def counts():
        return [{url: queries_for(client, url) for url in urls} for client in clients]

    small = counts()
    grow(first, "b")
    grow(sandbox.add_cluster("cluster-b", account=other_account.id), "a")
    grow(sandbox.add_cluster("cluster-c"), "a")
    assert counts() == small
