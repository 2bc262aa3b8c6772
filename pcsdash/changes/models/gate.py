from django.db import models

from pcsdash.access.models import User
from pcsdash.changes.health import GateState
from pcsdash.changes.models.change import Step, StepState


class GateQuerySet(models.QuerySet["Gate"]):
    def open(self) -> "GateQuerySet":
        """The gates that hold their change back, and are still being judged."""
        return self.filter(closed_at=None, step__state=StepState.SUCCEEDED)


class Gate(models.Model):
    """The health check of one step. It is created with the step's wave, and opens when the step succeeds."""

    step = models.OneToOneField(Step, models.CASCADE, primary_key=True, related_name="gate")
    state = models.CharField(
        max_length=16,
        choices=[(each.value, each.value) for each in GateState],
        default=GateState.WAITING.value,
    )
    detail = models.TextField(blank=True)  # what was seen
    paused_at = models.DateTimeField(null=True)  # when the change paused because this was unproven
    accepted_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # who continued anyway
    closed_at = models.DateTimeField(null=True, db_index=True)

    objects = GateQuerySet.as_manager()

    def __str__(self) -> str:
        return f"health gate of {self.step}"
