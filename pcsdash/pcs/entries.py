"""The entries of a list value: an array such as the subnets, or a setting such as `AllowAccounts=a,b`.

An edit replaces such a value whole. These functions change some entries, and keep the order and spelling of
the others.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pcsdash.pcs.edits import Edit, conflicts
from pcsdash.pcs.facts import FILTER_SCRIPT_PREFIX, is_filter_script
from pcsdash.pcs.fields import JOB_SUBMIT_PLUGINS, Field, Path, Shape, field_at
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.spec import Spec, same, value_at
from pcsdash.slurm import parsers
from pcsdash.slurm.catalogue import Scope, lookup
from pcsdash.slurm.settings import all_values
from pcsdash.slurm.values import CommaList


@dataclass(frozen=True)
class ListField:
    """How the value at one path splits into named entries."""

    field: Field
    syntax: CommaList | None = None  # None for an array

    def entries(self, value: Any) -> list[Any]:
        if self.syntax is None:
            return list(value or ())
        return [item for text in all_values(value or []) for item in parsers.items(text) if item.strip()]

    def name_of(self, entry: Any) -> str:
        if self.syntax:
            return self.syntax.name_of(entry)
        if isinstance(entry, str):
            return entry
        if is_filter_script(entry):
            return FILTER_SCRIPT_PREFIX  # Its name ends in its version.
        if "name" in entry:
            return str(entry["name"])
        if len(entry) == 1:
            return str(*entry.values())
        return json.dumps(entry, sort_keys=True, ensure_ascii=False)

    def by_name(self, value: Any) -> dict[str, Any]:
        return {self.name_of(entry): entry for entry in self.entries(value)}

    def changed(self, value: Any, add: Sequence[Any], remove: Iterable[str]) -> Any:
        """`remove` holds names. An added entry replaces all those of its name, or else goes last."""
        old, gone, new = self.entries(value), set(remove), []
        added = {self.name_of(entry): entry for entry in add}
        for entry in old:
            if (name := self.name_of(entry)) in added:
                new.append(self._replaced(entry, added.pop(name)))
                gone.add(name)
            elif name not in gone:
                new.append(entry)
        new += added.values()
        if new == old:
            return value
        return (",".join(new) if self.syntax else new) or None

    def _replaced(self, old: Any, new: Any) -> Any:
        """`SAFE` already is the flag `safe`, so it keeps its spelling."""
        if (
            self.syntax
            and old.strip().lower() == new.lower()
            and old.partition("=")[2] == new.partition("=")[2]
        ):
            return old
        return new


def list_at(kind: Kind, path: Path) -> ListField | None:
    """None if the value is no list. A setting that the catalogue lacks may be one."""
    field = field_at(kind, path)
    if field is None or field.path == JOB_SUBMIT_PLUGINS:  # A cluster has only one plugin.
        return None
    if field.shape is not Shape.SETTINGS:
        return ListField(field) if field.shape in (Shape.LIST, Shape.RECORDS) else None
    if path == field.path:
        return None
    setting = lookup(Scope(field.scope), path[-1])
    syntax = setting.type if setting else CommaList()
    return ListField(field, syntax) if isinstance(syntax, CommaList) else None


def dropped_entries(kind: Kind, edit: Edit) -> list[str]:
    """The entries that the old value has and the new one lacks. An entry that only changes is not dropped."""
    if not (holder := _edited_list(kind, edit)):
        return []
    kept = holder.by_name(edit.after)
    return [
        entry.strip() if isinstance(entry, str) else name
        for name, entry in holder.by_name(edit.before).items()
        if name not in kept
    ]


def edited_entries(kind: Kind, edit: Edit) -> set[str]:
    """The names of the entries that it adds, removes or changes. "" stands for a whole value."""
    holder = _mergeable(kind, edit)
    if holder and (names := _differing(holder, edit)):
        return set(names)
    return {""} if edit.moves else set()


def without_entries(kind: Kind, edit: Edit, names: Collection[str]) -> Edit:
    """The edit, leaving these of its `edited_entries` as they are."""
    if not names:
        return edit
    holder = _mergeable(kind, edit)
    if holder is None or "" in names:
        return replace(edit, after=edit.before)
    rest = [name for name in _differing(holder, edit) if name not in names]
    return replace(edit, after=_with_entries(holder, edit.before, edit, rest))


def rebased(kind: Kind, spec: Spec, edits: Iterable[Edit], *, yielding: bool = False) -> list[Edit]:
    """The same edits, made to a spec that may have changed since they were planned.

    A list keeps what others have done to its other entries. If somebody has changed the very value or entry
    that an edit changes, it is replaced, or with `yielding` it is kept. A launch template's ID and version
    are kept together.
    """
    edits, result = list(edits), []
    keeps_template = yielding and conflicts(kind, spec, [edit for edit in edits if edit.is_template])
    for edit in edits:
        now, after = value_at(kind, spec, edit.path), edit.after
        if keeps_template and edit.is_template:
            after = now
        elif not any(same(kind, edit.path, now, value) for value in (edit.before, after)):
            if holder := _mergeable(kind, edit, now):
                before, current = holder.by_name(edit.before), holder.by_name(now)
                names = _differing(holder, edit)
                if yielding:
                    names = [name for name in names if current.get(name) == before.get(name)]
                after = _with_entries(holder, now, edit, names)
            elif yielding:
                after = now
        result.append(Edit(edit.path, now, after))
    return result


def _differing(holder: ListField, edit: Edit) -> list[str]:
    before, after = holder.by_name(edit.before), holder.by_name(edit.after)
    return [name for name in after | before if before.get(name) != after.get(name)]


def _with_entries(holder: ListField, value: Any, edit: Edit, names: list[str]) -> Any:
    """The value, with these entries as the edit leaves them."""
    after = holder.by_name(edit.after)
    add = [after[name] for name in names if name in after]
    return holder.changed(value, add, [name for name in names if name not in after])


def _mergeable(kind: Kind, edit: Edit, now: Any = None) -> ListField | None:
    """A setting that is given several times has no single list to merge into."""
    holder = _edited_list(kind, edit)
    is_repeated = holder and holder.syntax and list in map(type, (edit.before, edit.after, now))
    return None if is_repeated else holder


def _edited_list(kind: Kind, edit: Edit) -> ListField | None:
    """A setting counts as a list if it is repeated or, where the catalogue lacks it, if it has a comma."""
    holder, field = list_at(kind, edit.path), field_at(kind, edit.path)
    if field is None or field.shape is not Shape.SETTINGS or edit.path == field.path:
        return holder
    if isinstance(edit.before, list):
        return holder or ListField(field, CommaList())
    is_known = lookup(Scope(field.scope), edit.path[-1])
    return holder if is_known or "," in (edit.before or "") else None
