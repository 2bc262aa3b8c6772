from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models.signals import pre_save
from django.dispatch import receiver
from django.http import QueryDict

from pcsdash.access.models import Account, User
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Location
from pcsdash.work import Leased


class Format(models.TextChoices):
    XLSX = "xlsx", "XLSX"
    HTML = "html", "HTML"
    CSV = "csv", "CSV"
    JSONL = "jsonl", "JSON Lines"


class Cadence(models.TextChoices):
    DAILY = "daily"
    WEEKLY = "weekly"
    MONTHLY = "monthly"


class Schedule(Leased):
    """A report on each day, week or month as it ends, made with its owner's rights at that time."""

    name = models.SlugField(max_length=64)
    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    format = models.CharField(max_length=8, choices=Format)
    query = models.TextField(blank=True)  # the filters, except the period
    cadence = models.CharField(max_length=8, choices=Cadence)
    destination = models.TextField(blank=True)  # a folder under REPORTS_DIR, or an s3:// URL
    next_at = models.DateTimeField()  # the end of the next period to report on

    due_at = None  # next_at takes its place
    due_column = "next_at"

    class Meta:
        ordering = ["name", "id"]

    def __str__(self) -> str:
        return self.name


class Report(Leased):
    """An export that a worker builds."""

    class State(models.TextChoices):
        QUEUED = "queued"
        BUILDING = "building"
        READY = "ready"
        FAILED = "failed"

    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    schedule = models.ForeignKey(Schedule, models.CASCADE, null=True, related_name="reports")
    format = models.CharField(max_length=8, choices=Format)
    query = models.TextField(blank=True)
    file_name = models.CharField(max_length=160)
    # The accounts whose rows it may hold, or [null] for all. Downloading it needs rights on these.
    account_ids = models.JSONField(default=list)
    state = models.CharField(max_length=8, choices=State, default=State.QUEUED)
    tries = models.PositiveIntegerField(default=0)
    rows = models.PositiveBigIntegerField(default=0)
    rows_done = models.PositiveBigIntegerField(default=0)
    delivered_to = models.TextField(blank=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.file_name

    @property
    def path(self) -> Path:
        return settings.DATA_DIR / "built-reports" / f"{self.pk}.{self.format}"


@receiver(pre_save, sender=Account)
def follow_rename(instance: Account, **_: object) -> None:
    """Give a renamed account's new name to the schedules and the unbuilt reports that name it."""
    old = Account.objects.filter(pk=instance.pk).exclude(name=instance.name).first()
    if not old:
        return
    # A filter is split at commas, so a name with one is replaced by the ID.
    new = instance.pk if "," in instance.name else instance.name
    for rows in (Schedule.objects.all(), Report.objects.filter(ended_at=None)):
        for pk, query in rows.values_list("pk", "query"):
            filters = QueryDict(query, mutable=True)
            names = [word.strip() for value in filters.getlist("account") for word in value.split(",")]
            if old.name.lower() in map(str.lower, names):
                filters.setlist(
                    "account", [new if name.lower() == old.name.lower() else name for name in names]
                )
                rows.filter(pk=pk).update(query=filters.urlencode())


class Inquiry(Leased):
    """The search of CloudTrail for who made one outside change. It has ended when it is no longer due."""

    # Without constraints, so that nothing but the log's own triggers stands on its table.
    event = models.OneToOneField(
        Event, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="inquiry"
    )
    finding = models.ForeignKey(Event, models.DO_NOTHING, null=True, db_constraint=False, related_name="+")

    def __str__(self) -> str:
        return f"inquiry into event {self.pk}"


class ForwardedCall(Leased):
    """A PCS write that came through the event queue. It is due while its resource is to be read."""

    key = models.CharField(max_length=64, primary_key=True)  # the same for every delivery of the call
    location = models.ForeignKey(Location, models.CASCADE, related_name="+")
    time = models.DateTimeField()
    call = models.JSONField()  # a `trail.TrailCall`
    received_at = models.DateTimeField(auto_now_add=True, db_index=True)
    reads = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.key
