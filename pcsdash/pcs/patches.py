"""Merge patches (RFC 7386): checking what people ask for, and expanding it into one target's edits.

In place of a list's new value, a patch may give `{"add": [...], "remove": [...]}`.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from pcsdash.pcs.edits import Edit, applied, diff, patch_of
from pcsdash.pcs.entries import ListField, list_at
from pcsdash.pcs.fields import (
    IDLE_TIME,
    QUEUE_GROUPS,
    SLURM_SETTINGS,
    Field,
    Path,
    Shape,
    field_at,
    fields_of,
    is_system_tag,
    label_at,
)
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.model import faults, shape_of
from pcsdash.pcs.paths import dig
from pcsdash.pcs.spec import Spec, applies, normal_value, normalise, path_in, same, value_at
from pcsdash.slurm import passwords
from pcsdash.text import is_storable

Patch = Mapping[str, Any]
MOST_VALUES = 600  # more than PCS has settings, fields and tags

# What clears a field, as null does.
_EMPTY: dict[Shape, object] = {Shape.TEXT: "", Shape.LIST: [], Shape.RECORDS: []}
_HARMLESS: dict[Kind, Path] = {
    Kind.CLUSTER: IDLE_TIME,
    Kind.NODE_GROUP: ("scalingConfiguration",),
    Kind.QUEUE: QUEUE_GROUPS,
}


class InvalidPatch(ValueError):
    """The patch cannot be applied to this target. The message names the cause."""


def expand(kind: Kind, spec: Spec, patch: Patch) -> list[Edit]:
    """The edits that a patch makes to an existing resource. Only what would change is judged."""
    edits = _edits(kind, spec, patch)
    for edit in edits:
        if not _field(kind, edit.path).editable:
            raise InvalidPatch(
                f"{_field(kind, edit.path).label} cannot be changed once a {kind.label} exists."
            )
    after = applied(kind, spec, edits)
    _check_required([field for field in fields_of(kind) if is_touched(field, edits)], after)
    return edits


def creation(kind: Kind, spec: Patch) -> list[Edit]:
    """The edits that make a new resource with this spec."""
    edits = _edits(kind, blank(kind), spec)
    _check_required(fields_of(kind), applied(kind, blank(kind), edits))
    return [Edit(edit.path, None, edit.after) for edit in edits]


def restated(kind: Kind, spec: Spec, patch: Patch) -> list[Edit]:
    """The fields that a patch names, as edits that change nothing. Used to resend a failed update."""
    paths = [path for path, _ in _requests(kind, spec, patch, ()) if _field(kind, path).editable]
    edits = [Edit(path, value_at(kind, spec, path), value_at(kind, spec, path)) for path in paths]
    return [edit for edit in edits if not edit.is_tag]


def as_it_stands(kind: Kind, spec: Spec) -> Patch:
    """A patch that restates the settings and one more field, none of which replaces nodes."""
    return patch_of(Edit(path, None, dig(spec, path)) for path in (SLURM_SETTINGS, _HARMLESS[kind]))


def patch_leaves(kind: Kind, patch: Patch, prefix: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each value that the patch names, with its path. Entries to add and remove are one value."""
    for key, value in patch.items():
        path = (*prefix, key)
        field = field_at(kind, path)
        if isinstance(value, Mapping) and (field is None or (field.is_map and field.path == path)):
            yield from patch_leaves(kind, value, path)
        else:
            yield path, value


def blank(kind: Kind) -> Spec:
    return normalise(kind, {})


def is_touched(field: Field, edits: list[Edit]) -> bool:
    """Whether the edits change the field's unit, or the field that decides if it applies."""
    return any(
        edit.path[: len(field.unit)] == field.unit or (field.only_if and edit.path == field.only_if[0])
        for edit in edits
    )


def _edits(kind: Kind, spec: Spec, patch: Patch) -> list[Edit]:
    if (count := sum(1 for _ in patch_leaves(kind, patch))) > MOST_VALUES:
        raise InvalidPatch(f"A patch can name at most {MOST_VALUES} values, and this one names {count:,}.")
    wanted = []
    for path, value in _requests(kind, spec, patch, ()):
        if path[0] == SLURM_SETTINGS[0] and path[1].endswith("CustomSettings"):
            _refuse_passwords(path[-1], value)
        before = value_at(kind, spec, path)
        if isinstance(value, Mapping):
            value = _with_entries(kind, path, before, value)
        if not same(kind, path, before, value):
            wanted.append(Edit(path, before, _checked(_field(kind, path), path, value)))
    after = applied(kind, spec, wanted)
    for edit in wanted:
        field = _field(kind, edit.path)
        if not applies(field, after) and edit.after != field.default:
            raise InvalidPatch(f"{field.label} needs {_condition(field)}.")
    return diff(kind, spec, after)


def _refuse_passwords(name: str, value: Any) -> None:
    """This comes before every other check, since their messages quote values and are logged."""
    pending = [(name, value)]
    while pending:
        name, value = pending.pop()
        is_removal = value is None and name.isalnum()
        if not is_removal and (found := passwords.objection(name, value if type(value) is str else "")):
            raise InvalidPatch(found.message)
        if isinstance(value, Mapping):
            pending += value.items()
        elif isinstance(value, list):
            pending += [(name, item) for item in value]


def _with_entries(kind: Kind, path: Path, before: Any, asked: Patch) -> Any:
    """The list at this path, after the entries that a patch adds and removes."""
    label = label_at(kind, path)
    if not (holder := list_at(kind, path)):
        raise InvalidPatch(f"{label} is not a list, so it takes a value, not entries to add or remove.")
    if (
        not asked
        or asked.keys() - {"add", "remove"}
        or not all(type(each) is list for each in asked.values())
    ):
        raise InvalidPatch(f'{label} takes a whole value, or {{"add": [...], "remove": [...]}}.')
    if holder.syntax and isinstance(before, list):
        raise InvalidPatch(f"{label} is set {len(before)} times, so it is unclear which list to change.")
    add = [entry for each in asked.get("add", ()) for entry in _entries_in(holder, each, label)]
    remove = {
        holder.name_of(entry)
        for each in asked.get("remove", ())
        for entry in ([each] if type(each) is str and not holder.syntax else _entries_in(holder, each, label))
    }
    for name, count in Counter([*map(holder.name_of, add), *remove]).items():
        if count > 1:
            raise InvalidPatch(f"{label}: the entry {name!r} is given twice. Add it once, or remove it.")
    return holder.changed(before, add, remove)


def _entries_in(holder: ListField, given: Any, label: str) -> list[Any]:
    """The entries in one item of `add` or `remove`, checked and in their normal form."""
    if holder.syntax:
        if type(given) is not str or not holder.entries(given):
            raise InvalidPatch(f"Each entry of {label} must be text, and not empty.")
        return [entry.strip() for entry in holder.entries(given)]
    shape = shape_of(holder.field).member
    if type(given) is str and len(members := getattr(shape, "members", ())) == 1:
        given = dict.fromkeys(members, given)
    _refuse(faults(shape, given, f"An entry of {label}"))
    return list(normal_value(holder.field, [given]))


def _condition(field: Field) -> str:
    if field.only_if is None:
        return "a lifecycle script"
    switch, values = field.only_if
    return f"{_field(field.kind, switch).label} to be {' or '.join(values)}"


def _requests(kind: Kind, spec: Spec, patch: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """Each leaf that the patch sets or removes, spelt as the spec spells it."""
    field = field_at(kind, path)
    if field and not field.is_map:
        yield path, patch
        return
    below = [other for other in fields_of(kind) if other.path[: len(path)] == path]
    if not below:
        # A spec that is sent back whole may hold fields that are newer than the table.
        if patch is not None and patch == dig(spec, path):
            return
        known = {
            other.path[len(path) - 1] for other in fields_of(kind) if other.path[: len(path) - 1] == path[:-1]
        }
        raise InvalidPatch(
            f"A {kind.label} has no field {'.'.join(path)!r}. It has {', '.join(sorted(known))}."
        )
    if patch is None and path:
        for other in below:
            if other.is_map:
                names = dig(spec, other.path) or ()
                yield from (((*other.path, name), None) for name in names if not _is_aws_tag(other, name))
            else:
                yield other.path, None
    elif not isinstance(patch, Mapping):
        hint = ' of names and values, such as {"KillWait": "60"}' if field else ""
        raise InvalidPatch(f"{'.'.join(path) or 'A patch'} must be an object{hint}.")
    elif field:
        if field.shape is Shape.SETTINGS:
            _check_distinct(patch)
        yield from ((path_in(kind, spec, (*path, name)), value) for name, value in patch.items())
    else:
        for key, value in patch.items():
            yield from _requests(kind, spec, value, (*path, key))


def _checked(field: Field, path: Path, value: Any) -> Any:
    """The value in its normal form, if AWS's model allows it."""
    if field.shape is Shape.SETTINGS:
        return _checked_setting(path[-1], value)
    if _is_aws_tag(field, path[-1]):
        raise InvalidPatch(f"The tag {path[-1]!r} belongs to AWS and cannot be changed.")
    if field.shape is Shape.TAGS:
        _refuse(faults(shape_of(field), {path[-1]: "" if value is None else value}, field.label))
        return value
    if value is not None and value != _EMPTY.get(field.shape):
        _refuse(faults(shape_of(field), value, field.label))
    return normal_value(field, value)


def _checked_setting(name: str, value: Any) -> str | list[str] | None:
    values = [] if value is None else value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in values):
        raise InvalidPatch(f"The value of {name!r} must be text: put it in quotes, or use null to remove it.")
    if not all(is_storable(text) for text in (name, *values)):
        raise InvalidPatch(f"The setting {name!r} holds a NUL or a broken character.")
    if not name.strip():
        raise InvalidPatch("A setting needs a name.")
    return values[0] if len(values) == 1 else values or None


def _check_distinct(settings: Patch) -> None:
    seen: dict[str, str] = {}
    for name in settings:
        if seen.setdefault(name.lower(), name) != name:
            raise InvalidPatch(f"{seen[name.lower()]!r} and {name!r} are the same setting. Give it once.")


def _check_required(fields: list[Field], spec: Spec) -> None:
    needed = (field for field in fields if field.required and applies(field, spec))
    _refuse(f"{field.label} is required." for field in needed if dig(spec, field.path) is None)


def _refuse(reasons: Iterator[str]) -> None:
    if message := " ".join(reasons):
        raise InvalidPatch(message)


def _is_aws_tag(field: Field, name: str) -> bool:
    return field.shape is Shape.TAGS and is_system_tag(name)


def _field(kind: Kind, path: Path) -> Field:
    field = field_at(kind, path)
    assert field, path
    return field
