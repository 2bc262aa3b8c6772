"""The manual's list of assumptions, so that a report also says what it leaves open."""

import re
from itertools import pairwise

from django.conf import settings

# By their first words, the assumptions that the experiments test.
TESTED = (
    "`modifiedAt` or `status` usually changes",
    "A Get call may lag",
    "An update replaces a whole list",
    "AWS may ignore a repeated `clientToken`",
    '`nodeLifecycleActions: {"stages": {}}` removes',
    "`LookupEvents` returns a call",
    "A node's `aws:ec2launchtemplate:` tags",
)


def listed() -> list[str]:
    """The first cell of each table row, without its links' targets."""
    lines = (settings.ASSETS_DIR / "docs" / "assumptions.md").read_text(encoding="utf-8").splitlines()
    rows = [it for it, below in pairwise([*lines, ""]) if it.startswith("| ") and not below.startswith("|-")]
    return [re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", row[2:].partition(" | ")[0]) for row in rows]


def not_asked() -> list[str]:
    return [it for it in listed() if not it.startswith(TESTED)]
