from pcsdash.fleet.models.calls import CallCount
from pcsdash.fleet.models.discovery import Discovery, Member
from pcsdash.fleet.models.evidence import Evidence
from pcsdash.fleet.models.limits import Limits
from pcsdash.fleet.models.mirror import ExpectedCreation, Location, Pulse, Resource, Revision
from pcsdash.fleet.models.problem import Problem

__all__ = [
    "CallCount",
    "Discovery",
    "Evidence",
    "ExpectedCreation",
    "Limits",
    "Location",
    "Member",
    "Problem",
    "Pulse",
    "Resource",
    "Revision",
]
