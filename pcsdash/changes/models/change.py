from dataclasses import asdict
from typing import Any

from django.db import models

from pcsdash.access.models import Role, User
from pcsdash.audit.log import Subject
from pcsdash.aws.calls import Place
from pcsdash.aws.credentials import Patience
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.models.mirror import KINDS
from pcsdash.pcs.edits import Edit, dump_edits, load_edits
from pcsdash.pcs.kinds import Operation
from pcsdash.pcs.situation import Review
from pcsdash.work import Leased


class ChangeState(models.TextChoices):
    PLANNED = "planned"
    AWAITING_APPROVAL = "awaiting_approval"
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELLED = "cancelled"


class StepState(models.TextChoices):
    PENDING = "pending"
    WAITING = "waiting"
    RUNNING = "running"  # a call has been sent, or may have been
    SUCCEEDED = "succeeded"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"
    CONFLICT = "conflict"
    FAILED = "failed"


MOVING = (ChangeState.QUEUED, ChangeState.RUNNING)
STARTED = (*MOVING, ChangeState.PAUSED)
UNSENT = (StepState.PENDING, StepState.WAITING)
UNFINISHED = (*UNSENT, StepState.RUNNING)
WENT_WRONG = (StepState.CONFLICT, StepState.FAILED)
# The fields of a change that name a user.
PEOPLE = ("requested_by", "applied_by", "decided_by", "overridden_by", "override_reviewed_by", "cancelled_by")


class Change(models.Model):
    """What someone asked for, and why. Its steps' edits never change, so an approval covers that diff.

    Only a restore's are worked out again before they are sent.
    """

    SCOPED_BY = "steps"

    state = models.CharField(max_length=24, choices=ChangeState, default=ChangeState.PLANNED, db_index=True)
    note = models.TextField(blank=True)  # why it is paused, rejected, cancelled or halted by its gate
    reason = models.TextField(blank=True)  # may be given as late as at `apply`
    ticket = models.CharField(max_length=200, blank=True)
    reverts = models.ForeignKey("self", models.PROTECT, null=True, related_name="reverted_by")
    reverts_event = models.BigIntegerField(null=True)
    retries = models.ForeignKey("self", models.PROTECT, null=True, related_name="retried_by")
    # These two kinds start by themselves, under the approval of the change that they come from.
    repeats = models.ForeignKey("self", models.PROTECT, null=True, related_name="repeated_by")
    is_restore = models.BooleanField(default=False)

    wave_size = models.PositiveIntegerField(default=1)
    wave_wait_seconds = models.PositiveIntegerField(default=0)
    soak_seconds = models.PositiveIntegerField(default=0)  # 0 turns the health gate off
    not_before = models.DateTimeField(null=True)
    not_after = models.DateTimeField(null=True)
    restore_at = models.DateTimeField(null=True)

    requested_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    applied_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    decided_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # approver or rejecter
    overridden_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    override_reason = models.TextField(blank=True)
    overridden_freezes = models.JSONField(default=list)  # the IDs of those that the override was shown
    override_reviewed_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    cancelled_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    planned_at = models.DateTimeField(auto_now_add=True)
    applied_at = models.DateTimeField(null=True)
    decided_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"change {self.pk}"

    @property
    def is_revert(self) -> bool:
        return self.reverts_id is not None or self.reverts_event is not None

    @property
    def restores(self) -> bool:
        """Whether it puts back values that AWS once accepted, as a revert does, and each retry of one."""
        return self.attempts[-1].is_revert

    @property
    def attempts(self) -> list["Change"]:
        """This change, then the one that it retries, and so on back to the first."""
        attempts = [self]
        while earlier := attempts[-1].retries:
            attempts.append(earlier)
        return attempts

    @property
    def is_flagged(self) -> bool:
        """Whether it skipped approval or a freeze, and nobody else has reviewed that yet."""
        return self.overridden_by_id is not None and self.override_reviewed_by_id is None


class PluginScript(models.Model):
    """A job submit plugin's script, as a preview read it from S3. Steps with the same script share a row."""

    checksum = models.CharField(max_length=64, primary_key=True)
    source = models.TextField()

    def __str__(self) -> str:
        return self.checksum


class Step(Leased):
    """One target's part of a change. It keeps the name and ARN, since it outlives the mirror's row."""

    change = models.ForeignKey(Change, models.CASCADE, related_name="steps")
    position = models.PositiveIntegerField()
    wave = models.PositiveIntegerField(null=True)  # set as it is released; the canary's is 0
    operation = models.CharField(max_length=8, choices=[(op.value, op.value) for op in Operation])
    kind = models.CharField(max_length=16, choices=KINDS)
    account_id = models.CharField(max_length=12)
    region = models.CharField(max_length=32)
    location = models.ForeignKey(Location, models.SET_NULL, null=True, related_name="steps")
    resource = models.ForeignKey(Resource, models.SET_NULL, null=True, related_name="steps")
    arn = models.CharField(max_length=255, blank=True)  # empty until AWS accepts a create
    cluster_arn = models.CharField(max_length=255, blank=True)
    name = models.CharField(max_length=128)

    edit_rows = models.JSONField(default=list)
    pinned_rows = models.JSONField(default=list)  # see `edits.pinned`
    warnings = models.JSONField(default=list)  # [{code, message, subject}]
    impacts = models.JSONField(default=list)  # likewise
    names = models.JSONField(default=dict)  # of the AMIs in its diff, by ID
    # The review of the step that would undo this one, for a change that is applied with `restore_at`.
    restore_warnings = models.JSONField(default=list)
    restore_refusal = models.TextField(blank=True)
    plugin_script = models.ForeignKey(PluginScript, models.PROTECT, null=True, related_name="+")
    old_plugin_script = models.ForeignKey(PluginScript, models.PROTECT, null=True, related_name="+")

    state = models.CharField(max_length=16, choices=StepState, default=StepState.PENDING)
    progress = models.TextField(blank=True)  # what it is waiting for
    waits_for = models.JSONField(null=True)  # the same, if `watching` will wake it
    error = models.TextField(blank=True)
    # What it has changed in AWS, including values that were lost with its update. A revert undoes these.
    landed_rows = models.JSONField(default=list)
    # The cluster's ARN while this step may write to it. Being unique, it allows one write per cluster.
    lock = models.CharField(max_length=255, null=True, blank=True, unique=True)

    # The intent: the last call, committed before it is sent.
    call = models.JSONField(default=dict)  # {operation, params}
    carried_rows = models.JSONField(default=list)  # the edits that the call makes
    client_token = models.CharField(max_length=64, blank=True)
    mark = models.JSONField(null=True)  # the target's status just before; None once it was seen to move
    tries = models.PositiveIntegerField(default=0)  # sends of it that AWS may have applied; 0 between calls
    accepted = models.BooleanField(default=False)
    request_id = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)  # when it was released, and then when it first sent
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["change_id", "position"]
        constraints = [models.UniqueConstraint(fields=["change", "position"], name="one_step_per_position")]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.name}"

    def add_review(self, review: Review) -> None:
        """While it is planned. A refusal skips it."""
        self.warnings += [asdict(notice) for notice in review.warnings]
        self.impacts += [asdict(notice) for notice in review.impacts]
        if review.refusals:
            self.state, self.error = StepState.SKIPPED, " ".join(each.message for each in review.refusals)
            self.warnings, self.impacts = [], []

    @property
    def full_name(self) -> str:
        """The target's name, with its cluster's if the query annotated that. Names repeat across clusters."""
        cluster = getattr(self, "cluster_name", None)
        return f"{cluster} / {self.name}" if cluster else self.name

    @property
    def edits(self) -> list[Edit]:
        return load_edits(self.edit_rows)

    @property
    def pinned_edits(self) -> list[Edit]:
        """Empty for a restore that no longer has the launch template to put back."""
        is_needed = self.pinned_rows and any(edit.is_template for edit in self.edits)
        return load_edits(self.pinned_rows) if is_needed else []

    @property
    def landed_edits(self) -> list[Edit]:
        return load_edits(self.landed_rows)

    @property
    def lock_name(self) -> str:
        return self.cluster_arn or f"{self.account_id}/{self.region}"

    @property
    def writer(self) -> Place:
        """Where its calls go, in the name of whoever applied the change."""
        assert self.location
        assert self.change.applied_by
        return self.location.place(Patience.WRITE, user=self.change.applied_by.username)

    @property
    def diff(self) -> list[dict[str, Any]]:
        return dump_edits(edit for edit in self.edits if edit.moves)

    @property
    def role(self) -> Role:
        """The role that it takes to ask for, approve or stop this step."""
        return Role.ADMIN if self.operation == Operation.DELETE else Role.OPERATOR

    @property
    def subject(self) -> Subject:
        return Subject(self.account_id, self.region, self.arn, self.cluster_arn, self.name)
