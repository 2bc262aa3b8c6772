"""The keyed hash chain: each event's digest covers its columns and the digest before it."""

import hmac
import json
from collections.abc import Sequence
from datetime import UTC
from typing import Any

from django.conf import settings

from pcsdash import keys
from pcsdash.refusals import WrongState

# Stored digests depend on these columns and their order: a new column needs a new version of the digest.
COLUMNS = (
    "id", "time", "actor", "source", "action", "outcome", "summary", "account_id", "region", "arn",
    "cluster_arn", "name", "change_id", "request_id", "diff", "detail",
)  # fmt: skip


_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class BadKey(WrongState):
    """The audit key is missing or wrong. No event can be recorded, so no action is allowed."""


class MissingKey(BadKey):
    pass


class WrongKey(BadKey):
    pass


def load_key(fingerprint: str = "", *, may_create: bool = False) -> bytes:
    """Load the audit key. A new key is created only for an empty log: it could not verify older events."""
    path = settings.DATA_DIR / "audit.key"
    advice = f"Restore {path} from a backup, or set PCSDASH_AUDIT_KEY to the key."
    try:
        text = settings.AUDIT_KEY or (keys.read_or_create(path) if may_create or path.exists() else "")
    except (OSError, UnicodeError) as error:
        raise MissingKey(f"The audit key cannot be read: {error}. {advice}") from error
    if not text:
        raise MissingKey(f"The audit key is missing. {advice}")
    key = text.encode()
    if fingerprint not in ("", fingerprint_of(key)):
        origin = "PCSDASH_AUDIT_KEY" if settings.AUDIT_KEY else path
        raise WrongKey(f"The audit key in {origin} is not the one that this log was written with. {advice}")
    return key


def sign(key: bytes, values: Sequence[Any]) -> str:
    return hmac.digest(key, _canonical(values).encode(), "sha256").hex()


def fingerprint_of(key: bytes) -> str:
    return sign(key, ["fingerprint"])[:16]


def digest_of(key: bytes, previous: str, values: Sequence[Any]) -> str:
    """The digest of an event, given its values in the order of COLUMNS."""
    event_id, time, *rest = values
    return sign(key, [previous, event_id, time.astimezone(UTC).isoformat(timespec="microseconds"), *rest])
