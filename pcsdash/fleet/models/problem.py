from django.db import models
from django.db.models import Q
from django.utils import timezone

from pcsdash.access.models import Account
from pcsdash.audit.log import Subject
from pcsdash.fleet.models.mirror import Location, Resource


class ProblemQuerySet(models.QuerySet["Problem"]):
    def open(self) -> "ProblemQuerySet":
        return self.filter(resolved_at=None)

    def muted(self) -> "ProblemQuerySet":
        return self.filter(muted_until__gt=timezone.now())

    def unmuted(self) -> "ProblemQuerySet":
        return self.exclude(muted_until__gt=timezone.now())


class Problem(models.Model):
    """One occurrence of something wrong. If it clears and returns, that is a new row."""

    class Severity(models.TextChoices):
        ERROR = "error"
        WARNING = "warning"

    # All three are empty for a problem of pcsdash itself.
    account = models.ForeignKey(Account, models.CASCADE, null=True, related_name="problems")
    location = models.ForeignKey(Location, models.CASCADE, null=True, related_name="problems")
    resource = models.ForeignKey(Resource, models.CASCADE, null=True, related_name="problems")
    source = models.CharField(max_length=64)  # the check that raised it, and alone may resolve it
    key = models.CharField(max_length=64)  # the same for every occurrence
    code = models.TextField()
    message = models.TextField()
    advice = models.TextField(blank=True)
    severity = models.CharField(max_length=16, choices=Severity)
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True)
    closed_because = models.TextField(blank=True, db_default="")  # if it was not seen to clear
    # It has come and gone often, so it stays open until it has been gone for a while.
    flapping = models.BooleanField(default=False, db_default=False)
    acknowledged_by = models.CharField(max_length=150, blank=True)
    acknowledged_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True)  # the acknowledgement's
    muted_by = models.CharField(max_length=150, blank=True)
    muted_until = models.DateTimeField(null=True)
    mute_note = models.TextField(blank=True)

    objects = ProblemQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=Q(resolved_at=None), name="one_open_occurrence")
        ]
        indexes = [
            models.Index(fields=["source", "location"], condition=Q(resolved_at=None), name="open_problems"),
            models.Index(fields=["severity", "-id"], condition=Q(resolved_at=None), name="worst_problems"),
            models.Index(fields=["key", "muted_until"], name="problem_mutes"),
        ]

    def __str__(self) -> str:
        return self.code

    @property
    def subject(self) -> Subject:
        about = self.resource or self.location
        return about.subject if about else Subject()

    @property
    def is_muted(self) -> bool:
        return self.muted_until is not None and self.muted_until > timezone.now()
