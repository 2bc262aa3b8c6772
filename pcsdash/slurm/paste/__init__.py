"""Read pasted settings: slurm.conf lines, or the JSON that the AWS CLI takes and prints."""

import re

from pcsdash.slurm.catalogue import Scope, spelling
from pcsdash.slurm.paste import aws_json, conf_lines
from pcsdash.slurm.paste.entries import Entry, PasteError

__all__ = ["PasteError", "parse_gres", "parse_settings"]

# Byte order marks, zero-width characters and direction marks get copied from editors and web pages.
_INVISIBLE = "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060"
# Comments, and the code fences of a chat message or a ticket.
_COMMENT = re.compile(r"\s*(#.*|//.*|```\w*\s*)")


def parse_settings(text: str, scope: Scope) -> dict[str, str | list[str]]:
    """The settings in `text`, named as AWS spells them. A repeated name has a list. No value is checked."""
    values: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for entry in _entries(text, scope):
        for name, value in entry.pairs:
            key = spellings.setdefault(name.lower(), spelling(scope, name))
            values.setdefault(key, []).append(value)
    return {name: found[0] if len(found) == 1 else found for name, found in values.items()}


def parse_gres(text: str) -> list[dict[str, str]]:
    """The GRES records in `text`: one for each line of gres.conf."""
    records = []
    for entry in _entries(text, Scope.GRES):
        record: dict[str, str] = {}
        for name, value in entry.pairs:
            if name.lower() in map(str.lower, record):
                raise PasteError(entry.line, f"{name} appears twice. Give each record a line of its own.")
            record[spelling(Scope.GRES, name)] = value
        if record:
            records.append(record)
    return records


def _entries(text: str, scope: Scope) -> list[Entry]:
    lines = [line.strip(_INVISIBLE) for line in re.split(r"\r\n|\r|\n", text)]
    for number, line in enumerate(lines, start=1):
        if re.search("[\x00\ufffd]", line):
            raise PasteError(number, "this text was read in the wrong encoding. Save it as UTF-8.")
    # Comments are blanked, not dropped, so that errors give the right line number.
    lines = ["" if _COMMENT.fullmatch(line) else line for line in lines]
    joined = "\n".join(lines)
    if not joined.strip():
        raise PasteError(1, "there are no settings here. Paste Name=Value lines, or the AWS CLI's JSON.")
    if joined.lstrip().lstrip("'").startswith(("[", "{")):
        return aws_json.read(joined, scope)
    return conf_lines.read(lines, scope)
