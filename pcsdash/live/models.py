from collections.abc import Collection

from django.db import models
from django.db.models import Q

from pcsdash.access.models import Account, User
from pcsdash.changes.models import Change
from pcsdash.fleet.models import Location, Resource
from pcsdash.work import Leased


class Topic(models.TextChoices):
    # Of a region
    INSTANCES = "instances"
    LOGS = "logs"
    IMAGES = "images"
    SIZES = "sizes"
    QUOTAS = "quotas"
    RESERVATIONS = "reservations"
    USAGE = "usage"
    # Of a cluster
    CAPACITY = "capacity"
    SLURM = "slurm"
    SECRET = "secret"
    SCALING = "scaling"
    CONSOLE = "console"

    @property
    def is_regional(self) -> bool:
        return self not in (Topic.CAPACITY, Topic.SLURM, Topic.SECRET, Topic.SCALING, Topic.CONSOLE)


class Survey(Leased):
    """What was last read on one topic, of a region or of a cluster."""

    key = models.CharField(max_length=40, primary_key=True)  # see `blank`
    topic = models.CharField(max_length=16, choices=Topic)
    location = models.ForeignKey(Location, models.CASCADE, related_name="+")
    cluster = models.ForeignKey(Resource, models.CASCADE, null=True, related_name="+")
    data = models.JSONField(default=dict)
    read_at = models.DateTimeField(null=True)  # when the read that gave the data began
    tried_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)  # of the last attempt
    denied = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.key

    @classmethod
    def blank(cls, topic: Topic, location_id: int, cluster_id: int | None = None) -> "Survey":
        cluster_id = None if topic.is_regional else cluster_id
        key = f"{topic}:{cluster_id or location_id}"
        return cls(key=key, topic=topic, location_id=location_id, cluster_id=cluster_id)

    @classmethod
    def as_stored(cls, blanks: list["Survey"]) -> list["Survey"]:
        """The stored row for each blank that has one."""
        stored = cls.objects.in_bulk([blank.key for blank in blanks])
        return [stored.get(blank.key, blank) for blank in blanks]

    @classmethod
    def of_regions(cls, topics: Collection[Topic], location_ids: Collection[int]) -> list["Survey"]:
        """Like `as_stored`, without first building a blank for each of a fleet's many regions."""
        rows = cls.objects.filter(topic__in=topics, location__in=location_ids)
        stored = {(row.topic, row.location_id): row for row in rows}
        return [stored.get((topic, pk)) or cls.blank(topic, pk) for topic in topics for pk in location_ids]

    @classmethod
    def stored(cls, topic: Topic, location_id: int, cluster_id: int | None = None) -> "Survey":
        return cls.as_stored([cls.blank(topic, location_id, cluster_id)])[0]


class Census(models.Model):
    """A node group's instances, as of its region's last survey."""

    group = models.OneToOneField(Resource, models.CASCADE, primary_key=True, related_name="census")
    running = models.PositiveIntegerField(default=0)
    present = models.PositiveIntegerField(default=0)  # in any state but terminated
    old = models.PositiveIntegerField(default=0)
    instances = models.JSONField(default=list)
    below_since = models.DateTimeField(null=True)
    # The launch and end of recent short-lived nodes, in seconds, for longer than EC2 remembers them.
    lives = models.JSONField(default=list)
    # By instance ID, when each ended, in seconds, where EC2 does not say. See `instances._end_times`.
    ended = models.JSONField(default=dict)
    # How many nodes ran when the current replacement began: the 14 of "9 of 14 left".
    to_replace = models.PositiveIntegerField(default=0)
    # The settings that replace nodes, and when each was last seen to change. See `instances._follow`.
    recipe = models.JSONField(default=dict)
    # The end, in seconds, and the ID of the last node that seems to have died while booting. Or empty.
    died = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"instances of {self.group}"


class DailyUsage(models.Model):
    """One UTC day of a cluster, from CloudWatch, or of a node group, from its instances."""

    resource = models.ForeignKey(Resource, models.CASCADE, related_name="usage", db_index=False)
    day = models.DateField()
    until = models.DateTimeField()  # up to when it has been added up
    covered_hours = models.FloatField(default=0)  # how much of the day there is data for
    node_hours = models.FloatField(default=0)
    # CloudWatch has these only for a whole cluster.
    used_hours = models.FloatField(default=0)
    idle_hours = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["resource", "day"], name="one_usage_per_day")]

    def __str__(self) -> str:
        return f"usage of {self.resource} on {self.day}"


class Procedure(models.TextChoices):
    ROTATION = "rotation", "Secret rotation"
    UPGRADE = "upgrade", "Slurm upgrade"


class Checklist(Leased):
    """One run of a procedure that stops a cluster's nodes, does one thing, and brings them back.

    It is due at every sweep until it ends.
    """

    procedure = models.CharField(max_length=16, choices=Procedure)
    account = models.ForeignKey(Account, models.CASCADE, related_name="+")
    cluster = models.ForeignKey(Resource, models.CASCADE, related_name="checklists")
    started_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    reason = models.TextField()

    version = models.CharField(max_length=16, blank=True)  # the Slurm version to reach
    amis = models.JSONField(default=dict)  # by group ID, to set after the upgrade
    ami_warnings = models.JSONField(default=list)  # what EC2 said of the groups' AMIs at the start
    old_amis = models.JSONField(default=dict)  # by group ID, as the upgrade left them
    sizes = models.JSONField(default=dict)  # by group ID, the scaling to restore
    # The secret's version at first, according to the "cluster" and to the "secret" itself.
    secret_versions = models.JSONField(default=dict)

    # The latest change of each stage.
    stop = models.ForeignKey(Change, models.SET_NULL, null=True, related_name="+")
    upgrade = models.ForeignKey(Change, models.SET_NULL, null=True, related_name="+")
    restore = models.ForeignKey(Change, models.SET_NULL, null=True, related_name="+")

    started_at = models.DateTimeField(auto_now_add=True)
    stopped_at = models.DateTimeField(null=True)
    emptied_at = models.DateTimeField(null=True)
    performed_at = models.DateTimeField(null=True)  # upgraded, or rotated
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster"], condition=Q(ended_at=None), name="one_open_checklist")
        ]

    def __str__(self) -> str:
        what = f"upgrade to Slurm {self.version}" if self.is_upgrade else "secret rotation"
        return f"{what} of {self.cluster.name}"

    @property
    def is_upgrade(self) -> bool:
        return self.procedure == Procedure.UPGRADE

    @property
    def ami_warnings_ahead(self) -> list[dict[str, str]]:
        return [] if self.performed_at or self.ended_at else self.ami_warnings

    @property
    def changes(self) -> list[Change]:
        return [change for change in (self.stop, self.upgrade, self.restore) if change]

    @property
    def change_under_way(self) -> Change | None:
        return next((change for change in self.changes if change.applied_at and not change.ended_at), None)

    @property
    def stage(self) -> str:
        """The next stage or, once it has ended, whether it was finished or abandoned."""
        if self.ended_at:
            return "finished" if self.performed_at else "abandoned"
        if self.performed_at:
            return "restore"
        if self.emptied_at:
            return "upgrade" if self.is_upgrade else "rotate"
        return "wait" if self.stopped_at else "stop"
