"""The stale-edit guard of forms that edit a stored row. `editing.spec_forms` has the one for resources."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from django import forms
from django.core import signing
from django.http import QueryDict


def editable_data(form: forms.BaseForm) -> QueryDict:
    """Give a bound form a copy of its data, in which to change what it shows when it is drawn again."""
    data = QueryDict(mutable=True)
    data.update(form.data)
    form.data = data
    return data


class RowForm(forms.Form):
    """A form that saves only what its user changed. Always give it the row's current values as `initial`.

    `opened`, a hidden field, holds the values that the user saw. A field that the user left alone takes the
    current value. If both changed it, the form is refused once, and a second submit replaces the value.
    """

    opened = forms.CharField(required=False, widget=forms.HiddenInput)
    # Values that other forms on the page edit, by label. Any change to one refuses this form once.
    also_guarded: Mapping[str, Any] = {}
    # Fields that hold none of the row's values, or have a guard of their own.
    unguarded: Collection[str] = ()

    def get_initial_for_field(self, field: forms.Field, field_name: str) -> Any:
        if field_name == "opened":
            return signing.dumps(self._current(), salt=type(self).__name__, compress=True)
        return super().get_initial_for_field(field, field_name)

    def full_clean(self) -> None:
        clashes = self._merge() if self.is_bound else []
        super().full_clean()
        for name, now in clashes:
            self.add_error(
                name, f"Changed elsewhere since you opened this form. {now} Submit again to replace it."
            )
        if self.is_bound:
            self.cleaned_data.pop("opened", None)

    def _current(self) -> dict[str, Any]:
        guarded = (each for each in self.visible_fields() if each.name not in self.unguarded)
        fields = {each.name: each.field.prepare_value(each.initial) for each in guarded}
        values: dict[str, Any] = json.loads(json.dumps({**fields, **self.also_guarded}, default=str))
        return values

    def _merge(self) -> list[tuple[str | None, str]]:
        """Bring others' changes into the submitted data. Returns each clash: its field, and the value now."""
        try:
            opened = signing.loads(self["opened"].data or "", salt=type(self).__name__)
        except signing.BadSignature:  # Nothing says what the user saw, so every value counts as asked for.
            return []
        data = editable_data(self)
        data[self.add_prefix("opened")] = self["opened"].initial
        clashes: list[tuple[str | None, str]] = []
        for name, now in self._current().items():
            if (seen := opened.get(name, now)) == now:
                continue
            if name in self.also_guarded:
                clashes.append((None, f"{name}: now {json.dumps(now, ensure_ascii=False)}."))
                continue
            bound = self[name]
            if isinstance(bound.field, forms.MultipleChoiceField):
                before, after = (list(map(str, each or ())) for each in (seen, now))
                kept = [each for each in bound.data if each in after or each not in before]
                merged = kept + [each for each in after if each not in before + kept]
                if bound.data and after and not merged:  # Neither chose none, which can mean all.
                    clashes.append((name, "What you selected has been removed."))
                else:
                    data.setlist(bound.html_name, merged)
            elif not bound.field.has_changed(seen, bound.data):
                data.setlist(bound.html_name, [] if now is None or now is False else [str(now)])
            elif bound.field.has_changed(now, bound.data):
                label = dict(getattr(bound.field, "choices", ())).get(now, now)
                clashes.append((name, "It is now empty." if label in (None, "") else f"It is now “{label}”."))
        return clashes
