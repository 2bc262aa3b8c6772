"""The demo's first surveys, and a checklist that waits at its first stage."""

from datetime import timedelta

from django.db.models import F

from pcsdash.access.models import User
from pcsdash.fleet.models import Resource
from pcsdash.live import checklists, instances, surveys
from pcsdash.live.models import Census, Procedure, Survey, Topic
from pcsdash.pcs.kinds import Kind


def seed(user: User) -> None:
    surveys.tidy()
    for key in list(Survey.objects.filter(topic=Topic.INSTANCES).values_list("pk", flat=True)):
        surveys.take(key)
    # The group that never boots has been short all along, so its problem shows at once.
    Census.objects.update(below_since=F("below_since") - instances.SHORTAGE - timedelta(minutes=12))
    Survey.objects.update(due_at=F("due_at") - timedelta(hours=1))
    cluster = Resource.objects.get(kind=Kind.CLUSTER, name="genomics-dev")
    checklists.start(user, cluster, Procedure.ROTATION, "The yearly rotation", acknowledge=True)
