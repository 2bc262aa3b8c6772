"""Reading an uploaded script's text, and comparing two versions."""

import codecs
import difflib
import re

from pcsdash.refusals import Invalid

LARGEST_SCRIPT = 2**20
# difflib's time grows with the square of the length.
MOST_LINES_COMPARED = 5000


def read_script(content: bytes) -> tuple[str, list[str]]:
    """The text to store, and notes on any clean-up. Line endings are not changed."""
    if len(content) > LARGEST_SCRIPT:
        raise Invalid("The script is over 1 MB, which is the library's limit.")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content:
        raise Invalid("The script is UTF-16 or not text at all, and Lua cannot read it. Save it as UTF-8.")
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(f"Line {line} of the script is not UTF-8. Save the file as UTF-8.") from error
    source = text.lstrip("\ufeff")
    if not source.strip():
        raise Invalid("The script is empty.")
    removed = "Removed the byte order mark (BOM) from the start of the script: it breaks real Slurm."
    return source, [removed] if source != text else []


def lines_of(source: str) -> list[str]:
    """Split lines as Lua does, so that line numbers match its error messages."""
    return re.split(r"\r\n|\n\r|[\r\n]", re.sub(r"\r?\n\Z", "", source))


def unified_diff(before: str, after: str) -> list[str] | None:
    """The hunks, without the file names. None if either text is too long to compare."""
    old, new = lines_of(before), lines_of(after)
    if max(len(old), len(new)) > MOST_LINES_COMPARED:
        return None
    return list(difflib.unified_diff(old, new, lineterm=""))[2:]
