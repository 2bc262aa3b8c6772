from django.db import models

from pcsdash.access.models import User
from pcsdash.changes.models.change import Change
from pcsdash.work import Leased


class Plan(Leased):
    """A patch for more targets than a page should wait for. A worker reads them, and makes the change."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    arns = models.JSONField()
    patch = models.JSONField()
    done = models.PositiveIntegerField(default=0)  # targets
    change = models.ForeignKey(Change, models.CASCADE, null=True, related_name="+")
    error = models.TextField(blank=True)
    asked_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"plan {self.pk}"
