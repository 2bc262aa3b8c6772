import difflib
import time

import pytest

from pcsdash.filters.text import unified_diff

LINES = [f"line {number}" for number in range(20)]


@pytest.mark.parametrize("new", [LINES, LINES[1:], [*LINES[:5], "new", *LINES[6:], "last"], ["other"]])
def test_a_diff_has_the_usual_format(new):
    expected = list(difflib.unified_diff(LINES, new, lineterm=""))[2:]
    assert unified_diff("\n".join(LINES), "\n".join(new)) == expected


def test_a_long_script_with_many_changes_is_compared_quickly():
    old = [f"line {number}" for number in range(4900)]
    new = [line + "!" * (number % 2) for number, line in enumerate(old)]
    started = time.process_time()
    assert sum(line.startswith("+") for line in unified_diff("\n".join(old), "\n".join(new))) == 2450
    assert time.process_time() - started < 0.5
