"""A form field for each row of the field table. Its control follows from the row and botocore's shape."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from pcsdash.aws.pickers import Picker
from pcsdash.pcs.fields import Field, Shape, is_system_tag, own_tags
from pcsdash.pcs.model import faults, shape_of
from pcsdash.slurm.catalogue import Scope
from pcsdash.slurm.objections import refusal
from pcsdash.slurm.parsers import items
from pcsdash.slurm.settings import all_values
from pcsdash.web.editing.controls import Checkboxes, Choice, Control, Group, Number, Rows, Text, YesNo
from pcsdash.web.editing.hints import MEMBER_LABELS, NOUNS, PICKERS, hint_for
from pcsdash.web.editing.pairs import Pairs, Pasted, Pasting, Settings, findings_of
from pcsdash.web.wording import value_words


class SpecField(forms.Field):
    """A form field that cleans to a spec's value. Only what differs from `opened` is validated."""

    widget: Control
    _with_findings: Pasted | None = None

    def __init__(self, row: Field, opened: Any = None, offered: Mapping[str, str] | None = None) -> None:
        """`offered` limits the field to those values, each with its label."""
        self.row, self.picker = row, PICKERS.get(row.key)
        # AWS's own tags are shown, and pass through.
        tags = (opened or {}) if row.shape is Shape.TAGS else {}
        self.fixed_tags = [(key, value) for key, value in tags.items() if is_system_tag(key)]
        self.opened = opened
        control = control_for(row, opened, offered)
        super().__init__(widget=control, label=row.label, help_text=hint_for(row), required=False)
        self.start_from(opened)

    def start_from(self, value: Any) -> None:
        self.initial = self._state_of(value)

    def bound_data(self, data: Any, initial: Any) -> Any:
        return self._with_findings or (initial if data is None else data)

    def show_in_rows(self, state: Pasted, errors: Sequence[str], form_data: Mapping[str, Any]) -> list[str]:
        """Put each error below the setting that it names first. Returns the errors that name none."""
        scope = Scope(self.row.scope)
        rows = [
            {**row, "findings": findings_of(scope, row["name"], row["value"], form_data)}
            for row in state.rows
        ]
        placed = {finding.message for row in rows for finding in row["findings"]}
        by_name = {row["name"].strip().lower(): row for row in rows}
        rest = []
        for error in (each for each in errors if each not in placed):
            if name := next((word for word in re.findall(r"\w+", error.lower()) if word in by_name), None):
                by_name[name]["findings"].append(refusal("refused", error))
            else:
                rest.append(error)
        self._with_findings = replace(state, rows=rows)
        return rest

    def clean(self, value: Any) -> Any:
        if value is None or value == self._state_of(self.opened):
            return self.opened
        parsed = self.widget.parse(value, set(_texts(self.opened)))
        if reasons := list(self._faults(parsed)):
            raise ValidationError(reasons)
        return {**(parsed or {}), **dict(self.fixed_tags)} if self.row.is_map else parsed

    def _state_of(self, value: Any) -> Any:
        if self.row.shape is Shape.TAGS:
            value = own_tags(value)
        return self.widget.show(value)

    def _faults(self, value: Any) -> Iterator[str]:
        row = self.row
        if row.is_map:
            for name, entry in (value or {}).items():
                if (self.opened or {}).get(name) != entry:
                    yield from self._entry_faults(name, entry)
        elif value is not None:
            yield from faults(shape_of(row), value, row.label)

    def _entry_faults(self, name: str, value: Any) -> Iterator[str]:
        if not name:
            yield f"The value {value!r} needs a name."
        elif self.row.shape is Shape.TAGS and is_system_tag(name):
            yield f"The tag {name!r} belongs to AWS, as does any that starts with aws:."
        elif self.row.shape is Shape.TAGS:
            yield from faults(shape_of(self.row), {name: value}, self.row.label)


class NamesField(forms.Field):
    """Some of the names in a row's map: settings or tags to remove."""

    widget: Control

    def __init__(self, row: Field, label: str, names: list[str]) -> None:
        noun, listing = ("setting", {"list": f"names-{row.scope}"}) if row.scope else ("tag", {})
        control = Rows(Text({"aria-label": f"Name of a {noun} to remove", **listing}), f"{noun} to remove")
        super().__init__(widget=control, label=label, initial=control.show(names), required=False)
        self.names = names

    def clean(self, value: Any) -> list[str]:
        return self.names if value is None else self.widget.parse(value, self.names) or []


class EntriesField(forms.Field):
    """Entries to add or to remove: a list of them for an array, or one for each setting of a map."""

    widget: Control

    def __init__(self, row: Field, verb: str, opened: Any) -> None:
        self.row, self.opened = row, opened
        control: Control
        if row.scope:
            control, label = Settings(Scope(row.scope), "entry"), f"{row.label}: entries to {verb}"
            hint = "For a comma-separated list. Its other entries stay." if verb == "add" else ""
        else:
            noun = _noun(row.path[-1])
            box = Text({"aria-label": f"{noun.capitalize()} to {verb}", **_listing(PICKERS.get(row.key))})
            control, label, hint = Rows(box, noun), f"{row.label} to {verb}", ""
        super().__init__(
            widget=control, label=label, help_text=hint, initial=control.show(opened), required=False
        )

    def clean(self, value: Any) -> Any:
        given = self.opened if value is None else self.widget.parse(value, ())
        if not (given and self.row.scope):
            return given
        if not all(name and all(all_values(texts)) for name, texts in given.items()):
            raise ValidationError("Each row needs the name of a setting, and an entry.")
        return {
            name: [each for text in all_values(texts) for each in items(text)]
            for name, texts in given.items()
        }


def control_for(row: Field, opened: Any = None, offered: Mapping[str, str] | None = None) -> Control:
    shape = shape_of(row)
    if row.scope:
        return Pasting(Scope(row.scope))
    if row.shape is Shape.TAGS:
        return Pairs("tag")
    if row.shape is Shape.BOOLEAN:
        return YesNo(row.default)
    if row.shape is Shape.NUMBER:
        unit = re.search("In(Seconds|Days)$", row.key)
        return Number(unit[1].lower() if unit else "", unset=-1 if row.default == -1 else None)
    if row.shape is Shape.LIST:
        member = next(iter(getattr(shape.member, "members", ())), "")
        if offered is not None:
            return Checkboxes(offered, member)
        noun = _noun(row.path[-1])
        box = Text({"aria-label": noun.capitalize(), **_listing(PICKERS.get(row.key))}, member=member)
        return Rows(box, noun, ordered=row.ordered and row.editable)
    if row.shape is Shape.RECORDS:
        return _control_of(shape, row.path[-1], row.record_defaults)
    if row.shape is Shape.CHOICE or offered is not None:
        labels = dict(offered or {value: value_words(row, value) for value in shape.enum})
        return Choice({**labels, opened: labels.get(opened, opened)} if opened else labels, row.default)
    return Text(_listing(PICKERS.get(row.key)))


def _control_of(shape: Any, key: str, defaults: Mapping[str, Any]) -> Control:
    """The control for a list of records, or for one of their members."""
    if shape.type_name == "structure":
        return Group(
            {name: (_label(name), _control_of(each, name, defaults)) for name, each in shape.members.items()}
        )
    if shape.type_name == "list":
        most, noun = shape.metadata.get("max"), _noun(key)
        if shape.member.type_name == "string":
            return Rows(Text({"aria-label": noun.capitalize()}, verbatim=True), noun, ordered=True, most=most)
        return Rows(_control_of(shape.member, key, defaults), noun, ordered=most != 1, most=most)
    if shape.type_name == "map":
        return Pairs("entry")
    if shape.type_name == "integer":
        return Number()
    if shape.type_name == "boolean":
        return YesNo(defaults.get(key))
    if shape.enum:
        default = defaults.get(key, shape.enum[0] if len(shape.enum) == 1 else None)
        return Choice({value: value.replace("_", " ").capitalize() for value in shape.enum}, default)
    return Text()


def _label(member: str) -> str:
    return MEMBER_LABELS.get(member) or re.sub("(?<=[a-z0-9])(?=[A-Z])", " ", member).capitalize()


def _noun(key: str) -> str:
    return NOUNS.get(key, "entry")


def _listing(picker: Picker | None) -> dict[str, str]:
    return {"list": f"picker-{picker}"} if picker else {}


def _texts(value: Any) -> Iterator[str]:
    """Every key and every piece of text in a value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
