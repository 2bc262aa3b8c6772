"""Reading an uploaded script's text, and comparing two versions."""

import codecs
import difflib
import re
from typing import Any

from rapidfuzz.distance import Indel

from pcsdash.refusals import Invalid

LARGEST_SCRIPT = 2**20
# A comparison's time grows with the square of the length, and takes milliseconds up to this one.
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
    # difflib takes seconds to find the common lines of a long script, so it only groups them.
    matcher: Any = difflib.SequenceMatcher()
    matcher.matching_blocks = [tuple(block) for block in Indel.editops(old, new).as_matching_blocks()]
    lines = []
    for hunk in matcher.get_grouped_opcodes():
        lines.append(f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@")
        for verb, old_start, old_end, new_start, new_end in hunk:
            lines += [f"{' ' if verb == 'equal' else '-'}{line}" for line in old[old_start:old_end]]
            lines += [f"+{line}" for line in new[new_start:new_end] if verb != "equal"]
    return lines


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
