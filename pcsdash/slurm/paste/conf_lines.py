"""Read Name=Value lines, as in slurm.conf, slurmdbd.conf, cgroup.conf and gres.conf."""

import re
from collections.abc import Iterator

from pcsdash.slurm.catalogue import Scope, lookup
from pcsdash.slurm.paste.entries import Entry, PasteError

# A word processor turns straight quotes into the curly ones.
_QUOTES = {'"': '"', "'": "'", "\u201c": "\u201d", "\u2018": "\u2019"}
_NAME = re.compile(r"([A-Za-z][A-Za-z0-9_]*)\s*=(\s*)")
_BARE_VALUE = re.compile(r"(?:\\#|[^\s#])*")
# Names that identify a line's queue or nodes, and the scopes in which such a line is valid.
_SUBJECTS = {"partitionname": (Scope.QUEUE,), "nodename": (Scope.NODE_GROUP, Scope.GRES)}


def read(lines: list[str], scope: Scope) -> list[Entry]:
    entries = []
    subjects: set[str] = set()
    for number, line in _joined(lines):
        pairs = []
        for name, value in _pairs(line.strip(), number, scope):
            if homes := _SUBJECTS.get(name.lower()):
                if scope not in homes:
                    raise PasteError(
                        number, f"a {name} line holds {homes[0].label} settings, not {scope.label} ones."
                    )
                if value.upper() != "DEFAULT":
                    subjects.add(value)
                if len(subjects) > 1:
                    raise PasteError(number, f"this is a second {name}. Paste the lines of only one.")
            elif (scope, name.lower()) != (Scope.QUEUE, "nodes"):  # PCS takes them from the node groups.
                pairs.append((name, value))
        entries.append(Entry(number, pairs))
    return entries


def _joined(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each line with its number, after joining lines that end in a backslash to the next."""
    first, text = 0, ""
    for number, line in enumerate(lines, start=1):
        first = first or number
        if text.rstrip().endswith(","):  # A list that goes on, often indented.
            text, line = text.rstrip(), line.lstrip()
        # A backslash at the end of a comment continues nothing.
        if continued := re.fullmatch(r"((?:\\#|[^#])*)\\(?:\s+#.*|\s*)", line):
            text += continued[1]
        else:
            yield first, text + line
            first, text = 0, ""
    if first:
        yield first, text


def _pairs(rest: str, line: int, scope: Scope) -> Iterator[tuple[str, str]]:
    while rest and not rest.startswith("#"):
        match = _NAME.match(rest)
        if not match:
            raise PasteError(
                line, f"expected Name=Value, not {rest[:60]!r}. Put a value with spaces in quotes."
            )
        name, rest = match[1], rest[match.end() :]
        if name.lower() == "parametername":
            raise PasteError(line, "this is the AWS CLI's shorthand. Paste its JSON, or Name=Value lines.")
        following = _NAME.match(rest)
        if match[2] and following and lookup(scope, following[1]):
            raise PasteError(line, f"{name} has no value before {following[1]}.")
        value, rest = _value(rest, name, line)
        yield name, value


def _value(text: str, name: str, line: int) -> tuple[str, str]:
    """The value at the start of `text`, and what follows it."""
    if closing := _QUOTES.get(text[:1]):
        value, closed, rest = text[1:].partition(closing)
        if not closed:
            raise PasteError(line, f"the quote after {name}= is never closed.")
        if rest[:1].strip() not in ("", "#"):
            raise PasteError(line, f"unexpected {rest[:60]!r} after the quoted value of {name}.")
    else:
        bare = _BARE_VALUE.findall(text)[0]
        value, rest = bare.replace("\\#", "#"), text[len(bare) :]
        # Otherwise "a=1, b=2" would silently become two settings.
        if value.endswith((",", ";")):
            raise PasteError(line, f"{name} ends in {value[-1]!r}. Write a list on one line, with no spaces.")
    if not value:
        raise PasteError(line, f"{name} has no value.")
    return value, rest.lstrip()
