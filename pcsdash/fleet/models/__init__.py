from pcsdash.fleet.models.calls import CallCount
from pcsdash.fleet.models.evidence import Evidence
from pcsdash.fleet.models.limits import Limits
from pcsdash.fleet.models.mirror import ExpectedCreation, Location, Pulse, Resource, Revision
from pcsdash.fleet.models.problem import Problem

__all__ = [
    "CallCount",
    "Evidence",
    "ExpectedCreation",
    "Limits",
    "Location",
    "Problem",
    "Pulse",
    "Resource",
    "Revision",
]
