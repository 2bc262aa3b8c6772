"""The forms that edit and create a resource. Each shows a spec, and yields the edits made to it."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from django import forms
from django.conf import settings
from django.core import signing
from django.http import QueryDict
from django.utils import timezone

from pcsdash.fleet.models import Location, Resource
from pcsdash.pcs.edits import Edit, applied, conflicts, describe_conflicts, diff, missing, patch_of
from pcsdash.pcs.facts import filter_is_on
from pcsdash.pcs.fields import CLI_FILTER, QUEUE_GROUPS, VERSION, Field, Shape, field_at, fields_of
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import Patch, blank, is_touched
from pcsdash.pcs.paths import dig, put
from pcsdash.pcs.spec import Spec, applies, normalise, path_in, value_at
from pcsdash.slurm import versions
from pcsdash.web.editing.fields import SpecField
from pcsdash.web.editing.hints import consequence_of
from pcsdash.web.editing.layout import TableForm, shown_if
from pcsdash.web.wording import value_words

FILTER_ON = "cli_filter/lua"
_VERSION_KEY = ".".join(VERSION)


class SpecForm(TableForm):
    """Once valid, `edits` lead from the spec that it was opened with to what was submitted."""

    edits: list[Edit]

    def __init__(
        self, data: QueryDict | None, kind: Kind, opened: Spec, cluster: Resource | None, start: Spec
    ) -> None:
        """`start` is what the controls hold at first, which may already differ from `opened`."""
        super().__init__(data)
        self.kind, self.opened, self.cluster = kind, opened, cluster
        self.slurm_version = dig(cluster.spec, VERSION) if cluster else ""
        for row in filter(self.can_set, self.rows()):
            field = self.fields[row.key] = SpecField(row, dig(opened, row.path), self._offered(row))
            field.start_from(dig(start, row.path))

    def can_set(self, row: Field) -> bool:
        return True

    def slurm_versions(self) -> list[str]:
        raise NotImplementedError

    def rows(self) -> list[Field]:
        return fields_of(self.kind)

    def entry(self, row: Field) -> dict[str, Any]:
        condition = shown_if(".".join(row.only_if[0]), *row.only_if[1]) if row.only_if else ""
        return {**super().entry(row), "shown_if": condition}

    def submitted(self) -> Spec:
        spec = deepcopy(self.opened)
        for field in self.spec_fields():
            if field.row.key in self.cleaned_data:
                put(spec, field.row.path, deepcopy(self.cleaned_data[field.row.key]))
        return normalise(self.kind, spec)

    def is_judged(self, row: Field) -> bool:
        return True

    def clean(self) -> None:
        spec = self.submitted()
        self.edits = diff(self.kind, self.opened, spec)
        for row in [field.row for field in self.spec_fields()]:
            if not applies(row, spec):
                # It is hidden, so an error in it could not be fixed, and it is not sent.
                self.errors.pop(row.key, None)
            elif (
                row.required
                and dig(spec, row.path) is None
                and self.is_judged(row)
                and not self.has_error(row.key)
            ):
                self.add_error(row.key, f"{row.label} is required.")

    @property
    def patch(self) -> Patch:
        return patch_of(self.edits)

    def _offered(self, row: Field) -> Mapping[str, str] | None:
        if row.path == VERSION:
            return {version: version_label(version) for version in self.slurm_versions()}
        if row.path == QUEUE_GROUPS and self.cluster:
            groups = Resource.objects.live().filter(cluster=self.cluster, kind=Kind.NODE_GROUP)
            return dict(groups.order_by("name").values_list("aws_id", "name"))
        return None


class EditForm(SpecForm):
    """An edit form. It keeps the spec that it was opened with, so that only the user's edits are planned."""

    def __init__(self, data: QueryDict | None, resource: Resource, edits: list[Edit] | None = None) -> None:
        """`edits` are filled in, as when an earlier step is reopened."""
        self.resource, self.location, kind = resource, resource.location, Kind(resource.kind)
        opened = resource.spec if data is None else self._unsealed(data.get("opened", ""))
        self.is_lost = opened is None
        opened = opened or resource.spec
        super().__init__(data, kind, opened, resource.cluster, applied(kind, opened, edits or []))

    @property
    def sealed(self) -> str:
        return signing.dumps(self.opened, salt=self.resource.arn, compress=True)

    def _unsealed(self, text: str) -> Spec | None:
        try:
            spec: Spec = signing.loads(text, salt=self.resource.arn)
        except signing.BadSignature:
            return None
        return spec

    def can_set(self, row: Field) -> bool:
        return row.editable and (row.shape is not Shape.TAGS or self.resource.tags_known)

    def is_judged(self, row: Field) -> bool:
        return is_touched(row, self.edits)

    def slurm_versions(self) -> list[str]:
        current = dig(self.opened, VERSION) or ""
        return [current, *versions.upgrade_targets(current)]

    def entry(self, row: Field) -> dict[str, Any]:
        if not self.can_set(row):
            words = value_words(row, dig(self.opened, row.path) or "")
            return {"fixed": "They could not be read, so they cannot be changed." if row.editable else words}
        checklists = self._checklists() if row.path == VERSION else []
        return {**super().entry(row), "consequence": consequence_of(row), "checklists": checklists}

    def _checklists(self) -> list[dict[str, Any]]:
        current, *targets = self.slurm_versions()
        return [
            {
                "target": target,
                "shown_if": shown_if(_VERSION_KEY, target),
                "steps": versions.upgrade_checklist(current, target, cli_filter=filter_is_on(self.opened)),
            }
            for target in targets
        ]

    def clean(self) -> None:
        super().clean()
        if self.is_lost:
            self.add_error(
                None,
                "This form no longer knows what it was opened with, so it cannot tell your edits from "
                "anybody else's. Submit it again to ask for every value as it stands below.",
            )

    def refuse_overwriting(self, current: Spec) -> None:
        """Refuse to edit a value that has changed since the form was opened. A list counts as one value.

        The form then counts the new value as seen, so submitting it again goes ahead.
        """
        for edit in conflicts(self.kind, current, missing(self.kind, current, self.edits)):
            row = field_at(self.kind, edit.path)
            moved = describe_conflicts(self.kind, current, [edit])
            message = f"Changed elsewhere since you opened this form. {moved} Submit again to replace it."
            self.add_error(row.key if row and row.key in self.fields else None, message)
            put(self.opened, edit.path, value_at(self.kind, current, edit.path))


class CreateForm(SpecForm):
    def __init__(
        self, data: QueryDict | None, kind: Kind, parent: Location | Resource, start: Spec | None = None
    ) -> None:
        cluster = parent if isinstance(parent, Resource) else None
        self.location = parent.location if isinstance(parent, Resource) else parent
        start = deepcopy(start) if start else _suggestions(kind)
        # The switch stands for the setting, so the two are not shown together.
        filtered = kind is Kind.CLUSTER and value_at(kind, start, CLI_FILTER) == FILTER_ON
        if filtered:
            put(start, path_in(kind, start, CLI_FILTER), None)
        super().__init__(data, kind, blank(kind), cluster, start)
        if kind is Kind.CLUSTER:
            self.fields["cli_filter"] = forms.BooleanField(
                label="Turn the CLI filter on", required=False, initial=filtered
            )

    def slurm_versions(self) -> list[str]:
        return list(reversed(versions.KNOWN_VERSIONS))

    def entry(self, row: Field) -> dict[str, Any]:
        entry = super().entry(row)
        if self.kind is Kind.CLUSTER and row.path == CLI_FILTER[:-1]:
            paths = [(shown_if(_VERSION_KEY, v), versions.filter_path(v)) for v in self.slurm_versions()]
            entry |= {"filter_switch": self["cli_filter"], "filter_paths": paths}
        return entry

    def submitted(self) -> Spec:
        spec = super().submitted()
        if self.cleaned_data.get("cli_filter") and not value_at(self.kind, spec, CLI_FILTER):
            put(spec, path_in(self.kind, spec, CLI_FILTER), FILTER_ON)
        return spec


def version_label(version: str) -> str:
    over = versions.is_end_of_life(version, timezone.now().date(), settings.END_OF_LIFE)
    return f"{version} (past its end of life)" if over else version


def _suggestions(kind: Kind) -> Spec:
    """A blank form: the newest Slurm, and an empty row in each list that needs one."""
    spec = blank(kind)
    for row in fields_of(kind):
        if row.path == VERSION:
            put(spec, row.path, versions.KNOWN_VERSIONS[-1])
        elif row.required and row.shape is Shape.LIST:
            put(spec, row.path, [None])
    return spec
