"""What the whole fleet is running, with how much of it each total covers."""

from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import Count, QuerySet, Sum

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.fleet.conditions import spec_text
from pcsdash.fleet.models import Resource
from pcsdash.live import slurm, surveys
from pcsdash.live.models import Survey, Topic
from pcsdash.pcs.fields import SLURM_REST
from pcsdash.pcs.kinds import ACTIVE, UPDATE_FAILED, Kind
from pcsdash.work import from_now

# In sync intervals. Each read of Slurm is a billed call, so the fleet is asked less often than one cluster.
_ASK_EVERY, _TRUSTED_FOR = 10, 30


@dataclass(frozen=True)
class Load:
    running_nodes: int | None  # None: not known
    groups_counted: int
    running_jobs: int | None
    pending_jobs: int | None
    clusters_counted: int  # those whose jobs are in the totals
    jobs_read_at: datetime | None  # the oldest of their reads


def load_of(user: User) -> Load:
    groups = scoped(user, Resource.objects.live().filter(kind=Kind.NODE_GROUP, census__isnull=False))
    nodes = groups.aggregate(running=Sum("census__running"), groups=Count("*"))
    clusters = scoped(user, Resource.objects.live().filter(kind=Kind.CLUSTER, account__slurm_view=True))
    fresh = Survey.objects.filter(
        topic=Topic.SLURM, cluster__in=clusters, read_at__gte=from_now(-_TRUSTED_FOR * settings.SYNC_SECONDS)
    )
    rows = list(fresh.values_list("data__running", "data__pending", "read_at"))
    if not rows:
        return Load(nodes["running"], nodes["groups"], None, None, 0, None)
    running, pending, times = zip(*rows, strict=True)
    return Load(nodes["running"], nodes["groups"], sum(running), sum(pending), len(rows), min(times))


def ask_for_jobs(user: User) -> None:
    """Ask the workers to count the jobs of each cluster in scope whose count is old."""
    max_age = _ASK_EVERY * settings.SYNC_SECONDS
    tried = Survey.objects.filter(topic=Topic.SLURM, tried_at__gte=from_now(-max_age)).exclude(cluster=None)
    stale = _with_slurm_view(user).exclude(pk__in=tried.values("cluster")).select_related("account")
    surveys.ask(((Topic.SLURM, each) for each in stale if not slurm.why_unavailable(each)), max_age)


def _with_slurm_view(user: User) -> QuerySet[Resource]:
    clusters = Resource.objects.live().filter(
        kind=Kind.CLUSTER, status__in=(ACTIVE, "UPDATING", UPDATE_FAILED)
    )
    with_api = clusters.alias(api=spec_text("__".join(SLURM_REST))).filter(api="STANDARD")
    return scoped(user, with_api.filter(account__slurm_view=True))
