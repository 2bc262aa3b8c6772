"""What people type on a change's page. `changes.actions` judges it."""

from contextlib import suppress
from typing import Any

from django import forms
from django.utils import timezone

from pcsdash.changes.actions import MAX_WAVE_WAIT
from pcsdash.changes.drafts import MAX_REASON, MAX_TARGETS, MAX_TICKET
from pcsdash.changes.health import DEFAULT_SOAK_SECONDS, MAX_SOAK_SECONDS
from pcsdash.changes.weekly import DAYS, zone_named, zone_names
from pcsdash.refusals import Invalid


def _sentences(label: str, *, required: bool) -> forms.CharField:
    widget = forms.Textarea({"rows": 2})
    return forms.CharField(label=label, required=required, max_length=MAX_REASON, widget=widget)


def _moment(label: str, *, required: bool = False) -> forms.DateTimeField:
    return forms.DateTimeField(
        label=label, required=required, widget=forms.TextInput({"type": "datetime-local"})
    )


class ZonedForm(forms.Form):
    """Its times are typed in the zone that it names."""

    time_zone = forms.CharField(
        label="Time zone", required=False, initial="UTC", widget=forms.TextInput({"list": "time-zones"})
    )
    zones = staticmethod(zone_names)

    def full_clean(self) -> None:
        zone = None
        with suppress(Invalid):  # `clean_time_zone` reports it.
            zone = zone_named(self.data.get("time_zone", "").strip())
        with timezone.override(zone):
            super().full_clean()

    def clean_time_zone(self) -> str:
        try:
            return zone_named(self.cleaned_data["time_zone"] or "UTC").key
        except Invalid as refusal:
            raise forms.ValidationError(str(refusal)) from refusal


class FreezeForm(ZonedForm):
    name = forms.CharField(label="Name", max_length=100)
    not_before = _moment("From", required=True)
    not_after = _moment("Until", required=True)
    cluster_tag = forms.CharField(
        label="Cluster's tag (optional)", required=False, max_length=400, help_text="key, or key=value"
    )
    field_order = ["name", "not_before", "not_after", "time_zone"]

    def __init__(self, data: Any, accounts: list[tuple[str, str]]) -> None:
        super().__init__(data)
        self.fields["account"] = forms.ChoiceField(label="Account", required=False, choices=accounts)


class ApplyForm(ZonedForm):
    reason = _sentences("Reason", required=True)
    ticket = forms.CharField(label="Ticket (optional)", required=False, max_length=MAX_TICKET)
    canary = forms.CharField(label="Canary", required=False, max_length=255)
    wave_size = forms.IntegerField(
        label="Wave size", required=False, min_value=1, max_value=MAX_TARGETS, initial=5
    )
    wave_wait = forms.IntegerField(
        label="Wait (minutes)", required=False, min_value=0, max_value=MAX_WAVE_WAIT // 60, initial=0
    )
    soak = forms.IntegerField(
        label="Health gate (minutes)",
        required=False,
        min_value=0,
        max_value=MAX_SOAK_SECONDS // 60,
        initial=DEFAULT_SOAK_SECONDS // 60,
        widget=forms.NumberInput({"required": True}),  # so that only a typed 0 turns it off
    )
    not_before = _moment("Start no sooner than")
    not_after = _moment("Send nothing after")
    restore_at = _moment("Restore the old values at")
    repeats = forms.BooleanField(label="Repeat weekly, until somebody ends it", required=False)
    days = forms.MultipleChoiceField(required=False, choices=[(day, day.capitalize()) for day in DAYS])
    acknowledge = forms.BooleanField(label="I have read the warnings, and accept them", required=False)


class NoteForm(forms.Form):
    note = _sentences("Note (optional)", required=False)


class OverrideForm(forms.Form):
    reason = _sentences("Why it cannot wait", required=True)
