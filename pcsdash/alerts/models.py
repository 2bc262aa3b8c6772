from datetime import datetime

from django.db import models

from pcsdash.work import Leased


class Destination(Leased):
    """How far one URL of PCSDASH_ALERT_URLS has got through the audit log. The URL is not stored."""

    fingerprint = models.CharField(max_length=32, unique=True)
    position = models.PositiveIntegerField()  # in the variable, from 1
    service = models.CharField(max_length=100)
    cursor = models.BigIntegerField()  # every event up to this one is delivered, or needs no alert
    last_alarm = models.BigIntegerField(default=0)  # the same, for problems that have no event
    sent_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0)  # in a row
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"destination {self.position} ({self.service})"

    @property
    def source(self) -> str:
        """The source of the problem that opens when this destination keeps failing."""
        return f"alerts:{self.fingerprint}"

    @property
    def next_try(self) -> datetime | None:
        return self.due_at if self.failures else None


class Delivery(models.Model):
    """A message that a destination has accepted. Only the latest are kept."""

    destination = models.ForeignKey(Destination, models.CASCADE, related_name="deliveries")
    sent_at = models.DateTimeField()
    title = models.TextField()
    body = models.TextField()

    def __str__(self) -> str:
        return self.title
