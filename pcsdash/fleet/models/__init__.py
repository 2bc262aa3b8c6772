from pcsdash.fleet.models.calls import CallCount
from pcsdash.fleet.models.evidence import Evidence
from pcsdash.fleet.models.mirror import ExpectedCreation, Location, Pulse, Resource, Revision
from pcsdash.fleet.models.problem import Problem

__all__ = [
    "CallCount",
    "Evidence",
    "ExpectedCreation",
    "Location",
    "Problem",
    "Pulse",
    "Resource",
    "Revision",
]
