from types import SimpleNamespace

import pytest
from django.utils import timezone

from pcsdash.fleet.models import Resource
from pcsdash.live import progress, surveys
from pcsdash.live.models import Checklist, Survey, Topic


def poll_checklists():
    for pk in list(Checklist.due().values_list("pk", flat=True)):
        progress.poll(pk)


@pytest.fixture
def survey(db, sandbox):
    """Plays the worker. With `again`, every survey is read as if its time had come."""

    def run(again=False, topics=Topic.values):
        surveys.tidy()
        poll_checklists()
        if again:
            Survey.objects.update(due_at=timezone.now())
        for key in list(Survey.due().filter(topic__in=topics).values_list("pk", flat=True)):
            surveys.take(key)
        poll_checklists()

    return run


@pytest.fixture
def fleet(account, sandbox, sync):
    """A cluster with its REST API on, a login node, and two to eight compute nodes behind one queue."""
    cluster = sandbox.add_cluster("genomics", version="25.11", slurmRest="STANDARD")
    login = sandbox.add_node_group(cluster, "login", scaling=(1, 1))
    compute = sandbox.add_node_group(cluster, "compute", scaling=(2, 8))
    queue = sandbox.add_queue(cluster, "batch", node_groups=[compute])
    assert not sync()
    return SimpleNamespace(
        cluster=cluster,
        login=login,
        compute=compute,
        queue=queue,
        row=lambda arn: Resource.objects.get(arn=arn),
    )


@pytest.fixture
def slurm_view(account):
    account.slurm_view = True
    account.save()


@pytest.fixture
def live(fleet, api_for, viewer, survey):
    """The cluster's panels over REST, once they have been asked for and read."""
    api, path = api_for(viewer), f"clusters/{fleet.row(fleet.cluster).pk}/live"

    def read():
        api.get(path)
        survey(again=True)
        return api.get(path).json()

    return read
