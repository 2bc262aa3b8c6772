"""What a check says about a setting."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Objection:
    """A refusal blocks a setting that is certainly wrong, and gives the fix. A user may accept a warning."""

    code: str
    message: str
    refused: bool = False


def refusal(code: str, message: str) -> Objection:
    return Objection(code, message, refused=True)


def warning(code: str, message: str) -> Objection:
    return Objection(code, message)


def too_old(what: str, minimum: str) -> Objection:
    return refusal("slurm_too_old", f"{what} needs Slurm {minimum} or later. Upgrade the cluster first.")


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is probably a misspelling of."""
    spellings = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(word.lower(), spellings, n=1, cutoff=0.75)
    return spellings[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing."""
    match = nearest(word, known)
    return f" Did you mean {match}?" if match else ""
