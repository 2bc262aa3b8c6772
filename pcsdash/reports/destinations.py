"""Where scheduled reports go: a folder under REPORTS_DIR, or a folder in S3."""

import re
import shutil
from pathlib import Path

from django.conf import settings
from django.core.exceptions import PermissionDenied

from pcsdash.access.models import Role, User
from pcsdash.access.scope import may
from pcsdash.refusals import Invalid
from pcsdash.reports.buckets import BucketFolder
from pcsdash.reports.files import replacing
from pcsdash.reports.formats import CONTENT_TYPES
from pcsdash.reports.models import Format, Report


def parse(user: User, text: str) -> Path | BucketFolder:
    if "://" in text:
        folder = BucketFolder.parse(text)
        # The write is made with pcsdash's own credentials, which belong to no one account.
        if not may(user, Role.AUDITOR, [None]):
            raise PermissionDenied("Sending reports to S3 needs the auditor role on all accounts.")
        return folder
    root = settings.REPORTS_DIR.resolve()
    is_plain = re.fullmatch(r"(\w[\w .-]{0,59}(/|\Z)){0,8}", text)
    if not is_plain or not (root / text).resolve().is_relative_to(root):
        raise Invalid(
            f"“{text}” is not a folder inside the reports folder. Give a name such as audits/monthly, "
            "or a URL such as s3://bucket/folder."
        )
    return root / text


def deliver(destination: Path | BucketFolder, report: Report) -> str:
    """Copy the report's file to the destination, and return its new location."""
    with report.path.open("rb") as built:
        if isinstance(destination, BucketFolder):
            destination.put(report.file_name, built, CONTENT_TYPES[Format(report.format)])
            return destination.url_of(report.file_name)
        destination.mkdir(parents=True, exist_ok=True)
        with replacing(destination / report.file_name, mode=0o640) as copy:
            shutil.copyfileobj(built, copy)
    return str(destination / report.file_name)
