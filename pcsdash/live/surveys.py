"""Runs each topic's survey under a lease, and decides when. `readers` has what they read.

Most topics are polled all the time. A page, a checklist or a health gate asks for fresher data.
"""

from collections.abc import Iterable

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from pcsdash.audit.log import transaction
from pcsdash.aws.errors import AwsError, Denied
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.problems import resolve_all
from pcsdash.live import drained, evidence, images, launches, scaling_log, slurm
from pcsdash.live.models import Survey, Topic
from pcsdash.live.readers import READERS
from pcsdash.pcs.kinds import Kind
from pcsdash.text import storable
from pcsdash.work import from_now

Wanted = tuple[Topic, Resource]

_REGIONAL = [topic for topic in Topic if topic.is_regional]
# AWS bills these, so unless a page asks, the first read waits a few syncs.
_BILLED = (Topic.USAGE, Topic.SLURM)
_BILLED_DELAY = 5


def find(wanted: Iterable[Wanted]) -> list[Survey]:
    """Each topic's survey for its resource's region or cluster, as last stored. This writes nothing."""
    return Survey.as_stored(
        [Survey.blank(topic, each.location_id, each.cluster_id or each.pk) for topic, each in wanted]
    )


def ask(wanted: Iterable[Wanted], max_age: float | None = None) -> list[Survey]:
    """Like `find`, and make the stale ones due. `max_age`, in seconds, overrides the topic's own limit."""
    return make_due(find(wanted), max_age)


def make_due(found: list[Survey], max_age: float | None = None) -> list[Survey]:
    # Sorted, so that two callers cannot deadlock.
    stale = sorted({survey for survey in found if needs_asking(survey, max_age)}, key=str)
    for survey in stale:
        survey.due_at = timezone.now()
    Survey.objects.bulk_create(stale, update_conflicts=True, update_fields=["due_at"], unique_fields=["key"])
    return found


def images_in_use(resources: QuerySet[Resource]) -> list[images.ImageUse]:
    """The AMIs of the node groups among these, as last read. A worker then refreshes what is stale."""
    rows = images.with_amis(resources)
    return images.uses_of(
        rows, make_due(Survey.of_regions([Topic.IMAGES], {row.location_id for row in rows}))
    )


def needs_asking(survey: Survey, max_age: float | None = None) -> bool:
    limit = from_now(-(max_age or READERS[Topic(survey.topic)].fresh_for * settings.SYNC_SECONDS))
    is_due = survey.due_at is not None and survey.due_at <= timezone.now()
    return not is_due and (survey.tried_at is None or survey.tried_at < limit)


def tidy() -> None:
    """Schedule surveys for new regions and open gates, and delete those that may no longer be shown."""
    # First syncs get the workers before any survey does.
    if not Location.objects.filter(tried_at=None, leased_until__gt=timezone.now()).exists():
        clusters = Resource.objects.live().filter(kind=Kind.CLUSTER, location=OuterRef("pk"))
        surveyed = Survey.objects.filter(location=OuterRef("pk"))
        lacks_one = Q(*(~Exists(surveyed.filter(topic=topic)) for topic in _REGIONAL), _connector=Q.OR)
        new = Location.objects.filter(lacks_one, Exists(clusters)).exclude(imported_at=None)
        _start(Survey.blank(topic, pk) for pk in new.values_list("pk", flat=True) for topic in _REGIONAL)
    switched_off = Q(topic=Topic.SLURM, location__account__slurm_view=False)
    unwanted = Survey.objects.filter(switched_off | Q(cluster__gone_at__isnull=False))
    if unwanted.exists():
        with transaction():
            unwanted.delete()
            resolve_all(Q(source=drained.SOURCE, account__slurm_view=False))
    if for_gates := evidence.wanted():
        ask(for_gates, evidence.poll_seconds())
    evidence.forget_unused()


def _start(blanks: Iterable[Survey]) -> None:
    """Begin to poll those of these surveys that are not being polled."""
    idle = [survey for survey in Survey.as_stored(sorted(blanks, key=str)) if survey.due_at is None]
    for survey in idle:
        survey.due_at = from_now(_BILLED_DELAY * settings.SYNC_SECONDS if survey.topic in _BILLED else 0)
    Survey.objects.bulk_create(idle, update_conflicts=True, update_fields=["due_at"], unique_fields=["key"])


def take(key: str) -> None:
    """Run one survey if it is due. A failure is shown in its panel, and opens no problem."""
    if not (survey := Survey.claim(key)):
        return
    reader, started = READERS[Topic(survey.topic)], timezone.now()
    due_at = from_now(reader.every * settings.SYNC_SECONDS) if reader.every else None
    try:
        data, found = reader.read(survey, survey.location.place(reader.patience), started)
        failure, outcome = None, {"data": storable(data), "read_at": started}
        due_at = started if data.get("is_behind") else due_at
    except AwsError as error:
        # The last data stays, with its age, unless the permission to read it is gone.
        found, failure, outcome = (
            None,
            error,
            {"data": {}, "read_at": None} if isinstance(error, Denied) else {},
        )
    with transaction():
        survey.location.hold()
        why = storable(str(failure or ""))
        survey.release(
            error=why, denied=isinstance(failure, Denied), tried_at=started, due_at=due_at, **outcome
        )
        evidence.store(survey, reader.store(survey, found))
    _follow(survey)


def _follow(survey: Survey) -> None:
    """Start the surveys of clusters that this one's result calls for."""
    clusters = survey.location.resources.live().filter(kind=Kind.CLUSTER).select_related("account")
    if survey.topic == Topic.SCALING and survey.cluster and launches.recent_deaths(survey.cluster):
        ask([(Topic.CONSOLE, survey.cluster)])
    if survey.topic == Topic.INSTANCES:
        dying = clusters.filter(children__census__died__0__isnull=False).distinct()
        ask((Topic.CONSOLE, cluster) for cluster in dying if launches.recent_deaths(cluster))
        viewed = (
            each for each in clusters.filter(account__slurm_view=True) if not slurm.why_unavailable(each)
        )
        _start(Survey.blank(Topic.SLURM, survey.location_id, cluster.pk) for cluster in viewed)
    if survey.topic == Topic.LOGS:
        logged = [cluster.pk for cluster in clusters if scaling_log.log_group_of(cluster, survey)[0]]
        _start(Survey.blank(Topic.SCALING, survey.location_id, pk) for pk in logged)
        off = Survey.objects.filter(topic=Topic.SCALING, location=survey.location).exclude(cluster__in=logged)
        for cluster in clusters.filter(pk__in=off.values("cluster")):
            with transaction():
                off.filter(cluster=cluster).delete()
                launches.report(cluster)
