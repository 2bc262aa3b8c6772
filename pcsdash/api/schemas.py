"""Shapes that several routes share."""

from datetime import datetime
from typing import Any

from ninja import Schema
from pydantic import BaseModel, ConfigDict, Field

from pcsdash.changes.models import Change, ChangeState, StepState
from pcsdash.changes.models.change import PEOPLE
from pcsdash.changes.permissions import Action, allowed_actions
from pcsdash.fleet.findings.known_errors import KnownError, known_error
from pcsdash.pcs.kinds import Kind, Operation


class Body(BaseModel):
    """A misspelt member is refused, since ignoring `not_before` would write at once."""

    model_config = ConfigDict(extra="forbid")


class Reason(Body):
    reason: str = Field(pattern=r"\S")
    ticket: str = ""


class EditOut(Schema):
    path: list[str]
    before: Any
    after: Any


class NoticeOut(Schema):
    code: str
    message: str


class KnownErrorOut(Schema):
    cause: str
    fix: str
    url: str


class StepOut(Schema):
    arn: str | None
    cluster_arn: str
    name: str
    kind: Kind
    operation: Operation
    state: StepState
    wave: int | None
    diff: list[EditOut]
    warnings: list[NoticeOut]
    impacts: list[NoticeOut]
    progress: str
    error: str | None
    known_error: KnownErrorOut | None
    request_id: str
    ended_at: datetime | None

    @staticmethod
    def resolve_arn(step: Any) -> str | None:
        return step.arn or None

    @staticmethod
    def resolve_error(step: Any) -> str | None:
        return step.error or None

    @staticmethod
    def resolve_known_error(step: Any) -> KnownError | None:
        return known_error("", step.error) if step.error else None


class ChangeSummary(Schema):
    id: int
    state: ChangeState
    reason: str
    ticket: str
    note: str
    people: dict[str, str]
    is_flagged: bool
    override_reason: str
    reverts_id: int | None
    retries_id: int | None
    wave_size: int
    wave_wait_seconds: int
    not_before: datetime | None
    not_after: datetime | None
    planned_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @staticmethod
    def resolve_people(change: Change) -> dict[str, str]:
        return {part: user.username for part in PEOPLE if (user := getattr(change, part))}


class ChangeOut(ChangeSummary):
    steps: list[StepOut]
    allowed_actions: list[Action] = Field(description="What the caller may do to it now")

    @staticmethod
    def resolve_allowed_actions(change: Change, context: dict[str, Any]) -> list[Action]:
        return allowed_actions(context["request"].user, change, list(change.steps.all()))
