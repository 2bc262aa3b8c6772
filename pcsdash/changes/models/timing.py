"""What happens to changes at set times: restores, weekly repeats and freezes."""

from datetime import UTC
from functools import cached_property

from django.db import models
from pydantic import TypeAdapter

from pcsdash.access.models import Account, User
from pcsdash.audit.log import Subject
from pcsdash.changes.models.change import Change
from pcsdash.changes.weekly import Weekly
from pcsdash.work import Leased

WEEKLY = TypeAdapter(Weekly)


class Restore(Leased):
    """The duty to undo a change at its `restore_at`. It ends only when nothing is left to put back."""

    change = models.OneToOneField(Change, models.CASCADE, primary_key=True, related_name="restore")
    revert = models.ForeignKey(Change, models.PROTECT, null=True, related_name="+")  # made when it is due
    # The change loses its approver if its window closes, but what it has sent must still be undone.
    approved_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    kept_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # who cancelled it
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"restore of change {self.pk}"

    @property
    def is_open(self) -> bool:
        return self.ended_at is None and self.kept_by_id is None


class Repeat(Leased):
    """Runs a change again each week, as a new change with its own restore."""

    change = models.OneToOneField(Change, models.CASCADE, primary_key=True, related_name="repeat")
    pattern = models.JSONField()
    next_at = models.DateTimeField(null=True)  # None once it has ended
    next_restore_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True)  # why it ended

    def __str__(self) -> str:
        return f"repeat of change {self.pk}"

    @cached_property
    def weekly(self) -> Weekly:
        return WEEKLY.validate_python(self.pattern)


class Freeze(models.Model):
    """A period in which no step is sent to the targets that it selects."""

    name = models.CharField(max_length=100)
    not_before = models.DateTimeField()
    not_after = models.DateTimeField(db_index=True)
    # An empty part selects everything.
    account = models.ForeignKey(Account, models.CASCADE, null=True, related_name="freezes")
    cluster_tag = models.CharField(max_length=400, blank=True)
    added_by = models.CharField(max_length=150)

    def __str__(self) -> str:
        return f"freeze “{self.name}”"

    @property
    def period(self) -> str:
        start, end = (each.astimezone(UTC) for each in (self.not_before, self.not_after))
        return f"from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"

    @property
    def subject(self) -> Subject:
        return Subject(self.account_id or "", name=self.name)
