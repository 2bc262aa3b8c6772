import pytest

from tests.support.changes import Desk
from tests.support.restores import scaling


@pytest.fixture
def desk(api_for, operator, work, account):
    return Desk(api_for(operator), work)


@pytest.fixture
def cluster(sandbox, account, sync):
    arn = sandbox.add_cluster("genomics", settings={"Prolog": "/opt/prolog.sh"})
    sync()
    return arn


@pytest.fixture
def clusters(sandbox, account, sync):
    def make(count):
        arns = [sandbox.add_cluster(f"hpc-{n}", settings={"KillWait": str(30 + n)}) for n in range(count)]
        sync()
        return arns

    return make


@pytest.fixture
def freeze(api_for, admin, clock):
    def add(start=0, end=24, **selector):
        period = {"not_before": clock(hours=start), "not_after": clock(hours=end)}
        made = api_for(admin).post("freezes", {"name": "Year end", **period, **selector})
        assert made.status_code == 201, made.content
        return made.json()

    return add


@pytest.fixture
def groups(sandbox, cluster, sync):
    arns = [sandbox.add_node_group(cluster, name, scalingConfiguration=scaling(1, 8)) for name in "ab"]
    sync()
    return arns


@pytest.fixture
def sizes(sandbox, groups, work):
    """Each group's minimum and maximum, once the worker has done all that it can."""

    def now():
        work()
        found = (sandbox.document(arn)["scalingConfiguration"] for arn in groups)
        return [(each["minInstanceCount"], each["maxInstanceCount"]) for each in found]

    return now
