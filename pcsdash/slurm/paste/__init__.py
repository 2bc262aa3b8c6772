"""Read pasted settings: Slurm's files, scontrol's output, an AWS CLI command, or infrastructure code."""

import re
from dataclasses import dataclass, field

from pcsdash.prose import listed
from pcsdash.slurm import passwords
from pcsdash.slurm.catalogue import Scope, spelling
from pcsdash.slurm.paste import conf_lines, documents, syntaxes
from pcsdash.slurm.paste.entries import Entry, PasteError

__all__ = ["Paste", "PasteError", "parse_gres", "parse_settings", "read_paste"]

LONGEST_PASTE = 200_000
MOST_SETTINGS = 500

# Byte order marks, zero-width characters and direction marks get copied from editors and web pages.
_INVISIBLE = "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060"
# Comments, and the code fences of a chat message or a ticket.
_COMMENT = re.compile(r"\s*(#.*|//.*|```\w*\s*)")
# A shell's prompt, such as `[ana@head ~]$`, `ana@head:~$` or `$`.
_PROMPT = re.compile(
    r"\s*+(?:\(\S+\) )?(?:(?:\[[\w.-]++@[^]]*+]|[\w.-]++@[^\s$#]++|\w*sh-[0-9.]++)[$#]|\$)(?: |\Z)"
)


@dataclass
class Paste:
    """Names are spelt as AWS spells them, and no value is checked."""

    settings: dict[str, str | list[str]] = field(default_factory=dict)  # A repeated name has a list.
    records: list[dict[str, str]] = field(default_factory=list)  # instead, for GRES
    left_out: list[str] = field(default_factory=list)
    passwords: list[str] = field(default_factory=list)  # their names

    @property
    def notes(self) -> list[str]:
        reasons = {
            "Left out, because pcsdash never stores a password": self.passwords,
            "Left out, because AWS does not list them for this part of PCS": self.left_out,
        }
        return [f"{why}: {listed(list(dict.fromkeys(names)))}." for why, names in reasons.items() if names]


def read_paste(text: str, scope: Scope, resource_name: str = "") -> Paste:
    """If the text describes several queues or node groups, the one with the resource's name is read."""
    paste, values = Paste(), []
    for entry in _entries(text, scope, resource_name):
        paste.left_out += entry.left_out
        pairs = []
        for name, value in entry.pairs:
            if holder := passwords.password_in(name, value):
                paste.passwords.append(holder)
            else:
                pairs.append((spelling(scope, name), value))
        values += pairs
        if len(values) > MOST_SETTINGS:
            raise PasteError(entry.line, f"a paste takes at most {MOST_SETTINGS} settings.")
        if scope is Scope.GRES and pairs:
            paste.records.append(_record(entry.line, pairs))
    if scope is not Scope.GRES:
        paste.settings = _by_name(values)
    return paste


def parse_settings(text: str, scope: Scope) -> dict[str, str | list[str]]:
    return read_paste(text, scope).settings


def parse_gres(text: str) -> list[dict[str, str]]:
    return read_paste(text, Scope.GRES).records


def _by_name(pairs: list[tuple[str, str]]) -> dict[str, str | list[str]]:
    values: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for name, value in pairs:
        values.setdefault(spellings.setdefault(name.lower(), name), []).append(value)
    return {name: found[0] if len(found) == 1 else found for name, found in values.items()}


def _record(line: int, pairs: list[tuple[str, str]]) -> dict[str, str]:
    for name, value in _by_name(pairs).items():
        if isinstance(value, list):
            raise PasteError(line, f"{name} appears twice. Give each record a line of its own.")
    return dict(pairs)


def _without_prompt(line: str) -> str:
    """A command that holds settings stays. Any other only printed the lines below it."""
    if not (prompt := _PROMPT.match(line)):
        return line
    command = line[prompt.end() :]
    return command if re.search(r"\A\w++=|aws pcs (create|update)-|--slurm-conf|\\\s*+\Z", command) else ""


def _entries(text: str, scope: Scope, resource_name: str) -> list[Entry]:
    if len(text) > LONGEST_PASTE:
        raise PasteError(1, f"a paste takes at most {LONGEST_PASTE:,} characters.")
    lines = [line.strip(_INVISIBLE) for line in re.split(r"\r\n|\r|\n", text)]
    for number, line in enumerate(lines, start=1):
        if re.search("[\x00\ufffd]", line):
            raise PasteError(number, "this text was read in the wrong encoding. Save it as UTF-8.")
    # Comments are blanked, not dropped, so that errors give the right line number.
    lines = ["" if _COMMENT.fullmatch(line) else _without_prompt(line) for line in lines]
    joined = "\n".join(lines)
    if not joined.strip():
        raise PasteError(1, "there are no settings here. Paste Name=Value lines, or the AWS CLI's JSON.")
    if (document := syntaxes.decode(joined)) is None:
        return conf_lines.read(lines, scope, resource_name)
    return documents.entries_in(document, scope, resource_name)
