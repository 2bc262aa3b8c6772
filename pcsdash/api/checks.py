"""Reviewing the resources of a Terraform plan or a CloudFormation template."""

from typing import Annotated, Any

from ninja import Field, Router, Schema
from pydantic import WithJsonSchema

from pcsdash.access.models import Role
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body, NoticeOut
from pcsdash.iac.declared import Action, Declared
from pcsdash.iac.review import MAX_RESOURCES
from pcsdash.live.code_review import review_code
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid

router = Router(tags=["checks"])

# The values are listed inline, because the OpenAPI schema's `Action` is what a user may do to a change.
PlannedAction = Annotated[Action, WithJsonSchema({"type": "string", "enum": [each.value for each in Action]})]


class DeclaredIn(Body):
    address: str = Field(min_length=1, description="Its name in the file")
    kind: Kind
    action: PlannedAction
    before: dict[str, Any] = Field(
        {}, description="Its properties now, with `arn`, as either tool names them"
    )
    after: dict[str, Any] = Field(
        {},
        description='Its properties once applied. A value that is not known is `{"Fn::Unknown": ""}`, with '
        "another resource's address between the quotes if it will be that resource's ID.",
    )
    region: str = ""
    creates_first: bool = Field(False, description="A replacement that creates before it deletes")
    may_exist: bool = Field(
        False, description="Compare it with the resource of the same name, if there is one"
    )
    is_conditional: bool = Field(False, description="It is not known whether it will be created")


class CheckIn(Body):
    resources: list[DeclaredIn] = Field(max_length=MAX_RESOURCES)


class CheckedOut(Schema):
    address: str
    action: PlannedAction
    refusals: list[NoticeOut]
    warnings: list[NoticeOut]
    impacts: list[NoticeOut]
    unchecked: list[NoticeOut] = Field(description="What could not be checked")


class ReviewedCodeOut(Schema):
    resources: list[CheckedOut]


@router.post("checks", response=ReviewedCodeOut)
@needs(Role.VIEWER)
def check_code(request: ApiRequest, body: CheckIn) -> Any:
    """Review the PCS resources of a Terraform plan or a CloudFormation template.

    `pcsdash check` reads the file and calls this. The review adds each cluster's version and relatives,
    running jobs, baselines, and the changes made here that would be undone. Nothing is stored or sent to AWS.
    """
    if len({each.address for each in body.resources}) < len(body.resources):
        raise Invalid("Two resources have the same address.")
    return {
        "resources": review_code(request.user, [Declared(**each.model_dump()) for each in body.resources])
    }
