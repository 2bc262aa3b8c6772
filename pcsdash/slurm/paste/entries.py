"""What every paste reader produces: entries, or an error with a line number."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from pcsdash.prose import listed


@dataclass(frozen=True)
class Entry:
    """The names and values on one line, or in one object of a document."""

    line: int
    pairs: list[tuple[str, str]]
    left_out: list[str] = field(default_factory=list)  # names in a whole file that do not belong here


class PasteError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"Line {line}: {cause}")


def uncommented(text: str) -> str:
    """The text from which to tell a syntax: a comment may mention any other."""
    return re.sub(r"""("[^"\n]*+"|'[^'\n]*+'|\\#)|#.*""", r"\1", text)


def which_one(line: int, noun: str, names: Collection[str]) -> PasteError:
    shown = listed([name[:40] for name in list(names)[:5]])
    return PasteError(line, f"this is a second {noun}, among {shown}. Paste the lines of only one.")
