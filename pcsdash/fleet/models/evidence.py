from django.db import models

from pcsdash.fleet.models.mirror import Resource


class Evidence(models.Model):
    """What one source last reported about a resource that a health gate is checking.

    `live.evidence` writes these rows and `changes.gates` reads them, as `changes` may not import `live`.
    """

    resource = models.ForeignKey(Resource, models.CASCADE, related_name="evidence", db_index=False)
    source = models.CharField(max_length=16)
    tried_at = models.DateTimeField()  # when the last attempt began
    error = models.TextField(blank=True)  # of that attempt
    denied = models.BooleanField(default=False)
    off = models.BooleanField(default=False)  # the source is not available for this resource
    read_at = models.DateTimeField(null=True)  # when the last successful read began
    # By instance ID, the fields of `changes.health.Node` that this source knows. Times are in ISO format.
    nodes = models.JSONField(default=dict)
    # The group's launches that have failed since its last success, as `changes.health.FailedLaunches`.
    failed_launches = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["resource", "source"], name="one_evidence_per_source")]

    def __str__(self) -> str:
        return f"{self.source} evidence on {self.resource}"
