"""The input of the checks: a list of settings, and facts about their cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pcsdash.slurm import parsers

# A repeated name holds all its values.
Settings = Mapping[str, str | Sequence[str]]
GresRecord = Mapping[str, str]


@dataclass(frozen=True)
class Context:
    """Facts about the cluster. A check is skipped if a fact that it needs is None."""

    version: str | None = None
    size: str | None = None
    accounting: bool | None = None
    cluster_settings: Settings | None = None
    gres_records: Sequence[GresRecord] = field(default_factory=tuple)


def all_values(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def value_of(settings: Settings, name: str) -> str:
    """A setting's effective value: the last, matching its name in any letter case. Empty if not set."""
    values = [text for key in settings if key.lower() == name.lower() for text in all_values(settings[key])]
    return values[-1] if values else ""


def options_of(settings: Settings, name: str) -> set[str]:
    """The flags and option names in a list setting, in lower case."""
    return parsers.options(value_of(settings, name))
