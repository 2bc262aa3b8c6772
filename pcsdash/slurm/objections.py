"""What a check says about a setting."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

_NEGATION = re.compile(r"(?:^|_)(?:no(?!de|rmal|w$|ne$)|un(?!l|k)|ignore)")
_OPPOSITES = (
    *(("enable", "disable"), ("allow", "deny"), ("min", "max"), ("def", "max"), ("prolog", "epilog")),
    *(("small", "large"), ("young", "old"), ("incr", "decr"), ("ipv4", "ipv6"), ("first", "last")),
)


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
    """The known word that `word` is probably a misspelling of. It is never the word's opposite."""
    spellings = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(word.lower(), spellings, n=1, cutoff=0.75)
    return spellings[matches[0]] if matches and not _are_opposed(word.lower(), matches[0]) else None


def _are_opposed(one: str, other: str) -> bool:
    if bool(_NEGATION.search(one)) != bool(_NEGATION.search(other)):
        return True
    return any(
        a in first and b not in first and b in second and a not in second
        for a, b in _OPPOSITES
        for first, second in ((one, other), (other, one))
    )


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing."""
    match = nearest(word, known)
    return f" Did you mean {match}?" if match else ""
