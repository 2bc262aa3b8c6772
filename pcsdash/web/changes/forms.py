"""What people type on a change's page. `changes.actions` judges it."""

from django import forms

from pcsdash.changes.actions import MAX_WAVE_WAIT
from pcsdash.changes.drafts import MAX_REASON, MAX_TARGETS, MAX_TICKET
from pcsdash.changes.health import DEFAULT_SOAK_SECONDS, MAX_SOAK_SECONDS


def _sentences(label: str, *, required: bool) -> forms.CharField:
    widget = forms.Textarea({"rows": 2})
    return forms.CharField(label=label, required=required, max_length=MAX_REASON, widget=widget)


def _moment(label: str) -> forms.DateTimeField:
    return forms.DateTimeField(
        label=label, required=False, widget=forms.TextInput({"type": "datetime-local"})
    )


class ApplyForm(forms.Form):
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
    not_before = _moment("Start no sooner than (UTC)")
    not_after = _moment("Send nothing after (UTC)")
    acknowledge = forms.BooleanField(label="I have read the warnings, and accept them", required=False)


class NoteForm(forms.Form):
    note = _sentences("Note (optional)", required=False)


class OverrideForm(forms.Form):
    reason = _sentences("Why it cannot wait", required=True)
