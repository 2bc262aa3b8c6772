"""Runs the rules over the mirror. It never calls AWS, and writes only when a result has changed."""

from django.conf import settings
from django.utils import timezone

from pcsdash.audit.log import transaction
from pcsdash.fleet.findings.rules import Snapshot, findings_in
from pcsdash.fleet.models import Limits, Location
from pcsdash.fleet.problems import FINDINGS_SOURCE, Finding, is_reconciled, reconcile


def evaluate_all() -> None:
    # Half way through its first sync, a region would seem to lack node groups and clusters.
    for location in Location.objects.exclude(imported_at=None).select_related("account"):
        if is_reconciled(FINDINGS_SOURCE, location, _findings(location)):
            continue
        with transaction():
            # Again under the lock, or a slower worker could undo what a faster one found in a newer mirror.
            location.hold()
            if Location.objects.filter(pk=location.pk).exists():
                reconcile(FINDINGS_SOURCE, location, _findings(location))


def _findings(location: Location) -> list[Finding]:
    resources = list(location.resources.live().defer("document", "expected_edits").order_by("name", "pk"))
    times = (timezone.now().date(), settings.END_OF_LIFE, location.synced_at)
    limits = Limits.of(location.pk)
    return findings_in(Snapshot(location.region, resources, *times, limits.quotas, limits.sizes))
