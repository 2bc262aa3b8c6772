"""An export in each of its four formats, and as an HTTP response."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice

from django.db.models import TextField
from django.db.models.functions import Cast
from django.http import StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from pcsdash.audit.chain import COLUMNS
from pcsdash.audit.log import log
from pcsdash.lists import spreadsheet
from pcsdash.reports import printable, xlsx
from pcsdash.reports.models import Format
from pcsdash.reports.sections import sections
from pcsdash.reports.selection import Selection
from pcsdash.reports.tables import json_text

CONTENT_TYPES = {
    Format.CSV: spreadsheet.CONTENT_TYPE,
    Format.JSONL: "application/x-ndjson",
    Format.XLSX: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    Format.HTML: "text/html; charset=utf-8",
}

_HEADER = (*COLUMNS, "digest")
_CHUNK_BYTES = 256 * 1024
# Beyond either, a report takes longer than somebody should wait for a page: it verifies the whole log.
_QUICK_ROWS = 5_000
_QUICK_LOG = 100_000


def export(selection: Selection, format: Format, **detail: object) -> Iterator[bytes]:
    """Log the export, and return its bytes in chunks."""
    log_export(selection, format, **detail)
    return chunks(selection, format)


def log_export(selection: Selection, format: Format, **detail: object) -> None:
    log(
        "export.made",
        f"Exported {selection.count:,} events as {format.label}",
        actor=selection.actor,
        format=format.value,
        filters=selection.described(),
        rows=selection.count,
        **detail,  # type: ignore[arg-type]
    )


def chunks(selection: Selection, format: Format) -> Iterator[bytes]:
    """The export's bytes. The caller logs it once they have reached somebody."""
    return {Format.CSV: _csv, Format.JSONL: _jsonl, Format.XLSX: _xlsx, Format.HTML: _html}[format](selection)


def needs_a_worker(selection: Selection, format: Format) -> bool:
    """Whether it is too large to build in a request. CSV and JSON Lines stream, so they never are."""
    is_large = selection.count > _QUICK_ROWS or selection.log_size > _QUICK_LOG
    return is_large and format in (Format.XLSX, Format.HTML)


def file_name(format: Format) -> str:
    return f"pcsdash-audit-{timezone.now():%Y%m%d-%H%M%S}.{format}"


def _csv(selection: Selection) -> Iterator[bytes]:
    # The database's own JSON text is passed on, which halves the work for each row.
    columns = [Cast(name, TextField()) if name in ("diff", "detail") else name for name in _HEADER]
    rows = (
        (*plain, _unescaped(diff), _unescaped(detail), digest)
        for *plain, diff, detail, digest in selection.rows(*columns)
    )
    return spreadsheet.csv_chunks(_HEADER, rows)


def _unescaped(text: str) -> str:
    """JSON with its accents readable, where SQLite holds them as escapes."""
    return json_text(json.loads(text)) if "\\u" in text else text


def _jsonl(selection: Selection) -> Iterator[bytes]:
    # ASCII, so that no reader can find a line break inside a record.
    encode = json.JSONEncoder(default=lambda time: time.isoformat(timespec="microseconds")).encode
    return _joined(encode(dict(zip(_HEADER, row, strict=True))) + "\n" for row in selection.rows(*_HEADER))


def _html(selection: Selection) -> Iterator[bytes]:
    return _joined(printable.page_parts(sections(selection)))


def _xlsx(selection: Selection) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as file:
        xlsx.write_workbook(file, sections(selection))
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _joined(parts: Iterable[str]) -> Iterator[bytes]:
    remaining = iter(parts)
    while text := "".join(islice(remaining, 200)):
        yield text.encode()


def export_response(selection: Selection, format: Format) -> StreamingHttpResponse:
    disposition = content_disposition_header(True, file_name(format))
    return StreamingHttpResponse(
        export(selection, format),
        content_type=CONTENT_TYPES[format],
        headers={"Content-Disposition": disposition, "Cache-Control": "no-store"},
    )
