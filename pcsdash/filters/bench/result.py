"""What a run on the bench found."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    BROKEN = "broken"  # Slurm cannot load the script, so every submission fails.
    UNKNOWN = "unknown"  # Only a real node can tell.


class Level(StrEnum):
    # What Slurm or the script prints.
    ERROR = "error"
    INFO = "info"
    DEBUG = "debug"
    OUTPUT = "output"
    # The bench's own comments.
    WARNING = "warning"
    NOTE = "note"


class Undecidable(Exception):
    """The bench cannot continue without guessing what Slurm would do. The message says why."""


@dataclass(frozen=True)
class Message:
    level: Level
    text: str

    def __str__(self) -> str:
        return f"{self.level}: {self.text}"


@dataclass(frozen=True)
class Change:
    """An option that the script changed. `before` is None if the user had not set it."""

    component: int
    option: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    slurm_version: str
    lua_version: str
    messages: tuple[Message, ...] = ()
    # The options that are set after the script has run, for each component that it saw.
    components: tuple[Mapping[str, str | None], ...] = ()
    changes: tuple[Change, ...] = ()
    # A run-time error cut a callback short, so the verdict is not the script's own.
    raised: bool = False
    # The script failed to load after it read a variable that is not set, so it may load elsewhere.
    broken_only_here: bool = False

    @property
    def options(self) -> Mapping[str, str | None]:
        return self.components[0] if self.components else {}

    @property
    def warnings(self) -> list[str]:
        return [message.text for message in self.messages if message.level is Level.WARNING]

    @property
    def notes(self) -> list[str]:
        return [message.text for message in self.messages if message.level is Level.NOTE]

    @property
    def printed(self) -> list[Message]:
        return [message for message in self.messages if message.level not in (Level.WARNING, Level.NOTE)]

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict.value,
            "options": dict(self.options),
            "messages": [str(message) for message in self.messages],
            "warnings": self.warnings,
            "changes": [asdict(change) for change in self.changes],
            "components": [dict(options) for options in self.components],
            "slurm_version": self.slurm_version,
            "lua_version": self.lua_version,
        }
