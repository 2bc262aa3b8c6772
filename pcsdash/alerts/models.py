from datetime import datetime

from django.db import models

from pcsdash.work import Leased


class Severity(models.TextChoices):
    """The least that an alert must be, for a destination to get it."""

    INFO = "info", "Everything"
    WARNING = "warning", "Warnings and errors"
    ERROR = "error", "Errors only"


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
    # Its route: see `routing`. By default it gets every alert.
    accounts = models.JSONField(default=list, db_default=[])  # IDs
    cluster_tag = models.TextField(blank=True, db_default="")
    severity = models.CharField(max_length=16, choices=Severity, default=Severity.INFO, db_default="info")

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
