import pytest

from pcsdash.changes.planning import find_targets, plan_update
from pcsdash.live.canary import suggest


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ({"name": "login"}, {"tags": {"env": "prod"}}),
        ({"queued": False}, {}),
        ({"tags": {"Environment": "Production"}}, {"tags": {"env": "non-prod"}}),
        ({"name": "gpu-prod"}, {"name": "products", "scaling": (0, 4)}),
        ({"scaling": (0, 4)}, {"scaling": (3, 4)}),
        ({"scaling": (0, 0)}, {"tags": {"env": "prod"}}),
        ({"scaling": (4, 4)}, {"scaling": (1, 4)}),
    ],
)
def test_the_target_with_less_to_lose_is_suggested(account, sandbox, sync, survey, operator, worse, better):
    def add(cluster, name="compute", *, queued=True, scaling=(1, 4), tags=None):
        cluster = sandbox.add_cluster(cluster, tags=tags)
        group = sandbox.add_node_group(cluster, name, scaling=scaling)
        sandbox.add_queue(cluster, "batch", node_groups=[group] * queued)
        return group

    arns = [add("a", **worse), add("b", **better)]
    sync()
    survey(topics=["instances"])
    patches = {target: {"amiId": "ami-0a1b2c3d4e5f62605"} for target in find_targets(operator, arns)}
    assert suggest(plan_update(operator, patches)).arn == arns[1]
