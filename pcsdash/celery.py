"""The Celery app. Pending work is stored in the database, so a lost message loses nothing."""

import logging
import os
import sys
from typing import Any

from celery import Celery, signals
from django.db import close_old_connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "pcsdash.settings")
# Django's checks import every page, which a worker has no use for.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

# Steps have their own queue and worker, so that a rollout never waits behind a sync.
STEPS_QUEUE = "steps"
DEFAULT_QUEUE = "celery"
QUEUES = (STEPS_QUEUE, DEFAULT_QUEUE)

app = Celery("pcsdash")
app.config_from_object("django.conf:settings", namespace="CELERY")
# Each task's queue, by the task's name. `work.job` and `work.every` add to it as modules load.
ROUTES = {f"pcsdash.changes.tasks.{name}": {"queue": STEPS_QUEUE} for name in ("advance", "release", "watch")}
app.conf.task_routes = [lambda name, *_, **__: ROUTES.get(name, {}).copy()]
# Celery would connect to the database anew for each task, which costs more than most tasks do.
app.conf.CELERY_DB_REUSE_MAX = sys.maxsize
app.autodiscover_tasks()


@signals.task_prerun.connect
@signals.task_postrun.connect
def treat_connections_as_a_request_does(task: Any, **_: Any) -> None:
    """Drop a connection that is old or broken, and have the next one checked before it is used."""
    if not task.request.is_eager:
        close_old_connections()


@signals.setup_logging.connect
def keep_our_logging(**_: Any) -> None:
    """Celery sets up logging of its own unless this signal has a receiver."""
    logging.captureWarnings(True)
