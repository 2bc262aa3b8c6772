"""AWS CLI commands, for a POSIX shell."""

import json
import re
import shlex
from typing import Any

from botocore import xform_name

from pcsdash.pcs.exports.subject import Subject
from pcsdash.pcs.kinds import Operation
from pcsdash.pcs.requests import Call

_PLAIN_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/+=@-]*")


def write(subject: Subject) -> tuple[str, list[str]]:
    """The text has no comments: pasted into zsh, a line that starts with # is run."""
    calls = subject.calls()
    if not calls:
        return "", ["Nothing changes, so there is no command to run."]
    notes = subject.unknown_fields() if subject.operation is Operation.CREATE else []
    if subject.operation is Operation.UPDATE and not calls[0].is_tagging:
        notes.append(
            "PCS replaces a list whole, so each list here is complete as last read. If the resource has "
            "changed since, export again, or this command will undo that change."
        )
    notes.append("If the AWS CLI reports an unknown option or parameter, it needs updating.")
    return " &&\n".join(_command(call, subject.region) for call in calls) + "\n", notes


def _command(call: Call, region: str) -> str:
    lines = [f"aws pcs {xform_name(call.operation, '-')}", f"--region {shlex.quote(region)}"]
    # As an option's value, file://x is replaced by that file, https://x by that page, and -x is another
    # option. Inside JSON, all three are text.
    awkward = {key: value for key, value in call.params.items() if _is_awkward(value)}
    for key, value in sorted(call.params.items(), key=lambda item: not isinstance(item[1], str)):
        if isinstance(value, bool):
            lines.append(f"--{'' if value else 'no-'}{xform_name(key, '-')}")
        elif key not in awkward:
            lines.append(f"--{xform_name(key, '-')} {value if isinstance(value, str) else _json(value)}")
    if awkward:
        lines.append(f"--cli-input-json {_json(awkward)}")
    return " \\\n  ".join(lines)


def _is_awkward(value: Any) -> bool:
    return isinstance(value, str) and (not _PLAIN_WORD.fullmatch(value) or "://" in value)


def _json(value: Any) -> str:
    """JSON in the shell's single quotes, all ASCII, so that no terminal or locale can alter it."""
    text = json.dumps(value)
    if len(text) > 80:
        text = json.dumps(value, indent=2).replace("\n", "\n  ")
    return "'" + text.replace("'", "\\u0027") + "'"
