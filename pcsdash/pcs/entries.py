"""The entries of a list value: an array such as the subnets, or a setting such as `AllowAccounts=a,b`.

An edit replaces such a value whole. These functions find the entries that it drops, and keep other people's.
"""

import json
from collections.abc import Iterable
from typing import Any

from pcsdash.pcs.edits import Edit
from pcsdash.pcs.facts import FILTER_SCRIPT_PREFIX, is_filter_script
from pcsdash.pcs.fields import JOB_SUBMIT_PLUGINS, Field, Shape, field_at
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.spec import Spec, same, value_at
from pcsdash.slurm import parsers
from pcsdash.slurm.catalogue import Scope, lookup
from pcsdash.slurm.settings import all_values
from pcsdash.slurm.values import CommaList


def dropped_entries(kind: Kind, edit: Edit) -> list[str]:
    """The entries that the old value has and the new one lacks. An entry that only changes is not dropped."""
    if not (field := _list_field(kind, edit)):
        return []
    kept = _entries(field, edit.after)
    return [
        entry if isinstance(entry, str) else key
        for key, entry in _entries(field, edit.before).items()
        if key not in kept
    ]


def rebased(kind: Kind, spec: Spec, edits: Iterable[Edit]) -> list[Edit]:
    """The same edits, made to a spec that may have changed since they were planned.

    A list keeps the entries that others have added, changed or removed. Any other value is replaced.
    """
    result = []
    for edit in edits:
        now, after = value_at(kind, spec, edit.path), edit.after
        field = _list_field(kind, edit)
        if field and not any(same(kind, edit.path, now, value) for value in (edit.before, after)):
            after = _merged(field, edit, now)
        result.append(Edit(edit.path, now, after))
    return result


def _merged(field: Field, edit: Edit, now: Any) -> Any:
    is_setting = field.shape is Shape.SETTINGS
    if is_setting and any(isinstance(value, list) for value in (edit.before, edit.after, now)):
        return edit.after  # A setting that is given several times has no single list to merge into.
    before, after = _entries(field, edit.before), _entries(field, edit.after)
    merged = {key: entry for key, entry in _entries(field, now).items() if key in after or key not in before}
    merged |= {key: entry for key, entry in after.items() if before.get(key) != entry}
    if not merged:
        return None
    return ",".join(merged.values()) if is_setting else list(merged.values())


def _list_field(kind: Kind, edit: Edit) -> Field | None:
    """The edit's field, if its value is a list. A cluster has only one job submit plugin."""
    field = field_at(kind, edit.path)
    if field is None or field.path == JOB_SUBMIT_PLUGINS:
        return None
    if field.shape is not Shape.SETTINGS:
        return field if field.shape in (Shape.LIST, Shape.RECORDS) else None
    if edit.path == field.path:
        return None
    if isinstance(edit.before, list):
        return field
    setting = lookup(Scope(field.scope), edit.path[-1])
    is_list = isinstance(setting.type, CommaList) if setting else "," in (edit.before or "")
    return field if is_list else None


def _entries(field: Field, value: Any) -> dict[str, Any]:
    """Each entry under the key that identifies it, so that `bf_window=1` and `bf_window=2` are one entry."""
    if field.shape is Shape.SETTINGS:
        items = [item.strip() for text in all_values(value or []) for item in parsers.items(text)]
        return {item.partition("=")[0].lower(): item for item in items if item}
    return {_key(entry): entry for entry in value or ()}


def _key(entry: Any) -> str:
    if isinstance(entry, str):
        return entry
    if is_filter_script(entry):
        return FILTER_SCRIPT_PREFIX  # Its name ends in its version.
    if "name" in entry:
        return str(entry["name"])
    return str(*entry.values()) if len(entry) == 1 else json.dumps(entry, sort_keys=True, ensure_ascii=False)
