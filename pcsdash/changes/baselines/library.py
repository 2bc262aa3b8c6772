"""Finding, saving and removing baselines."""

from dataclasses import dataclass, fields
from typing import Any

from django.db import IntegrityError
from django.db.models import Q, QuerySet
from django.http import Http404
from django.utils import timezone

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require, scoped
from pcsdash.audit.log import log, transaction
from pcsdash.changes import tasks
from pcsdash.changes.drafts import MAX_REASON
from pcsdash.changes.models import Baseline
from pcsdash.changes.selectors import account_id_for, checked_tag
from pcsdash.fleet.accounts import checked_regions
from pcsdash.fleet.problems import resolve_all
from pcsdash.pcs.edits import Edit, leaves
from pcsdash.pcs.fields import Field, Shape, field_at, fields_of
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.model import shape_of
from pcsdash.pcs.patches import InvalidPatch, Patch, blank, expand
from pcsdash.pcs.paths import put
from pcsdash.refusals import Invalid, checked_text
from pcsdash.slurm.catalogue import Scope
from pcsdash.slurm.checks import check_setting
from pcsdash.slurm.settings import all_values
from pcsdash.text import storable
from pcsdash.work import enqueue


@dataclass(frozen=True)
class Definition:
    """A baseline as a user enters it."""

    name: str
    kind: Kind
    patch: Patch
    description: str = ""
    account: str = ""  # its name or ID; none stands for every account
    region: str = ""
    tag: str = ""
    name_pattern: str = ""
    cluster_tag: str = ""


def visible_to(user: User) -> QuerySet[Baseline]:
    """The baselines in the user's scope, plus fleet-wide ones, which apply to everybody's accounts."""
    return scoped(user, Baseline.objects.all()) | Baseline.objects.filter(account=None)


def save_baseline(user: User, definition: Definition, baseline: Baseline | None = None) -> Baseline:
    """Add a baseline, or replace the definition of one from `visible_to`."""
    values = checked_values(user, definition)
    require(user, Role.OPERATOR, [values["account_id"]])
    try:
        with transaction():
            before = _values_of(baseline := _locked(user, baseline)) if baseline else {}
            if baseline and before == values:
                return baseline
            saved = Baseline(pk=baseline.pk if baseline else None, **values)
            saved.saved_by, saved.saved_at = user.username, timezone.now()
            saved.save()
            _log(user, "changed" if baseline else "added", saved, before, values)
            enqueue(tasks.check_baseline, saved.pk)
    except IntegrityError as error:
        raise Invalid(f"There is already a baseline named “{values['name']}”.") from error
    return saved


def remove_baseline(user: User, baseline: Baseline) -> None:
    """Remove the baseline and resolve its problems. Nothing changes in AWS."""
    with transaction():
        baseline = _locked(user, baseline)
        _log(user, "removed", baseline, _values_of(baseline), {})
        resolve_all(Q(source=baseline.source))
        baseline.delete()


def _locked(user: User, baseline: Baseline) -> Baseline:
    if not (current := Baseline.objects.select_for_update().filter(pk=baseline.pk).first()):
        raise Http404("The baseline has been removed.")
    require(user, Role.OPERATOR, [current.account_id])
    return current


def checked_values(user: User, definition: Definition) -> dict[str, Any]:
    """The definition as the values of a row."""
    _check_patch(definition.kind, definition.patch)
    return {
        "name": checked_text("A name", definition.name, 100, required=True),
        "description": checked_text("The description", definition.description, MAX_REASON),
        "kind": definition.kind.value,
        "patch": definition.patch,
        "account_id": account_id_for(user, definition.account),
        "region": checked_regions([definition.region])[0] if definition.region else "",
        "tag": checked_tag("The tag", definition.tag),
        "cluster_tag": checked_tag("The cluster's tag", definition.cluster_tag),
        "name_pattern": checked_text("The name pattern", definition.name_pattern, 128),
    }


def _check_patch(kind: Kind, patch: Patch) -> None:
    """Refuse a patch that fits no resource. If it fails only for some, each of those shows the reason."""
    if not any(leaves(patch)):
        raise Invalid("The patch must ask for at least one value.")
    if storable(patch) != patch:
        raise Invalid("The patch holds a NUL or a broken character.")
    # A resource on which every field applies, and which has all that is required.
    roomy = blank(kind)
    for row in fields_of(kind):
        if row.only_if:
            put(roomy, row.only_if[0], row.only_if[1][0])
        if row.required:
            put(roomy, row.path, _any_value(row))
    try:
        edits = expand(kind, roomy, patch)
    except InvalidPatch as refusal:
        raise Invalid(str(refusal)) from refusal
    for edit in edits:
        field = field_at(kind, edit.path)
        if field and field.shape is Shape.SETTINGS:
            for value in all_values(edit.after):
                for finding in check_setting(Scope(field.scope), edit.path[-1], value):
                    if finding.refused:
                        raise Invalid(finding.message)


def _any_value(row: Field) -> Any:
    """A required list gets an entry of the right form, since a patch may add to it."""
    if row.shape is not Shape.LIST:
        return "?"
    members = getattr(shape_of(row).member, "members", None)
    return [dict.fromkeys(members, "?") if members else "subnet-00000000"]


def _values_of(baseline: Baseline) -> dict[str, Any]:
    names = ("account_id" if each.name == "account" else each.name for each in fields(Definition))
    return {name: getattr(baseline, name) for name in names}


def _log(user: User, verb: str, baseline: Baseline, before: dict[str, Any], after: dict[str, Any]) -> None:
    def flat(values: dict[str, Any]) -> dict[tuple[str, ...], Any]:
        # In a patch, null means "remove this", but in a diff it means "absent", so spell it out.
        asked = {
            ("patch", *path): "(not set)" if v is None else v for path, v in leaves(values.get("patch", {}))
        }
        return {(name,): value for name, value in values.items() if value and name != "patch"} | asked

    old, new = flat(before), flat(after)
    edits = (Edit(path, old.get(path), new.get(path)) for path in old | new)
    log(
        f"baseline.{verb}",
        f"{verb.capitalize()} the {baseline}",
        actor=user.username,
        # If the baseline moves between accounts, the event belongs to neither account alone.
        about=baseline.subject
        if before.get("account_id", baseline.account_id) == baseline.account_id
        else None,
        diff=[edit for edit in edits if edit.moves],
        baseline=baseline.pk,
    )
