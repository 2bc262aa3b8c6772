"""The base class of every FilterSet, and the kinds of filter that django-filter lacks.

filters = ResourceFilter(request.GET, scoped(user, Resource.objects.live()))
rows = filters.qs    # no rows at all unless filters.is_valid(): a bad filter never widens a selection
"""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import django_filters
from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from pcsdash.refusals import Invalid
from pcsdash.text import is_storable

MOST_REPEATS = 20
_MOST_VALUES = 100


class StrictFilterSet(django_filters.FilterSet):  # type: ignore[misc]
    """Selects nothing if a value is bad. django-filter would skip that filter, and so select too much."""

    def __init__(self, data: Mapping[str, Any], queryset: QuerySet[Any]) -> None:
        super().__init__(data, queryset)

    def filter_queryset(self, queryset: QuerySet[Any]) -> Any:
        return queryset.none() if self.errors else super().filter_queryset(queryset)

    def by_account(self, rows: QuerySet[Any], name: str, text: str) -> QuerySet[Any]:
        return rows.filter(Q(account_id=text) | Q(account__name__iexact=text))

    def faults(self) -> str:
        """What is wrong with the values, as one message."""
        return " ".join(f"{name}: {' '.join(messages)}" for name, messages in self.errors.items())


def _storable(text: str) -> None:
    if not is_storable(text):
        raise ValidationError("It holds a NUL or a broken character.")


def text_filter(label: str, help_text: str = "", **options: Any) -> django_filters.CharFilter:
    return django_filters.CharFilter(
        label=label, help_text=help_text, max_length=2048, validators=[_storable], **options
    )


class RepeatedInput(forms.TextInput):
    """A box for each value of a parameter that may be repeated, and one more."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        values = data.getlist(name) if hasattr(data, "getlist") else [data.get(name)]
        return [value for value in values if value and value.strip()]

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        draw, later = super().render, {**(attrs or {}), "id": False, "aria-label": f"Another {name} filter"}
        boxes = enumerate([*(value or ()), ""])
        return format_html_join(
            "", "{}", ([draw(name, v, later if n else attrs, renderer)] for n, v in boxes)
        )


class RepeatedField(forms.CharField):
    widget = RepeatedInput

    def clean(self, value: Any) -> list[str]:
        if len(value) > MOST_REPEATS:
            raise ValidationError(f"Give at most {MOST_REPEATS} values.")
        clean_one = super().clean
        return [clean_one(each) for each in value]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(data)


class RepeatedFilter(django_filters.Filter):  # type: ignore[misc]
    """Every value must hold. Keeping only the last, as Django does, would select more than was asked for."""

    field_class = RepeatedField


def repeated_filter(label: str, help_text: str, method: str) -> RepeatedFilter:
    return RepeatedFilter(
        label=label, help_text=help_text, method=method, max_length=2048, validators=[_storable]
    )


def yes_no_filter(label: str, help_text: str, method: str) -> django_filters.TypedChoiceFilter:
    """Takes `true` or `false`. django-filter's BooleanFilter would ignore any other word."""
    return django_filters.TypedChoiceFilter(
        label=label,
        help_text=help_text,
        method=method,
        choices=[("true", "Yes"), ("false", "No")],
        coerce=lambda word: word == "true",
    )


class TabField(forms.ChoiceField):
    widget = forms.HiddenInput

    def has_changed(self, initial: Any, data: Any) -> bool:
        return False


class TabFilter(django_filters.Filter):  # type: ignore[misc]
    """A choice that the page shows as tabs. It gets no chip, and is left out of `form.has_changed`."""

    field_class = TabField


class MomentField(forms.CharField):
    def __init__(self, *, read: Callable[[str], datetime], **options: Any) -> None:
        super().__init__(**options)
        self.read = read

    def clean(self, value: Any) -> datetime | None:
        try:
            return self.read(text) if (text := super().clean(value)) else None
        except Invalid as error:
            raise ValidationError(str(error)) from error


class WordsInput(forms.TextInput):
    def value_from_datadict(self, data: Any, files: Any, name: str) -> str:
        return ", ".join(filter(None, data.getlist(name)))


class WordsField(forms.CharField):
    """Several values, given by repeating the parameter or with commas between them."""

    widget = WordsInput

    def clean(self, value: Any) -> list[str]:
        words = [word.strip() for word in super().clean(value).split(",") if word.strip()]
        if len(words) > _MOST_VALUES:
            raise ValidationError(f"Give at most {_MOST_VALUES} values.")
        return words


class MomentFilter(django_filters.Filter):  # type: ignore[misc]
    field_class = MomentField


class WordsFilter(django_filters.Filter):  # type: ignore[misc]
    field_class = WordsField


class IdFilter(django_filters.Filter):  # type: ignore[misc]
    field_class = forms.IntegerField
