from django.db import models


class CallCount(models.Model):
    """The number of call attempts, by all processes, for one AWS service and outcome."""

    service = models.CharField(max_length=64)
    outcome = models.CharField(max_length=16)  # ok, error or throttled
    count = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["service", "outcome"], name="one_call_count")]

    def __str__(self) -> str:
        return f"{self.service} {self.outcome}"
