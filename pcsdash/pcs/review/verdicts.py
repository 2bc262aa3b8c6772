"""What a rule returns: a notice and its level."""

from collections.abc import Callable, Iterator
from enum import Enum, auto

from pcsdash.pcs.situation import Notice, Situation


class Level(Enum):
    REFUSAL = auto()
    WARNING = auto()
    IMPACT = auto()


Verdict = tuple[Level, Notice]
Verdicts = Iterator[Verdict]
Rule = Callable[[Situation], Verdicts]


def refuse(code: str, message: str, subject: str = "") -> Verdict:
    return Level.REFUSAL, Notice(code, message, subject)


def warn(code: str, message: str, subject: str = "") -> Verdict:
    return Level.WARNING, Notice(code, message, subject)


def inform(code: str, message: str, subject: str = "") -> Verdict:
    return Level.IMPACT, Notice(code, message, subject)


def refuse_value(situation: Situation, code: str, message: str, subject: str = "") -> Verdict:
    """Refuse a value, unless AWS has accepted it before. In that case, this rule may be wrong."""
    return (warn if situation.restoring else refuse)(code, message, subject)
