from datetime import timedelta

from django.utils import timezone

from pcsdash.fleet.models import Problem
from tests.support.pages import page_of, words

# By group: its scaling, the block's size, its start and end in hours from now, and the problems.
CASES = {
    "fine": ((2, 2), 2, -5, 73, set()),
    "ending": ((1, 2), 2, -5, 71, {"CapacityBlockEnding"}),
    "unused": ((0, 2), 2, -5, 100, {"CapacityBlockUnused"}),
    "scheduled": ((0, 2), 2, 5, 100, set()),
    "small": ((1, 3), 2, -5, 100, {"CapacityBlockTooSmall"}),
    "small-scheduled": ((0, 3), 2, 5, 100, {"CapacityBlockTooSmall"}),
    "expired": ((0, 2), 2, -50, -1, {"CapacityBlockExpired"}),
    "retired": ((0, 0), 2, -50, -1, set()),
}


def test_each_block_is_shown_and_its_problems_open(
    account, sandbox, sync, survey, client_for, api_for, viewer
):
    cluster, now = sandbox.add_cluster("training"), timezone.now().replace(microsecond=0)
    arns, ids = {}, {}
    for name, (scaling, size, *hours, _) in CASES.items():
        arns[name] = sandbox.add_node_group(cluster, name, scaling=scaling, instance_types=["p5.48xlarge"])
        ids[name] = sandbox.add_capacity_block(arns[name], size, *(now + timedelta(hours=h) for h in hours))
    sync()
    survey(topics=["reservations"])
    found = set(Problem.objects.open().values_list("resource__name", "code"))
    assert found == {(name, code) for name, case in CASES.items() for code in case[-1]}
    end = now + timedelta(hours=71)
    page = words(client_for(viewer).get(page_of(arns["ending"])))
    assert f"Capacity Block {ids['ending']} Active 1 of 2 p5.48xlarge in use" in page
    assert f"to {end:%Y-%m-%d %H:%M} UTC" in page
    assert f"before the end, at {end - timedelta(minutes=30):%H:%M}" in page
    rows = api_for(viewer).get("capacity").json()["items"]
    assert {row["name"]: row["reservation"]["id"] for row in rows} == ids
