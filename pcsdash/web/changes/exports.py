"""The list of changes, and one change's targets, as CSV."""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from pcsdash.changes.filtersets import ChangeFilter
from pcsdash.changes.models import Change, Step, StepState
from pcsdash.changes.summaries import summaries
from pcsdash.lists.paging import batches
from pcsdash.pcs.kinds import Kind
from pcsdash.web.downloads import csv_export
from pcsdash.web.guard import UserRequest
from pcsdash.web.wording import field_of, label_of, value_words

_PEOPLE = ("requested_by", "applied_by", "decided_by", "overridden_by", "override_reviewed_by")


def changes_csv(request: UserRequest, filters: ChangeFilter) -> StreamingHttpResponse:
    people = (part.replace("_", " ").capitalize() for part in _PEOPLE)
    header = ["Change", "What", "State", "Reason", "Ticket", *people, "Planned", "Applied", "Ended"]
    header += [f"Targets {state}" for state in StepState.values]
    rows = _change_rows(filters.qs.select_related(*_PEOPLE))
    used, count = filters.form.cleaned_data, filters.qs.count()
    return csv_export(request, "the change list", "changes.csv", header, rows, used, count)


def _change_rows(changes: QuerySet[Change]) -> Iterator[list[object]]:
    for batch in batches(changes, ["-pk"]):
        for summary in summaries(batch):
            it = summary.change
            yield [
                *(it.pk, summary.headline, it.state, it.reason, it.ticket),
                *(getattr(it, part) for part in _PEOPLE),
                *(it.planned_at, it.applied_at, it.ended_at),
                *(summary.states[state] for state in StepState.values),
            ]


def steps_csv(request: UserRequest, change: Change) -> StreamingHttpResponse:
    header = ["Name", "Account ID", "Region", "State", "Wave", "Diff", "Warnings", "Error", "Ended", "ARN"]
    rows = [_step_row(step) for step in change.steps.all()]
    return csv_export(request, f"the targets of {change}", f"change-{change.pk}.csv", header, rows)


def _step_row(step: Step) -> list[object]:
    kind, lines = Kind(step.kind), []
    for edit in step.edits:
        before, after = (
            "not set" if value is None else value_words(field_of(edit.path, kind), value)
            for value in (edit.before, edit.after)
        )
        lines.append(f"{' '.join(filter(None, label_of(edit.path, kind)))}: {before} → {after}")
    diff, warnings = "\n".join(lines), "\n".join(warning["message"] for warning in step.warnings)
    where = [step.name, step.account_id, step.region]
    return [*where, step.state, step.wave, diff, warnings, step.error, step.ended_at, step.arn]
