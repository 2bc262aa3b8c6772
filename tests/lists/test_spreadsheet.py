import csv
import io
from datetime import UTC, datetime
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcsdash.lists.spreadsheet import csv_chunks


def read(*rows):
    data = b"".join(csv_chunks(["header"], rows))
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))[1:]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\uff1d1"])
def test_text_that_starts_like_a_formula_stays_text(text):
    assert read([text]) == [[f"'{text}"]]


def test_other_values_come_back_as_they_were():
    texts = ["Zoë 東京", 'say "hi", twice\r\n', " indented", "a=b", ""]
    time = datetime(2026, 3, 4, tzinfo=UTC)
    assert read([*texts, -5, None, time]) == [[*texts, "-5", "", "2026-03-04T00:00:00+00:00"]]


@settings(max_examples=50, deadline=None)
@given(st.lists(st.none() | st.integers() | st.text(st.sampled_from('a",;\r\n é')).map("x".__add__)))
def test_a_row_is_written_as_the_csv_module_would(row):
    expected = io.StringIO()
    csv.writer(expected, quoting=csv.QUOTE_NONNUMERIC).writerows([["header"], row])
    assert b"".join(csv_chunks(["header"], [row])).decode("utf-8-sig") == expected.getvalue()


def test_rows_are_streamed():
    assert next(csv_chunks(["n"], ([n] for n in count()))).startswith(b'\xef\xbb\xbf"n"\r\n0\r\n1\r\n')
