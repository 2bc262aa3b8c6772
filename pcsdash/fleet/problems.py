"""Opening and resolving problems. Every check reports what it finds through `reconcile`."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import IntegrityError
from django.db.models import Q
from django.utils import timezone

from pcsdash.audit.chain import BadKey
from pcsdash.audit.log import log, off_the_chain, transaction
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Location, Problem, Resource
from pcsdash.text import storable

# These two report during a sync. Every other source looks at the mirror, or at AWS, some time after it.
SYNC_SOURCE = "sync"
STATUS_SOURCE = "status"
FINDINGS_SOURCE = "findings"
# How long the checks that follow a location's first sync have to catch up with it.
IMPORT_PERIOD = timedelta(minutes=30)
# Something is flapping when it happens this many times within this many sync intervals.
FLAPS = 3
FLAP_SYNCS = 15


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    resource: Resource | None = None
    # Tells apart findings that share a code and a resource. The message may drift without reopening.
    about: str = ""
    severity: Problem.Severity = Problem.Severity.ERROR
    advice: str = ""

    @property
    def wording(self) -> dict[str, str]:
        """The columns of an open problem that are updated from its finding."""
        return {"message": storable(self.message), "advice": storable(self.advice), "severity": self.severity}


def reconcile(
    source: str,
    location: Location | None,
    findings: Iterable[Finding],
    among: Iterable[Resource] | None = None,
) -> None:
    """Make a source's open problems equal its findings, in a location or only `among` its resources."""
    now = timezone.now()
    found = {_key(source, location, finding): finding for finding in findings}
    known = Problem.objects.open().filter(source=source, location=location)
    # Every read of a resource comes here, and nearly always nothing is or was wrong.
    if not found and not known.exists():
        return
    with transaction():
        if location:
            location.hold()
        checked = None if among is None else {resource.pk for resource in among}
        lasting = []
        for problem in known.select_related("resource", "location__account"):
            if finding := found.pop(problem.key, None):
                lasting.append(problem.pk)
                if any(getattr(problem, name) != words for name, words in finding.wording.items()):
                    known.filter(pk=problem.pk).update(**finding.wording)
            elif problem.flapping and problem.last_seen > flap_period_start():
                continue
            elif checked is None or problem.resource_id in checked:
                _resolve(problem)
        known.filter(pk__in=lasting).update(last_seen=now)
        for key, finding in found.items():
            # A resource may have gone since the check looked at it.
            if not finding.resource or Resource.objects.live().filter(pk=finding.resource.pk).exists():
                _open(source, location, key, finding)


def reconcile_alarms(source: str, findings: list[Finding]) -> None:
    """Reconcile pcsdash's own problems, which must open even if the audit log cannot be written."""
    try:
        reconcile(source, None, findings)
    except (BadKey, IntegrityError):  # There is no key, or a forged event holds the next one's place.
        with off_the_chain():
            reconcile(source, None, findings)


def unlogged_alarms() -> list[Problem]:
    """The open problems that have no event in the audit log, oldest first."""
    own = Problem.objects.open().filter(location=None).order_by("pk")
    return [problem for problem in own if not _has_event(problem)]


def _has_event(problem: Problem) -> bool:
    """A problem's opening is logged at the commit, a little after `first_seen`."""
    soon_after = (problem.first_seen, problem.first_seen + timedelta(hours=1))
    openings = Event.objects.filter(action="problem.opened", time__range=soon_after)
    return openings.filter(detail__problem=problem.pk).exists()


def is_reconciled(source: str, location: Location | None, findings: Iterable[Finding]) -> bool:
    """Whether the source's open problems already equal the findings. It takes no lock and writes nothing."""
    known = Problem.objects.open().filter(source=source, location=location)
    held = {row.pop("key"): row for row in map(dict, known.values("key", "message", "advice", "severity"))}
    return held == {_key(source, location, finding): finding.wording for finding in findings}


def resolve_all(condition: Q, why: str = "pcsdash no longer checks it") -> None:
    """Close problems whose resource, location or check no longer exists. The log never says they cleared."""
    with transaction():
        for problem in (
            Problem.objects.open().filter(condition).select_related("resource", "location__account")
        ):
            _resolve(problem, why)


def flap_period_start() -> datetime:
    return timezone.now() - timedelta(seconds=FLAP_SYNCS * settings.SYNC_SECONDS)


def _open(source: str, location: Location | None, key: str, finding: Finding) -> None:
    now = timezone.now()
    problem = Problem(
        account_id=location.account_id if location else None,
        location=location,
        resource=finding.resource,
        source=source,
        key=key,
        code=storable(finding.code),
        first_seen=now,
        last_seen=now,
        **finding.wording,
    )
    # A mute outlasts the occurrence, or a problem that comes and goes could never be silenced.
    if muted := Problem.objects.muted().filter(key=key).order_by("pk").last():
        problem.muted_until = muted.muted_until
        problem.muted_by, problem.mute_note = muted.muted_by, muted.mute_note
    earlier = Problem.objects.filter(key=key, resolved_at__gte=flap_period_start())
    problem.flapping = source == SYNC_SOURCE and earlier.count() >= FLAPS - 1
    problem.save()
    summary = f"{problem.code}: {problem.message}"
    if problem.flapping:
        summary = f"{problem.code} is flapping, and stays open until that stops: {problem.message}"
    _log("problem.opened", summary, problem)


def _resolve(problem: Problem, closed_because: str = "") -> None:
    problem.resolved_at, problem.closed_because = timezone.now(), closed_because
    problem.save(update_fields=["resolved_at", "closed_because"])
    if closed_because:
        summary = f"{problem.code} was closed, as {closed_because}"
        _log("problem.resolved", summary, problem, closed_because=closed_because)
    else:
        _log("problem.resolved", f"{problem.code} has cleared", problem)


def _log(action: str, summary: str, problem: Problem, **more: Any) -> None:
    log(
        action,
        summary,
        about=problem.subject,
        problem=problem.pk,
        code=problem.code,
        message=problem.message,
        first_import=_came_with_import(problem),
        muted=problem.is_muted,
        **more,
    )


def _came_with_import(problem: Problem) -> bool:
    """Whether the problem already existed when its account was first synced."""
    location = problem.location
    if location is None or problem.source == SYNC_SOURCE:
        return False
    if location.imported_at is None:
        return True
    if problem.source == STATUS_SOURCE or problem.resolved_at:
        return False
    if problem.first_seen - location.imported_at >= IMPORT_PERIOD:
        return False
    if problem.resource:
        events = Event.objects.filter(cluster_arn=problem.resource.cluster_arn)
    else:
        events = Event.objects.filter(account_id=location.account_id, region=location.region)
    since = events.filter(time__gte=location.imported_at, action__startswith="resource.")
    return not since.exclude(action="resource.discovered").exists()


def _key(source: str, location: Location | None, finding: Finding) -> str:
    about = finding.resource.arn if finding.resource else location.pk if location else None
    return hashlib.sha256(json.dumps([source, about, finding.code, finding.about]).encode()).hexdigest()
