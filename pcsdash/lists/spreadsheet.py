"""CSV that Excel opens properly, and in which text stays text. Every CSV of the product is made here."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice

CONTENT_TYPE = "text/csv; charset=utf-8"

_CHUNK_LINES = 200
# Spreadsheets in East Asian locales also start a formula at the full-width forms.
_FORMULA_STARTS = frozenset("=+-@\uff1d\uff0b\uff0d\uff20")
_SUSPECT_STARTS = _FORMULA_STARTS | {chr(code) for code in range(0x3001) if code < 32 or chr(code).isspace()}


def csv_chunks(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """The file, piece by piece. Numbers stay numbers, None is empty, and times are ISO 8601 in UTC."""
    # Without the byte order mark, Excel reads the file in the system's legacy code page.
    lines = chain([f"\ufeff{_line(header)}"], map(_line, rows))
    while chunk := "".join(islice(lines, _CHUNK_LINES)):
        yield chunk.encode(errors="replace")


def _line(row: Sequence[object]) -> str:
    """As `csv.QUOTE_NONNUMERIC` would write it, in half the time: that reads each character twice.

    All text is quoted, since importers may also split at semicolons and tabs.
    """
    cells = [
        # Plain text is nearly every cell, and skips the call.
        f'"{v}"' if type(v) is str and v[:1] not in _SUSPECT_STARTS and '"' not in v else _cell(v)
        for v in row
    ]
    return ",".join(cells) + "\r\n"


def _cell(value: object) -> str:
    if value is None:
        return '""'
    if isinstance(value, (int, float)):
        return str(value)
    if isinstance(value, datetime):
        return f'"{value.astimezone(UTC).isoformat()}"'
    text = str(value).replace('"', '""')
    looks_like_formula = text.lstrip()[:1] in _FORMULA_STARTS or "" < text[:1] < " "
    return f'"\'{text}"' if looks_like_formula else f'"{text}"'
