from django import forms
from django.http import QueryDict

from pcsdash.web.forms.row_forms import RowForm

SEEN = {"name": "old", "size": 1, "on": True, "regions": ["a", "b"]}
UNTOUCHED = "name=old&size=1&on=on&regions=a&regions=b"


class Sample(RowForm):
    name = forms.CharField()
    size = forms.IntegerField(required=False)
    on = forms.BooleanField(required=False)
    regions = forms.MultipleChoiceField(choices=[(each, each) for each in "abcde"])


def submit(typed, **now):
    return Sample(QueryDict(f"{typed}&opened={Sample(initial=SEEN)['opened'].value()}"), initial=SEEN | now)


def test_a_field_that_the_user_left_alone_takes_the_newer_value():
    now = {"name": "theirs", "size": None, "on": False, "regions": ["a", "c"]}
    form = submit(UNTOUCHED, **now)
    assert (form.errors, form.cleaned_data) == ({}, now)


def test_choices_that_each_added_or_removed_are_merged():
    form = submit("name=old&regions=b&regions=d", regions=["a", "c"])
    assert (form.errors, sorted(form.cleaned_data["regions"])) == ({}, ["c", "d"])


def test_a_field_that_both_changed_is_refused_once():
    form = submit("name=mine&regions=a", name="theirs")
    assert "It is now “theirs”" in form.errors["name"][0]
    again = Sample(form.data, initial=SEEN | {"name": "theirs"})
    assert (again.errors, again.cleaned_data["name"]) == ({}, "mine")
    assert submit("name=same&regions=a", name="same").is_valid()


def test_two_removals_do_not_add_up_to_no_choice():
    form = submit("name=old&regions=a", regions=["b"])
    assert "has been removed" in form.errors["regions"][0]
    assert Sample(form.data, initial=SEEN | {"regions": ["b"]}).is_valid()
