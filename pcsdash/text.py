"""Text that a database cannot hold (NUL, and halves of surrogate pairs), or a terminal cannot show."""

import re
from typing import Any

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def is_storable(text: str) -> bool:
    return not _UNSTORABLE.search(text)


def storable(value: Any) -> Any:
    """A JSON value with such characters replaced, for text that must be kept and cannot be refused."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    return value


def printable(text: str) -> str:
    """One line of text with its control characters escaped, so that it cannot move a terminal's cursor."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
