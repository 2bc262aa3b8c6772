"""The demo's first surveys, and a checklist that waits at its first stage."""

from datetime import timedelta

from django.db.models import F

from pcsdash.access.models import User
from pcsdash.fleet.models import Resource
from pcsdash.live import capacity, checklists, instances, surveys, usage
from pcsdash.live.models import Census, DailyUsage, Procedure, Survey, Topic
from pcsdash.pcs.kinds import Kind


def seed(user: User) -> None:
    surveys.tidy()
    for topic in (Topic.LOGS, Topic.SCALING, Topic.INSTANCES, Topic.SIZES):
        for key in list(Survey.objects.filter(topic=topic).values_list("pk", flat=True)):
            surveys.take(key)
    _invent_gpu_hours()
    # The group that never boots has been short all along, so its problem shows at once.
    Census.objects.update(below_since=F("below_since") - instances.SHORTAGE - timedelta(minutes=12))
    Survey.objects.update(due_at=F("due_at") - timedelta(hours=1))
    cluster = Resource.objects.get(kind=Kind.CLUSTER, name="genomics-dev")
    checklists.start(user, cluster, Procedure.ROTATION, "The yearly rotation", acknowledge=True)


def _invent_gpu_hours() -> None:
    """As if pcsdash had counted the GPU nodes for twelve days, and had been stopped for one of them."""
    today = DailyUsage.objects.latest("until")
    rows = capacity.rows_for(list(capacity.node_groups(Resource.objects.all())), days=1)
    for row in (each for each in rows if each.gpus_per_node):
        for ago in (number for number in range(1, 13) if number != 5):
            day, nodes = today.day - timedelta(ago), (row.running or 0) * (1 - ago % 4 / 10)
            DailyUsage.objects.update_or_create(
                {"until": usage.midnight(day + usage.DAY), "covered_hours": 24, "node_hours": 24 * nodes},
                resource_id=row.id,
                day=day,
            )
