"""Showing a refused plan's causes at the fields that they come from."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pcsdash.pcs.edits import Edit
from pcsdash.pcs.review import review
from pcsdash.pcs.situation import Notice, Situation
from pcsdash.refusals import Refusal
from pcsdash.web.editing.spec_forms import SpecForm

SituationFor = Callable[[list[Edit]], Situation]

# Refusals about what is required, which cannot be found by leaving a field's edits out.
_FIELD_BY_CODE = {
    "downgrade": "scheduler.version",
    "duplicate_name": "name",
    "invalid_version": "scheduler.version",
    "minimum_above_maximum": "scalingConfiguration.minInstanceCount",
    "no_node_groups": "computeNodeGroupConfigurations",
    "one_subnet": "networking.subnetIds",
    "upgrade_too_far": "scheduler.version",
    "wrong_partition": "iamInstanceProfileArn",
}


@contextmanager
def shown_at_fields(form: SpecForm, situation_for: SituationFor) -> Iterator[None]:
    """Like `refusals.shown`, but an error that one field causes is shown beside that field."""
    try:
        yield
    except Refusal as refusal:
        rest = str(refusal)
        for notice in review(situation_for(form.edits)).refusals:
            if notice.message in rest and (key := _field_behind(notice, form, situation_for)):
                form.add_error(key, notice.message)
                rest = rest.replace(notice.message, "", 1)
        if rest.strip():
            form.add_error(None, rest.strip())


def _field_behind(notice: Notice, form: SpecForm, situation_for: SituationFor) -> str | None:
    """The field that the notice names, or else the last field whose edits cause it."""
    for key in (_FIELD_BY_CODE.get(notice.code), notice.subject):
        if key in form.fields:
            return key
    for row in reversed([field.row for field in form.spec_fields() if not field.row.required]):
        others = [edit for edit in form.edits if edit.path[: len(row.path)] != row.path]
        if others != form.edits and notice not in review(situation_for(others)).refusals:
            return row.key
    return None
