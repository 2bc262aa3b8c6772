"""Signed copies of the chain's head, kept outside the database, which reveal a truncated log."""

import json
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from pcsdash.audit.chain import sign
from pcsdash.audit.verification import Link
from pcsdash.reports.buckets import BucketFolder
from pcsdash.reports.files import replacing

_LATEST = "latest.json"


class BadCheckpoint(Exception):
    pass


def path() -> Path:
    return settings.DATA_DIR / "audit.checkpoint"


def read_file(key: bytes) -> Link | None:
    return _opened(key, path().read_bytes(), str(path())) if path().exists() else None


def write_file(key: bytes, link: Link) -> None:
    with replacing(path()) as file:
        file.write(_sealed(key, link))


def read_s3(key: bytes) -> Link | None:
    folder = BucketFolder.parse(settings.CHECKPOINT_S3_URL)
    data = folder.get(_LATEST)
    return None if data is None else _opened(key, data, folder.url_of(_LATEST))


def write_s3(key: bytes, link: Link) -> None:
    folder, data = BucketFolder.parse(settings.CHECKPOINT_S3_URL), _sealed(key, link)
    # The digest in the name keeps a rewritten log from ever overwriting the first one's checkpoints.
    for name in (f"{link.event_id:012}-{link.digest[:16]}.json", _LATEST):
        folder.put(name, data, "application/json")


def _sealed(key: bytes, link: Link) -> bytes:
    note = {"event_id": link.event_id, "digest": link.digest, "time": timezone.now().isoformat()}
    return json.dumps(note | {"signature": sign(key, ["checkpoint", note])}).encode() + b"\n"


def _opened(key: bytes, data: bytes, where: str) -> Link:
    try:
        note = json.loads(data)
        signed = note.pop("signature") == sign(key, ["checkpoint", note])
    except (AttributeError, KeyError, TypeError, ValueError):
        signed = False
    if not signed:
        raise BadCheckpoint(f"The checkpoint {where} was altered, or was signed with another key.")
    return Link(note["event_id"], note["digest"], f"the checkpoint {where}")
