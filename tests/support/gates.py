from django.utils import timezone

from pcsdash.live import surveys
from pcsdash.live.models import Survey, Topic


def poll():
    """Play the worker that reads EC2, Slurm and the scaling logs, as if the next poll were due."""
    surveys.tidy()
    evidence = Survey.objects.filter(topic__in=(Topic.INSTANCES, Topic.SLURM, Topic.SCALING))
    evidence.update(due_at=timezone.now())
    for key in list(evidence.values_list("pk", flat=True)):
        surveys.take(key)
