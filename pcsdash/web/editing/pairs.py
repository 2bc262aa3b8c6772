"""Controls for names and values: tags, Slurm settings and GRES records, and pasting into the last two."""

import json
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.core.exceptions import ValidationError

from pcsdash.pcs.spec import settings_map
from pcsdash.slurm import passwords
from pcsdash.slurm.catalogue import Scope, lookup, spelling
from pcsdash.slurm.checks import check_setting
from pcsdash.slurm.objections import Objection
from pcsdash.slurm.paste import Paste, PasteError, read_paste
from pcsdash.slurm.settings import all_values
from pcsdash.web.editing.controls import Control, Group, Rows, Text, Wrapping, from_box

# A name and a value. A row that has just been pasted also has its findings.
Row = dict[str, Any]


def findings_of(scope: Scope, name: str, value: str, form_data: Mapping[str, Any]) -> list[Objection]:
    """What is wrong with a row's text, on the Slurm version that its form shows."""
    name, value = from_box(name).strip(), from_box(value).strip()
    version = form_data.get("scheduler.version") or form_data.get("slurm_version") or None
    # A row that is half filled in is not yet wrong.
    return check_setting(scope, name, value, version) if name and value else []


class Pair(Group):
    """One row. With a scope, its name is completed and explained, and its value checked as it is typed."""

    template_name = "editing/controls/pair.html"

    def __init__(self, scope: Scope | None) -> None:
        labels = ("Setting name", "Setting value") if scope else ("Tag key", "Tag value")
        names = {"list": f"names-{scope}", "placeholder": "Name"} if scope else {"placeholder": "Key"}
        name, value = (
            Text({"aria-label": labels[0], **names}),
            (Wrapping if scope else Text)({"aria-label": labels[1], "placeholder": "Value"}),
        )
        super().__init__({"name": (labels[0], name), "value": (labels[1], value)})
        self.scope = scope

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        row = super().value_from_datadict(data, files, name)
        if row and self.scope:  # A refused form is shown again, with all that was typed.
            row["name"], row["value"] = passwords.without_password(row["name"] or "", row["value"] or "")
        return row

    def parts(self, name: str, state: Mapping[str, Any]) -> dict[str, Any]:
        words = {"list": f"values-{name}"} if self.scope else {}
        return {
            "name_box": self.members["name"].render(f"{name}.name", state["name"]),
            "value_box": self.members["value"].render(f"{name}.value", state["value"], words),
            "setting": lookup(self.scope, state["name"]) if self.scope else None,
            "findings": state.get("findings"),
            "vals": json.dumps({"row": name}),
        }


class Pairs(Rows):
    """A map of text, in which a name occurs once."""

    def __init__(self, noun: str, scope: Scope | None = None) -> None:
        super().__init__(Pair(scope), noun)
        self.scope, self.boxed = scope, False

    def show(self, value: Any) -> list[Any]:
        names = sorted(value or (), key=lambda name: (name.lower(), name))
        return super().show(
            {"name": name, "value": text} for name in names for text in all_values(value[name])
        )

    def parse(self, state: Sequence[Row], exact: Container[str]) -> Any:
        found: dict[str, str] = {}
        for name, value in self.pairs(state, exact):
            if name in found:
                raise ValidationError(f"The {self.noun} {name!r} is given twice. Keep one.")
            found[name] = value
        return found or None

    def pairs(self, state: Sequence[Row], exact: Container[str]) -> list[tuple[str, str]]:
        rows = super().parse(state, exact) or ()
        return [(self._spelt(row.get("name", ""), exact), row.get("value", "")) for row in rows]

    def _spelt(self, name: str, exact: Container[str]) -> str:
        return spelling(self.scope, name) if self.scope and name not in exact else name


class Settings(Pairs):
    """A list of Slurm settings, in which a name may repeat."""

    def __init__(self, scope: Scope, noun: str = "setting") -> None:
        super().__init__(noun, scope)

    def parse(self, state: Sequence[Row], exact: Container[str]) -> Any:
        return (
            settings_map({"parameterName": n, "parameterValue": v} for n, v in self.pairs(state, exact))
            or None
        )


@dataclass(frozen=True)
class Pasted:
    """Rows, and the text that could not be read into them, with the reason."""

    rows: list[Any]
    text: str = ""
    fault: str = ""
    notes: Sequence[str] = ()  # what was left out


class Pasting(Control):
    """Settings or GRES records, with a box to paste more into. Text left in the box counts too."""

    template_name = "editing/controls/pasting.html"
    use_fieldset = True

    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self.scope = scope
        self.rows = Rows(Pairs("key", scope), "GRES record") if scope is Scope.GRES else Settings(scope)

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        if (rows := self.rows.value_from_datadict(data, files, name)) is None:
            return None
        state, text = Pasted(rows), data.get(f"{name}:paste", "")
        if not text.strip():
            return state
        try:
            paste = read_paste(text, self.scope, data.get("name") or data.get("resource_name", ""))
        except PasteError as fault:
            if passwords.may_hold_password(text):
                return replace(state, fault=f"{fault} The box was emptied, because it may hold a password.")
            return replace(state, text=text, fault=str(fault))
        return Pasted(self._merged(rows, paste, data), notes=paste.notes)

    def show(self, value: Any) -> Pasted:
        return Pasted(self.rows.show(value))

    def parse(self, state: Pasted, exact: Container[str]) -> Any:
        if state.fault:
            raise ValidationError("The pasted text could not be read. Fix it, or empty the box.")
        if state.notes:  # The text was still in the box, so nobody has seen them yet.
            raise ValidationError("Part of the pasted text was left out. Check the list, then preview again.")
        return self.rows.parse(state.rows, exact)

    def parts(self, name: str, state: Pasted) -> dict[str, Any]:
        return {"rows": self.rows.render(name, state.rows), "vals": json.dumps({"field": name})}

    def _merged(self, rows: list[Any], paste: Paste, data: Mapping[str, Any]) -> list[Any]:
        """A pasted setting takes the place of the rows of its name. No other row is touched."""
        if self.scope is Scope.GRES:
            records = self.rows.show(paste.records)
            return rows + [self._checked(record, data) for record in records if record not in rows]
        pasted = self._checked(self.rows.show(paste.settings), data)
        replaced = {row["name"].lower() for row in pasted}
        return [
            row for row in rows if row["name"].strip().lower() not in replaced and any(row.values())
        ] + pasted

    def _checked(self, rows: list[Row], data: Mapping[str, Any]) -> list[Row]:
        return [{**row, "findings": findings_of(self.scope, row["name"], row["value"], data)} for row in rows]
