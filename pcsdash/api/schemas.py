"""Shapes that several routes share."""

from datetime import datetime
from typing import Any

from ninja import Schema
from pydantic import BaseModel, ConfigDict, Field

from pcsdash.changes import freezes, gates
from pcsdash.changes.health import GateState
from pcsdash.changes.models import Change, ChangeState, Freeze, Gate, Repeat, Restore, Step, StepState
from pcsdash.changes.models.change import PEOPLE
from pcsdash.changes.permissions import Action, allowed_actions, repeat_of
from pcsdash.changes.weekly import Weekly
from pcsdash.fleet.findings.known_errors import KnownError, known_error
from pcsdash.live import canary
from pcsdash.live.old_nodes import old_nodes
from pcsdash.pcs.kinds import Kind, Operation


class Body(BaseModel):
    """A misspelt member is refused, since ignoring `not_before` would write at once."""

    model_config = ConfigDict(extra="forbid")


class Reason(Body):
    reason: str = Field(pattern=r"\S", description="Why, for the audit log")
    ticket: str = Field("", description="Free text, kept with the change")


class EditOut(Schema):
    path: list[str] = Field(description="The keys that lead to the value in the `spec`")
    before: Any
    after: Any


class NoticeOut(Schema):
    code: str
    message: str


class KnownErrorOut(Schema):
    cause: str
    fix: str
    url: str


class GateOut(Schema):
    state: GateState
    detail: str = Field(description="What was seen")
    accepted_by: str | None = Field(description="Who continued the change although this was unproven")
    closed_at: datetime | None

    @staticmethod
    def resolve_accepted_by(gate: Gate) -> str | None:
        return gate.accepted_by.username if gate.accepted_by else None


class OldNodesOut(Schema):
    left: int
    total: int


class CanaryOut(Schema):
    arn: str
    reason: str


class FreezeOut(Schema):
    id: int
    name: str
    not_before: datetime
    not_after: datetime
    account_id: str | None
    cluster_tag: str
    added_by: str


class RestoreOut(Schema):
    revert_id: int | None = Field(description="The change that undoes it, once that is due")
    is_open: bool = Field(description="False once nothing is left to put back, or somebody chose to keep it")


class RepeatOut(Schema):
    change_id: int = Field(description="Its first run")
    weekly: Weekly
    next_at: datetime | None = Field(description="Null once it has ended")
    next_restore_at: datetime | None
    note: str = Field(description="Why it ended")


class StepOut(Schema):
    arn: str | None = Field(description="Null until AWS accepts a create")
    cluster_arn: str
    name: str
    kind: Kind
    operation: Operation
    state: StepState = Field(
        description="`pending`: its wave has not come. `waiting`: its cluster is busy. `running`: it has "
        "been sent, and is being polled. `succeeded`: AWS reports ACTIVE, with the new values. "
        "`unchanged`: there was nothing to send. `skipped`: it cannot take the patch, or the change"
        " was halted or cancelled first. `conflict`: the target has changed since the preview, so "
        "nothing was sent. `failed`: AWS refused it, or the resource failed."
    )
    wave: int | None = Field(description="The canary's is 0. Null until the step is released.")
    diff: list[EditOut]
    names: dict[str, str] = Field(description="The names of the AMIs in `diff`, by ID")
    plugin_script: str | None = Field(
        validation_alias="plugin_script_id",
        description="The SHA-256 of its new job submit script: see `GET changes/{id}/plugin-scripts`",
    )
    warnings: list[NoticeOut]
    impacts: list[NoticeOut]
    restore_warnings: list[NoticeOut] = Field(description="The warnings of the step that would undo it")
    progress: str = Field(description="What the step is waiting for, or what a restore kept")
    error: str | None
    known_error: KnownErrorOut | None = Field(description="The cause and fix, if `error` is a known one")
    request_id: str
    ended_at: datetime | None
    gate: GateOut | None = Field(
        None, validation_alias="opened_gate", description="Its health gate, once the step has succeeded"
    )
    old_nodes: OldNodesOut | None = Field(None, description="The nodes that it has yet to replace, if any")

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
    state: ChangeState = Field(
        description="A change ends as `succeeded`, `failed`, `rejected` or `cancelled`."
    )
    reason: str
    ticket: str
    note: str = Field(description="Why it was paused, rejected or cancelled")
    people: dict[str, str]
    is_flagged: bool = Field(description="It skipped approval or a freeze, and nobody has reviewed that yet")
    override_reason: str
    reverts_id: int | None
    retries_id: int | None
    repeats_id: int | None = Field(description="For a weekly run, the first one")
    is_restore: bool
    restore_at: datetime | None
    wave_size: int
    wave_wait_seconds: int
    soak_seconds: int
    not_before: datetime | None
    not_after: datetime | None
    planned_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @staticmethod
    def resolve_people(change: Change) -> dict[str, str]:
        return {part: user.username for part in PEOPLE if (user := getattr(change, part))}


class ChangeOut(ChangeSummary):
    steps: list[StepOut] = Field(description="In the order of `targets`, except for a chosen `canary`")
    allowed_actions: list[Action] = Field(description="What the caller may do to it now")
    suggested_canary: CanaryOut | None = Field(description="For a preview with several targets")
    freezes: list[FreezeOut] = Field(description="Those that hold back its unsent steps")
    restore: RestoreOut | None
    repeat: RepeatOut | None

    @staticmethod
    def resolve_freezes(change: Change) -> list[Freeze]:
        return list(dict.fromkeys(freeze for _, freeze in freezes.holding(change)))

    @staticmethod
    def resolve_restore(change: Change) -> Restore | None:
        return change.restore if change.restore_at else None

    @staticmethod
    def resolve_repeat(change: Change) -> Repeat | None:
        return repeat_of(change)

    @staticmethod
    def resolve_steps(change: Change) -> list[Step]:
        steps, opened, old = list(change.steps.all()), gates.opened(change), old_nodes(change)
        for step in steps:
            vars(step).update(opened_gate=opened.get(step.pk), old_nodes=old.get(step.pk))
        return steps

    @staticmethod
    def resolve_suggested_canary(change: Change) -> canary.Suggestion | None:
        return canary.suggest(change)

    @staticmethod
    def resolve_allowed_actions(change: Change, context: dict[str, Any]) -> list[Action]:
        return allowed_actions(context["request"].user, change, list(change.steps.all()))
