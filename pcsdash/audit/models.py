from datetime import datetime
from typing import Any

from django.db import models


class Outcome(models.TextChoices):
    OK = "ok"
    FAILED = "failed"
    REFUSED = "refused"


class Event(models.Model):
    """An entry in the audit log. It has no foreign keys, because it outlives what it refers to."""

    # Its place in the chain: 1, 2, 3, with no gaps, in the order of commit.
    id = models.BigIntegerField(primary_key=True)
    time = models.DateTimeField(db_index=True)
    actor = models.TextField()
    source = models.TextField()  # an IP address, "cli" or "worker"
    action = models.CharField(max_length=64)
    outcome = models.CharField(max_length=16, choices=Outcome)
    summary = models.TextField()
    account_id = models.CharField(max_length=12, blank=True)
    region = models.CharField(max_length=32, blank=True)
    arn = models.TextField(blank=True)
    cluster_arn = models.TextField(blank=True)
    name = models.TextField(blank=True)
    change_id = models.BigIntegerField(null=True)
    request_id = models.TextField(blank=True)
    diff = models.JSONField(default=list)
    detail = models.JSONField(default=dict)
    digest = models.CharField(max_length=64)

    class Meta:
        indexes = [
            models.Index(fields=[column, "-id"], name=f"event_by_{column}")
            for column in ("account_id", "action", "actor", "arn", "change_id", "cluster_arn")
        ]

    def __str__(self) -> str:
        return f"{self.id} {self.action}"

    @property
    def since(self) -> datetime:
        """When the period began in which an outside change or an outage happened. It ends at `time`."""
        try:
            return datetime.fromisoformat(self.detail["since"])
        except (KeyError, TypeError, ValueError):  # A log that was tampered with must still give its report.
            return self.time

    def record(self) -> dict[str, Any]:
        """Every column, as JSON values."""
        values = {field.attname: getattr(self, field.attname) for field in self._meta.fields}
        return values | {"time": self.time.isoformat(timespec="microseconds")}


class Head(models.Model):
    """The end of the chain, in a single row. Writers lock it, so the chain cannot fork."""

    event_id = models.BigIntegerField(default=0)
    digest = models.CharField(max_length=64, blank=True)
    # Distinguishes a wrong key from a broken chain, and stops a process with another key from writing.
    key_fingerprint = models.CharField(max_length=16, blank=True)

    def __str__(self) -> str:
        return f"{self.event_id} {self.digest}"
