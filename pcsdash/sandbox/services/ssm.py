"""Parameter Store: AWS's public parameters for PCS, and those that were seeded."""

from pcsdash.sandbox import catalogue
from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import JsonProtocol
from pcsdash.sandbox.service import Codes, Request, Service

_PUBLIC = {
    f"/aws/service/pcs/ami/dlami-base-ubuntu2404/{architecture}/latest/ami-id": ami
    for architecture, ami in catalogue.DLAMIS.items()
}


def get_parameter(request: Request) -> Json:
    name, known = request.params["Name"], _PUBLIC | request.region.parameters
    if name not in known:
        raise AwsError("ParameterNotFound", "")
    return {"Parameter": {"Name": name, "Type": "String", "Value": known[name], "Version": 1}}


SERVICE = Service(
    "ssm", JsonProtocol("1.1"), Codes(internal="InternalServerError"), {"GetParameter": get_parameter}
)
