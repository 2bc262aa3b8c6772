"""Tables as an XLSX workbook. Text is only ever written as text, and nothing is dropped at Excel's limits."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import count, zip_longest
from typing import IO, Any

from xlsxwriter import Workbook

from pcsdash.reports.tables import Cell, Table

SHEET_ROWS = 1_048_576
CELL_CHARACTERS = 32_767

_OPTIONS = {
    "constant_memory": True,
    "use_zip64": True,
    "remove_timezone": True,
    "default_date_format": "yyyy-mm-dd hh:mm:ss",
}


def write_workbook(file: IO[bytes], tables: Iterable[Table]) -> None:
    # Our own folder, since XlsxWriter leaves its temporary files behind when it is interrupted.
    with tempfile.TemporaryDirectory() as folder, Workbook(file, _OPTIONS | {"tmpdir": folder}) as book:
        heading = book.add_format({"bold": True, "bottom": 1})
        wrapped = book.add_format({"text_wrap": True})  # without which Excel shows no line break
        for table in tables:
            sheets = _sheets(book, table, heading)
            sheet, number = next(sheets), 0
            for row in _fitted(table.rows):
                number += 1
                if number == SHEET_ROWS:
                    sheet, number = next(sheets), 1
                for column, value in enumerate(row):
                    if value is not None and value != "":
                        _write(sheet, number, column, value, wrapped)


def _sheets(book: Any, table: Table, heading: Any) -> Iterator[Any]:
    for part in count(1):
        sheet = book.add_worksheet(table.title if part == 1 else f"{table.title} ({part})")
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, 0, len(table.columns) - 1)
        for column, (name, width) in enumerate(table.columns.items()):
            sheet.set_column(column, column, width)
            sheet.write_string(0, column, name, heading)
        yield sheet


def _fitted(rows: Iterable[Sequence[Cell]]) -> Iterator[Sequence[Cell]]:
    """The rows, with text that is too long for a cell continued in the cells below it."""
    # Excel counts UTF-16 units, of which a character can take two.
    size = CELL_CHARACTERS // 2

    def is_long(value: Cell) -> bool:
        return (
            type(value) is str and len(value) > size and len(value.encode("utf-16-le")) > 2 * CELL_CHARACTERS
        )

    def pieces(text: str) -> list[Cell]:
        return [text[start : start + size] for start in range(0, len(text), size)]

    for row in rows:
        if any(map(is_long, row)):
            yield from zip_longest(*(pieces(str(value)) if is_long(value) else [value] for value in row))
        else:
            yield row


def _write(sheet: Any, row: int, column: int, value: Cell, wrapped: Any) -> None:
    if isinstance(value, datetime):
        sheet.write_datetime(row, column, value)
    elif not isinstance(value, str):
        sheet.write_number(row, column, value)
    elif value.startswith("<r>") and value.endswith("</r>"):
        # XlsxWriter would take this for its own rich text, and copy it into the XML unescaped.
        sheet.write_rich_string(row, column, value[0], value[1], value[2:])
    else:
        sheet.write_string(row, column, value, wrapped if "\n" in value else None)
