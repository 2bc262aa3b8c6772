"""Edits that change only how a Slurm setting is written, such as `yes` to `YES`."""

from collections.abc import Hashable

from pcsdash.pcs.edits import Edit
from pcsdash.pcs.fields import field_at
from pcsdash.pcs.kinds import Kind
from pcsdash.slurm import parsers
from pcsdash.slurm.catalogue import Scope, Setting, lookup
from pcsdash.slurm.values import Choice, CommaList, Flags, Number, Time, YesNo


def only_respells(kind: Kind, edit: Edit) -> bool:
    """Whether Slurm reads the old and the new value alike."""
    field = field_at(kind, edit.path)
    setting = lookup(Scope(field.scope), edit.path[-1]) if field and field.scope else None
    if not (setting and isinstance(edit.before, str) and isinstance(edit.after, str)):
        return False
    meaning = _meaning(setting, edit.before)
    return meaning is not None and meaning == _meaning(setting, edit.after)


def _meaning(setting: Setting, text: str) -> Hashable:
    """None if Slurm cannot read the text, or takes it as it is written."""
    match setting.type:
        case YesNo():
            return parsers.truth(text)
        case Choice():
            return text.lower()
        case Time():
            return parsers.minutes(text)
        case Number():
            return parsers.number(text)
        case CommaList() if "Plugin" in setting.name:  # Plugins run in the order given.
            return None
        case Flags() as flags:
            options = {flags.name_of(each): each.partition("=")[2] for each in parsers.items(text)}
            # Which of a repeated option counts depends on the order.
            return frozenset(options.items()) if len(options) == len(parsers.items(text)) else None
        case CommaList():
            return tuple(sorted(parsers.items(text)))
    return None
