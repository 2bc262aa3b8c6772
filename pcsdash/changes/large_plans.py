"""Planning a change of many targets in a worker, so that its page can show progress."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.utils import timezone

from pcsdash.access.models import User
from pcsdash.changes.models import Plan
from pcsdash.changes.planning import find_targets, plan_update
from pcsdash.fleet.models import Resource
from pcsdash.pcs.patches import Patch
from pcsdash.refusals import Refusal
from pcsdash.work import from_now

MOST_PLANNED_IN_A_REQUEST = 100
_KEPT = timedelta(days=1)
_BATCH_SECONDS = 60  # Reading a batch can take this much longer than a lease.


def request_plan(user: User, targets: Sequence[Resource], patch: Patch) -> Plan:
    Plan.objects.filter(asked_at__lt=timezone.now() - _KEPT).delete()
    plan = Plan.objects.create(user=user, arns=[each.arn for each in targets], patch=patch)
    plan.wake()
    return plan


def carry_out(pk: int) -> None:
    """The user's roles are checked now, as for a plan that they wait for."""
    if not (plan := Plan.claim(pk)):
        return

    def show(done: int) -> None:
        plan.renew(done=done, leased_until=from_now(settings.LEASE_SECONDS + _BATCH_SECONDS))

    try:
        patches = dict.fromkeys(find_targets(plan.user, plan.arns), plan.patch)
        plan.release(change=plan_update(plan.user, patches, progress=show), due_at=None)
    except (Refusal, Http404, PermissionDenied) as refusal:
        plan.release(error=str(refusal), due_at=None)
