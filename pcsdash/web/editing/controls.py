"""The widgets that forms are put together from. They nest, so any of the API's shapes can be edited.

A control's *state* is what its inputs hold: text, and lists and dicts of text. `show` turns a spec's value
into a state, and `parse` turns a state back. A refused form is drawn from its state, so it keeps its text.
"""

import re
from collections.abc import Container, Mapping, Sequence
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

# A browser drops line breaks from a text box, so they travel as their Unicode pictures. The pictures
# themselves are escaped, so that any text comes back as it was.
_PICTURES = {"\n": "␊", "\r": "␍", "␊": "␛␊", "␍": "␛␍", "␛": "␛␛"}
_PICTURED = {picture: character for character, picture in _PICTURES.items()}


def to_box(text: str) -> str:
    return re.sub("|".join(_PICTURES), lambda match: _PICTURES[match[0]], text)


def from_box(text: str) -> str:
    return re.sub("|".join(_PICTURED), lambda match: _PICTURED[match[0]], text)


class Control(forms.Widget):
    """A form control. Its state is None if the request leaves it out, which means unchanged."""

    def show(self, value: Any) -> Any:
        raise NotImplementedError

    def parse(self, state: Any, exact: Container[str]) -> Any:
        """The value, or None for none. Text is trimmed unless it is in `exact`. Raises ValidationError."""
        raise NotImplementedError

    def parts(self, name: str, state: Any) -> dict[str, Any]:
        """What its template needs, beside `control`, `name` and `state`."""
        return {}

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        state = self.show(None) if value is None else value
        context = super().get_context(name, None, {"id": f"id_{name}", **(attrs or {})})
        return {**context, "control": self, "name": name, "state": state, **self.parts(name, state)}


class Text(Control):
    template_name = "editing/controls/text.html"

    def __init__(
        self, attrs: dict[str, Any] | None = None, *, member: str = "", verbatim: bool = False
    ) -> None:
        """`member` wraps the text in a record. `verbatim` text is not trimmed, and may be empty."""
        super().__init__(attrs)
        self.member, self.verbatim = member, verbatim

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return data.get(name)

    def show(self, value: Any) -> str:
        if self.member:
            value = (value or {}).get(self.member)
        return "" if value is None else to_box(str(value))

    def parse(self, state: str | None, exact: Container[str]) -> Any:
        text = from_box(state or "")
        if self.verbatim:
            return text
        text = text if text in exact else text.strip()
        return {self.member: text} if text and self.member else text or None


class Wrapping(Text):
    """Text that is shown over several lines once it is long, as a list of licences can be."""

    template_name = "editing/controls/wrapping.html"
    LINE, MOST_LINES = 42, 12

    def parts(self, name: str, state: str) -> dict[str, Any]:
        return {"lines": min(len(state) // self.LINE + 1, self.MOST_LINES)}


class Number(Text):
    def __init__(self, unit: str = "", *, unset: int | None = None) -> None:
        """`unset` is a stand-in for no number, such as -1, which shows as an empty box."""
        super().__init__({"inputmode": "numeric"})
        self.unit, self.unset = unit, unset

    def show(self, value: Any) -> str:
        return super().show(None if value == self.unset else value)

    def parse(self, state: str | None, exact: Container[str]) -> int | None:
        text = (state or "").strip()
        if text and not re.fullmatch(r"-?[0-9]{1,18}", text):
            unit = f" of {self.unit}" if self.unit else ""
            raise ValidationError(f"{text!r} is not a whole number{unit}.")
        return int(text) if text else None


class Choice(Text):
    template_name = "editing/controls/choice.html"

    def __init__(self, labels: Mapping[str, str], default: str | None = None) -> None:
        super().__init__()
        self.labels, self.default = {to_box(value): label for value, label in labels.items()}, default

    def show(self, value: Any) -> str:
        return super().show(self.default if value is None else value)

    def parts(self, name: str, state: str) -> dict[str, Any]:
        # A value that is newer than our list stays on offer: a browser would otherwise pick the first.
        unlisted = {} if state in self.labels else {state: state or "Choose…"}
        return {"options": list({**unlisted, **self.labels}.items())}


class Checkboxes(Control):
    """A set of IDs, chosen by name. Each is wrapped in a record under `member`."""

    template_name = "editing/controls/checkboxes.html"
    use_fieldset = True

    def __init__(self, labels: Mapping[str, str], member: str) -> None:
        super().__init__()
        self.labels, self.member = labels, member

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return sorted(set(data.getlist(name)) - {""}) if name in data else None

    def show(self, value: Any) -> list[str]:
        return sorted({to_box(record.get(self.member, "")) for record in value or ()} - {""})

    def parse(self, state: list[str], exact: Container[str]) -> Any:
        return [{self.member: from_box(each)} for each in state] or None

    def parts(self, name: str, state: list[str]) -> dict[str, Any]:
        unlisted = {each: each for each in state if each not in self.labels}
        return {"options": list({**self.labels, **unlisted}.items())}


class YesNo(Choice):
    """A boolean. Unlike a checkbox, it posts a value for No, and can stay unset."""

    def __init__(self, default: bool | None = None) -> None:
        super().__init__({"true": "Yes", "false": "No"}, None if default is None else str(default))

    def show(self, value: Any) -> str:
        return super().show(value).lower()

    def parse(self, state: str | None, exact: Container[str]) -> bool | None:
        if state and state not in self.labels:
            raise ValidationError(f"Choose Yes or No, not {state!r}.")
        return state == "true" if state else None


class Group(Control):
    """A record: a labelled control for each member."""

    template_name = "editing/controls/group.html"

    def __init__(self, members: Mapping[str, tuple[str, Control]]) -> None:
        super().__init__()
        self.labels = {key: label for key, (label, _) in members.items()}
        self.members = {key: control for key, (_, control) in members.items()}

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        states = {
            key: each.value_from_datadict(data, files, f"{name}.{key}") for key, each in self.members.items()
        }
        return {
            key: self.members[key].show(None) if state is None else state for key, state in states.items()
        }

    def show(self, value: Any) -> dict[str, Any]:
        return {key: control.show((value or {}).get(key)) for key, control in self.members.items()}

    def parse(self, state: Mapping[str, Any], exact: Container[str]) -> Any:
        values = {key: control.parse(state[key], exact) for key, control in self.members.items()}
        return {key: value for key, value in values.items() if value is not None} or None

    def parts(self, name: str, state: Mapping[str, Any]) -> dict[str, Any]:
        members = [
            {
                "id": f"id_{name}.{key}",
                "label": self.labels[key],
                "control": control,
                "is_group": isinstance(control, Group),
                "html": control.render(f"{name}.{key}", state[key]),
            }
            for key, control in self.members.items()
        ]
        return {"members": members}


class Rows(Control):
    """A list. Each row posts its own key under the list's name, so rows arrive in the order on the page."""

    template_name = "editing/controls/rows.html"
    use_fieldset = True

    def __init__(self, item: Control, noun: str, *, ordered: bool = False, most: int | None = None) -> None:
        super().__init__()
        self.item, self.noun, self.ordered, self.most = item, noun, ordered, most
        self.boxed = not isinstance(item, Text)

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        if name not in data:
            return None
        keys = dict.fromkeys(filter(None, data.getlist(name)))
        states = (self.item.value_from_datadict(data, files, f"{name}.{key}") for key in keys)
        return [self.item.show(None) if state is None else state for state in states]

    def show(self, value: Any) -> list[Any]:
        return [self.item.show(each) for each in value or ()]

    def parse(self, state: Sequence[Any], exact: Container[str]) -> Any:
        values = (self.item.parse(each, exact) for each in state)
        return [value for value in values if value is not None] or None

    def parts(self, name: str, state: Sequence[Any]) -> dict[str, Any]:
        # The script swaps this for a new key. It differs by depth, as one blank row may hold another.
        token = f"__{name.count('.')}__"
        rows = [self._row(name, str(position), each) for position, each in enumerate(state)]
        return {"rows": rows, "blank": self._row(name, token, None)}

    def _row(self, name: str, key: str, state: Any) -> dict[str, str]:
        return {"key": key, "html": self.item.render(f"{name}.{key}", state)}
