from django.db import models

from pcsdash.aws.credentials import Login
from pcsdash.pcs.regions import partition_of
from pcsdash.work import Leased


class Discovery(Leased):
    """A search of an organization for clusters, with the results of its latest run."""

    role_name = models.CharField(max_length=576)  # with its path, if it has one
    unit = models.CharField(max_length=68, blank=True)
    profile = models.CharField(max_length=128, blank=True)
    external_id = models.CharField(max_length=1224, blank=True)
    management_account = models.CharField(max_length=12, blank=True)  # whose role lists the accounts
    region = models.CharField(max_length=32)  # where STS is asked
    daily = models.BooleanField(default=False)
    actor = models.CharField(max_length=150)  # who started the run
    started_at = models.DateTimeField()
    listed_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)  # why the accounts could not be listed

    class Meta:
        constraints = [models.UniqueConstraint(fields=["role_name", "unit", "profile"], name="one_discovery")]

    def __str__(self) -> str:
        return f"role {self.role_name} in {self.unit or 'the organization'}"

    def login(self, account_id: str) -> Login:
        """Through the role in this account or, with no account, with the server's own credentials."""
        if not account_id:
            return Login(self.region, profile=self.profile)
        role_arn = f"arn:{partition_of(self.region)}:iam::{account_id}:role/{self.role_name}"
        return Login(self.region, account_id, self.profile, role_arn, self.external_id)


class Member(models.Model):
    """One of the organization's accounts, and what the latest run made of it."""

    class Result(models.TextChoices):
        PENDING = "pending", "Waiting"
        ADDED = "added", "Added"
        EXTENDED = "extended", "New regions"
        UNCHANGED = "unchanged", "Nothing new"
        EMPTY = "empty", "No clusters"
        REFUSED = "refused", "Refused"
        HELD = "held", "Needs an admin"
        REMOVED = "removed", "Left out"

    discovery = models.ForeignKey(Discovery, models.CASCADE, related_name="members")
    aws_id = models.CharField(max_length=12)
    name = models.TextField()
    outcome = models.CharField(max_length=16, choices=Result, default=Result.PENDING)
    regions = models.JSONField(default=list)  # those that have clusters
    detail = models.TextField(blank=True)

    class Meta:
        ordering = ["name", "aws_id"]

    def __str__(self) -> str:
        return f"{self.name} ({self.aws_id})"
