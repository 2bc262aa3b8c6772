"""What every form of table fields shares: sections, the lists that boxes complete from, and conditions."""

import json
from collections.abc import Iterator
from typing import Any

from django import forms
from django.forms.utils import ErrorList

from pcsdash.aws.pickers import Picker
from pcsdash.fleet.models import Location
from pcsdash.pcs.fields import Field, Shape
from pcsdash.slurm.catalogue import Scope, Setting, settings_in
from pcsdash.web.editing.fields import SpecField


class TableForm(forms.Form):
    """Drawn by `editing/_fields.html`, in a `<form data-editor>`, on a page with `editing/_head.html`."""

    # The account and region that pickers list from. Without one, values are typed.
    location: Location | None = None
    # The Slurm version that settings are checked against as they are typed, unless the form has its own.
    slurm_version = ""

    def rows(self) -> list[Field]:
        """The rows of the field table that the form shows."""
        raise NotImplementedError

    def entry(self, row: Field) -> dict[str, Any]:
        """What `editing/_field.html` needs to draw the row."""
        return {"field": self[row.key]}

    def sections(self) -> list[tuple[str, list[dict[str, Any]]]]:
        found: dict[str, list[dict[str, Any]]] = {}
        pickers_left = set(Picker) if self.location else set()
        for row in self.rows():
            entry = {"row": row, **self.entry(row)}
            if (picker := getattr(self.fields.get(row.key), "picker", None)) in pickers_left:
                pickers_left.remove(picker)
                entry["picker"] = picker
            if row.shape is Shape.SETTINGS and self.errors:
                entry["errors"] = self._errors_beside_rows(row)
            found.setdefault(row.section, []).append(entry)
        return list(found.items())

    def _errors_beside_rows(self, row: Field) -> ErrorList:
        """Show a refused form's settings with their findings. Returns the list's other errors."""
        bound = self[row.key]
        if not (isinstance(bound.field, SpecField) and bound.data):
            return bound.errors
        rest = bound.field.show_in_rows(bound.data, list(map(str, bound.errors)), self.data)
        return self.error_class(rest, renderer=self.renderer, field_id=bound.auto_id)

    def catalogues(self) -> list[tuple[Scope, list[Setting]]]:
        scopes = dict.fromkeys(Scope(row.scope) for row in self.rows() if row.scope)
        return [(scope, settings_in(scope)) for scope in scopes]

    def spec_fields(self) -> Iterator[SpecField]:
        return (field for field in self.fields.values() if isinstance(field, SpecField))


def shown_if(name: str, *values: str) -> str:
    """The `data-shown-if` of a part that shows only while that input has one of the values."""
    return json.dumps([name, *values])
