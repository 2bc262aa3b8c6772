"""Edits: one leaf of a spec, before and after. Diffs, conflicts, verification and reverts work on them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from pcsdash.pcs.fields import LAUNCH_TEMPLATE, Path, label_at
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import put
from pcsdash.pcs.spec import Spec, normalise, path_in, same, value_at


@dataclass(frozen=True)
class Edit:
    """A leaf's old and new value, with None for absent. They are equal if it is resent, or is `pinned`."""

    path: Path
    before: Any
    after: Any

    @property
    def moves(self) -> bool:
        return bool(self.before != self.after)

    @property
    def is_tag(self) -> bool:
        return self.path[0] == "tags"

    @property
    def is_template(self) -> bool:
        return self.path[0] == LAUNCH_TEMPLATE

    def inverse(self) -> "Edit":
        return Edit(self.path, self.after, self.before)


def dump_edits(edits: Iterable[Edit]) -> list[dict[str, Any]]:
    return [{"path": list(edit.path), "before": edit.before, "after": edit.after} for edit in edits]


def load_edits(rows: Iterable[Mapping[str, Any]]) -> list[Edit]:
    return [Edit(tuple(row["path"]), row["before"], row["after"]) for row in rows]


def leaves(tree: Mapping[str, Any], prefix: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each leaf with its path. An array is one leaf."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from leaves(value, (*prefix, key))
        else:
            yield (*prefix, key), value


def diff(kind: Kind, old: Spec, new: Spec) -> list[Edit]:
    """The edits that lead from one spec to the other, in order of path."""
    if old == new:
        return []
    paths = {path for path, _ in leaves(old)} | {path_in(kind, old, path) for path, _ in leaves(new)}
    edits = (Edit(path, value_at(kind, old, path), value_at(kind, new, path)) for path in sorted(paths))
    return [edit for edit in edits if not same(kind, edit.path, edit.before, edit.after)]


def applied(kind: Kind, spec: Spec, edits: Iterable[Edit]) -> Spec:
    """The spec as it would be after the edits."""
    result = deepcopy(spec)
    for edit in edits:
        put(result, path_in(kind, result, edit.path), deepcopy(edit.after))
    return normalise(kind, result)


def conflicts(kind: Kind, spec: Spec, edits: Iterable[Edit]) -> list[Edit]:
    """The edits whose `before` differs from the spec's value."""
    return [edit for edit in edits if not same(kind, edit.path, value_at(kind, spec, edit.path), edit.before)]


def pinned(spec: Spec, edits: Iterable[Edit]) -> list[Edit]:
    """The values that the edits rely on: a launch template's ID and version mean nothing apart."""
    edited = {edit.path for edit in edits if edit.is_template}
    halves = leaves(spec.get(LAUNCH_TEMPLATE) or {}, (LAUNCH_TEMPLATE,)) if edited else ()
    return [Edit(path, value, value) for path, value in halves if path not in edited]


def with_template(edits: list[Edit], among: Iterable[Edit]) -> list[Edit]:
    """The edits, with the launch template's halves that they lack, so that it is judged whole."""
    return edits + [edit for edit in among if edit.is_template and edit not in edits]


def describe_conflicts(kind: Kind, spec: Spec, edits: list[Edit]) -> str:
    def shown(value: object) -> str:
        return "not set" if value is None else json.dumps(value, ensure_ascii=False)

    return " ".join(
        f"{label_at(kind, edit.path)} is now {shown(value_at(kind, spec, edit.path))}, "
        f"where {shown(edit.before)} was expected."
        for edit in edits
    )


def missing(kind: Kind, spec: Spec, edits: Iterable[Edit]) -> list[Edit]:
    """The edits whose `after` differs from the spec's value."""
    return [edit for edit in edits if not same(kind, edit.path, value_at(kind, spec, edit.path), edit.after)]


def patch_of(edits: Iterable[Edit]) -> dict[str, Any]:
    """The merge patch that asks for these edits."""
    patch: dict[str, Any] = {}
    for edit in edits:
        branch = patch
        for key in edit.path[:-1]:
            branch = branch.setdefault(key, {})
        branch[edit.path[-1]] = edit.after
    return patch
