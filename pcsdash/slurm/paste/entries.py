"""What both paste parsers produce: entries, or an error with a line number."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    """The names and values on one line, or in one JSON object."""

    line: int
    pairs: list[tuple[str, str]]


class PasteError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"Line {line}: {cause}")
