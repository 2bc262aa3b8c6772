"""Driving changes over REST, as a script would."""

from datetime import timedelta
from unittest import mock

from django.db.models import F
from django.test import TestCase
from django.utils import timezone

from pcsdash import broker
from pcsdash.celery import ROUTES, STEPS_QUEUE
from pcsdash.changes import tasks
from pcsdash.changes.models import Step

FILTER = ("CliFilterPlugins", "cli_filter/lua")


def settings_patch(**settings):
    return {"slurmConfiguration": {"slurmCustomSettings": settings}}


FILTER_ON = settings_patch(CliFilterPlugins="cli_filter/lua")
FILTER_OFF = settings_patch(CliFilterPlugins=None)


class Desk:
    """One person's REST client, with a method for each thing that is done to a change."""

    def __init__(self, api, work):
        self.api, self.work = api, work

    def ask(self, targets, patch):
        targets = [targets] if isinstance(targets, str) else targets
        return self.api.post("changes", {"targets": targets, "patch": patch, "reason": "testing"})

    def plan(self, targets, patch):
        return _expect(201, self.ask(targets, patch))

    def do(self, verb, change, status=200, **body):
        return _expect(status, self.api.post(f"changes/{change['id']}/{verb}", body))

    def start(self, targets, patch, **pace):
        return self.do("apply", self.plan(targets, patch), acknowledge=True, **pace)

    def run(self, targets, patch, **pace):
        return self.follow(self.start(targets, patch, **pace))

    def carry_out(self, change):
        return self.follow(self.do("apply", change, acknowledge=True))

    def revert(self, change):
        return self.do("revert", change, 201, reason="undo")

    def follow(self, change):
        """The change, once the worker has done all that it can."""
        self.work()
        return _expect(200, self.api.get(f"changes/{change['id']}"))


def sweep():
    """Run the real sweep as if every step were due, then the tasks that it puts on the steps' queue."""
    queue, publish = [(tasks.sweep, ())], broker.publish

    def deliver(task, *args):
        is_for_steps = ROUTES.get(task.name) == {"queue": STEPS_QUEUE}
        return queue.append((task, args)) if is_for_steps else publish(task, *args)

    # A step has no due time until its wave is released.
    Step.objects.exclude(due_at=None).update(due_at=timezone.now())
    with mock.patch.object(broker, "publish", deliver):
        for task, args in queue:
            with TestCase.captureOnCommitCallbacks(execute=True):
                task(*args)


def age_calls(**span):
    """Move the steps' calls into the past, as when the time allowed for a lagging Get runs out."""
    Step.objects.update(sent_at=F("sent_at") - timedelta(**span))


def states(change):
    return [step["state"] for step in change["steps"]]


def only_step(change):
    (step,) = change["steps"]
    return step


def _expect(status, response):
    assert response.status_code == status, response.content
    return response.json()
