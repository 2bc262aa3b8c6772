from functools import cached_property

from django.db import models

from pcsdash.access.models import Account
from pcsdash.audit.log import Subject
from pcsdash.fleet.models.mirror import KINDS
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import patch_leaves

SOURCE_PREFIX = "baseline:"


class Baseline(models.Model):
    """The values, as a patch, that every selected resource should have."""

    name = models.CharField(max_length=100)
    description = models.TextField(blank=True)
    kind = models.CharField(max_length=16, choices=KINDS)
    patch = models.JSONField()

    # The selector. An empty part picks everything.
    account = models.ForeignKey(Account, models.CASCADE, null=True, related_name="baselines")
    region = models.CharField(max_length=32, blank=True)
    tag = models.CharField(max_length=400, blank=True)
    cluster_tag = models.CharField(max_length=400, blank=True)
    name_pattern = models.CharField(max_length=128, blank=True)

    saved_by = models.CharField(max_length=150)
    saved_at = models.DateTimeField()
    is_checked = models.BooleanField(default=False)  # whether its problems reflect what was last saved

    class Meta:
        # Names are unique per account, so that a duplicate-name error reveals no other account's names.
        constraints = [
            models.UniqueConstraint(fields=["account", "name"], name="one_baseline_name"),
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(account=None), name="one_fleet_baseline_name"
            ),
        ]

    def __str__(self) -> str:
        return f"baseline “{self.name}”"

    @property
    def source(self) -> str:
        """The source of its problems."""
        return f"{SOURCE_PREFIX}{self.pk}"

    @property
    def subject(self) -> Subject:
        return Subject(self.account_id or "", self.region, name=self.name)

    @property
    def selector(self) -> dict[str, str]:
        """Which resources it selects, as parameters of `ResourceFilter`."""
        parts = {
            "account": self.account_id,
            "region": self.region,
            "tag": self.tag,
            "cluster_tag": self.cluster_tag,
            "name": self.name_pattern,
        }
        return {name: value for name, value in parts.items() if value}

    @cached_property
    def rivals(self) -> list["Baseline"]:
        """The other baselines that name one of its fields, whatever they select."""
        others = Baseline.objects.filter(kind=self.kind).exclude(pk=self.pk).order_by("name")
        mine = self._paths()
        return [
            other for other in others if any(a[: len(b)] == b[: len(a)] for a in other._paths() for b in mine)
        ]

    def _paths(self) -> list[list[str]]:
        return [[key.lower() for key in path] for path, _ in patch_leaves(Kind(self.kind), self.patch)]
