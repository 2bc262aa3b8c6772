from dataclasses import dataclass
from datetime import date

import pytest

from pcsdash.pcs.edits import applied
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.patches import blank, creation, expand
from pcsdash.pcs.review import preview
from pcsdash.pcs.situation import Relative, Review, Situation

SPECS = {
    Kind.CLUSTER: {
        "size": "SMALL",
        "scheduler": {"version": "25.11"},
        "networking": {"subnetIds": ["subnet-00000001"], "securityGroupIds": ["sg-00000001"]},
    },
    Kind.NODE_GROUP: {
        "instanceConfigs": [{"instanceType": "c7i.xlarge"}],
        "scalingConfiguration": {"minInstanceCount": 0, "maxInstanceCount": 4},
        "customLaunchTemplate": {"id": "lt-00000001", "version": "1"},
        "iamInstanceProfileArn": "arn:aws:iam::111111111111:instance-profile/AWSPCS-node",
        "subnetIds": ["subnet-00000001"],
    },
    Kind.QUEUE: {"computeNodeGroupConfigurations": [{"computeNodeGroupId": "pcs_compute"}]},
}


@dataclass
class Outcome:
    """A review's messages by code."""

    refusals: dict[str, str]
    warnings: dict[str, str]
    impacts: dict[str, str]

    @classmethod
    def of(cls, result: Review):
        def by_code(notices):
            return {n.code: " ".join(o.message for o in notices if o.code == n.code) for n in notices}

        return cls(by_code(result.refusals), by_code(result.warnings), by_code(result.impacts))


def _patch(settings=None, version=None, slurm=None, **fields):
    slurm = {**(slurm or {}), **({"slurmCustomSettings": settings} if settings else {})}
    return {
        **fields,
        **({"scheduler": {"version": version}} if version else {}),
        **({"slurmConfiguration": slurm} if slurm else {}),
    }


class Site:
    """One cluster, `hpc`, and its children. A resource's ID is its name after `pcs_`."""

    def __init__(self):
        self.resources = {}
        self.cluster()

    def cluster(self, name="hpc", **fields):
        self._add(Kind.CLUSTER, name, **fields)

    def group(self, name="compute", **fields):
        self._add(Kind.NODE_GROUP, name, **fields)

    def queue(self, name="batch", **fields):
        self._add(Kind.QUEUE, name, **fields)

    def create(self, kind, name="fresh", facts=None, **fields):
        edits = creation(kind, {**SPECS[kind], "name": name, **_patch(**fields)})
        return self.judge(Operation.CREATE, Relative(kind, "", name, "", blank(kind)), edits, facts)

    def update(self, name, facts=None, **fields):
        target = self.resources[name]
        return self.judge(Operation.UPDATE, target, expand(target.kind, target.spec, _patch(**fields)), facts)

    def delete(self, name, facts=None):
        return self.judge(Operation.DELETE, self.resources[name], [], facts)

    def judge(self, operation, target, edits, facts=None):
        others = [other for other in self.resources.values() if other is not target]
        is_cluster = target.kind is Kind.CLUSTER
        situation = Situation(
            operation,
            target,
            edits,
            applied(target.kind, target.spec, edits),
            cluster=None if is_cluster else self.resources["hpc"],
            family=tuple(other for other in others if other.kind is not Kind.CLUSTER),
            neighbours=tuple(other for other in others if other.kind is Kind.CLUSTER),
            **{"region": "us-east-1", "today": date(2026, 12, 25), **(facts or {})},
        )
        return Outcome.of(preview(situation))

    def _add(self, kind, name, status="ACTIVE", **fields):
        spec = applied(kind, blank(kind), creation(kind, {**SPECS[kind], "name": name, **_patch(**fields)}))
        self.resources[name] = Relative(kind, f"pcs_{name}", name, status, spec)


@pytest.fixture
def site():
    return Site()
