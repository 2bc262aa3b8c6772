from functools import cached_property

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from pcsdash.audit.log import Subject
from pcsdash.aws.credentials import Login
from pcsdash.pcs.regions import partition_of


class Account(models.Model):
    """An AWS account, and how to get its credentials. No secret key is stored."""

    id = models.CharField("AWS account ID", max_length=12, primary_key=True)
    name = models.CharField(max_length=64, unique=True)
    home_region = models.CharField(max_length=32)  # where STS is asked
    profile = models.CharField(max_length=128, blank=True)
    role_arn = models.CharField("role ARN", max_length=2048, blank=True)
    external_id = models.CharField("external ID", max_length=1224, blank=True)
    writable = models.BooleanField(default=False)
    require_approval = models.BooleanField(default=False)
    slurm_view = models.BooleanField(default=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def partition(self) -> str:
        return partition_of(self.home_region)

    @property
    def subject(self) -> Subject:
        return Subject(account_id=self.id, name=self.name)

    def login(self, user: str = "") -> Login:
        on_behalf_of = user if self.role_arn else ""
        return Login(self.home_region, self.id, self.profile, self.role_arn, self.external_id, on_behalf_of)


class Role(models.TextChoices):
    """Each role can do all that the ones before it can."""

    VIEWER = "viewer"
    AUDITOR = "auditor"
    OPERATOR = "operator"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        return _RANKS[self] >= _RANKS[other]


_RANKS = {role: rank for rank, role in enumerate(Role)}


class User(AbstractUser):
    """A person or a script. Users are deactivated, never deleted, so names in the audit log stay unique."""

    # For a single sign-on user, the provider's issuer and subject. Only this identifies such a user.
    sso_identity = models.TextField(blank=True)
    totp_required = models.BooleanField(default=False)
    sessions_ended_at = models.DateTimeField(null=True, blank=True)
    extra_columns = models.JSONField(default=dict, blank=True, db_default={})  # by kind of resource
    # When they last looked at the overview, and when their visit before that one ended.
    overview_seen_at = models.DateTimeField(null=True, blank=True)
    last_visit_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(Lower("username"), name="one_user_per_name"),
            models.UniqueConstraint(
                fields=["sso_identity"], condition=~models.Q(sso_identity=""), name="one_user_per_identity"
            ),
        ]

    @property
    def must_use_totp(self) -> bool:
        """Never true for a single sign-on user, whose second factor is handled by the provider."""
        return not self.sso_identity and (self.totp_required or settings.REQUIRE_TOTP)

    @cached_property
    def roles(self) -> list[tuple[Role, str | None]]:
        """Each role with its account's ID, or with None for all accounts. Read once per instance."""
        grants = self.grants.values_list("role", "account_id") if self.is_active else []
        return [(Role(role), account_id) for role, account_id in grants]


class Grant(models.Model):
    """A role on one account or, with no account, on all."""

    user = models.ForeignKey(User, models.CASCADE, related_name="grants")
    role = models.CharField(max_length=16, choices=Role)
    account = models.ForeignKey(Account, models.CASCADE, null=True, blank=True, related_name="grants")
    from_sso = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.role} on {self.account or 'all accounts'}"


class Token(models.Model):
    """An API token. Only its hash is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=64, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name or f"token {self.pk}"

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"


class Link(models.Model):
    """A link that works once. Only its hash is stored."""

    class Purpose(models.TextChoices):
        FIRST_ADMIN = "first_admin"
        SIGN_IN = "sign_in"
        PASSWORD = "password"

    purpose = models.CharField(max_length=16, choices=Purpose)
    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    issued_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.purpose} link"


class CacheEntry(models.Model):
    """A row of `cache.SharedCache`."""

    key = models.TextField(primary_key=True)
    value = models.JSONField(null=True)
    expires_at = models.DateTimeField(null=True, db_index=True)

    def __str__(self) -> str:
        return self.key
