"""A form that expresses a patch rather than a spec, for bulk edits and baselines."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict

from pcsdash.fleet.models import Location
from pcsdash.pcs.edits import Edit, patch_of
from pcsdash.pcs.entries import list_at
from pcsdash.pcs.fields import CLI_FILTER, QUEUE_GROUPS, VERSION, Field, Path, Shape, fields_of, is_system_tag
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import Patch, patch_leaves
from pcsdash.slurm.catalogue import Scope, settings_in
from pcsdash.slurm.checks import check_setting
from pcsdash.slurm.settings import all_values
from pcsdash.slurm.values import CommaList
from pcsdash.slurm.versions import KNOWN_VERSIONS
from pcsdash.web.editing.fields import EntriesField, NamesField, SpecField
from pcsdash.web.editing.hints import consequence_of
from pcsdash.web.editing.layout import TableForm, shown_if
from pcsdash.web.editing.spec_forms import FILTER_ON, version_label

_LEAVE = ("", "Leave as it is")
_VERBS = ("add", "remove")
FILTER_SWITCH = {"on": FILTER_ON, "off": None}


class PatchForm(TableForm):
    """Once valid, `patch` is the merge patch that was asked for. What the form does not name is left alone.

    It starts from the `patch` given. Any part of that for which it has no control is kept as it is.
    """

    def __init__(
        self, data: QueryDict | None, kind: Kind, patch: Patch | None = None, location: Location | None = None
    ) -> None:
        super().__init__(data)
        self.kind, self.location, self.patch = kind, location, patch or {}
        # Each field takes its own leaves out, so what remains is what has no control.
        self.kept: dict[Path, Any] = dict(patch_leaves(kind, self.patch))
        if kind is Kind.CLUSTER:
            self._add_filter_switch()
        for row in self.rows():
            if row.is_map:
                self._add_map(row)
            else:
                self._add_value(row)

    def rows(self) -> list[Field]:
        # A node group's ID means nothing in another cluster.
        return [row for row in fields_of(self.kind) if row.editable and row.path != QUEUE_GROUPS]

    def _add_filter_switch(self) -> None:
        initial = ""
        for word, value in FILTER_SWITCH.items():
            if self.kept.get(CLI_FILTER, "") == value:
                initial = word
                del self.kept[CLI_FILTER]
        choices = [_LEAVE, ("on", "Turn on"), ("off", "Turn off")]
        self.fields["cli_filter"] = forms.ChoiceField(
            label="CLI filter", choices=choices, required=False, initial=initial
        )

    def _add_map(self, row: Field) -> None:
        entries = {path[-1]: self.kept.pop(path) for path in list(self.kept) if path[:-1] == row.path}
        lists = {name: entries.pop(name) for name in list(entries) if isinstance(entries[name], dict)}
        has_lists = row.scope and any(
            isinstance(each.type, CommaList) for each in settings_in(Scope(row.scope))
        )
        for verb in _VERBS if has_lists or lists else ():
            opened = {name: ",".join(asked[verb]) for name, asked in lists.items() if asked.get(verb)}
            self.fields[f"{row.key}:{verb}-entries"] = EntriesField(row, verb, opened)
        to_set = SpecField(row, {name: value for name, value in entries.items() if value is not None})
        to_set.label = f"{row.label} to set"
        self.fields[row.key] = to_set
        removed = [name for name, value in entries.items() if value is None]
        self.fields[f"{row.key}:remove"] = NamesField(row, f"{row.label} to remove", removed)

    def _add_value(self, row: Field) -> None:
        named, value = row.path in self.kept, self.kept.pop(row.path, None)
        mode = "" if not named else "clear" if value in (None, "", []) else "set"
        choices = [_LEAVE, ("set", "Set to")]
        lists = value if isinstance(value, dict) else {}
        if row.shape is Shape.LIST:
            choices.append(("entries", "Add or remove entries"))
            for verb in _VERBS:
                self.fields[f"{row.key}:{verb}-entries"] = EntriesField(row, verb, lists.get(verb))
            mode, value = ("entries", None) if lists else (mode, value)
        elif lists:
            self.kept[row.path], mode, value = lists, "", None
        if not row.required or mode == "clear":
            choices.append(("clear", "Clear" if row.default is None else "Reset to the default"))
        widget = forms.Select({"aria-label": f"What to do with {row.label}"})
        self.fields[f"{row.key}:mode"] = forms.ChoiceField(
            label=row.label, choices=choices, required=False, initial=mode, widget=widget
        )
        offered = {each: version_label(each) for each in KNOWN_VERSIONS} if row.path == VERSION else None
        self.fields[row.key] = SpecField(row, value, offered)
        self.fields[row.key].help_text = ""

    def entry(self, row: Field) -> dict[str, Any]:
        entry = {**super().entry(row), "consequence": consequence_of(row)}
        names = [name for verb in _VERBS if (name := f"{row.key}:{verb}-entries") in self.fields]
        condition = {} if row.is_map else {"shown_if": shown_if(f"{row.key}:mode", "entries")}
        entry["entry_fields"] = [{"field": self[name], **condition} for name in names]
        if not row.is_map:
            mode = f"{row.key}:mode"
            return {**entry, "mode": self[mode], "control_shown_if": shown_if(mode, "set")}
        has_switch = self.kind is Kind.CLUSTER and row.path == CLI_FILTER[:-1]
        return {
            **entry,
            "removals": self[f"{row.key}:remove"],
            "filter_switch": has_switch and self["cli_filter"],
        }

    def clean(self) -> None:
        asked: dict[Path, Any] = {}
        for row in self.rows():
            asked |= self._asked_of_map(row) if row.is_map else self._asked_of_value(row)
        if word := self.cleaned_data.get("cli_filter"):
            if any(
                path[:-1] == CLI_FILTER[:-1] and path[-1].lower() == CLI_FILTER[-1].lower() for path in asked
            ):
                self.add_error("cli_filter", "CliFilterPlugins is also among the settings. Give it once.")
            asked[CLI_FILTER] = FILTER_SWITCH[word]
        kept = {
            path: value
            for path, value in self.kept.items()
            if all(each[: len(path)] != path for each in asked)
        }
        self.patch = patch_of(Edit(path, None, value) for path, value in (kept | asked).items())
        if not self.patch and not self.errors:
            self.add_error(None, "Choose at least one thing to change.")

    def _asked_of_value(self, row: Field) -> Mapping[Path, Any]:
        mode = self.cleaned_data.get(f"{row.key}:mode")
        if mode == "entries":
            self.errors.pop(row.key, None)
            if not (asked := self._entries_asked(row)):
                self.add_error(f"{row.key}:add-entries", "Give an entry to add or to remove.")
            return {row.path: asked}
        if mode != "set":
            # Its control is hidden, so an error in it could not be fixed.
            self.errors.pop(row.key, None)
            return {row.path: None} if mode == "clear" else {}
        value = self.cleaned_data.get(row.key)
        if value is None and row.shape in (Shape.CHOICE, Shape.BOOLEAN):
            value = row.default
        if value is None and not self.has_error(row.key):
            self.add_error(row.key, f"Give {row.label} a value, or leave it as it is.")
        return {row.path: value}

    def _asked_of_map(self, row: Field) -> Mapping[Path, Any]:
        to_set, to_remove = (
            self.cleaned_data.get(row.key) or {},
            self.cleaned_data.get(f"{row.key}:remove") or [],
        )
        folded = str.lower if row.scope else str
        for name in to_remove:
            if folded(name) in map(folded, to_set):
                self.add_error(f"{row.key}:remove", f"{name} is also being set. Choose one or the other.")
            elif not row.scope and is_system_tag(name):
                self.add_error(f"{row.key}:remove", f"The tag {name!r} belongs to AWS and cannot be removed.")
        # Targets differ in version and in their other settings, so only a value itself is judged here.
        for name, values in to_set.items() if row.scope else ():
            for finding in (
                each for value in all_values(values) for each in check_setting(Scope(row.scope), name, value)
            ):
                if finding.refused:
                    self.add_error(row.key, finding.message)
        asked: dict[str, Any] = {**dict.fromkeys(to_remove), **to_set}
        whole = set(map(folded, asked))
        for verb, lists in self._entries_asked(row).items():
            for name, entries in lists.items():
                if folded(name) in whole:
                    fault = f"{name} is also being set or removed whole. Choose one or the other."
                elif not list_at(self.kind, (*row.path, name)):
                    fault = f"{name} is not a list. Give it among the settings to set."
                else:
                    asked.setdefault(name, {})[verb] = entries
                    continue
                self.add_error(f"{row.key}:{verb}-entries", fault)
        return {(*row.path, name): value for name, value in asked.items()}

    def _entries_asked(self, row: Field) -> dict[str, Any]:
        given = {verb: self.cleaned_data.get(f"{row.key}:{verb}-entries") for verb in _VERBS}
        return {verb: entries for verb, entries in given.items() if entries}
