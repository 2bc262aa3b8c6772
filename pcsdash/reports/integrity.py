"""Checks the audit log's key, chain and checkpoints, on request and periodically."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from django.conf import settings

from pcsdash.audit.chain import BadKey, MissingKey, load_key
from pcsdash.audit.models import Event, Head
from pcsdash.audit.verification import ORIGIN, Broken, Link, walk
from pcsdash.aws.errors import AwsError, Denied
from pcsdash.fleet.models import Problem
from pcsdash.fleet.problems import Finding, reconcile_alarms
from pcsdash.refusals import Invalid
from pcsdash.reports import checkpoints

logger = logging.getLogger(__name__)

_SOURCE = "audit-log"
_ADVICE = (
    "Treat this as an incident, and keep the database and the checkpoints as they are. See docs/audit.md."
)


@dataclass(frozen=True)
class Verdict:
    message: str
    fault: str = ""  # a problem's code
    end: Link | None = None  # of a chain that is whole

    @property
    def ok(self) -> bool:
        return not self.fault


@dataclass
class _Inspection:
    """The result of one check of the log."""

    verdict: Verdict = field(default=Verdict(""))
    key: bytes = b""
    in_file: Link | None = None
    in_s3: Link | None = None
    unreadable: Exception | None = None


def verify(pulse: Callable[[], None] = lambda: None) -> Verdict:
    """Check the whole log. This writes nothing."""
    found = _inspect(whole=True, pulse=pulse)
    if found.verdict.ok and found.unreadable:
        return _unreachable(f"The chain is whole, but its tail cannot be vouched for: {found.unreadable}")
    return found.verdict


def check(*, whole: bool) -> Verdict:
    """Verify the log, or its part after the checkpoint. Then move the checkpoint, or open a problem."""
    # An intact tail says nothing about a break further back, so only the whole log can clear the alarm.
    whole = whole or Problem.objects.open().filter(source=_SOURCE, code__startswith="AuditKey").exists()
    found = _inspect(whole=whole)
    if whole or not found.verdict.ok:
        _report(_SOURCE, found.verdict, "" if found.verdict.fault.startswith("AuditKey") else _ADVICE)
    if not found.verdict.end:
        return found.verdict
    stored = _store(found, found.verdict.end)
    _report("audit-checkpoint", stored, "Until this is fixed, removing the latest events may go unnoticed.")
    return stored


def has_alarm() -> bool:
    return Problem.objects.open().filter(source=_SOURCE).exists()


def _inspect(*, whole: bool, pulse: Callable[[], None] = lambda: None) -> _Inspection:
    found = _Inspection()
    head = Head.objects.filter(pk=1).first()
    if not (head or Event.objects.exists() or checkpoints.path().exists() or settings.CHECKPOINT_S3_URL):
        return _Inspection(Verdict("The log is empty."))
    try:
        found.key = load_key(head.key_fingerprint if head else "")
        try:
            found.in_file = checkpoints.read_file(found.key)
            found.in_s3 = checkpoints.read_s3(found.key) if settings.CHECKPOINT_S3_URL else None
        except (AwsError, Invalid, OSError) as error:
            found.unreadable = error
        known = sorted(filter(None, (found.in_file, found.in_s3)), key=lambda link: link.event_id)
        end = walk(found.key, known, ORIGIN if whole or not known else known[0], pulse)
    except BadKey as error:
        found.verdict = Verdict(
            str(error), "AuditKeyMissing" if type(error) is MissingKey else "AuditKeyWrong"
        )
    except checkpoints.BadCheckpoint as error:
        found.verdict = Verdict(str(error), "AuditCheckpointAltered")
    except Broken as error:
        found.verdict = Verdict(str(error), "AuditLogBroken")
    else:
        tail = (
            f"The last checkpoint is at event {known[-1].event_id}."
            if known
            else "There is no checkpoint, so a lost tail would not show."
        )
        found.verdict = Verdict(f"The chain is intact: {end.event_id:,} events verified. {tail}", end=end)
    return found


def _store(found: _Inspection, end: Link) -> Verdict:
    def is_behind(link: Link | None) -> bool:
        return end.event_id > (link.event_id if link else 0)

    try:
        # A checkpoint that could not be read may be the only evidence, so it is not replaced. But S3
        # also answers "denied" for an object that does not exist yet, unless one may list the bucket.
        if is_behind(found.in_file) and not isinstance(found.unreadable, OSError):
            checkpoints.write_file(found.key, end)
        if found.unreadable and not isinstance(found.unreadable, Denied):
            raise found.unreadable
        if settings.CHECKPOINT_S3_URL and is_behind(found.in_s3):
            checkpoints.write_s3(found.key, end)
            checkpoints.read_s3(found.key)
    except (AwsError, Invalid, OSError) as error:
        return _unreachable(f"The audit log's checkpoint cannot be stored or read back: {error}")
    return Verdict(f"The checkpoint is at event {end.event_id}.")


def _unreachable(message: str) -> Verdict:
    return Verdict(message, "AuditCheckpointUnreachable")


def _report(source: str, verdict: Verdict, advice: str) -> None:
    findings = [] if verdict.ok else [Finding(verdict.fault, verdict.message, advice=advice)]
    if verdict.fault:
        logger.error("%s: %s", verdict.fault, verdict.message)
    reconcile_alarms(source, findings)
