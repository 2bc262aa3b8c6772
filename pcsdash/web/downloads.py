"""Responses that a browser saves as a file. Every list's CSV is sent by `csv_export`, which logs it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from pcsdash.audit.log import log
from pcsdash.lists.spreadsheet import CONTENT_TYPE, csv_chunks
from pcsdash.web.guard import UserRequest


def attachment(content: str | bytes, filename: str, content_type: str) -> HttpResponse:
    return HttpResponse(content, content_type=content_type, headers=_saved_as(filename))


def wants_csv(request: HttpRequest) -> bool:
    """Whether the request comes from `{% export_csv %}`."""
    return request.GET.get("format") == "csv"


def csv_export(
    request: UserRequest,
    what: str,
    filename: str,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    filters: Mapping[str, Any] | None = None,
    count: int | None = None,
) -> StreamingHttpResponse:
    """Log the export with its filters and row count, and then stream it.

    A long list gives its `count`. Otherwise the rows are read into memory to count them.
    """
    if count is None:
        rows = list(rows)
        count = len(rows)
    used = {name: value for name, value in (filters or {}).items() if value}
    log("export.made", f"Exported {what} as CSV", actor=request.user.username, filters=used, rows=count)
    chunks = csv_chunks(header, rows)
    return StreamingHttpResponse(chunks, content_type=CONTENT_TYPE, headers=_saved_as(filename))


def _saved_as(filename: str) -> dict[str, str | None]:
    return {"Content-Disposition": content_disposition_header(as_attachment=True, filename=filename)}
