from django.db import models
from django.db.models import Q
from django.utils.text import capfirst

from pcsdash.access.models import Account
from pcsdash.audit.log import Subject
from pcsdash.aws.calls import Place
from pcsdash.aws.credentials import Patience
from pcsdash.fleet.models.fields import DocumentField
from pcsdash.pcs.kinds import Address, Kind
from pcsdash.pcs.regions import console_url
from pcsdash.pcs.situation import Relative
from pcsdash.work import Leased

KINDS = [(kind.value, kind.label) for kind in Kind]


class Location(Leased):
    """One region of one account: the unit of sync."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="locations")
    region = models.CharField(max_length=32)
    full_due_at = models.DateTimeField(null=True)
    imported_at = models.DateTimeField(null=True)  # when the first sync that listed its clusters began
    tried_at = models.DateTimeField(null=True)  # when the last sync ended, well or not
    synced_at = models.DateTimeField(null=True)  # when the last sync that read everything began

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "region"], name="one_location")]

    def __str__(self) -> str:
        return f"{self.account} {self.region}"

    @property
    def subject(self) -> Subject:
        return Subject(self.account_id, self.region, name=str(self))

    def place(self, patience: Patience = Patience.BACKGROUND, user: str = "") -> Place:
        return Place(self.account.login(user), self.region, patience)

    def hold(self) -> None:
        """Lock this location's part of the mirror until the transaction ends."""
        list(Location.objects.select_for_update(no_key=True).filter(pk=self.pk).values_list("pk"))


class ResourceQuerySet(models.QuerySet["Resource"]):
    def live(self) -> "ResourceQuerySet":
        return self.filter(gone_at=None)


class Resource(models.Model):
    """A cluster, node group or queue as last read. The row stays when the resource is gone."""

    arn = models.CharField(max_length=255, unique=True)
    account = models.ForeignKey(Account, models.CASCADE, related_name="resources")
    location = models.ForeignKey(Location, models.CASCADE, related_name="resources")
    region = models.CharField(max_length=32)
    kind = models.CharField(max_length=16, choices=KINDS)
    aws_id = models.CharField(max_length=64, db_index=True)
    cluster = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    name = models.CharField(max_length=128)
    status = models.CharField(max_length=64)
    status_since = models.DateTimeField()
    modified_at = models.DateTimeField()
    document = DocumentField()
    spec = DocumentField()
    tags_known = models.BooleanField(default=True)
    read_failed = models.BooleanField(default=False)  # so that each sync tries it again
    tags_denied = models.BooleanField(default=False, db_default=False)  # at the last read
    # The kinds of a cluster's children that the last sync could not list.
    unlisted = models.JSONField(default=list, db_default=[])
    read_at = models.DateTimeField()  # when the read began
    gone_at = models.DateTimeField(null=True)
    # What a step in flight has asked for, which `record()` must not log as an outside change.
    expected_edits = models.JSONField(default=list)
    expected_gone = models.BooleanField(default=False)
    # The tool that manages it, as said by a person. See `ownership.owner_of`.
    owner_flag = models.CharField(max_length=100, blank=True)

    objects = ResourceQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["name", "kind"], name="resource_by_name"),
            # The orders of the lists.
            *(
                models.Index(fields=["kind", *order, "id"], condition=Q(gone_at=None), name=f"live_by_{key}")
                for key, order in {
                    "name": ["name"],
                    "region": ["region", "name"],
                    "status": ["status", "name"],
                    "modified": ["modified_at"],
                }.items()
            ),
            models.Index(
                fields=["kind", "status", "account"], condition=Q(gone_at=None), name="live_tallies"
            ),
        ]

    def __str__(self) -> str:
        return f"{Kind(self.kind).label} {self.name}"

    @property
    def title(self) -> str:
        """The resource's kind and name, for the start of a sentence."""
        return capfirst(str(self))

    @property
    def has_first_status(self) -> bool:
        """Whether it had this status when pcsdash first read it, so that `status_since` is only a bound."""
        return not self.revisions.filter(at__lt=self.status_since).exists()

    @property
    def address(self) -> Address:
        return Address(Kind(self.kind), self.document.get("clusterId", self.aws_id), self.aws_id)

    @property
    def cluster_arn(self) -> str:
        return "/".join(self.arn.split("/")[:2])

    @property
    def subject(self) -> Subject:
        return Subject(self.account_id, self.region, self.arn, self.cluster_arn, self.name)

    @property
    def relative(self) -> Relative:
        return Relative(Kind(self.kind), self.aws_id, self.name, self.status, self.spec)

    @property
    def console_url(self) -> str:
        # AWS documents no URL for a node group's or a queue's page, so they link to their cluster's.
        return console_url(self.region, "pcs", f"/clusters/{self.address.cluster_id}")


class Revision(models.Model):
    """A resource's status and spec from this time until its next revision."""

    resource = models.ForeignKey(Resource, models.CASCADE, related_name="revisions", db_index=False)
    at = models.DateTimeField()
    status = models.CharField(max_length=64)
    spec = DocumentField()

    class Meta:
        indexes = [models.Index(fields=["resource", "-at"], name="revision_by_time")]

    def __str__(self) -> str:
        return f"{self.resource} at {self.at}"


class ExpectedCreation(models.Model):
    """A resource that a running step is creating, and that is not yet in the mirror."""

    location = models.ForeignKey(Location, models.CASCADE, related_name="expected_creations")
    kind = models.CharField(max_length=16, choices=KINDS)
    cluster_id = models.CharField(max_length=64, blank=True)
    name = models.CharField(max_length=128)

    def __str__(self) -> str:
        return self.name


class Pulse(models.Model):
    """When a worker last took a message from beat, per queue."""

    queue = models.CharField(max_length=32, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.queue
